//! How a cell and its parts are named.

use itertools::Itertools;
use pocketbench_protocol::Settings;

use crate::{Cell, Connection, Launch, Speculation};

/// Enough of a hash to tell a report's devices or files apart.
const SHORT_HASH: usize = 8;

pub fn short_hash(hash: &str) -> String {
    hash.chars().take(SHORT_HASH).collect()
}

/// Such as `smollm2-135m:q4_0`.
pub fn model(name: &str, quant: Option<&str>) -> String {
    quant.map_or(name.into(), |quant| format!("{name}:{quant}"))
}

/// Such as `1 thread` or `4 threads`.
pub fn counted(count: impl Into<u64>, noun: &str) -> String {
    match count.into() {
        1 => format!("1 {noun}"),
        count => format!("{count} {noun}s"),
    }
}

/// Each that is set, such as `batch 128`.
pub fn settings(settings: &Settings) -> impl Iterator<Item = String> {
    settings.chosen().filter_map(|setting| Some(format!("{} {}", setting.name, setting.word()?)))
}

/// Such as `cores 4-7`, `armv8.2` and `batch 128`.
pub fn choices(launch: &Launch, chosen: &Settings) -> impl Iterator<Item = String> {
    let cores = launch.cores().map(|cores| format!("cores {cores}"));
    cores.into_iter().chain(launch.cpu_variant.clone()).chain(settings(chosen))
}

/// `drafter` is `None` for the model's own heads.
pub fn drafting(tokens: u32, drafter: Option<String>) -> String {
    format!("{tokens} drafted by {}", drafter.as_deref().unwrap_or(OWN_HEADS))
}

const OWN_HEADS: &str = "MTP heads";

impl Speculation {
    pub fn drafter_name(&self) -> String {
        self.drafter.as_ref().map_or(OWN_HEADS.into(), |by| model(&by.model, Some(&by.quant)))
    }
}

impl Cell {
    pub fn model_name(&self) -> String {
        model(&self.model, self.quant.as_deref())
    }

    /// Such as `depth=512 precision=low`.
    pub fn tool_options(&self) -> Option<String> {
        let options = &self.external.as_ref()?.options;
        (!options.is_empty())
            .then(|| options.iter().map(|(name, value)| format!("{name}={value}")).join(" "))
    }

    /// All that was chosen for it but its work, such as `llamacpp cpu smollm2-135m:q4_0, 4 threads`.
    pub fn label(&self) -> String {
        let device = &self.device;
        let draft =
            self.speculation.iter().map(|of| drafting(of.draft_tokens, Some(of.drafter_name())));
        [format!("{} {} {}", self.engine, self.backend, self.model_name())]
            .into_iter()
            .chain(self.threads.map(|threads| counted(threads, "thread")))
            .chain(choices(&self.launch, &self.settings))
            .chain(draft)
            .chain(self.depth.map(|tokens| format!("depth {tokens}")))
            .chain(self.media.iter().map(|media| format!("with {}", media.facts.kind)))
            .chain(
                (device.connection == Connection::Adb)
                    .then(|| format!("on {} {:.4}", device.name, device.id)),
            )
            .join(", ")
    }

    /// Among one model's cells on one device, such as `llamacpp vulkan, 4 threads on cores 4-7, 14
    /// layers offloaded`. A tuning stores these, and is resumed only if they are the same.
    pub fn route_name(&self) -> String {
        let noun = if self.launch.cpus.len() == 1 { "core" } else { "cores" };
        let cores =
            self.launch.cores().map(|list| format!(" on {noun} {list}")).unwrap_or_default();
        let requantised = self.quant.as_ref().filter(|_| self.is_requantised());
        [format!("{} {}", self.engine, self.backend)]
            .into_iter()
            .chain(self.threads.map(|threads| counted(threads, "thread") + &cores))
            .chain(self.settings.gpu_layers.map(|layers| counted(layers, "layer") + " offloaded"))
            .chain(self.launch.cpu_variant.clone())
            .chain(settings(&Settings { gpu_layers: None, ..self.settings.clone() }))
            .chain(requantised.map(|quant| format!("requantised to {quant}")))
            .join(", ")
    }

    /// Its settings under the titles of a report's columns, such as `cpus 4-7`.
    pub fn stated_settings(&self) -> Vec<String> {
        let draft = |of: &Speculation| {
            format!("drafter {}, draft tokens {}", of.drafter_name(), of.draft_tokens)
        };
        settings(&self.settings)
            .chain(self.tool_options())
            .chain(self.launch.cores().map(|cores| format!("cpus {cores}")))
            .chain(self.launch.cpu_variant.iter().map(|variant| format!("cpu_variant {variant}")))
            .chain(self.speculation.as_ref().map(draft))
            .collect()
    }
}
