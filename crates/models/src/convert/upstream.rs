//! Sends a sound checkpoint that can't be converted here to llama.cpp's converter.

use std::fmt;

use anyhow::{Error, anyhow};

use crate::source::{Original, Recipe};

/// What a checkpoint has that stops it, such as "the architecture 'gemma'".
#[derive(Debug)]
struct Unsupported(String);

impl fmt::Display for Unsupported {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "pocketbench doesn't convert {}", self.0)
    }
}

impl std::error::Error for Unsupported {}

pub(super) fn unsupported(what: impl Into<String>) -> Error {
    Unsupported(what.into()).into()
}

/// Adds the command to an error from [`unsupported`], and leaves any other.
pub(crate) fn with_command(error: Error, Recipe { name, original, .. }: &Recipe) -> Error {
    let (download, folder) = match original {
        Original::Folder(folder) => (String::new(), quote(&folder.to_string_lossy())),
        Original::Repo(repo) => {
            (format!("hf download {repo} --local-dir {name} && "), name.clone())
        }
        Original::File(_) | Original::HubFile { .. } => return error,
    };
    let Some(cause) = error.downcast_ref::<Unsupported>() else { return error };
    let file = quote(&format!("{name}-f16.gguf"));
    anyhow!(
        "{cause}: in llama.cpp's folder, run `{download}python convert_hf_to_gguf.py {folder} \
         --outtype f16 --outfile {file}`, and give that file"
    )
}

/// Only a NUL can't be quoted, and no path holds one.
fn quote(word: &str) -> String {
    shlex::try_quote(word).unwrap_or_default().into_owned()
}
