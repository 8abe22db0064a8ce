//! The models that are worth timing, by what this machine alone can tell.

use anyhow::Result;
use itertools::Itertools;
use pocketbench_device::Device;
use pocketbench_measure::{CellSpec, Preparer};
use pocketbench_results::{Cell, Siblings, Summary};

use crate::{Demands, Shortfall};

#[derive(Default)]
pub struct Shortlist {
    /// Each with what was found of it.
    pub kept: Vec<(CellSpec, Cell)>,
    pub left_out: Vec<(Cell, Shortfall)>,
}

impl Shortlist {
    /// `models` has one cell for each. The cheap tests come first, and spare a model the slow ones.
    pub fn draw_up(
        models: Vec<CellSpec>,
        demands: &Demands,
        preparer: &Preparer,
        device: &Device,
    ) -> Result<Self> {
        let outline = |spec| Ok(Summary::blank(preparer.outline(spec, device)?, None));
        let outlines = models.iter().map(outline).collect::<Result<Vec<_>>>()?;
        let siblings = Siblings::among(&outlines.iter().collect_vec());
        let mut list = Self::default();
        // One model needs no ranking by its expectations.
        let needs_appraisal = models.len() > 1 || models.iter().any(|spec| spec.quality.is_some());
        for (spec, outline) in models.into_iter().zip(&outlines) {
            let mut cell = Cell { quality: None, ..outline.cell.clone() };
            let at_best =
                |miss: Shortfall| Shortfall { text: format!("at best, {}", miss.text), ..miss };
            let mut miss = demands.missed_by_cell(&cell).map(at_best);
            if miss.is_none() && needs_appraisal {
                preparer.appraise(&spec, &mut cell)?;
                miss = demands.missed_by_cell(&cell).filter(|_| !is_at_the_limit(&cell, demands));
            }
            let damage = siblings.damage(&cell).map(|how| format!("it seems damaged, as {how}"));
            match damage.map(|text| Shortfall { factor: f64::MAX, text }).or(miss) {
                Some(miss) => list.left_out.push((cell, miss)),
                None if list.kept.iter().any(|(_, other)| other.weights == cell.weights) => {}
                None => list.kept.push((spec, cell)),
            }
        }
        Ok(list)
    }

    /// How many a finalist will score, as far as that is known.
    pub fn quality_tokens(&self) -> u32 {
        self.kept
            .iter()
            .filter_map(|(_, cell)| Some(cell.quality.as_ref()?.tokens))
            .max()
            .unwrap_or(0)
    }
}

/// The host scores the text in batches, which gave up to 0.7% or 0.0004 nats more than a route's own
/// figure. So close a call is left to that.
fn is_at_the_limit(cell: &Cell, demands: &Demands) -> bool {
    const SHARE: f64 = 0.02;
    const NATS: f64 = 0.001;
    let both = cell.kl_divergence().zip(demands.limits.max_kl);
    both.is_some_and(|(own, limit)| own > limit && own - limit <= NATS.max(SHARE * limit))
}

#[cfg(test)]
mod tests {
    use pocketbench_report::Limits;
    use pocketbench_results::Quality;
    use pocketbench_testkit::rows::steady;

    use super::*;

    #[test]
    fn only_a_divergence_that_is_barely_over_its_limit_is_left_to_the_routes() {
        let is_left = |(own, limit)| {
            let quality = Some(Quality { kl_divergence: Some(own), ..Quality::default() });
            let limits = Limits { max_kl: Some(limit), ..Limits::default() };
            let demands = Demands { limits, licences: Vec::new() };
            is_at_the_limit(&Cell { quality, ..steady("a", 1.0).cell }, &demands)
        };
        let pairs = [(0.271, 0.27), (0.0051, 0.0048), (0.104, 0.1), (0.007, 0.005)];
        assert_eq!(pairs.map(is_left), [true, true, false, false]);
    }
}
