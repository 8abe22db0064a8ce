//! A user's prompts. Each format gives [`Entry`]s, and [`record`] finds the prompt in each.

mod foreign;
mod json;
mod lines;
mod message;
mod record;
mod table;

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use record::Record;
use serde_json::Value;

use super::chat::{Chat, MOST_CASES, from_user};

/// Far more than could be measured; it stops a model given by mistake from being read whole.
const MOST_BYTES: u64 = 16 << 20;

/// A line, an item of a list or a row.
struct Entry {
    place: String,
    value: Value,
}

#[derive(Debug, Default)]
pub(super) struct Parsed {
    pub(super) chats: Vec<Chat>,
    /// Where the user may have meant something else.
    pub(super) warnings: Vec<String>,
}

pub(super) fn read(path: &Path) -> Result<Parsed> {
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    parse(&text_of(path)?, &extension)
}

/// Each file is one prompt.
pub(super) fn read_whole(paths: &[PathBuf]) -> Result<Vec<Chat>> {
    ensure!(paths.len() <= MOST_CASES, "over {MOST_CASES} prompts: use fewer");
    let mut bytes = 0;
    let chat = |(number, path): (usize, &PathBuf)| {
        let place = path.display().to_string();
        let text = text_of(path).and_then(|text| with_plain_line_ends(&text));
        let text = text.with_context(|| format!("prompt file {place}"))?;
        let text = text.trim_start_matches('\n').trim_end();
        ensure!(!text.is_empty(), "prompt file {place} is empty: write the prompt in it");
        bytes += text.len() as u64;
        ensure!(bytes <= MOST_BYTES, "prompt files of over {} MiB: use fewer", MOST_BYTES >> 20);
        Ok(Chat { place: Some(place), ..Chat::new(numbered(number), from_user(text)) })
    };
    (1..).zip(paths).map(chat).collect()
}

fn text_of(path: &Path) -> Result<String> {
    let unread = |error| anyhow!("{error}: give a text, JSON or CSV file of your prompts");
    // Its opening comes first, as the kind of a large file says more than its size.
    let (mut file, mut opening) = (File::open(path).map_err(unread)?, Vec::new());
    file.by_ref().take(foreign::OPENING_BYTES).read_to_end(&mut opening).map_err(unread)?;
    foreign::check_bytes(&opening)?;
    let bytes = pocketbench_files::read(opening.chain(file), MOST_BYTES).map_err(unread)?;
    pocketbench_files::text(&bytes)
        .map_err(|error| anyhow!("{error}, or if it is binary, give a text, JSON or CSV file"))
}

/// Files that were joined keep each one's byte order mark.
fn with_plain_line_ends(text: &str) -> Result<String> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n").replace("\n\u{feff}", "\n");
    // UTF-16 without its byte order mark is often valid UTF-8, with a NUL beside each letter.
    if let Some(index) = text.lines().position(|line| line.contains('\0')) {
        bail!(
            "line {}: NUL bytes, as in a binary file or in UTF-16 with no byte order mark: save it \
             as UTF-8 text",
            index + 1
        );
    }
    Ok(text.trim_start_matches('\u{feff}').into())
}

/// `extension` is that of the file's name, in lower case.
pub(super) fn parse(text: &str, extension: &str) -> Result<Parsed> {
    let (text, mut warnings) = (with_plain_line_ends(text)?, Vec::new());
    foreign::check_text(&text, extension)?;
    // Decided once for the file, so that a broken JSON line is an error and not a prompt.
    let entries = match extension {
        _ if json::opens(&text) => json::entries(&text)?,
        "json" | "jsonl" | "ndjson" => json::entries(&text)?,
        "csv" | "tsv" => table::entries(&text, &mut warnings)?,
        _ if table::is_plain(&text) => bail!(
            "this is a table, whose header would be a prompt: end its name in .csv to have its \
             prompt column read, or give it whole with --prompt-file"
        ),
        _ => lines::entries(&text, &mut warnings),
    };
    ensure!(entries.len() <= MOST_CASES, "over {MOST_CASES} prompts: use fewer");
    ensure!(!entries.is_empty(), "no prompts: write one on each line");

    let (mut chats, mut places, mut misnamed) = (Vec::new(), HashMap::new(), None);
    for (number, Entry { place, value }) in (1..).zip(&entries) {
        let record = Record::of(value);
        let chat = record.chat(numbered(number)).with_context(|| place.clone())?;
        if let Some(earlier) = places.insert(chat.name.clone(), place) {
            bail!("{earlier} and {place} are both named '{}': give each its own `name`", chat.name);
        }
        misnamed = misnamed.or(record.has_misnamed_expect().then_some(place));
        chats.push(Chat { place: Some(place.clone()), ..chat });
    }
    warnings.extend(misnamed.map(|place| {
        format!("{place} of the prompts: `expected` is ignored: name it `expect` to have it tested")
    }));
    Ok(Parsed { chats, warnings })
}

fn numbered(number: usize) -> String {
    format!("prompt-{number}")
}

#[cfg(test)]
mod tests;
