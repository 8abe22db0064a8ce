//! The cells that a part stands for, worked out from names alone.

use anyhow::Result;
use pocketbench_peers::Weights;
use pocketbench_protocol::{Engine, Launch};

use super::pace::{Load, Pace};
use super::{Forecasts, name};
use crate::command::run::part::Part;
use crate::console;
use crate::measure::{WELL_KNOWN_BACKENDS, context_within, control_for, settings_for};
use crate::media::Input;
use crate::options::{distinct, product};
use crate::outside::Found;
use crate::prompts::Prompts;
use crate::station::Station;
use crate::subject::Named;
use crate::wanted::Wanted;

/// Models make from under a hundred to over a thousand of one file.
const MEDIA_TOKENS: u32 = 500;
/// Of a 4-bit model, whose pace the engines' are.
const BYTES_PER_PARAMETER: f64 = 0.6;

#[derive(PartialEq)]
pub(super) struct Listed {
    /// Under [`COLUMNS`].
    pub(super) fields: Vec<String>,
    /// `None` if the model's size is unknown.
    pub(super) seconds: Option<f64>,
}

pub(super) const COLUMNS: [&str; 7] =
    ["engine", "backend", "model", "threads", "cases", "rounds", "settings"];

/// One model's cases, and how they are decoded.
struct Job {
    model: String,
    parameters: Option<u64>,
    cases: String,
    settings: Vec<String>,
    /// Of one round, and of all that comes before the first.
    round: Load,
    checks: u64,
}

/// In the order of the plan.
pub(super) fn list(
    part: &Part,
    engines: &[Engine],
    station: &Station,
    forecasts: &mut Forecasts,
) -> Result<Vec<Listed>> {
    let (args, mut listed) = (part.args, Vec::new());
    let layouts = station.layouts(&args.cpus, &distinct(args.threads.clone()))?;
    let (variants, backends) = (args.cpu_variants(), args.backends());
    for backend in backends.iter().filter(|it| !WELL_KNOWN_BACKENDS.contains(&it.as_str())) {
        console::warn(format_args!(
            "the run will refuse the backend '{backend}' unless a runner of your own has it: the \
             usual ones are {}",
            WELL_KNOWN_BACKENDS.join(", ")
        ));
    }
    let is_listed =
        |it: &&Found| !args.engine.is_empty() || it.usual_backend(Weights::Gguf).is_some();
    let tools = part.outside.tools.iter().filter(is_listed).map(|found| &found.engine);
    let engines: Vec<_> = engines.iter().chain(tools).cloned().collect();
    let mut jobs = Vec::new();
    for wanted in &part.models {
        jobs.extend(jobs_of(part, wanted, forecasts)?);
    }
    let combinations = args.axes.combinations();
    for (ways, engine) in product(&jobs, &engines) {
        let pace = Pace::of(engine);
        let (rounds, precision) = args.rounds.of(engine, args.precision);
        let or_more = if precision.is_some() { " or more" } else { "" };
        for ((variant, backend), job) in
            product(&variants, &backends).flat_map(|it| ways.iter().map(move |job| (it, job)))
        {
            for ((cpus, threads), settings) in
                product(&layouts, &settings_for(backend, &combinations))
            {
                let launch = Launch { cpus: cpus.clone(), cpu_variant: variant.clone() };
                let cores = launch.cores().map(|cores| format!("cores {cores}"));
                let chosen =
                    settings.chosen().into_iter().map(|(name, value)| format!("{name} {value}"));
                let all = job
                    .settings
                    .iter()
                    .cloned()
                    .chain(cores)
                    .chain(launch.cpu_variant)
                    .chain(chosen);
                let times = u64::from(rounds) + job.checks;
                let Load { processes, tokens_in, tokens_out } = job.round;
                let load = Load {
                    processes: processes * times,
                    tokens_in: tokens_in * times,
                    tokens_out: tokens_out * times,
                };
                let usable = station.device.profile().cores.clamp(1, *threads);
                let seconds = pace.as_ref().zip(job.parameters);
                listed.push(Listed {
                    fields: vec![
                        engine.to_string(),
                        backend.to_string(),
                        job.model.clone(),
                        threads.to_string(),
                        job.cases.clone(),
                        format!("{rounds}{or_more}"),
                        all.collect::<Vec<_>>().join(", "),
                    ],
                    seconds: seconds
                        .map(|(pace, parameters)| pace.seconds(load, parameters, usable)),
                });
            }
        }
    }
    Ok(listed)
}

/// For each workload, the plain job and then those that speculate.
fn jobs_of(part: &Part, wanted: &Wanted, forecasts: &mut Forecasts) -> Result<Vec<Vec<Job>>> {
    let args = part.args;
    let (model, parameters, trained) = match &wanted.named {
        Named::Gguf(source) => {
            let forecast = forecasts.of(source);
            let by_size = forecast.bytes.map(|bytes| (bytes.0 as f64 / BYTES_PER_PARAMETER) as u64);
            (name(&forecast), forecast.parameters.or(by_size), forecast.trained_context)
        }
        Named::Onnx(_) => ("an ONNX export".into(), None, None),
    };
    let mut drafts = vec![None];
    for (drafter, tokens) in product(&wanted.drafters, &args.draft_lengths()) {
        let by = drafter.as_ref().map_or("MTP heads".into(), |it| name(&forecasts.of(it)));
        drafts.push(Some(format!("{tokens} drafted by {by}")));
    }
    let (outputs, contexts) =
        (distinct(args.gen_tokens.clone()), or_none(distinct(args.context.clone())));

    let mut jobs = Vec::new();
    for input in or_none(part.media.clone()) {
        let usual = Prompts::usual(input.as_ref().map(|it| it.kind), !wanted.drafters.is_empty())?;
        let prompts = part.prompts.as_ref().unwrap_or(&usual);
        let extra = if input.is_some() { MEDIA_TOKENS } else { 0 };
        let lengths: Vec<u64> =
            prompts.likely_lengths().iter().map(|it| (it + extra).into()).collect();
        let (count, longest) = (lengths.len() as u64, lengths.iter().max().copied().unwrap_or(0));
        for (&out, context) in product(&outputs, &contexts) {
            if let Some(longest) = prompts.known_lengths().iter().map(|it| it.1).max() {
                context_within((&model, trained), longest, out, *context)?;
            }
            let job = |draft: &Option<String>| {
                let control = control_for(out, draft.is_some()).map(u64::from);
                let context = context.map(|tokens| format!("context {tokens}"));
                Job {
                    model: model.clone(),
                    parameters,
                    cases: format!("{count} x {} in, {out} out", inputs(prompts, input.as_ref())),
                    settings: context.into_iter().chain(draft.clone()).collect(),
                    round: Load {
                        processes: 1,
                        tokens_in: longest
                            + lengths.iter().sum::<u64>() * (1 + u64::from(control.is_some())),
                        tokens_out: count * (u64::from(out) + control.unwrap_or(0)),
                    },
                    // A comparison with plain decoding generates everything twice.
                    checks: if draft.is_some() && !args.no_check { 2 } else { 0 },
                }
            };
            jobs.push(drafts.iter().map(job).collect());
        }
    }
    Ok(jobs)
}

pub(super) fn inputs(prompts: &Prompts, media: Option<&Input>) -> String {
    let lengths = prompts.known_lengths().into_iter().map(|(_, tokens)| tokens);
    match (media, lengths.clone().min().zip(lengths.max())) {
        (Some(Input { kind, path: None }), _) => format!("built-in {kind}"),
        (Some(Input { path: Some(path), .. }), _) => {
            path.file_name().unwrap_or_default().display().to_string()
        }
        (None, None) => "natural text".into(),
        (None, Some((least, most))) if least == most => most.to_string(),
        (None, Some((least, most))) => format!("{least}-{most}"),
    }
}

/// An empty list leaves one choice: none.
fn or_none<T>(values: Vec<T>) -> Vec<Option<T>> {
    if values.is_empty() { vec![None] } else { values.into_iter().map(Some).collect() }
}
