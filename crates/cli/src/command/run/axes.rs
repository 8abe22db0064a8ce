//! The engine settings that a run can vary.

use std::str::FromStr;

use itertools::Itertools;
use pocketbench_measure::{MOST_CELLS, numbers};
use pocketbench_protocol::{KvType, Settings};

/// In each list, `auto` leaves the choice to the engine.
#[derive(clap::Args)]
#[command(next_help_heading = "Engine settings (lists; `auto` is the engine's own choice)")]
pub(super) struct Axes {
    /// Layers to put on the accelerator, or `all`; the rest run on the CPU
    #[arg(long, value_name = "N", value_delimiter = ',', default_value = "all", value_parser = layers)]
    gpu_layers: Vec<Choice<u32>>,

    /// The most prompt tokens that are computed at once
    #[arg(long, value_name = "N", value_delimiter = ',', default_value = AUTO, value_parser = tokens)]
    batch: Vec<Choice<u32>>,

    /// Flash attention: `on` or `off`
    #[arg(long, value_name = "SWITCH", value_delimiter = ',', default_value = AUTO, value_parser = switch)]
    flash_attention: Vec<Choice<bool>>,

    /// The KV cache's type: f32, f16, q8_0 or q4_0
    #[arg(long, value_name = "TYPE", value_delimiter = ',', default_value = AUTO, value_parser = kv_type)]
    kv_type: Vec<Choice<KvType>>,

    /// Map the model's file instead of reading it: `on` or `off`
    #[arg(long, value_name = "SWITCH", value_delimiter = ',', default_value = AUTO, value_parser = switch)]
    mmap: Vec<Choice<bool>>,
}

pub(super) const AUTO: &str = "auto";

/// Not a bare `Option`, which clap would take for an optional value.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Choice<T>(Option<T>);

impl Axes {
    pub(super) fn combinations(&self) -> Vec<Settings> {
        let mut all = vec![Settings::default()];
        vary(&mut all, &self.gpu_layers, |settings| &mut settings.gpu_layers);
        vary(&mut all, &self.batch, |settings| &mut settings.batch);
        vary(&mut all, &self.flash_attention, |settings| &mut settings.flash_attention);
        vary(&mut all, &self.kv_type, |settings| &mut settings.kv_type);
        vary(&mut all, &self.mmap, |settings| &mut settings.mmap);
        all
    }
}

fn vary<T: Copy + Eq + std::hash::Hash>(
    all: &mut Vec<Settings>,
    choices: &[Choice<T>],
    field: fn(&mut Settings) -> &mut Option<T>,
) {
    let varied = std::mem::take(all).into_iter().cartesian_product(choices.iter().unique()).map(
        |(mut settings, &Choice(value))| {
            *field(&mut settings) = value;
            settings
        },
    );
    // One too many is enough to have the run refused.
    all.extend(varied.take(MOST_CELLS + 1));
}

fn choice<T>(text: &str, parse: impl Fn(&str) -> Result<T, String>) -> Result<Choice<T>, String> {
    match text.trim().to_ascii_lowercase().as_str() {
        AUTO => Ok(Choice(None)),
        word => parse(word).map(|value| Choice(Some(value))),
    }
}

fn layers(text: &str) -> Result<Choice<u32>, String> {
    match text.trim().to_ascii_lowercase().as_str() {
        "all" => Ok(Choice(None)),
        "0" => {
            Err("with no layer on it, a row would not be the accelerator's: add cpu to --backend"
                .into())
        }
        word => choice(word, numbers::count::<100_000>),
    }
}

fn tokens(text: &str) -> Result<Choice<u32>, String> {
    choice(text, numbers::tokens)
}

fn kv_type(text: &str) -> Result<Choice<KvType>, String> {
    choice(text, |word| Ok(KvType::from_str(word)?))
}

fn switch(text: &str) -> Result<Choice<bool>, String> {
    choice(text, |word| match word {
        "on" | "1" | "true" => Ok(true),
        "off" | "0" | "false" => Ok(false),
        _ => Err("give on, off or auto".into()),
    })
}
