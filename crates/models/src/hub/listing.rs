//! Asks the hub which files a repository holds.

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::client::{Client, REVISION};

/// A repository's summary may leave files out beyond this many. The figure is huggingface_hub's.
const MAX_SUMMARISED: usize = 1000;

/// Far more than a repository of models fills. It ends a chain of links that loops.
pub(super) const MAX_PAGES: usize = 200;

#[derive(Deserialize)]
struct RepoSummary {
    siblings: Option<Vec<Sibling>>,
}

#[derive(Deserialize)]
struct Sibling {
    rfilename: String,
}

#[derive(Deserialize)]
struct TreeEntry {
    #[serde(rename = "type")]
    kind: String,
    path: String,
}

/// The paths of its files, as the server gives them: they may be anything.
pub(super) fn list(client: &Client, repo: &str) -> Result<Vec<String>> {
    let api = format!("{}/api/models/{repo}", client.endpoint());
    let summary: RepoSummary = parse(&client.page(&format!("{api}/revision/{REVISION}"))?.body)?;
    let siblings = summary.siblings.unwrap_or_default();
    if (1..=MAX_SUMMARISED).contains(&siblings.len()) {
        return Ok(siblings.into_iter().map(|sibling| sibling.rfilename).collect());
    }
    let (mut files, mut url) = (Vec::new(), format!("{api}/tree/{REVISION}?recursive=true"));
    for _ in 0..MAX_PAGES {
        let page = client.page(&url)?;
        let entries: Vec<TreeEntry> = parse(&page.body)?;
        files
            .extend(entries.into_iter().filter(|entry| entry.kind == "file").map(|file| file.path));
        let Some(next) = page.next else { return Ok(files) };
        url = next;
    }
    bail!("its list of files has more than {MAX_PAGES} pages: name the file, as hf:{repo}/FILE")
}

fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T> {
    serde_json::from_slice(json)
        .ok()
        .context("the answer is not a list of files: check HF_ENDPOINT, or name the file")
}
