//! JSON values one after another, on a line each or spread out, and lists of them.

use anyhow::{Result, anyhow, bail};
use itertools::Itertools;
use serde_json::{Deserializer, Value};

use super::record::{FORMS, Record, fold};
use super::{Entry, MOST_CASES, message};

/// Beside other keys, only these are taken for a list of prompts, and not of tags or the like.
const LIST_KEYS: [&str; 6] = ["prompts", "questions", "instructions", "queries", "data", "items"];

/// Whether it is JSON, whatever the file's name.
pub(super) fn opens(text: &str) -> bool {
    let opening = String::from_iter(text.chars().filter(|c| !c.is_whitespace()).take(3));
    let opens_list = ["[\"", "[{\"", "[[{"].iter().any(|start| opening.starts_with(start));
    // A prompt may begin with a list, and go on to ask about it.
    let first = text.trim_start().lines().next().unwrap_or_default().trim_end();
    opening.starts_with("{\"") || (opens_list && first.ends_with(['[', ']', '{', '}', ',', '"']))
}

pub(super) fn entries(text: &str) -> Result<Vec<Entry>> {
    let (values, mut entries) = (values(text)?, Vec::new());
    let is_alone = values.len() == 1;
    for (line, value) in values {
        let value = if is_alone { unwrapped(value)? } else { value };
        match value {
            Value::Array(items) if lists_prompts(&items, is_alone) => {
                let within = if is_alone { String::new() } else { format!("line {line}, ") };
                let entry = |(number, value): (usize, _)| Entry {
                    place: format!("{within}item {number}"),
                    value,
                };
                let room = (MOST_CASES + 1).saturating_sub(entries.len());
                entries.extend((1..).zip(items).take(room).map(entry));
            }
            value => entries.push(Entry { place: format!("line {line}"), value }),
        }
    }
    Ok(entries)
}

/// As against the messages or the turns of one.
fn lists_prompts(items: &[Value], is_alone: bool) -> bool {
    items.first().is_none_or(|first| !message::is_one(first) && (is_alone || !first.is_string()))
}

/// Each with the line that it starts on.
fn values(text: &str) -> Result<Vec<(usize, Value)>> {
    let (mut values, mut line, mut rest) = (Vec::new(), 1, text);
    while values.len() <= MOST_CASES {
        // Lines that were cut out of a list keep their commas.
        let own = rest.trim_start_matches(|c: char| c.is_whitespace() || c == ',');
        line += rest[..rest.len() - own.len()].matches('\n').count();
        let mut stream = Deserializer::from_str(own).into_iter();
        let Some(value) = stream.next() else { break };
        values.push((line, value.map_err(|error| not_json(own, line, &error))?));
        let (read, after) = own.split_at(stream.byte_offset());
        (line, rest) = (line + read.matches('\n').count(), after);
    }
    Ok(values)
}

/// Of the value that `text` starts with, on `line`.
fn not_json(text: &str, line: usize, error: &serde_json::Error) -> anyhow::Error {
    let said = error.to_string();
    let cause = said.split(" at line ").next().unwrap_or_default();
    let first = text.lines().next().unwrap_or_default().trim_end();
    // A line that was cut short is found out only on the next.
    if error.line() > 1 && !first.ends_with(['[', '{', ',']) {
        return anyhow!("line {line}: not JSON, as it breaks off: {FORMS}");
    }
    let line = line + error.line().saturating_sub(1);
    anyhow!("line {line}: not JSON at column {} ({cause}): {FORMS}", error.column())
}

/// The list of prompts that an object wraps, or else the value itself.
fn unwrapped(mut value: Value) -> Result<Value> {
    let Value::Object(fields) = &value else { return Ok(value) };
    let has_own = Record::of(&value).has_prompt();
    let is_list = |(key, list): &(&String, &Value)| match (list.get(0), fold(key)) {
        (Some(first @ Value::Object(_)), key) => {
            (!has_own || key == "conversations")
                && !message::is_one(first)
                && (fields.len() == 1 || Record::of(first).has_prompt())
        }
        (Some(_), key) => !has_own && (fields.len() == 1 || LIST_KEYS.contains(&&*key)),
        (None, _) => false,
    };
    match &fields.iter().filter(is_list).map(|(key, _)| key.clone()).collect_vec()[..] {
        [] => Ok(value),
        [key] => Ok(value[key].take()),
        [first, second, ..] => {
            bail!("both `{first}` and `{second}` list prompts: save one, as `jq .{first}` does")
        }
    }
}
