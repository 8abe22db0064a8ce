//! A tokenizer as GGUF stores it.

use crate::gguf::{Metadata, Value, ValueType, key};

pub struct Vocabulary {
    pub algorithm: Algorithm,
    /// In order of id.
    pub tokens: Vec<(String, TokenKind)>,
    pub bos: Option<u32>,
    pub eos: Option<u32>,
    pub unknown: Option<u32>,
    pub padding: Option<u32>,
    pub add_bos: bool,
    pub add_space_prefix: Option<bool>,
    pub chat_template: Option<String>,
}

pub enum Algorithm {
    /// Byte-level. Each merge is two tokens with a space between them; the first is tried first.
    Bpe { pre_tokenizer: String, merges: Vec<String> },
    /// One score a token; the highest is merged first.
    SentencePiece { scores: Vec<f32> },
}

/// The numbers are GGUF's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TokenKind {
    Normal = 1,
    Unknown = 2,
    Control = 3,
    UserDefined = 4,
    Unused = 5,
    Byte = 6,
}

impl Vocabulary {
    pub fn add_to(self, metadata: &mut Metadata) {
        match self.algorithm {
            Algorithm::Bpe { pre_tokenizer, merges } => {
                metadata.set(key::TOKENIZER, "gpt2");
                metadata.set("tokenizer.ggml.pre", pre_tokenizer);
                metadata.set("tokenizer.ggml.merges", Value::array(ValueType::Text, merges));
            }
            Algorithm::SentencePiece { scores } => {
                metadata.set(key::TOKENIZER, "llama");
                metadata.set("tokenizer.ggml.pre", "default");
                metadata.set("tokenizer.ggml.scores", Value::array(ValueType::F32, scores));
            }
        }
        let (texts, kinds): (Vec<_>, Vec<_>) =
            self.tokens.into_iter().map(|(text, kind)| (text, kind as i32)).unzip();
        metadata.set(key::TOKENS, Value::array(ValueType::Text, texts));
        metadata.set("tokenizer.ggml.token_type", Value::array(ValueType::I32, kinds));
        metadata.set("tokenizer.ggml.add_bos_token", self.add_bos);
        let optional = [
            (key::BOS, self.bos.map(Value::from)),
            (key::EOS, self.eos.map(Value::from)),
            (key::UNKNOWN, self.unknown.map(Value::from)),
            (key::PADDING, self.padding.map(Value::from)),
            ("tokenizer.ggml.add_space_prefix", self.add_space_prefix.map(Value::from)),
            (key::CHAT_TEMPLATE, self.chat_template.map(Value::from)),
        ];
        for (key, value) in optional {
            if let Some(value) = value {
                metadata.set(key, value);
            }
        }
    }
}
