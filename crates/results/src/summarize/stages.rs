//! TTFT in its parts, for a prompt with media.

use std::collections::BTreeMap;

use pocketbench_protocol::{Nanos, Span, Stages};

use super::finished::{Finished, NO_ROUND, median};
use crate::rates::{Measured, cpu_percent, span};
use crate::summarize::keep;
use crate::{Sample, TtftSplit, rates, stats};

const NO_STAGES: &str = "the runner timed no stages";
const TOO_LONG: &str = "preprocessing and the encoder took longer than the whole that holds them";

pub(super) fn summarize(finished: &Finished, cores: Option<u32>) -> TtftSplit {
    let mut missing = BTreeMap::new();
    let parts = at_headline_ttft(finished);
    let mut of_all = |field, figure: &dyn Fn(&Sample) -> Measured| {
        keep(&mut missing, field, finished.headline(figure))
    };
    let cpu = |phase: Span| cpu_percent(phase.cpu_ns, span(phase.wall_ns)?, cores);
    TtftSplit {
        preprocess_cpu_percent: of_all("preprocess_cpu_percent", &|s| cpu(stages(s)?.preprocess)),
        encoder_cpu_percent: of_all("encoder_cpu_percent", &|s| cpu(stages(s)?.encoder)),
        decoder_cpu_percent: of_all("decoder_cpu_percent", &|s| cpu(decoder_prefill(s)?)),
        decoder_prefill_tps: of_all("decoder_prefill_tps", &|sample| {
            let time = span(decoder_prefill(sample)?.wall_ns)?;
            rates::prefill_tps(sample)?;
            Ok(f64::from(sample.trace.prompt_tokens) / time.as_secs())
        }),
        preprocess_ms: keep(&mut missing, "preprocess_ms", parts.map(|[part, _, _]| part)),
        encoder_ms: keep(&mut missing, "encoder_ms", parts.map(|[_, part, _]| part)),
        decoder_ms: keep(&mut missing, "decoder_ms", parts.map(|[_, _, part]| part)),
        missing,
    }
}

/// Those of the case, or the two cases, whose TTFT is the row's.
fn at_headline_ttft(finished: &Finished) -> Measured<[f64; 3]> {
    finished.headline(rates::ttft_ms)?;
    let timed = |case: Vec<_>| {
        Some((
            median(case.iter().copied().map(rates::ttft_ms).collect()).ok()?,
            at_median_ttft(&case),
        ))
    };
    let mut cases: Vec<_> = finished.by_case().filter_map(timed).collect();
    cases.sort_by(|a, b| a.0.total_cmp(&b.0));
    let ((_, low), (_, high)) = stats::middle(&cases).ok_or(NO_ROUND)?;
    let (low, high) = (low?, high?);
    Ok(std::array::from_fn(|part| low[part].midpoint(high[part])))
}

/// Each part's own median would come from a different sample, and they wouldn't add up.
fn at_median_ttft(counted: &[&Sample]) -> Measured<[f64; 3]> {
    let whole = median(counted.iter().map(|sample| rates::ttft_ms(sample)).collect())?;
    let mut timed: Vec<_> =
        counted.iter().copied().filter(|sample| rates::ttft_ms(sample).is_ok()).collect();
    timed.sort_by_key(|sample| sample.trace.token_ns.first());
    let (low, high) = stats::middle(&timed).ok_or(NO_ROUND)?;
    let fitting = |sample: &Sample| {
        let stages = stages(sample)?;
        let first = sample.trace.token_ns.first().copied().unwrap_or_default();
        rest(first, stages.preprocess.wall_ns, stages.encoder.wall_ns).map(|_| stages)
    };
    let (low, high) = (fitting(low)?, fitting(high)?);
    let mean = |low: Span, high: Span| low.wall_ns.as_millis().midpoint(high.wall_ns.as_millis());
    let (preprocess, encoder) =
        (mean(low.preprocess, high.preprocess), mean(low.encoder, high.encoder));
    Ok([preprocess, encoder, (whole - (preprocess + encoder)).max(0.0)])
}

fn stages(sample: &Sample) -> Measured<Stages> {
    sample.stages.ok_or(NO_STAGES)
}

/// It ends with the prompt's logits, as the CPU clock's reading does.
fn decoder_prefill(sample: &Sample) -> Measured<Span> {
    let Stages { preprocess, encoder } = stages(sample)?;
    let clocks = sample.trace.prefill_cpu_ns.zip(preprocess.cpu_ns.zip(encoder.cpu_ns));
    Ok(Span {
        wall_ns: rest(sample.trace.prefill_ns, preprocess.wall_ns, encoder.wall_ns)?,
        cpu_ns: clocks.map(|(all, (first, second))| all.since(first).since(second)),
    })
}

fn rest(whole: Nanos, first: Nanos, second: Nanos) -> Measured<Nanos> {
    let rest = whole.0.checked_sub(first.0).and_then(|rest| rest.checked_sub(second.0));
    rest.map(Nanos).ok_or(TOO_LONG)
}
