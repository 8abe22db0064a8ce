//! Files that are plainly not prompts.

use anyhow::{Result, bail};

pub(super) const OPENING_BYTES: u64 = 256;

const EXPORT: &str = "export its rows as JSON lines or CSV";
const UNPACK: &str = "unpack it first";

/// How each starts, what it is, and the remedy.
const BINARY: [(&[u8], &str, &str); 11] = [
    (b"PAR1", "a Parquet file", EXPORT),
    (b"ARROW1", "an Arrow file", EXPORT),
    (b"\xff\xff\xff\xff", "an Arrow file", EXPORT),
    (b"SQLite format", "an SQLite database", EXPORT),
    (
        b"PK\x03\x04",
        "a zip archive, as .xlsx and .docx are",
        "unpack it, or save it as CSV or text",
    ),
    (b"\xd0\xcf\x11\xe0", "an Office document", "save it as CSV or text"),
    (b"\x1f\x8b", "compressed with gzip", UNPACK),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd", UNPACK),
    (b"GGUF", "a GGUF model", "give it with --model"),
    (b"\x89PNG", "an image", "give it with --image"),
    (b"\xff\xd8\xff", "an image", "give it with --image"),
];

/// These may hold nothing but printable bytes.
const PRINTABLE: [(&[u8], &str, &str); 3] = [
    (b"%PDF-", "a PDF", "save its text, and give that with --prompt-file"),
    (b"{\\rtf", "rich text (RTF)", "save it as plain text"),
    (
        b"version https://git-lfs.",
        "a Git LFS pointer, and not the file itself",
        "fetch that with `git lfs pull`",
    ),
];

pub(super) fn check_bytes(opening: &[u8]) -> Result<()> {
    // A prompt may well begin with the word GGUF.
    let is_binary =
        opening.iter().any(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace());
    let mut kinds = PRINTABLE.iter().chain(BINARY.iter().filter(|_| is_binary));
    match kinds.find(|(start, ..)| opening.starts_with(start)) {
        Some((_, kind, remedy)) => bail!("this is {kind}: {remedy}"),
        None => Ok(()),
    }
}

/// These can be one prompt, but their lines are not one each.
pub(super) fn check_text(text: &str, extension: &str) -> Result<()> {
    const WHOLE: &str = "or give it whole with --prompt-file";
    let opening = String::from_iter(text.trim_start().chars().take(16)).to_lowercase();
    let opens = |start: &&str| opening.starts_with(start);
    let is_saved_page = opening.starts_with("<!--") && text.contains("<html");
    let kind = match extension {
        _ if is_saved_page || ["<!doctype html", "<html"].iter().any(opens) => {
            bail!("this is a web page (HTML): download the raw file that it shows, {WHOLE}")
        }
        _ if opens(&"<?xml") => "XML",
        "yaml" | "yml" => "YAML",
        "toml" => "TOML",
        _ => return Ok(()),
    };
    bail!("this is {kind}: write its prompts as JSON lines or CSV, {WHOLE}")
}
