//! The table of metrics. Summaries, their checks, ratios, the summary table, CSV and the gate all go
//! by it, so a new metric is a field in `record/summary.rs` and a row here.

use pocketbench_protocol::{Bytes, Memory};

use crate::rates::{self, FinishedRound, Measured};
use crate::{CaseFigures, Cell, Noise, RoundFigures, Sample, Speed, Summary};

#[derive(Clone, Copy)]
pub struct Metric {
    /// Its name in a summary, in its `missing` and in CSV.
    pub field: &'static str,
    pub name: &'static str,
    pub unit: Unit,
    pub scope: Scope,
    /// Where a summary has its interval, if it has one.
    pub noise: Option<Field<Noise>>,
    pub shown: Shown,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    TokensPerSecond,
    Milliseconds,
    /// Shown in MiB.
    Bytes,
    Percent,
}

/// What gives one value, and where a summary has their median. A metric that is also kept for
/// `each` round can be compared.
#[derive(Clone, Copy)]
pub enum Scope {
    /// A row's figure is the median of its cases' medians.
    Sample {
        of: fn(&Sample, &Cell) -> Measured,
        median: Field<Speed>,
        each: Option<Field<CaseFigures>>,
    },
    Round {
        of: fn(&FinishedRound) -> Measured,
        median: Field<Summary>,
        each: Option<Field<RoundFigures>>,
    },
    /// Measured once, before the rounds.
    Cell { of: fn(&Cell) -> Measured },
}

/// Whether it has a column in the summary table, and a line in a comparison.
#[derive(Clone, Copy, PartialEq)]
pub enum Shown {
    Always,
    /// Where some row has it.
    IfMeasured,
    Never,
}

/// A figure's place in a record.
pub struct Field<T> {
    pub get: fn(&T) -> Option<f64>,
    pub set: fn(&mut T, Option<f64>),
}

macro_rules! field {
    ($name:ident) => {
        Field { get: |record| record.$name, set: |record, value| record.$name = value }
    };
    ($name:ident in Bytes) => {
        Field {
            get: |record| record.$name.map(|bytes| bytes.0 as f64),
            set: |record, value| record.$name = value.map(|value| Bytes(value as u64)),
        }
    };
}

/// In the order of the summary table's columns.
pub const ALL: &[Metric] = &[
    DECODE,
    PREFILL,
    TTFT,
    LOAD,
    COLD_START,
    WARMUP,
    WORKING_SET,
    PEAK_RSS,
    ANON,
    FILE,
    SWAP,
    PREFILL_CPU,
    DECODE_CPU,
];

pub const DECODE: Metric = Metric {
    field: "decode_tps",
    name: "decode",
    unit: Unit::TokensPerSecond,
    scope: Scope::Sample {
        of: |sample, _| rates::decode_tps(sample),
        median: field!(decode_tps),
        each: Some(field!(decode_tps)),
    },
    noise: Some(field!(decode_tps)),
    shown: Shown::Always,
};
pub const PREFILL: Metric = Metric {
    field: "prefill_tps",
    name: "prefill",
    unit: Unit::TokensPerSecond,
    scope: Scope::Sample {
        of: |sample, _| rates::prefill_tps(sample),
        median: field!(prefill_tps),
        each: Some(field!(prefill_tps)),
    },
    noise: Some(field!(prefill_tps)),
    shown: Shown::Always,
};
pub const TTFT: Metric = Metric {
    field: "ttft_ms",
    name: "TTFT",
    unit: Unit::Milliseconds,
    scope: Scope::Sample {
        of: |sample, _| rates::ttft_ms(sample),
        median: field!(ttft_ms),
        each: Some(field!(ttft_ms)),
    },
    noise: Some(field!(ttft_ms)),
    shown: Shown::Always,
};
pub const LOAD: Metric = Metric {
    field: "load_ms",
    name: "load",
    unit: Unit::Milliseconds,
    scope: Scope::Round {
        of: |round| round.load_ms(),
        median: field!(load_ms),
        each: Some(field!(load_ms)),
    },
    noise: Some(field!(load_ms)),
    shown: Shown::Always,
};
pub const COLD_START: Metric = Metric {
    field: "cold_start_ms",
    name: "cold start",
    unit: Unit::Milliseconds,
    scope: Scope::Round {
        of: |round| round.cold_start_ms(),
        median: field!(cold_start_ms),
        each: Some(field!(cold_start_ms)),
    },
    noise: Some(field!(cold_start_ms)),
    shown: Shown::IfMeasured,
};
const WARMUP: Metric = Metric::stored(
    "warmup_ms",
    "warm-up",
    Unit::Milliseconds,
    |round| round.time(|record| record.warmup_ns),
    field!(warmup_ms),
);
pub const WORKING_SET: Metric = Metric {
    field: "working_set_bytes",
    name: "working set",
    unit: Unit::Bytes,
    scope: Scope::Cell { of: rates::working_set },
    noise: None,
    shown: Shown::IfMeasured,
};
pub const PEAK_RSS: Metric = Metric {
    field: "peak_rss_bytes",
    name: "peak RSS",
    unit: Unit::Bytes,
    scope: Scope::Round {
        // No process has a peak of nothing, whereas no swap is usual.
        of: |round| round.most(|memory: &Memory| memory.peak_rss_bytes.filter(|bytes| bytes.0 > 0)),
        median: field!(peak_rss_bytes in Bytes),
        each: Some(field!(peak_rss_bytes in Bytes)),
    },
    noise: None,
    shown: Shown::Always,
};
const ANON: Metric = Metric::stored(
    "anon_bytes",
    "anonymous RSS",
    Unit::Bytes,
    |round| round.most(|memory| memory.anon_bytes),
    field!(anon_bytes in Bytes),
);
const FILE: Metric = Metric::stored(
    "file_bytes",
    "mapped RSS",
    Unit::Bytes,
    |round| round.most(|memory| memory.file_bytes),
    field!(file_bytes in Bytes),
);
const SWAP: Metric = Metric::stored(
    "swap_bytes",
    "swap",
    Unit::Bytes,
    |round| round.most(|memory| memory.swap_bytes),
    field!(swap_bytes in Bytes),
);
/// The summary table has this and the next in one column.
pub const PREFILL_CPU: Metric = Metric {
    field: "prefill_cpu_percent",
    name: "prefill CPU",
    unit: Unit::Percent,
    scope: Scope::Sample {
        of: rates::prefill_cpu_percent,
        median: field!(prefill_cpu_percent),
        each: None,
    },
    noise: None,
    shown: Shown::Never,
};
pub const DECODE_CPU: Metric = Metric {
    field: "decode_cpu_percent",
    name: "decode CPU",
    scope: Scope::Sample {
        of: rates::decode_cpu_percent,
        median: field!(decode_cpu_percent),
        each: None,
    },
    ..PREFILL_CPU
};

impl Metric {
    /// One of each round, that is only in summaries and CSV.
    const fn stored(
        field: &'static str,
        name: &'static str,
        unit: Unit,
        of: fn(&FinishedRound) -> Measured,
        median: Field<Summary>,
    ) -> Self {
        Self {
            field,
            name,
            unit,
            scope: Scope::Round { of, median, each: None },
            noise: None,
            shown: Shown::Never,
        }
    }

    /// One that wasn't asked for is not missing.
    pub fn is_wanted_of(self, cell: &Cell) -> bool {
        self != COLD_START || cell.cold
    }

    /// As it is stored.
    pub fn value(self, summary: &Summary) -> Option<f64> {
        match self.scope {
            Scope::Sample { median, .. } => (median.get)(&summary.speed),
            Scope::Round { median, .. } => (median.get)(summary),
            Scope::Cell { of } => of(&summary.cell).ok(),
        }
    }

    /// In its unit's [`symbol`](Unit::symbol).
    pub fn shown_value(self, summary: &Summary) -> Option<f64> {
        let scale = if self.unit == Unit::Bytes { f64::from(1 << 20) } else { 1.0 };
        Some(self.value(summary)? / scale)
    }

    /// Half the width of the 95% interval of its logarithm.
    pub fn noise_of(self, summary: &Summary) -> Option<f64> {
        (self.noise?.get)(&summary.noise)
    }

    /// One case's median.
    pub fn of_case(self, speed: &Speed) -> Option<f64> {
        let Scope::Sample { median, .. } = self.scope else { return None };
        (median.get)(speed)
    }

    /// One case's figure in one round.
    pub fn in_case(self, case: &CaseFigures) -> Option<f64> {
        let Scope::Sample { each, .. } = self.scope else { return None };
        (each?.get)(case)
    }

    /// A figure of the whole round.
    pub fn in_round(self, round: &RoundFigures) -> Option<f64> {
        let Scope::Round { each, .. } = self.scope else { return None };
        (each?.get)(round)
    }

    pub fn is_kept_for_each_round(self) -> bool {
        matches!(
            self.scope,
            Scope::Sample { each: Some(_), .. } | Scope::Round { each: Some(_), .. }
        )
    }

    /// More is then better. Of any other metric, less is.
    pub fn is_speed(self) -> bool {
        self.unit == Unit::TokensPerSecond
    }

    /// Its key in a summary's `missing` when only one case lacks it.
    pub fn case_field(self, case: &str) -> String {
        format!("cases.{case}.{}", self.field)
    }
}

impl PartialEq for Metric {
    fn eq(&self, other: &Self) -> bool {
        self.field == other.field
    }
}

impl Unit {
    pub fn symbol(self) -> &'static str {
        match self {
            Self::TokensPerSecond => "tok/s",
            Self::Milliseconds => "ms",
            Self::Bytes => "MiB",
            Self::Percent => "%",
        }
    }
}

// Derived, these would ask the same of `T`.
impl<T> Clone for Field<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Field<T> {}
