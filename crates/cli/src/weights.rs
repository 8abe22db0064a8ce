//! The quantisations of each model that `run` and `tune` measure, and what those are held against.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use itertools::Itertools;
use pocketbench_measure::{ModelSource, QualitySpec, QualityText};
use pocketbench_models::{Quant, Store};

const QUALITY: &str = "Quality";

#[derive(clap::Args)]
#[group(id = "weights")]
pub(crate) struct Options {
    /// Quantisations of each model that names none, such as q4_0,q4_k_m,q8_0
    #[arg(long, value_delimiter = ',', value_parser = quant)]
    quant: Vec<Quant>,

    /// Use random weights in each catalog model's shapes, with no download
    #[arg(long)]
    pub(crate) synthetic: bool,

    /// Measure KL divergence, same top tokens and perplexity against the full-precision model
    #[arg(long, help_heading = QUALITY)]
    quality: bool,

    /// The model to measure quality against [default: each one's own f16]
    #[arg(long, value_name = "MODEL", help_heading = QUALITY)]
    reference: Option<String>,

    /// Plain text to measure quality on [default: --prompts, or 2,000 built-in tokens]
    #[arg(long, value_name = "FILE", help_heading = QUALITY)]
    quality_text: Option<PathBuf>,
}

impl Options {
    /// Each once. If every model names its quantisation, `--quant` replaces that.
    pub(crate) fn sources(&self, names: &[&str], store: &Store) -> Result<Vec<ModelSource>> {
        let resolve = |name: &&str| ModelSource::resolve(store, name, self.synthetic);
        let named: Vec<_> = names.iter().map(resolve).try_collect()?;
        let is_bare = |model: &ModelSource| model.gguf().is_some_and(|own| !own.names_quant());
        let (any_is_bare, mut sources) = (named.iter().any(is_bare), Vec::new());
        let any_is_gguf = named.iter().any(|model| model.gguf().is_some());
        for (name, model) in names.iter().zip(named) {
            let mut own = vec![model.clone()];
            let is_passed_over = model.gguf().is_none() && any_is_gguf;
            if !self.quant.is_empty() && !is_passed_over && (is_bare(&model) || !any_is_bare) {
                let source = model.gguf().with_context(|| {
                    format!(
                        "--quant can't quantise '{name}', which is no GGUF: give its checkpoint"
                    )
                })?;
                let each =
                    self.quant.iter().map(|&quant| source.in_quant(quant).map(ModelSource::Gguf));
                own = each.try_collect().context("--quant")?;
            }
            for source in own {
                sources.extend((!sources.contains(&source)).then_some(source));
            }
        }
        Ok(sources)
    }

    /// Which of `names` gives `source` alone, with which `--quant`.
    pub(crate) fn naming<'n>(
        &self,
        source: &ModelSource,
        names: &[&'n str],
        store: &Store,
    ) -> Option<(&'n str, Option<Quant>)> {
        names.iter().find_map(|&name| {
            let named = ModelSource::resolve(store, name, self.synthetic).ok()?;
            let gives = |quant: &Quant| {
                named.gguf().and_then(|own| own.in_quant(*quant).ok()).as_ref() == source.gguf()
            };
            let quant = self.quant.iter().copied().find(gives);
            (quant.is_some() || named == *source).then_some((name, quant))
        })
    }

    /// Its options imply it, as does a limit on it.
    pub(crate) fn wants_quality(&self, is_limited: bool) -> bool {
        self.quality || self.reference.is_some() || self.quality_text.is_some() || is_limited
    }

    /// A checkpoint or a catalog name with no quantisation means its f16 here.
    pub(crate) fn quality_of(&self, model: &ModelSource, store: &Store) -> Result<QualitySpec> {
        let reference = match (&self.reference, model.known_as()) {
            (Some(name), _) => {
                let named = store.resolve(name).context("--reference")?;
                let full =
                    if named.names_quant() { None } else { store.full_precision_of(&named)? };
                Some(full.unwrap_or(named))
            }
            (None, own) => own.map_or(Ok(None), |own| store.full_precision_of(own))?,
        };
        let text = self.quality_text.as_deref().map(QualityText::read).transpose()?;
        Ok(QualitySpec { reference, text })
    }
}

/// Splits lists at commas, except in the name of a file that exists.
pub(crate) fn split_models(arguments: &[String]) -> Vec<&str> {
    let names = |argument| match Path::new(argument).exists() {
        true => vec![argument],
        false => str::split(argument, ',').map(str::trim).collect(),
    };
    arguments.iter().map(String::as_str).flat_map(names).unique().collect()
}

fn quant(text: &str) -> Result<Quant> {
    text.trim().parse()
}
