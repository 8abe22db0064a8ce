//! The definitions of the figures that one sample gives.

use pocketbench_protocol::{Nanos, SampleEntry, Speed, Trace};

/// A figure, or why there is none.
pub(crate) type Measured<T = f64> = Result<T, &'static str>;

/// From this many generated tokens on, a case is long enough to slow down measurably.
pub(crate) const LONG_CASE: u32 = 256;

pub(crate) const NOT_TOLD: &str = "the tool or server doesn't tell it";
pub(crate) const NO_PROCESS: &str = "it can't be seen from outside the tool or server";
const CACHE_UNKNOWN: &str = "the server doesn't say how much of a prompt it had cached, and its \
    times were too uneven to show it: use longer prompts, or a quieter device";
const NO_SPAN: &str = "the clock stood still or ran backwards";

/// The one place where rates are derived from raw timings. What can't be measured is `None`.
pub fn speed(trace: &Trace, cores: u32) -> Speed {
    Metric::collect(|metric| metric.measure(trace, cores).ok())
}

#[derive(Clone, Copy)]
pub(crate) enum Metric {
    Decode,
    Prefill,
    Ttft,
    DecodeCpu,
    PrefillCpu,
}

impl Metric {
    pub(crate) fn collect(mut figure: impl FnMut(Self) -> Option<f64>) -> Speed {
        Speed {
            decode_tps: figure(Self::Decode),
            prefill_tps: figure(Self::Prefill),
            ttft_ms: figure(Self::Ttft),
            decode_cpu_percent: figure(Self::DecodeCpu),
            prefill_cpu_percent: figure(Self::PrefillCpu),
        }
    }

    /// Its name in a stored summary.
    pub(crate) fn field(self) -> &'static str {
        match self {
            Self::Decode => "decode_tps",
            Self::Prefill => "prefill_tps",
            Self::Ttft => "ttft_ms",
            Self::DecodeCpu => "decode_cpu_percent",
            Self::PrefillCpu => "prefill_cpu_percent",
        }
    }

    /// Its key in a summary's `missing` when only one case lacks it.
    pub(crate) fn case_field(self, case: &str) -> String {
        format!("cases.{case}.{}", self.field())
    }

    /// Always positive and finite, so its logarithm is finite too.
    pub(crate) fn of(self, sample: &SampleEntry, cores: u32) -> Measured {
        let Some(reported) = &sample.details.reported else {
            return self.measure(&sample.trace, cores);
        };
        match self {
            Self::Decode => told(reported.decode_tps),
            Self::Prefill if reported.cache_unknown => Err(CACHE_UNKNOWN),
            Self::Prefill => told(reported.prefill_tps),
            Self::Ttft => told(reported.ttft_ms),
            Self::DecodeCpu | Self::PrefillCpu => Err(NO_PROCESS),
        }
    }

    pub(crate) fn measure(self, trace: &Trace, cores: u32) -> Measured {
        match self {
            Self::Decode => stretch_tps(&trace.token_ns),
            Self::Prefill if trace.prompt_tokens == 0 => Err("the prompt was empty"),
            Self::Prefill => Ok(f64::from(trace.prompt_tokens) / span(trace.prefill_ns)?.as_secs()),
            Self::Ttft => millis(*trace.token_ns.first().ok_or("no token was generated")?),
            Self::DecodeCpu => cpu_percent(trace.decode_cpu_ns, decode_span(trace)?, cores),
            Self::PrefillCpu => cpu_percent(trace.prefill_cpu_ns, span(trace.prefill_ns)?, cores),
        }
    }
}

/// Tools write 0 for what they didn't measure.
pub(crate) fn told(figure: Option<f64>) -> Measured {
    figure.filter(|it| it.is_finite() && *it > 0.0).ok_or(NOT_TOLD)
}

pub(crate) fn millis(time: Nanos) -> Measured {
    span(time).map(Nanos::as_millis)
}

pub(crate) fn span(time: Nanos) -> Measured<Nanos> {
    if time.0 == 0 { Err(NO_SPAN) } else { Ok(time) }
}

pub(crate) fn decode_span(trace: &Trace) -> Measured<Nanos> {
    first_to_last(&trace.token_ns)
}

/// Decode speed over any stretch of a trace's tokens.
pub(crate) fn stretch_tps(times: &[Nanos]) -> Measured {
    Ok((times.len() as f64 - 1.0) / first_to_last(times)?.as_secs())
}

fn first_to_last(times: &[Nanos]) -> Measured<Nanos> {
    match times {
        times if !times.is_sorted() => Err(NO_SPAN),
        [first, .., last] => span(last.since(*first)),
        _ => Err("decode needs at least two generated tokens"),
    }
}

pub(crate) fn cpu_percent(cpu: Option<Nanos>, wall: Nanos, cores: u32) -> Measured {
    match cpu {
        None => Err("the runner has no CPU clock"),
        Some(Nanos(0)) => Err("the phase was too short for the CPU clock"),
        Some(_) if cores == 0 => Err("the device's core count is unknown"),
        Some(cpu) => Ok(100.0 * cpu.0 as f64 / wall.0 as f64 / f64::from(cores)),
    }
}
