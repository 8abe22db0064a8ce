//! What a round measured, and what counts as better.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Goal {
    Decode,
    Prefill,
    /// The time from a prompt to the last token of its answer.
    Latency,
    /// Joules for each generated token.
    Energy,
}

/// One case's rates.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CaseRates {
    pub prompt_tokens: u32,
    pub gen_tokens: u32,
    pub prefill_tps: f64,
    pub decode_tps: f64,
}

/// One round. Every round of a search has the same cases, in the same order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Figures {
    pub cases: Vec<CaseRates>,
    pub joules_per_token: Option<f64>,
    /// Against the tightest limit on a speed or a time, if there is one.
    #[serde(default)]
    pub shortfall: Option<Shortfall>,
    /// Most of its samples were disturbed, throttled or paging.
    #[serde(default)]
    pub spoilt: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shortfall {
    /// How many times too slow or too large. Up to 1 is within the limit.
    pub factor: f64,
    /// The limits that are missed, in words.
    pub text: String,
}

impl CaseRates {
    /// The first token comes with the prefill.
    pub(crate) fn decode_seconds(&self) -> f64 {
        f64::from(self.gen_tokens.saturating_sub(1)) / self.decode_tps
    }

    pub(crate) fn seconds(&self) -> f64 {
        f64::from(self.prompt_tokens) / self.prefill_tps + self.decode_seconds()
    }
}

impl Figures {
    /// Higher is better: tokens a second, answers a second, or tokens a joule. It is a geometric mean
    /// over the cases, so that a ratio of two scores pairs like cases.
    pub fn score(&self, goal: Goal) -> Option<f64> {
        let cases = self.cases.iter();
        match goal {
            Goal::Decode => geometric_mean(cases.map(|case| case.decode_tps)),
            Goal::Prefill => geometric_mean(cases.map(|case| case.prefill_tps)),
            Goal::Latency => geometric_mean(cases.map(|case| case.seconds().recip())),
            Goal::Energy => geometric_mean(self.joules_per_token.map(f64::recip)),
        }
    }

    /// Each figure's geometric mean over `rounds`, or over devices, with the worst shortfall.
    pub(crate) fn mean(rounds: &[&Self]) -> Option<Self> {
        let case = |(index, first): (usize, &CaseRates)| {
            let cases = || rounds.iter().filter_map(|round| round.cases.get(index));
            Some(CaseRates {
                prefill_tps: geometric_mean(cases().map(|case| case.prefill_tps))?,
                decode_tps: geometric_mean(cases().map(|case| case.decode_tps))?,
                ..*first
            })
        };
        let shortfalls = rounds.iter().filter_map(|round| round.shortfall.clone());
        Some(Self {
            shortfall: shortfalls.max_by(|a, b| a.factor.total_cmp(&b.factor)),
            spoilt: rounds.iter().any(|round| round.spoilt),
            cases: rounds.first()?.cases.iter().enumerate().map(case).collect::<Option<_>>()?,
            joules_per_token: geometric_mean(
                rounds.iter().filter_map(|round| round.joules_per_token),
            ),
        })
    }
}

/// `None` unless there are values, and all are positive and finite.
fn geometric_mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let logs: Vec<_> = values.into_iter().map(f64::ln).collect();
    Some(logs.iter().sum::<f64>() / logs.len() as f64).filter(|mean| mean.is_finite()).map(f64::exp)
}

/// Routes that are within this share of each other have no real difference.
pub(crate) const TIE: f64 = pocketbench_results::stats::TIE - 1.0;

pub(crate) const PHASES: [Goal; 2] = [Goal::Prefill, Goal::Decode];
