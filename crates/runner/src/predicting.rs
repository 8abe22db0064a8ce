//! Forces a text through an engine, and notes how likely it found each token.

use anyhow::{Context, Result};
use pocketbench_protocol::{Prediction, TokenId};

use crate::driver::Chooser;
use crate::greedy::best_of;

/// Its multiples, less their whole parts, cover the range from 0 to 1 evenly.
const GOLDEN: f64 = 0.618_033_988_749_895;

pub(crate) struct Predicting {
    /// Those that are scored.
    pub(crate) ids: Vec<TokenId>,
    pub(crate) asked: Vec<Vec<TokenId>>,
    pub(crate) draw: bool,
    pub(crate) steps: Vec<Prediction>,
}

impl Chooser for Predicting {
    fn choose(&mut self, logits: &[f32], step: usize, _last: bool) -> Result<TokenId> {
        let next = self.ids.get(step).copied().context("there is no token left to force")?;
        let top = best_of(logits)?;
        let largest = top.map_or(0.0, |top| logits[top as usize]);
        let sum: f64 = logits.iter().map(|logit| f64::from((logit - largest).exp())).sum();
        let whole = largest + sum.ln() as f32;
        let log_probability = |id: &TokenId| {
            let logit = logits.get(*id as usize).filter(|_| top.is_some());
            logit.map_or(Prediction::LEAST, |logit| (logit - whole).max(Prediction::LEAST))
        };
        let drawn = if self.draw && top.is_some() { draw(logits, whole, step) } else { Vec::new() };
        let asked = self.asked.get(step).unwrap_or(&drawn).iter().map(log_probability).collect();
        self.steps.push(Prediction { top, next: log_probability(&next), asked, drawn });
        Ok(next)
    }
}

/// The unlikely tokens are laid end to end, and one is taken at every grain of probability.
fn draw(logits: &[f32], whole: f32, step: usize) -> Vec<TokenId> {
    let mut ahead = Prediction::GRAIN * (GOLDEN * (step + 1) as f64).fract();
    let mut is_drawn = |logit: f32| {
        let probability = f64::from((logit - whole).exp());
        if probability >= Prediction::GRAIN {
            return true;
        }
        ahead -= probability;
        let is_passed = ahead < 0.0;
        ahead += if is_passed { Prediction::GRAIN } else { 0.0 };
        is_passed
    };
    (0..).zip(logits).filter(|(_, logit)| is_drawn(**logit)).map(|(id, _)| id).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn predict(logits: &[f32], steps: usize, asked: Vec<Vec<TokenId>>) -> Vec<Prediction> {
        let (ids, draw) = (vec![1; steps], asked.is_empty());
        let mut predicting = Predicting { ids, asked, draw, steps: Vec::new() };
        (0..steps).for_each(|step| assert_eq!(predicting.choose(logits, step, false).unwrap(), 1));
        predicting.steps
    }

    #[test]
    fn probabilities_are_of_the_whole_row_and_never_infinite() {
        let logits = [3f32.ln() + 500.0, 500.0, f32::NEG_INFINITY];
        let step = &predict(&logits, 1, vec![vec![0, 2, 9]])[0];
        assert_eq!((step.top, &step.asked[1..]), (Some(0), &[Prediction::LEAST; 2][..]));
        assert!((step.next.exp() - 0.25).abs() < 1e-4 && (step.asked[0].exp() - 0.75).abs() < 1e-4);
        let broken = &predict(&[0.0, f32::NAN], 1, Vec::new())[0];
        assert_eq!((broken.top, broken.next), (None, Prediction::LEAST));
    }

    #[test]
    fn each_token_is_drawn_as_often_as_its_probability_is_to_the_grain() {
        let logits = Vec::from_iter((1..=500).map(|rank| -1.2 * (rank as f32).ln()));
        let sum: f32 = logits.iter().map(|logit| logit.exp()).sum();
        let steps = predict(&logits, 2000, Vec::new());
        for (id, logit) in (0..).zip(&logits) {
            let share =
                steps.iter().filter(|step| step.drawn.contains(&id)).count() as f64 / 2000.0;
            let chance = (f64::from(logit.exp() / sum) / Prediction::GRAIN).min(1.0);
            assert!((share - chance).abs() < 0.005, "{id}: {share} for {chance}");
        }
    }
}
