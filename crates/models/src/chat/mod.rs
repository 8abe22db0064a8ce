//! Turns a conversation into the text that a model expects, with the model's own template.

mod confine;
mod environment;

use std::collections::BTreeMap;

use anyhow::{Result, anyhow};
use minijinja::context;
use serde::{Deserialize, Serialize};

use crate::gguf::{Metadata, key};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub role: String,
    pub content: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ChatFormat {
    template: Option<String>,
    /// Template variables such as `bos_token`.
    special_tokens: BTreeMap<&'static str, String>,
}

impl ChatFormat {
    /// `bos` and `eos` are the texts of those tokens, for a template that writes them.
    pub fn new(template: Option<String>, bos: String, eos: String) -> ChatFormat {
        ChatFormat {
            template: template.filter(|text| !text.trim().is_empty()),
            special_tokens: BTreeMap::from([("bos_token", bos), ("eos_token", eos)]),
        }
    }

    pub(crate) fn from_gguf(metadata: &Metadata) -> ChatFormat {
        let token = |key| {
            let id = usize::try_from(metadata.number(key)?).ok()?;
            metadata.array(key::TOKENS)?.get(id)?.as_text()
        };
        let names = [
            ("bos_token", key::BOS),
            ("eos_token", key::EOS),
            ("unk_token", key::UNKNOWN),
            ("pad_token", key::PADDING),
        ];
        ChatFormat {
            template: metadata
                .text(key::CHAT_TEMPLATE)
                .filter(|text| !text.trim().is_empty())
                .map(str::to_owned),
            special_tokens: names
                .into_iter()
                .filter_map(|(name, key)| Some((name, token(key)?.to_owned())))
                .collect(),
        }
    }

    /// The conversation, up to where the assistant's answer starts. Without a template, the messages'
    /// contents with a blank line between them.
    ///
    /// Many templates write the BOS token themselves, so a tokenizer must not add a second.
    pub fn render(&self, messages: &[Message]) -> Result<String> {
        let Some(template) = &self.template else {
            return Ok(messages
                .iter()
                .map(|message| message.content.as_str())
                .collect::<Vec<_>>()
                .join("\n\n"));
        };
        let variables = context! {
            messages,
            add_generation_prompt => true,
            tools => (),
            documents => (),
            ..minijinja::Value::from_serialize(&self.special_tokens)
        };
        confine::render(template, variables).map_err(|cause| {
            anyhow!("the model's chat template failed ({cause}): change the messages, or use a GGUF with a working template")
        })
    }
}

#[cfg(test)]
mod tests;
