//! Finds the prompt in one record of a data set, or in one request to an API.

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use pocketbench_models::Message;
use serde_json::Value;

use super::message::{self, text};
use crate::prompts::chat::{Chat, from_user};
use crate::prompts::expect::Expect;

pub(super) const FORMS: &str =
    r#"write {"prompt": "..."} or {"messages": [{"role": "user", "content": "..."}]}"#;

// Keys are as `fold` leaves them, and the first that a record has is the one that counts.
pub(super) const CONVERSATION_KEYS: [&str; 5] =
    ["messages", "conversations", "conversation", "contents", "turns"];
const TEXT_KEYS: [&str; 8] =
    ["prompt", "instruction", "question", "query", "problem", "input", "inputs", "text"];
const SYSTEM_KEYS: [&str; 5] =
    ["system", "systemprompt", "systemmessage", "systeminstruction", "instructions"];
/// What an instruction or a question is about. All of these follow it.
const MATERIAL_KEYS: [&str; 3] = ["input", "context", "choices"];
/// A batch's line has the request under one of these.
const ENVELOPE_KEYS: [&str; 4] = ["body", "params", "request", "row"];

/// A name is a label in every table, and is shared with the results.
const MOST_NAME_CHARS: usize = 64;

/// `System prompt`, `system_prompt` and `systemPrompt` are one key.
pub(super) fn fold(key: &str) -> String {
    key.to_lowercase().replace(|c: char| c.is_whitespace() || "_-".contains(c), "")
}

pub(super) fn is_prompt_key(key: &str) -> bool {
    CONVERSATION_KEYS.contains(&key) || TEXT_KEYS.contains(&key)
}

/// The first few, for a message.
pub(super) fn listed<'a>(keys: impl Iterator<Item = &'a String>) -> String {
    keys.take(12).map(|key| format!("`{key:.32}`")).join(", ")
}

pub(super) struct Record<'a> {
    value: &'a Value,
    fields: Vec<(String, &'a Value)>,
}

fn fields(value: &Value) -> Vec<(String, &Value)> {
    let given = value.as_object().into_iter().flatten().filter(|(_, own)| !own.is_null());
    given.map(|(key, own)| (fold(key), own)).collect()
}

fn is_blank(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.trim().is_empty())
}

impl<'a> Record<'a> {
    pub(super) fn of(value: &'a Value) -> Self {
        let mut record = Self { value, fields: fields(value) };
        if !record.has_prompt() {
            let inner = ENVELOPE_KEYS.iter().filter_map(|key| record.get(key)).flat_map(fields);
            record.fields.extend(inner.collect_vec());
        }
        record
    }

    fn get(&self, key: &str) -> Option<&'a Value> {
        self.fields.iter().find(|(own, _)| own == key).map(|&(_, value)| value)
    }

    fn filled(&self, key: &str) -> Option<&'a Value> {
        self.get(key).filter(|value| !is_blank(value))
    }

    pub(super) fn has_prompt(&self) -> bool {
        self.fields.iter().any(|(key, _)| is_prompt_key(key))
    }

    /// Data sets keep a whole model answer under that name, which no answer would hold.
    pub(super) fn has_misnamed_expect(&self) -> bool {
        self.get("expected").is_some() && self.get("expect").is_none()
    }

    pub(super) fn chat(&self, usual_name: String) -> Result<Chat> {
        let (mut messages, later) = self.conversation()?;
        ensure!(
            messages.iter().any(|message| !message.content.trim().is_empty()),
            "an empty prompt: remove it"
        );
        let system = SYSTEM_KEYS.iter().find_map(|key| self.filled(key)).map(text).transpose()?;
        let system = system.map(|content| Message { role: "system".into(), content });
        if let Some(system) = system.filter(|own| messages.first() != Some(own)) {
            messages.insert(0, system);
        }
        let expect = match self.get("expect") {
            None => None,
            Some(own @ (Value::String(_) | Value::Number(_))) => Some(Expect::parse(&text(own)?)?),
            Some(_) => {
                bail!(r#"`expect` is not text: write "Paris", or a pattern such as "/a|b/i""#)
            }
        };
        let name = self.filled("name").map_or(Ok(usual_name), name)?;
        Ok(Chat { later, expect, ..Chat::new(name, messages) })
    }

    /// The prompt, and what follows it.
    fn conversation(&self) -> Result<(Vec<Message>, Vec<Message>)> {
        let Value::Object(written) = self.value else { return conversation("", self.value) };
        // A count of turns, or a conversation's id, may have the same key.
        let whole = CONVERSATION_KEYS.iter().find_map(|&key| Some((key, self.filled(key)?)));
        let single = TEXT_KEYS.iter().find_map(|&key| Some((key, self.get(key)?)));
        let whole = whole.filter(|(_, own)| own.is_array() || single.is_none());
        let (key, value) = whole.or(single).with_context(|| match self.has_prompt() {
            true => "an empty prompt: remove it".into(),
            false => format!("no prompt among the keys [{}]: {FORMS}", listed(written.keys())),
        })?;
        let (mut messages, later) = conversation(key, value)?;
        if let (Some(_), Some(prompt)) = (whole, self.filled("prompt")) {
            // Some data sets repeat the first message there.
            let repeats =
                |own: &Message| prompt.as_str().map(str::trim) == Some(own.content.trim());
            ensure!(messages.iter().any(repeats), "both a prompt and {key}: keep one");
        }
        if let ([only], None, false) = (&mut messages[..], whole, ["prompt", "text"].contains(&key))
        {
            let material = MATERIAL_KEYS.iter().filter(|own| **own != key);
            let material = material.filter_map(|own| Some((own, self.filled(own)?)));
            for (own, value) in material {
                let more = text(value).ok();
                let more =
                    more.with_context(|| format!("`{own}` is not text: make it a string"))?;
                only.content =
                    [&only.content, &more].iter().filter(|own| !own.is_empty()).join("\n\n");
            }
        }
        Ok((messages, later))
    }
}

/// Of the `value` under `key`.
fn conversation(key: &str, value: &Value) -> Result<(Vec<Message>, Vec<Message>)> {
    let said = |role: &str, content: &str| Message { role: role.into(), content: content.into() };
    let list = match value {
        Value::String(text) => return Ok((from_user(text), Vec::new())),
        Value::Array(list) => &list[..],
        one if message::is_one(one) => std::slice::from_ref(one),
        _ => bail!("not a prompt: {FORMS}"),
    };
    let mut messages: Vec<_> = match list.iter().map(Value::as_str).collect::<Option<Vec<_>>>() {
        None => list.iter().map(message::parse).try_collect()?,
        Some(texts) if key.starts_with("conversation") => {
            let roles = ["user", "assistant"].into_iter().cycle();
            roles.zip(texts).map(|(role, text)| said(role, text)).collect()
        }
        // The user's turns alone. Templates insist on an answer between two of them.
        Some(turns) => {
            let all = turns.iter().flat_map(|turn| [said("assistant", ""), said("user", turn)]);
            let mut all = all.skip(1);
            return Ok((Vec::from_iter(all.next()), all.collect()));
        }
    };
    let answers = messages.iter().rev().take_while(|message| message.role == "assistant").count();
    let later = messages.split_off(messages.len() - answers);
    Ok((messages, later))
}

/// Spaces and colons part the cases of a workload where it is written on one line.
fn name(value: &Value) -> Result<String> {
    let written = text(value).ok().filter(|own| !own.trim().contains(char::is_control));
    let written = written.context("`name` is not one line of text: write a short label")?;
    let words = written.split(|c: char| c.is_whitespace() || c == ':');
    let name = words.filter(|word| !word.is_empty()).join("-");
    ensure!(
        (1..=MOST_NAME_CHARS).contains(&name.chars().count()),
        "`name` must have 1 to {MOST_NAME_CHARS} characters, as results hold it: write a short label"
    );
    Ok(name)
}
