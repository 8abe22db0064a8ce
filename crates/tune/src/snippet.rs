//! A route's settings in its engine's own words. Each engine's manifest has its text.

use pocketbench_manifest::Snippet;
use pocketbench_protocol::Settings;
use pocketbench_results::Cell;

/// Whole lines.
pub fn snippet(cell: &Cell) -> String {
    let (threads, backend) = (cell.threads.unwrap_or(1), &cell.backend);
    let (layers, cpus) = (cell.settings.gpu_layers, cell.launch.cores());
    let Some(manifest) =
        pocketbench_manifest::of(&cell.engine).filter(|manifest| !manifest.snippets.is_empty())
    else {
        let own = [("backend", Some(backend.to_string())), ("threads", Some(threads.to_string()))];
        let settings =
            cell.settings.all().into_iter().map(|setting| (setting.field, setting.value));
        let launch = [("cpus", cpus), ("cpu_variant", cell.launch.cpu_variant.clone())];
        let all = own.into_iter().chain(settings).chain(launch);
        return all.filter_map(|(name, value)| Some(format!("{name} = {}\n", value?))).collect();
    };
    let applies = |part: &&Snippet| {
        part.only.as_ref().is_none_or(|only| only.contains(backend))
            && !part.except.contains(backend)
    };
    let text =
        String::from_iter(manifest.snippets.iter().filter(applies).map(|part| part.text.as_str()))
            .replace("{threads}", &threads.to_string())
            .replace("{context}", &cell.context.unwrap_or(0).to_string())
            .replace("{backend}", backend.as_str())
            .replace("{gpu_layers}", &layers.map_or(-1, i64::from).to_string());
    let pinning = cpus.map(|cpus| {
        format!("// Before the engine starts its threads, sched_setaffinity() to cores {cpus}.\n")
    });
    let variant = cell
        .launch
        .cpu_variant
        .as_ref()
        .map(|name| format!("// Load only the CPU variant {name}.\n"));
    let chosen = Settings { gpu_layers: None, ..cell.settings.clone() };
    let variation = manifest.variations.iter().find(|variation| variation.settings == chosen);
    let variation = variation.map(|variation| format!("{}\n", variation.snippet));
    [pinning, variant, Some(text), variation].into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    use pocketbench_protocol::Backend;
    use pocketbench_results::{CellKey, DeviceProfile};

    use super::*;

    #[test]
    fn every_engines_text_has_the_threads_and_no_blank_left_on_any_backend() {
        assert!(!pocketbench_manifest::all().is_empty());
        for (engine, manifest) in pocketbench_manifest::all() {
            for backend in
                manifest.backends.iter().map(|recipe| recipe.name.clone()).chain([Backend::cpu()])
            {
                let (key, splits) = (
                    CellKey { run: "a".into(), cell: 1 },
                    manifest.splits_layers && !backend.is_cpu(),
                );
                let mut cell = Cell::new(key, engine.clone(), backend, DeviceProfile::default());
                (cell.threads, cell.settings.gpu_layers) = (Some(37), splits.then_some(29));
                let text = snippet(&cell);
                assert!(
                    text.contains("37") && text.contains("29") == splits && text.ends_with('\n'),
                    "{text}"
                );
                assert!(
                    ["{threads", "{context", "{backend", "{gpu_layers"]
                        .iter()
                        .all(|blank| !text.contains(blank)),
                    "{text}"
                );
            }
        }
    }
}
