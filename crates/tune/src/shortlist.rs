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
                miss = demands.missed_by_cell(&cell);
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
