//! A model's template, and what it makes of messages in this process.

use std::collections::BTreeMap;
use std::fmt::{
    Display, {self},
};

use minijinja::context;
use serde::{Deserialize, Serialize};

use crate::Message;
use crate::chat::{dropped, environment};
use crate::gguf::{Metadata, key};

/// What a template may add to all the prompts together: over ten million tokens.
const MOST_ADDED_BYTES: usize = 64 << 20;

/// A template can raise an error with any text.
const MOST_CAUSE_CHARS: usize = 300;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChatFormat {
    pub(super) template: Option<String>,
    /// Template variables such as `bos_token`.
    special_tokens: BTreeMap<String, String>,
}

/// Why a template gave no prompts.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Refusal {
    /// The place of the conversation at fault, if one is known to be.
    pub conversation: Option<usize>,
    cause: String,
}

impl ChatFormat {
    /// `bos` and `eos` are the texts of those tokens, for a template that writes them.
    pub fn new(template: Option<String>, bos: String, eos: String) -> ChatFormat {
        ChatFormat {
            template: template.filter(|text| !text.trim().is_empty()),
            special_tokens: BTreeMap::from([("bos_token".into(), bos), ("eos_token".into(), eos)]),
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
                .filter_map(|(name, key)| Some((name.to_owned(), token(key)?.to_owned())))
                .collect(),
        }
    }

    /// [`render`](Self::render) in this process, and so with no limit on memory or time.
    pub fn render_trusted(
        &self,
        conversations: &[impl AsRef<[Message]>],
    ) -> Result<Vec<String>, Refusal> {
        let conversations = conversations.iter().map(AsRef::as_ref);
        let Some(source) = &self.template else {
            return Ok(conversations.map(|messages| contents(messages).join("\n\n")).collect());
        };
        let (environment, source) = (environment::new(), environment::adapted(source));
        let template =
            environment.template_from_named_str("template", &source).map_err(Refusal::of_all)?;
        let special_tokens = minijinja::Value::from_serialize(&self.special_tokens);
        let render = |messages: &[Message]| {
            template.render(context! {
                messages,
                add_generation_prompt => true,
                tools => (),
                documents => (),
                ..special_tokens.clone()
            })
        };

        let (mut prompts, mut added) = (Vec::new(), 0);
        for (index, messages) in conversations.enumerate() {
            let refuse = |cause: &dyn Display| Refusal {
                conversation: Some(index),
                ..Refusal::of_all(cause)
            };
            let prompt = render(messages).map_err(|error| refuse(&error))?;
            let marked = render(&dropped::marked(messages)).map_err(|error| refuse(&error))?;
            if let Some(Message { role, .. }) = dropped::find(messages, &marked) {
                return Err(refuse(&format_args!("it leaves out the text of a {role} message")));
            }
            added +=
                prompt.len().saturating_sub(contents(messages).iter().map(|text| text.len()).sum());
            if added > MOST_ADDED_BYTES {
                return Err(Refusal::of_all(format!(
                    "it adds over {} MiB",
                    MOST_ADDED_BYTES >> 20
                )));
            }
            prompts.push(prompt);
        }
        Ok(prompts)
    }
}

fn contents(messages: &[Message]) -> Vec<&str> {
    messages.iter().map(|message| message.content.as_str()).collect()
}

impl Refusal {
    pub(super) fn of_all(cause: impl Display) -> Refusal {
        let cause = format!("{:.MOST_CAUSE_CHARS$}", cause.to_string());
        Refusal { conversation: None, cause: Vec::from_iter(cause.split_whitespace()).join(" ") }
    }
}

impl Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "the model's chat template failed ({})", self.cause)
    }
}
