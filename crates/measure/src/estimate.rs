//! How long a cell takes, to within a factor of a few.

use pocketbench_models::Forecast;

use crate::{CellSpec, control_for};

/// Models make from under a hundred to over a thousand of one file.
const MEDIA_TOKENS: u32 = 500;

/// Of a 4-bit model, whose pace the engines' are.
const BYTES_PER_PARAMETER: f64 = 0.6;

/// Decoding is bound by memory, which this many threads already keep busy.
const MOST_DECODE_THREADS: u32 = 4;

/// A process reads its model twice, and repacks it.
const LOAD_SECONDS_PER_BILLION: f64 = 2.0;

/// On a device with so many `cores`. `None` if the model's size is unknown.
pub fn rough_seconds(cell: &CellSpec, model: &Forecast, cores: u32) -> Option<f64> {
    let by_size = model.bytes.map(|bytes| (bytes.0 as f64 / BYTES_PER_PARAMETER) as u64);
    let billions = model.parameters.or(by_size)? as f64 / 1e9;
    // An engine that gives no pace is taken to keep the reference's.
    let pace = [&cell.engine, pocketbench_manifest::reference()]
        .into_iter()
        .find_map(|engine| pocketbench_manifest::of(engine)?.pace)?;
    let threads = cores.clamp(1, cell.threads.unwrap_or(cores));

    let (workload, speculates) = (&cell.workload, cell.draft.is_some());
    let media = if workload.media.is_some() { MEDIA_TOKENS } else { 0 };
    let lengths = Vec::from_iter(
        workload.prompts.likely_lengths().into_iter().map(|tokens| f64::from(tokens + media)),
    );
    let control = control_for(workload.gen_tokens, speculates);
    let warmup = f64::from(workload.most_cached()) + lengths.iter().copied().fold(0.0, f64::max);
    let tokens_in =
        warmup + lengths.iter().sum::<f64>() * if control.is_some() { 2.0 } else { 1.0 };
    let tokens_out = lengths.len() as f64 * f64::from(workload.gen_tokens + control.unwrap_or(0));
    let round = tokens_in / pace.prefill / f64::from(threads)
        + tokens_out / pace.decode / f64::from(threads.min(MOST_DECODE_THREADS))
        + LOAD_SECONDS_PER_BILLION;
    // A comparison with plain decoding generates everything twice.
    let checks = if speculates && cell.checks_answers { 2 } else { 0 };
    Some(round * billions * f64::from(cell.rounds.planned + checks))
}
