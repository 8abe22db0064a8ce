//! A message, as the chat APIs and ShareGPT write one.

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use pocketbench_models::Message;
use serde_json::Value;

use super::record::FORMS;

const ROLE_KEYS: [&str; 2] = ["role", "from"];
const CONTENT_KEYS: [&str; 4] = ["content", "value", "parts", "text"];

/// Each as chat templates know it, and then as others call it.
const ROLES: [&[&str]; 3] = [
    &["system", "developer"],
    &["user", "human", "prompter"],
    &["assistant", "gpt", "chatgpt", "model", "bot", "ai"],
];

fn known_role(written: &str) -> Option<&'static str> {
    let written = written.trim().to_lowercase();
    ROLES.iter().find(|names| names.contains(&&*written)).map(|names| names[0])
}

fn role(value: &Value) -> Option<&str> {
    let written = ROLE_KEYS.iter().find_map(|key| value.get(key)?.as_str());
    // Gemini leaves out the user's.
    written.map(|own| known_role(own).unwrap_or(own)).or(value.get("parts").map(|_| "user"))
}

/// As against a prompt that has a `role` among its other keys.
pub(super) fn is_one(value: &Value) -> bool {
    role(value).is_some_and(|role| known_role(role).is_some() || value.get("content").is_some())
        && value.get("prompt").is_none()
}

pub(super) fn parse(value: &Value) -> Result<Message> {
    let content = CONTENT_KEYS.iter().find_map(|key| value.get(key).filter(|own| !own.is_null()));
    match (role(value), content) {
        (Some(role), Some(content)) => Ok(Message { role: role.into(), content: text(content)? }),
        // One that only calls a tool.
        (Some(role @ "assistant"), None) => Ok(Message { role: role.into(), content: "".into() }),
        _ => bail!("a message lacks its `role` or its `content`: {FORMS}"),
    }
}

/// Chat APIs also take a list of parts.
pub(super) fn text(content: &Value) -> Result<String> {
    match content {
        Value::String(text) => Ok(text.clone()),
        Value::Number(number) => Ok(number.to_string()),
        Value::Array(parts) => parts.iter().map(text).process_results(|mut all| all.join("\n")),
        Value::Object(part) => text(
            part.get("text")
                .or(part.get("parts"))
                .context("a part that is not text: give a file with --image or --audio")?,
        ),
        _ => bail!("a message's content is not text: {FORMS}"),
    }
}
