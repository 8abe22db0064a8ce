//! The prompt length at which the best route for prefill overtakes the best for decode.

use serde::Serialize;

use crate::{CaseRates, Figures};

/// In the time for a whole answer of the measured output length. It has no interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Crossing {
    /// One route is the best for both.
    SameRoute,
    /// Between two measured lengths, with time taken as linear between them.
    Between { prompt_tokens: f64 },
    /// Outside the measured lengths, with the rates of the nearest taken to hold.
    Outside { prompt_tokens: f64 },
    /// On the same assumption, this route is the quicker at every length.
    Never { quicker: usize },
}

impl Crossing {
    /// `None` if the figures have no cases.
    pub fn of(prefill: (usize, &Figures), decode: (usize, &Figures)) -> Option<Self> {
        if prefill.0 == decode.0 {
            return Some(Self::SameRoute);
        }
        let mut cases: Vec<_> = prefill.1.cases.iter().zip(&decode.1.cases).collect();
        cases.sort_by_key(|(case, _)| case.prompt_tokens);
        let length = |(case, _): &(&CaseRates, &CaseRates)| f64::from(case.prompt_tokens);
        // How much longer the prefill route takes.
        let lag = |(first, second): &(&CaseRates, &CaseRates)| first.seconds() - second.seconds();

        let mut neighbours = cases.iter().zip(cases.iter().skip(1));
        if let Some((short, long)) = neighbours.find(|(a, b)| (lag(a) > 0.0) != (lag(b) > 0.0)) {
            let share = lag(short) / (lag(short) - lag(long));
            let prompt_tokens = length(short) + share * (length(long) - length(short));
            // The other way round, the rounds contradict the routes' titles.
            return (lag(short) > 0.0).then_some(Self::Between { prompt_tokens });
        }

        let behind = lag(cases.first()?) > 0.0;
        let (first, second) = if behind { cases.last()? } else { cases.first()? };
        let handicap = first.decode_seconds() - second.decode_seconds();
        let gain_per_token = second.prefill_tps.recip() - first.prefill_tps.recip();
        Some(if gain_per_token > 0.0 && handicap >= gain_per_token {
            Self::Outside { prompt_tokens: handicap / gain_per_token }
        } else {
            Self::Never { quicker: if behind { decode.0 } else { prefill.0 } }
        })
    }
}
