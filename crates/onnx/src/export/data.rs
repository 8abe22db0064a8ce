//! Opens an export's files, and says what is wrong with those that are not whole.

use std::ffi::OsStr;
use std::fs;
use std::fs::File;
use std::io::{BufReader, ErrorKind, Read, Seek};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use pocketbench_models::text;
use pocketbench_models::text::MAX_CONFIG_BYTES;
use serde_json::Value;

use super::outline::Outline;

/// Enough to get past the blank lines that start some web pages.
const SNIFF_BYTES: u64 = 256;

/// Returns the file's size too.
pub(super) fn open(path: &Path) -> Result<(File, u64)> {
    let name = path.file_name().unwrap_or_default().display();
    let unreadable = || format!("can't read {name}");
    // Checked before opening, which would wait for ever on a pipe.
    let metadata = match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            bail!("{name} is missing: download or copy it into the model's folder")
        }
        other => other.with_context(unreadable)?,
    };
    ensure!(metadata.is_file(), "{name} is not a plain file: download or copy it again");
    let mut file = File::open(path).with_context(unreadable)?;
    let mut start = Vec::new();
    file.by_ref().take(SNIFF_BYTES).read_to_end(&mut start).with_context(unreadable)?;
    if let Some(problem) = stand_in(&start) {
        bail!("{name} is {problem}");
    }
    file.rewind().with_context(unreadable)?;
    Ok((file, metadata.len()))
}

pub(super) fn text(path: &Path, limit: u64) -> Result<String> {
    open(path)?;
    let name = path.file_name().unwrap_or_default().display();
    let text =
        pocketbench_files::read_text(path, limit).with_context(|| format!("can't read {name}"))?;
    Ok(text.replace("\r\n", "\n"))
}

/// What a failed download left in place of the file, and the remedy.
fn stand_in(start: &[u8]) -> Option<&'static str> {
    let text = text::visible(start).to_ascii_lowercase();
    if text.starts_with("versionhttps://git-lfs") {
        Some("a Git LFS pointer: run `git lfs pull` in its repository")
    } else if text.starts_with("<!doctypehtml") || text.starts_with("<html") {
        Some(
            "an HTML page: download it again from the file's direct link (/resolve/ rather than /blob/ \
             on huggingface.co), signed in if it is gated",
        )
    } else {
        None
    }
}

pub(super) fn outline(graph: &Path) -> Result<Outline> {
    let (file, size) = open(graph)?;
    Outline::read(BufReader::new(file), size).with_context(|| {
        let name = graph.file_name().unwrap_or_default().display();
        format!("{name} is not a whole ONNX model (download or export it again)")
    })
}

pub(super) fn external_files(graph: &Path, outline: &Outline) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for (location, &needed) in &outline.external {
        let path = graph.with_file_name(plain_name(location)?);
        let (_, size) = open(&path)?;
        ensure!(
            size >= needed,
            "{location} is cut short, at {size} bytes of {needed}: download or copy it again"
        );
        if !files.contains(&path) {
            files.push(path);
        }
    }
    Ok(files)
}

/// A model's files go to a phone side by side, and must never bring others along from elsewhere.
pub(super) fn plain_name(location: &str) -> Result<&OsStr> {
    let mut parts = Path::new(location).components().filter(|&part| part != Component::CurDir);
    match (parts.next(), parts.next()) {
        (Some(Component::Normal(name)), None) => Ok(name),
        _ => bail!(
            "it refers to {location:?}, which is not in its own folder: export it with its files side by side"
        ),
    }
}

pub(super) fn json(path: &Path) -> Result<Value> {
    serde_json::from_str(&text(path, MAX_CONFIG_BYTES)?).with_context(|| {
        let name = path.file_name().unwrap_or_default().display();
        format!("{name} is not valid JSON (download or export it again)")
    })
}
