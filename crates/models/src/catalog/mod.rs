//! The models that are known by name: the built-in ones, and the user's own.

mod entry;

use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;

pub(crate) use self::entry::CatalogEntry;

/// Room for two thousand entries.
const MAX_BYTES: u64 = 1 << 20;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Catalog {
    #[serde(default, rename = "model")]
    pub entries: Vec<CatalogEntry>,
}

impl Catalog {
    pub fn built_in() -> Result<Catalog> {
        Catalog::parse(include_str!("../../catalog.toml"))
            .context("the built-in catalog is invalid")
    }

    /// The built-in catalog, extended by the file at `path` if there is one.
    pub fn load(path: &Path) -> Result<Catalog> {
        let mut catalog = Catalog::built_in()?;
        let theirs = match pocketbench_files::read_text(path, MAX_BYTES) {
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                return Ok(catalog);
            }
            read => read.context("can't read it").and_then(|text| Catalog::parse(&text)),
        };
        for mut entry in theirs.with_context(|| format!("catalog '{}'", path.display()))?.entries {
            entry.is_users = true;
            entry.path = entry.path.map(|relative| path.with_file_name("").join(relative));
            match catalog.entries.iter_mut().find(|ours| ours.name == entry.name) {
                Some(ours) => *ours = entry,
                None => catalog.entries.push(entry),
            }
        }
        Ok(catalog)
    }

    fn parse(text: &str) -> Result<Catalog> {
        let mut catalog: Catalog = toml::from_str(text).map_err(|error| {
            let start = error.span().map_or(0, |span| span.start);
            let line = 1 + text.bytes().take(start).filter(|&byte| byte == b'\n').count();
            anyhow!("line {line}: {}", error.message().trim().replace('\n', "; "))
        })?;
        catalog.entries.iter_mut().for_each(|entry| entry.name.make_ascii_lowercase());
        for (index, entry) in catalog.entries.iter().enumerate() {
            let name = entry.name.escape_debug();
            entry.check().with_context(|| format!("model '{name}'"))?;
            ensure!(
                catalog.entries[..index].iter().all(|earlier| earlier.name != entry.name),
                "model '{name}' is there twice: remove or rename one"
            );
        }
        Ok(catalog)
    }

    pub fn find(&self, name: &str) -> Option<&CatalogEntry> {
        self.entries.iter().find(|entry| entry.name.eq_ignore_ascii_case(name))
    }

    pub fn nearest(&self, name: &str) -> Option<&CatalogEntry> {
        let name = name.to_lowercase();
        self.entries.iter().min_by_key(|entry| strsim::damerau_levenshtein(&entry.name, &name))
    }
}

#[cfg(test)]
mod tests;
