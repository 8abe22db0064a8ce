//! Which of a checkpoint's files a conversion reads, wherever they are.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use super::config::{self, Decoder};
use super::files::{
    ADAPTER_CONFIG, CHAT_TEMPLATE, CONFIG, INDEX, TOKENIZER, TOKENIZER_CONFIG, WEIGHTS,
};
use super::folder;
use super::upstream::unsupported;
use crate::name;
use crate::shape::Shape;

/// The files of tokenizers that have no `tokenizer.json`.
const OTHER_TOKENIZERS: [&str; 3] = ["tokenizer.model", "vocab.json", "tekken.json"];

pub(crate) struct Layout {
    /// All but the weights.
    pub small_files: Vec<String>,
    pub weights: Vec<String>,
    pub(super) decoder: Decoder,
}

#[derive(Deserialize)]
struct Index {
    weight_map: BTreeMap<String, String>,
}

impl Layout {
    pub fn of_folder(folder: &Path) -> Result<Layout> {
        let (names, read) = (folder::names(folder)?, |name: &str| folder::read(folder, name));
        let layout = Layout::of(&names, read)?;
        // Saving a model in shards leaves the single file of an earlier save.
        let is_whole = |shards: Vec<String>| {
            shards != layout.weights && shards.iter().all(|shard| names.contains(shard))
        };
        ensure!(
            !names.iter().any(|name| name == INDEX) || !shards(&read(INDEX)?).is_ok_and(is_whole),
            "it holds both {WEIGHTS} and the shards of {INDEX}: move the older away"
        );
        Ok(layout)
    }

    /// `read` gives the text of one of `names`, and is asked for the configuration and the index only.
    pub fn of(names: &[String], read: impl Fn(&str) -> Result<String>) -> Result<Layout> {
        let has = |wanted: &str| names.iter().any(|name| name == wanted);
        ensure!(
            has(WEIGHTS) || has(INDEX) || !has(ADAPTER_CONFIG),
            "a LoRA adapter, not a whole model: merge it into its base with PEFT's \
             merge_and_unload(), and give the folder that you save that in"
        );
        ensure!(has(CONFIG), "it has no {CONFIG}: give a folder that save_pretrained() wrote");
        let decoder = config::parse(&read(CONFIG)?).context(CONFIG)?;

        let mut small_files = vec![CONFIG, TOKENIZER_CONFIG, TOKENIZER];
        small_files.extend(has(CHAT_TEMPLATE).then_some(CHAT_TEMPLATE));
        let weights = if has(WEIGHTS) {
            vec![WEIGHTS.to_owned()]
        } else if has(INDEX) {
            small_files.push(INDEX);
            shards(&read(INDEX)?).context(INDEX)?
        } else {
            bail!(unsupported(format!("weights other than {WEIGHTS} or its indexed shards")));
        };
        if let Some(shard) = weights.iter().find(|shard| !has(shard)) {
            bail!("shard '{shard}' is missing: download or save the checkpoint again");
        }
        ensure!(
            has(TOKENIZER) || !OTHER_TOKENIZERS.into_iter().any(has),
            unsupported(format!("a tokenizer with no {TOKENIZER}"))
        );
        if let Some(file) = small_files.iter().find(|file| !has(file)) {
            bail!("it has no {file}: save the tokenizer there too, with its save_pretrained()");
        }
        let small_files = small_files.into_iter().map(str::to_owned).collect();
        Ok(Layout { small_files, weights, decoder })
    }

    /// The weights are last, so that a download that has them has the rest.
    pub fn files(&self) -> Vec<&str> {
        self.small_files.iter().chain(&self.weights).map(String::as_str).collect()
    }

    pub fn shape(self) -> Shape {
        self.decoder.shape
    }
}

fn shards(index: &str) -> Result<Vec<String>> {
    let shards =
        BTreeSet::from_iter(serde_json::from_str::<Index>(index)?.weight_map.into_values());
    ensure!(!shards.is_empty(), "it lists no shards: download or save the checkpoint again");
    if let Some(shard) = shards.iter().find(|shard| !name::is_plain(shard)) {
        bail!(
            "{shard:?} is not the name of a file beside it: download or save the checkpoint again"
        );
    }
    Ok(Vec::from_iter(shards))
}
