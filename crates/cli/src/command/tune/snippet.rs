//! A route's settings in its engine's own words. Each engine's crate has its text.

use pocketbench_protocol::{Backend, CellEntry, Engine};
use serde::Deserialize;


const FILES: [(&str, &str); 4] = [
    ("llamacpp", include_str!("../../../../engine-llamacpp/snippet.toml")),
    ("candle", include_str!("../../../../engine-candle/snippet.toml")),
    ("mistralrs", include_str!("../../../../engine-mistralrs/snippet.toml")),
    ("ort", include_str!("../../../../engine-ort/snippet.toml")),
];

const GPU_LAYERS: &str = "{gpu_layers}";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Snippet {
    /// Backends other than `cpu` that compute there, so that threads and cores matter to them.
    #[serde(default)]
    cpu_backends: Vec<Backend>,
    part: Vec<Part>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Part {
    only: Option<Vec<Backend>>,
    #[serde(default)]
    except: Vec<Backend>,
    text: String,
}

impl Snippet {
    pub(super) fn engines() -> impl Iterator<Item = Engine> {
        FILES.iter().filter_map(|(name, _)| name.parse().ok())
    }

    pub(super) fn of(engine: &Engine) -> Option<Self> {
        toml::from_str(FILES.iter().find(|(name, _)| *name == engine.as_str())?.1).ok()
    }

    pub(super) fn computes_on_cpu(&self, backend: &Backend) -> bool {
        self.cpu_backends.contains(backend)
    }

    /// Whether the engine can leave some layers on the CPU.
    pub(super) fn splits(&self, backend: &Backend) -> bool {
        self.text(backend).contains(GPU_LAYERS)
    }

    fn text(&self, backend: &Backend) -> String {
        let applies = |part: &&Part| {
            part.only.as_ref().is_none_or(|only| only.contains(backend))
                && !part.except.contains(backend)
        };
        self.part.iter().filter(applies).map(|part| part.text.as_str()).collect()
    }
}

/// Whole lines.
pub(super) fn settings(cell: &CellEntry) -> String {
    let (threads, backend) = (cell.threads, &cell.backend);
    let (layers, cpus) = (cell.details.settings.gpu_layers, cell.details.launch.cores());
    let Some(snippet) = Snippet::of(&cell.engine) else {
        let layers = layers.map(|layers| format!("gpu_layers = {layers}\n")).unwrap_or_default();
        let cpus = cpus.map(|cpus| format!("cpus = {cpus}\n")).unwrap_or_default();
        return format!("backend = {backend}\nthreads = {threads}\n{layers}{cpus}");
    };
    let pinning = cpus.map(|cpus| {
        format!("// Before the engine starts its threads, sched_setaffinity() to cores {cpus}.\n")
    });
    let text = (snippet.text(backend))
        .replace("{threads}", &threads.to_string())
        .replace("{backend}", backend.as_str())
        .replace(GPU_LAYERS, &layers.map_or(-1, i64::from).to_string());
    pinning.unwrap_or_default() + &text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_built_in_snippet_parses_and_sets_the_threads() {
        assert_eq!(Snippet::engines().count(), FILES.len());
        for engine in Snippet::engines() {
            let snippet = Snippet::of(&engine).unwrap();
            assert!(snippet.text(&Backend::cpu()).contains("{threads}"), "{engine}");
            assert!(!snippet.splits(&Backend::cpu()), "{engine}");
        }
        assert!(Snippet::of(&Engine::reference()).unwrap().splits(&"vulkan".parse().unwrap()));
    }
}
