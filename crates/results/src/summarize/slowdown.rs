//! Whether a long case slowed down, and whether its context or the device was the cause.
//!
//! The control has the start's context and the end's heat. So control / start is the device's part,
//! end / control is the context's, and their product is the whole change.

use std::collections::BTreeMap;

use pocketbench_protocol::Nanos;

use super::conditions::{heat_during, readings};
use crate::rates::{LONG_CASE, stretch_tps};
use crate::stats::{self, Outcome, Ratio, TIE, paired_ratio};
use crate::summarize::keep;
use crate::{Case, Cause, Heat, Sample, Slowdown, Witness};

/// A control's usual length, for a long case that has none.
const WINDOW: usize = 64;
/// CPU sensors wander by a few degrees under a steady load.
const WARMING_C: f64 = 5.0;

const NO_CONTROL: &str = "no control was run after the case";
const UNTIMED: &str = "the case's start, its end and its control could not be timed apart";
const DRAFTS: &str = "speculation's speed changes with the text, which would pass for context";

/// The times of one round's tokens at the start and the end of its case.
struct Ends<'a> {
    sample: &'a Sample,
    start: &'a [Nanos],
    end: &'a [Nanos],
}

/// `samples` are one case's, one for each round. `None` for a short case with no control.
pub(super) fn summarize(case: &Case, samples: &[&Sample], bursts: bool) -> Option<Slowdown> {
    let controls = samples.iter().filter_map(|sample| sample.control.as_ref());
    let controlled = controls.map(|control| control.token_ns.len()).max();
    let window = controlled.or((case.gen_tokens >= LONG_CASE).then_some(WINDOW))?;
    // A round gives all its speeds or none, so that the parts multiply to the whole.
    let rounds = samples.iter().filter_map(|sample| {
        let ends = Ends::of(sample, window)?;
        let control = match controlled {
            Some(_) => stretch_tps(sample.control.as_ref()?.token_ns.get(..window)?).ok(),
            None => None,
        };
        let speeds = [stretch_tps(ends.start).ok(), stretch_tps(ends.end).ok(), control];
        (control.is_some() == controlled.is_some() && speeds[0].and(speeds[1]).is_some())
            .then_some((ends, speeds))
    });
    let (ends, speeds): (Vec<_>, Vec<_>) = rounds.unzip();
    let [start, end, control] =
        [0, 1, 2].map(|part| speeds.iter().filter_map(|round| round[part]).collect::<Vec<_>>());
    let ratio = |first: &[f64], second: &[f64]| {
        paired_ratio(&first.iter().copied().zip(second.iter().copied()).collect::<Vec<_>>())
    };
    let (whole, device, rest) =
        (ratio(&end, &start), ratio(&control, &start), ratio(&end, &control));
    let cause = whole.map_or(Cause::Inconclusive, |whole| match cause(whole, device.zip(rest)) {
        Cause::Context if bursts => Cause::Inconclusive,
        Cause::Both if bursts => Cause::Heat,
        cause => cause,
    });

    let mut missing = BTreeMap::new();
    let no_control = if controlled.is_some() { UNTIMED } else { NO_CONTROL };
    let context = if bursts { Err(DRAFTS) } else { rest.ok_or(no_control) };
    let one_round = ends.len() == 1;
    let hot = (cause != Cause::Inconclusive).then_some(matches!(cause, Cause::Heat | Cause::Both));
    Some(Slowdown {
        window_tokens: stats::count(0..window),
        rounds: stats::count(&ends),
        start_tps: keep(&mut missing, "start_tps", geometric_mean(&start).ok_or(UNTIMED)),
        end_tps: keep(&mut missing, "end_tps", geometric_mean(&end).ok_or(UNTIMED)),
        control_tps: keep(&mut missing, "control_tps", geometric_mean(&control).ok_or(no_control)),
        whole: keep(&mut missing, "whole", whole.ok_or(UNTIMED)),
        device: keep(&mut missing, "device", device.ok_or(no_control)),
        context: keep(&mut missing, "context", context),
        verdict: if one_round { Cause::Inconclusive } else { cause },
        suggests: (one_round && cause != Cause::Inconclusive).then_some(cause),
        cpu_temp_c: sensor(&ends, |heat| heat.cpu_temp_c, f64::max).map(|(start, end)| {
            // Any work warms a CPU, so warming is no evidence against the other causes.
            let warmed = end - start >= WARMING_C;
            Witness {
                start,
                end,
                agrees: hot.filter(|&hot| hot || !warmed).map(|hot| hot == warmed),
            }
        }),
        clock_cap: sensor(&ends, |heat| heat.clock_cap, f64::min).map(|(start, end)| Witness {
            start,
            end,
            agrees: hot.map(|hot| hot == (end * TIE < start)),
        }),
        missing,
    })
}

impl<'a> Ends<'a> {
    /// `None` if they would overlap.
    fn of(sample: &'a Sample, window: usize) -> Option<Self> {
        let (start, rest) = sample.trace.token_ns.split_at_checked(window)?;
        Some(Self { sample, start, end: rest.get(rest.len().checked_sub(window)?..)? })
    }
}

/// `parts` are the device's and the context's.
fn cause(whole: Ratio, parts: Option<(Ratio, Ratio)>) -> Cause {
    if matches!(lean(whole), Outcome::Tie | Outcome::Higher) {
        return Cause::Steady;
    }
    let Some((device, context)) = parts else {
        return Cause::Inconclusive;
    };
    // A small, certain part must not take the blame from a larger one that is lost in noise.
    let leads = |part: Ratio, other: Ratio| {
        lean(other) != Outcome::Inconclusive || part.estimate < other.estimate
    };
    match (lean(device), lean(context)) {
        (Outcome::Lower, Outcome::Lower) => Cause::Both,
        (Outcome::Lower, _) if leads(device, context) => Cause::Heat,
        (_, Outcome::Lower) if leads(context, device) => Cause::Context,
        _ => Cause::Inconclusive,
    }
}

/// With no interval, the side of the tie's limits on which the estimate lies.
fn lean(ratio: Ratio) -> Outcome {
    match ratio.outcome() {
        Outcome::NoInterval if ratio.estimate > TIE => Outcome::Higher,
        Outcome::NoInterval if ratio.estimate * TIE < 1.0 => Outcome::Lower,
        Outcome::NoInterval => Outcome::Tie,
        outcome => outcome,
    }
}

fn geometric_mean(speeds: &[f64]) -> Option<f64> {
    stats::mean(&speeds.iter().map(|speed| speed.ln()).collect::<Vec<_>>()).map(f64::exp)
}

/// Its worst reading at the start and at the end. A stretch too brief to hold one takes the reading
/// from just before the case, or from just after it.
fn sensor(
    rounds: &[Ends],
    read: fn(Heat) -> Option<f64>,
    worst: fn(f64, f64) -> f64,
) -> Option<(f64, f64)> {
    let both = rounds.iter().filter_map(|Ends { sample, start, end }| {
        let during = |times| heat_during(sample, times).filter_map(read).reduce(worst);
        let all = readings(sample).iter();
        let before = all.clone().rfind(|reading| Some(&reading.at_ns) <= start.first());
        let after = all.clone().find(|reading| Some(&reading.at_ns) >= end.last());
        during(start)
            .or_else(|| read(before?.value))
            .zip(during(end).or_else(|| read(after?.value)))
    });
    let (start, end) = both.unzip();
    stats::median(start).zip(stats::median(end))
}
