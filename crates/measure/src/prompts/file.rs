//! A user's prompts: one a line, as plain text or as JSON.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use log::warn;
use pocketbench_models::Message;
use serde_json::Value;

use super::chat::{Chat, MOST_CASES, from_user};
use super::expect::Expect;

/// Far more than could be measured; it stops a model given by mistake from being read whole.
const MOST_BYTES: u64 = 16 << 20;

const FORMS: &str =
    r#"write {"prompt": "..."} or {"messages": [{"role": "user", "content": "..."}]} on one line"#;

pub(super) fn read(path: &Path) -> Result<Vec<Chat>> {
    let bytes = pocketbench_files::read_file(path, MOST_BYTES)
        .map_err(|error| anyhow!("{error}: give a text or JSONL file with one prompt a line"))?;
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let named_json = ["jsonl", "ndjson", "json"].iter().any(|json| extension == *json);
    parse(&pocketbench_files::text(&bytes)?, named_json)
}

pub(super) fn parse(text: &str, named_json: bool) -> Result<Vec<Chat>> {
    let text = text.replace("\r\n", "\n");
    let lines: Vec<_> = (1..)
        .zip(text.split(['\n', '\r']))
        .map(|(number, line): (usize, _)| (number, line.trim_start_matches('\u{feff}').trim()))
        .filter(|(_, line)| !line.is_empty())
        .take(MOST_CASES + 1)
        .collect();
    ensure!(lines.len() <= MOST_CASES, "over {MOST_CASES} prompts: use fewer");
    // UTF-16 without its byte order mark is often valid UTF-8, with a NUL beside each letter.
    if let Some((number, _)) = lines.iter().find(|(_, line)| line.contains('\0')) {
        bail!("line {number}: NUL bytes, as in UTF-16 with no byte order mark: save it as UTF-8");
    }
    let Some((_, first)) = lines.first() else { bail!("no prompts: write one on each line") };
    // Decided once for the file, so that a broken JSON line is an error and not a prompt.
    ensure!(
        !(named_json && ["[", "{"].contains(first)),
        "this JSON is spread over several lines: write each prompt on one, as `jq -c '.[]'` does"
    );
    let json =
        named_json || first.strip_prefix('{').is_some_and(|rest| rest.trim().starts_with('"'));

    let chat = |(index, (number, line)): (usize, &(usize, &str))| {
        let read = if json { parse_json(line) } else { Ok((from_user(line), None)) };
        let (messages, expect) = read.with_context(|| format!("line {number}"))?;
        let chat = Chat::new(format!("prompt-{}", index + 1), messages);
        Ok(Chat { line: Some(*number), expect, ..chat })
    };
    if let Some((number, _)) = lines.iter().find(|(_, line)| json && has_misnamed_expect(line)) {
        warn!(
            "line {number} of the prompts: `expected` is ignored: name it `expect` to have it tested"
        );
    }
    lines.iter().enumerate().map(chat).collect()
}

/// Data sets keep a whole model answer under that name, which no answer would hold.
fn has_misnamed_expect(line: &str) -> bool {
    let value = serde_json::from_str::<Value>(line).unwrap_or_default();
    value.get("expected").is_some() && value.get("expect").is_none()
}

fn parse_json(line: &str) -> Result<(Vec<Message>, Option<Expect>)> {
    let value: Value = serde_json::from_str(line)
        .map_err(|error| anyhow!("not JSON at column {}: {FORMS}", error.column()))?;
    let messages = match (value.get("prompt"), value.get("messages")) {
        (Some(_), Some(_)) => bail!("both a prompt and messages: keep one"),
        (Some(inner), None) | (None, Some(inner)) => inner,
        (None, None) => &value,
    };
    let mut messages = match messages {
        Value::String(text) => from_user(text),
        Value::Array(list) => list.iter().map(message).collect::<Result<_>>()?,
        _ => bail!("not a prompt: {FORMS}"),
    };
    ensure!(messages.iter().any(|m| !m.content.trim().is_empty()), "an empty prompt: remove it");
    let system = value.get("system").filter(|value| !value.is_null()).map(text).transpose()?;
    if let Some(content) = system.filter(|text| !text.is_empty()) {
        messages.insert(0, Message { role: "system".into(), content });
    }
    let expect = match value.get("expect") {
        None | Some(Value::Null) => None,
        Some(Value::String(text)) => Some(Expect::parse(text)?),
        Some(Value::Number(number)) => Some(Expect::parse(&number.to_string())?),
        Some(_) => bail!(r#"`expect` is not text: write "Paris", or a pattern such as "/a|b/i""#),
    };
    Ok((messages, expect))
}

fn message(value: &Value) -> Result<Message> {
    match (value.get("role").and_then(Value::as_str), value.get("content")) {
        (Some(role), Some(content)) => Ok(Message { role: role.into(), content: text(content)? }),
        _ => bail!("not a prompt: {FORMS}"),
    }
}

/// Chat APIs also take a list of parts.
fn text(content: &Value) -> Result<String> {
    let part = |part: &Value| {
        let text = part.get("text").and_then(Value::as_str).map(String::from);
        text.context("a part that is not text: give a file with --image or --audio")
    };
    match content {
        Value::String(text) => Ok(text.clone()),
        Value::Array(parts) => Ok(parts.iter().map(part).collect::<Result<Vec<_>>>()?.join("\n")),
        _ => bail!("a message's content is not text: {FORMS}"),
    }
}

#[cfg(test)]
mod tests {
    use pocketbench_testkit::{seeded, text_like};
    use proptest::prelude::*;

    use super::*;

    fn error(text: &str) -> String {
        format!("{:#}", parse(text, false).unwrap_err())
    }

    #[test]
    fn every_form_gives_the_same_prompts() {
        let read = |text| {
            Vec::from_iter(
                parse(text, false).unwrap().into_iter().map(|chat| (chat.name, chat.messages)),
            )
        };
        let clean = read("Hello\nWhy?\n");
        assert_eq!(clean[1], ("prompt-2".into(), from_user("Why?")));
        for text in [
            "\u{feff}Hello \r\n\r\n  \r\nWhy?",
            "Hello\rWhy?\r",
            "{\"messages\": [{\"role\": \"user\", \"content\": [{\"text\": \"Hello\"}]}]}\n\"Why?\"",
            "{\"prompt\": \"Hello\", \"id\": 1}\n\"Why?\"",
            "{ \"messages\": [{\"role\": \"user\", \"content\": \"Hello\"}]}\n{\"prompt\": \"Why?\"}",
        ] {
            assert_eq!(read(text), clean, "{text:?}");
        }
    }

    #[test]
    fn a_system_prompt_comes_first() {
        let chats = parse(r#"{"prompt": "Hi", "system": "Be brief."}"#, false).unwrap();
        let said: Vec<_> =
            chats[0].messages.iter().map(|message| (&*message.role, &*message.content)).collect();
        assert_eq!(said, [("system", "Be brief."), ("user", "Hi")]);
    }

    #[test]
    fn an_error_names_the_line() {
        assert!(error("{\"prompt\": \"a\"}\n\n{\"prompt\": ").starts_with("line 3: not JSON"));
        assert!(error("{\"text\": \"a\"}").starts_with("line 1: not a prompt"));
        assert!(error("{\"prompt\": \" \"}").starts_with("line 1: an empty prompt"));
        assert!(error("\n \n").starts_with("no prompts"));
        assert!(error("H\0i\0\n\0").starts_with("line 1: NUL bytes"));
    }

    #[test]
    fn too_many_prompts_and_endless_nesting_are_refused() {
        assert_eq!(parse(&"a\n\n".repeat(10_000), false).unwrap().len(), 10_000);
        assert_eq!(error(&"a\n".repeat(10_001)), "over 10000 prompts: use fewer");
        assert!(error(&"{\"prompt\":".repeat(100_000)).starts_with("line 1: not JSON"));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_text_survives_as_a_json_prompt(text in "x(?s:.){0,40}") {
            let line = serde_json::json!({ "prompt": text }).to_string();
            prop_assert_eq!(&parse(&line, false).unwrap()[0].messages, &from_user(&text));
        }

        #[test]
        fn any_file_is_refused_or_gives_at_most_a_prompt_a_line(
            text in text_like(&[
                "Hello\r\nWhy 2?",
                "{\"prompt\": \"a\", \"system\": \"b\", \"id\": 1}\n\"c\"",
                r#"{"messages": [{"role": "user", "content": [{"text": "a"}]}]}"#,
            ]),
            named_json: bool,
        ) {
            let chats = parse(&text, named_json).unwrap_or_default();
            prop_assert!(chats.len() <= text.split(['\n', '\r']).count());
            let has_text = |chat: &Chat| chat.messages.iter().any(|message| !message.content.is_empty());
            prop_assert!(chats.iter().all(has_text));
        }
    }
}
