//! Teacher forcing: the text is fixed, so two engines' logits can be compared at every step.

use anyhow::{Context, Result};
use pocketbench_protocol::{Logits, TokenId};

use crate::driver::Chooser;
use crate::greedy::{argmax, best_of};

pub(crate) struct Forcing {
    pub(crate) ids: Vec<TokenId>,
    pub(crate) steps: Vec<Logits>,
    pub(crate) gaps: Vec<Option<f32>>,
}

impl Chooser for Forcing {
    fn choose(&mut self, logits: &[f32], step: usize, _last: bool) -> Result<TokenId> {
        let sample = logits.iter().step_by(Logits::stride(logits.len()));
        self.steps.push(Logits {
            vocabulary: logits.len().try_into()?,
            top: best_of(logits)?,
            sample: sample.map(|&logit| logit.is_finite().then_some(logit)).collect(),
        });
        let forced = self.ids.get(step).copied().context("there is no token left to force")?;
        self.gaps.push(gap(logits, forced as usize));
        Ok(forced)
    }
}

/// How far the logit of `token` is below the largest, in standard deviations of the logits.
fn gap(logits: &[f32], token: usize) -> Option<f32> {
    let finite = || logits.iter().filter(|logit| logit.is_finite()).map(|&logit| f64::from(logit));
    let count = finite().count() as f64;
    let mean = finite().sum::<f64>() / count;
    let deviation = (finite().map(|logit| (logit - mean).powi(2)).sum::<f64>() / count).sqrt();
    let below = f64::from(logits.get(argmax(logits)?)? - logits.get(token)?);
    let gap = if below == 0.0 { 0.0 } else { (below / deviation) as f32 };
    gap.is_finite().then_some(gap)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gap_is_in_standard_deviations_and_ignores_forbidden_tokens() {
        let logits = [7.0, 3.0, 7.0, 3.0, f32::NEG_INFINITY];
        let gaps = [0, 1, 2, 4, 5].map(|token| gap(&logits, token));
        assert_eq!(gaps, [Some(0.0), Some(2.0), Some(0.0), None, None]);
    }
}
