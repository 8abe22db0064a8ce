//! Makes room for an image or a recording in a prompt.

use anyhow::{Context, Result, bail, ensure};
use pocketbench_models::Message;

use super::chat::{Chat, Tokenized, render};
use crate::{Host, PreparedModel};

/// Stands for the file in a message, as in llama.cpp's own tools.
const MARKER: &str = "<__media__>";

pub(super) fn tokenize(
    chats: &[Chat],
    prepared: &PreparedModel,
    host: &Host,
) -> Result<Vec<Tokenized>> {
    let mark = |chat: &Chat| {
        let messages = marked(&chat.messages)
            .with_context(|| format!("{} can't format {}", prepared.model.name, chat.name))?;
        Ok(Chat { messages, ..chat.clone() })
    };
    let texts = render(&chats.iter().map(mark).collect::<Result<Vec<_>>>()?, prepared)?;
    chats.iter().zip(texts).map(|(chat, text)| around(chat, &text, prepared, host)).collect()
}

/// The text before the file and the text after it are tokenized apart, as the engine's tools do.
fn around(chat: &Chat, text: &str, prepared: &PreparedModel, host: &Host) -> Result<Tokenized> {
    let (name, expect) = (&chat.name, chat.expect.clone());
    let [before, after] = text.split(MARKER).collect::<Vec<_>>()[..] else {
        bail!("{name} must have one place for the file: write {MARKER} once, or leave it out");
    };
    let ids = prepared.tokenize(host, [before, after, ""].map(String::from).into())?;
    let [before, after, opening] = &ids[..] else { bail!("the runner returned no tokens") };
    // Every text is given the model's first token, which belongs only at the very start.
    let after = after.strip_prefix(&opening[..]).unwrap_or(after);
    ensure!(!after.is_empty(), "{name} ends at the file: add some text after it");
    let media_at = Some(before.len().try_into()?);
    Ok(Tokenized { media_at, expect, ..Tokenized::new(name, [before, after].concat()) })
}

/// Unless the messages say where the file goes, it opens the user's last one.
fn marked(messages: &[Message]) -> Result<Vec<Message>> {
    let mut messages = messages.to_vec();
    if !messages.iter().any(|message| message.content.contains(MARKER)) {
        let last = messages.iter_mut().rfind(|message| message.role == "user");
        last.context("no message is the user's")?.content.insert_str(0, MARKER);
    }
    Ok(messages)
}
