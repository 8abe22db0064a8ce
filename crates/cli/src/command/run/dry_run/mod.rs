//! `--dry-run`: the cells that a run would measure, what it would fetch, and about how long it would
//! take. Nothing is built, downloaded, pushed or locked, and no result is stored.

mod counts;

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;
use counts::Counts;
use indicatif::{DecimalBytes, HumanDuration};
use itertools::Itertools;
use pocketbench_device::Device;
use pocketbench_measure::{
    CellSpec, Host, MediaRequest, Memo, ModelSpec, Worker, context_for, projectors_of,
    rough_seconds,
};
use pocketbench_models::{Forecast, Source};
use pocketbench_protocol::{Bytes, KvType};
use pocketbench_results::{Case, label};

use crate::console;

const COLUMNS: [&str; 10] = [
    "cell", "engine", "backend", "model", "threads", "cases", "rounds", "settings", "memory",
    "time",
];
const SETTINGS: usize = 7;

/// `specs` has the cells of each of the `devices`.
pub(crate) fn show(devices: &[Device], specs: &[Vec<CellSpec>], host: &Host) -> Result<()> {
    let (store, counts) = (&host.store, Counts::new(host));
    let (all, known) = (|| specs.iter().flatten(), pocketbench_manifest::known_backends());
    let backends =
        all().filter(|cell| cell.worker == Worker::Runner).map(|cell| &cell.backend).unique();
    for backend in backends.filter(|backend| !known.contains(backend)) {
        console::warn(format_args!(
            "the run will refuse the backend '{backend}' unless a runner of your own has it: the usual \
             ones are {}",
            known.iter().join(", ")
        ));
    }

    // Asking may take a call to the hub.
    let forecasts = Memo::default();
    let forecast_of =
        |source: &Source| forecasts.get(source.clone(), || Ok(store.forecast(source)));
    let mut text = String::new();
    for (device, cells) in devices.iter().zip(specs) {
        let lines =
            (1..).zip(cells).map(|(number, cell)| line(number, cell, device, &counts, forecast_of));
        let (mut rows, seconds): (Vec<_>, Vec<_>) = lines.collect::<Result<_>>()?;
        let mut header = COLUMNS.to_vec();
        if rows.iter().all(|row| row[SETTINGS].is_empty()) {
            header.remove(SETTINGS);
            rows.iter_mut().for_each(|row| drop(row.remove(SETTINGS)));
        }
        let name = console::plain(&device.profile().name);
        text += &format!("{name}\n\n{}\n{}\n\n", console::table(&header, &rows), total(&seconds));
    }

    let projectors =
        projectors_of(all()).into_iter().map(|projector| store.forecast_projector(projector));
    let others = all().filter_map(|cell| cell.model.ours()?.source.on_hub());
    let others = others.unique_by(ToString::to_string).map(|file| store.forecast_file(file));
    let files = forecasts.values().into_iter().chain(others).chain(projectors).collect_vec();
    console::print(&(text + &counts.tables() + &downloads(&files)))?;
    console::explain(
        "Memory is the weights and the KV cache, to which each engine adds. The time is a guess from a \
         two-core server's CPU. It counts every cell as running, and leaves out builds, downloads, pushes, \
         encoders, cooling, checks, quality, and rounds added for close rivals or --precision",
    );
    Ok(())
}

/// Under [`COLUMNS`], and the cell's time if its model's size is known.
fn line(
    number: u32,
    cell: &CellSpec,
    device: &Device,
    counts: &Counts,
    forecast_of: impl Fn(&Source) -> Result<Forecast>,
) -> Result<(Vec<String>, Option<f64>)> {
    let (workload, rounds) = (&cell.workload, cell.rounds);
    let forecast = cell
        .model
        .ours()
        .and_then(|request| request.source.gguf())
        .map(&forecast_of)
        .transpose()?;
    let model = match &cell.model {
        ModelSpec::Ours(request) => {
            forecast.as_ref().map_or_else(|| request.source.described(), name)
        }
        ModelSpec::Bundle(bundle, None) => bundle.name.clone(),
        ModelSpec::Bundle(bundle, Some(declared)) => {
            format!("{} as {}", bundle.name, declared.name)
        }
        ModelSpec::Served(name) => name.clone().unwrap_or("the server's own".into()),
    };
    let gguf = cell.model.ours().and_then(|own| own.source.gguf_to_prepare());
    let counted = counts.of(cell, &model, gguf.map(&forecast_of).transpose()?.as_ref())?;
    let cases = counted
        .as_ref()
        .map_or_else(|| workload.prompts.known_lengths(), |own| own.lengths.clone());
    let lengths = cases.iter().map(|case| case.prompt_tokens).minmax().into_option();
    let at_depth = |tokens: u32| tokens.saturating_add(workload.depth);
    let trained = forecast.as_ref().and_then(|forecast| forecast.trained_context);
    let room = match (&counted, cases.iter().map(Case::tokens_in).max()) {
        (Some(counted), _) => counted.context(workload)?,
        (None, Some(longest)) => context_for(&model, trained, at_depth(longest), workload)?,
        (None, None) => workload.context.unwrap_or_else(|| {
            let longest = workload.prompts.likely_lengths().into_iter().max().unwrap_or(0);
            at_depth(longest).saturating_add(workload.gen_tokens)
        }),
    };
    let cached = counted.map_or_else(|| workload.most_cached(), |own| at_depth(own.most_cached()));
    let inputs = match (&workload.media, lengths) {
        (Some(MediaRequest { kind, path: None }), _) => format!("built-in {kind}"),
        (Some(MediaRequest { path: Some(path), .. }), _) => {
            path.file_name().unwrap_or_default().display().to_string()
        }
        (None, None) => "natural text".into(),
        (None, Some((least, most))) if least == most => most.to_string(),
        (None, Some((least, most))) => format!("{least}-{most}"),
    };
    let drafter = cell.drafter().map(&forecast_of).transpose()?;
    let draft =
        cell.draft.as_ref().map(|draft| label::drafting(draft.tokens, drafter.as_ref().map(name)));
    let kv_type = cell.settings.kv_type.unwrap_or(KvType::F16);
    let needs = [forecast.as_ref()].into_iter().chain(drafter.as_ref().map(Some));
    let memory: Option<f64> = needs.map(|own| Some(own?.memory(room, kv_type)?.as_mib())).sum();
    let reference = cell.reference().map(forecast_of).transpose()?;
    let extras = [
        (cached > 0).then(|| format!("up to {cached} cached")),
        cell.quality.as_ref().map(|_| {
            reference.map_or("perplexity".into(), |own| format!("quality against {}", name(&own)))
        }),
        cell.cold.then(|| "cold start".into()),
    ];
    let context = workload.context.map(|tokens| format!("context {tokens}"));
    let seconds = forecast.and_then(|forecast| rough_seconds(cell, &forecast, device.cores()));
    let fields = vec![
        number.to_string(),
        cell.engine.to_string(),
        cell.backend.to_string(),
        model,
        cell.threads.map_or("-".into(), |threads| threads.to_string()),
        format!(
            "{} x {inputs} in, {} out",
            workload.prompts.likely_lengths().len(),
            workload.gen_tokens
        ),
        format!("{}{}", rounds.planned, if rounds.precision.is_some() { " or more" } else { "" }),
        context
            .into_iter()
            .chain(draft)
            .chain(label::choices(&cell.launch, &cell.settings))
            .chain(extras.into_iter().flatten())
            .join(", "),
        memory.map_or("unknown".into(), |mib| format!("{mib:.0} MiB")),
        seconds.map_or("unknown".into(), time),
    ];
    Ok((fields, seconds))
}

fn name(Forecast { name, quant, .. }: &Forecast) -> String {
    label::model(name, quant.as_deref())
}

fn total(seconds: &[Option<f64>]) -> String {
    let cells = label::counted(seconds.len() as u64, "cell");
    let known: Vec<_> = seconds.iter().flatten().copied().collect();
    let time = time(known.iter().sum());
    match seconds.len() - known.len() {
        0 => format!("{cells}, in roughly {time}."),
        _ if known.is_empty() => format!("{cells}. The time depends on the size of the model."),
        rest => format!(
            "{cells}, in roughly {time}, and more for the {rest} whose model's size is unknown."
        ),
    }
}

fn time(seconds: f64) -> String {
    HumanDuration(Duration::try_from_secs_f64(seconds.max(1.0)).unwrap_or(Duration::MAX / 4))
        .to_string()
}

fn downloads(files: &[Forecast]) -> String {
    let size =
        |bytes: Bytes| if bytes.0 == 0 { "-".into() } else { DecimalBytes(bytes.0).to_string() };
    let missing = files.iter().filter(|file| file.download != Ok(Bytes(0)) || file.to_make.0 > 0);
    // One checkpoint serves all of a model's quantisations.
    let mut fetched = HashSet::new();
    let row = |file: &Forecast| {
        let download = match (&file.download, file.bytes) {
            (Ok(bytes), _)
                if file.to_make.0 > 0 && !fetched.insert((file.name.clone(), bytes.0)) =>
            {
                size(Bytes(0))
            }
            (Ok(bytes), _) => size(*bytes),
            (Err(why), known) => {
                console::warn(format_args!("{}: {why}", name(file)));
                known.map_or("unknown".into(), |bytes| format!("about {}", size(bytes)))
            }
        };
        vec![name(file), download, size(file.to_make)]
    };
    match missing.map(row).collect::<Vec<_>>() {
        rows if rows.is_empty() => "Nothing needs downloading.".into(),
        rows => console::table(&["file", "to download", "to convert or generate"], &rows),
    }
}
