//! Model files that are broken, however well an engine runs them.

use std::collections::HashMap;

use crate::{Cell, Screening, Summary, trust};

/// SmolLM2's sound quantisations of 4 bits or more are up to 1.4 times apart, and a fine-tune can be
/// as far from its base. Six MiB of zeros made 135M's perplexity 1.3 to 320 times as large.
const FAR_WORSE: f64 = 2.0;
/// For a file that is close to its own full-precision model, which may be as broken.
const BEYOND_FINE_TUNING: f64 = 5.0;

/// What any of some rows tells of each file.
#[derive(Clone)]
pub struct Siblings<'a> {
    /// By the hash of the weights.
    screenings: HashMap<&'a str, Screening>,
    /// For each shape, the file with the lowest perplexity.
    best: HashMap<Shape<'a>, (&'a Cell, f64)>,
}

/// An architecture, and a number of parameters.
type Shape<'a> = (Option<&'a str>, u64);

impl<'a> Siblings<'a> {
    pub fn among(rows: &[&'a Summary]) -> Self {
        let (mut screenings, mut best) = (HashMap::new(), HashMap::new());
        for Summary { cell, .. } in rows {
            screenings.extend(cell.weights_hash().zip(cell.screening));
            if let Some((shape, own)) = shape(cell).zip(cell.screening.and_then(perplexity)) {
                let least = best.entry(shape).or_insert((cell, own));
                *least = if own < least.1 { (cell, own) } else { *least };
            }
        }
        Self { screenings, best }
    }

    /// [Any reason](trust::exclusion) that a row is no ground for advice, or else its damage.
    pub fn exclusion(&self, row: &Summary) -> Option<String> {
        trust::exclusion(row)
            .or_else(|| Some(format!("it seems damaged, as {}", self.damage(&row.cell)?)))
    }

    /// What shows the cell's file to be damaged, if anything does.
    pub fn damage(&self, cell: &Cell) -> Option<String> {
        let screening =
            cell.screening.or_else(|| self.screenings.get(cell.weights_hash()?).copied())?;
        if let Some(hole) = screening.hole_bytes {
            return Some(format!(
                "{:.1} MiB of its weights are a run of zeros: fetch or make the file again",
                hole.as_mib()
            ));
        }
        let (own, (sibling, least)) = (perplexity(screening)?, self.best.get(&shape(cell)?)?);
        let (times, kl) = (own / least, cell.kl_divergence());
        let is_close = kl.is_some_and(|kl| kl <= FAR_WORSE.ln());
        (times > if is_close { BEYOND_FINE_TUNING } else { FAR_WORSE }).then(|| {
            let may_be_tuned = kl.is_none() && times <= BEYOND_FINE_TUNING;
            let remedy =
                if may_be_tuned { ": if it is a fine-tune, run it with --quality" } else { "" };
            let name = sibling.model_name();
            format!(
                "its perplexity is {own:.1}, where {name} of the same shape has {least:.1}{remedy}"
            )
        })
    }
}

fn perplexity(screening: Screening) -> Option<f64> {
    screening.perplexity.filter(|value| value.is_finite() && *value >= 1.0)
}

fn shape(cell: &Cell) -> Option<Shape<'_>> {
    Some((cell.weights.architecture.as_deref(), cell.weights.parameters?))
}
