//! What changed between two sets of results, and whether that should fail a build.

mod cells;
mod changes;
mod devices;
mod gate;
mod text;

use anyhow::{Result, ensure};
use pocketbench_protocol::{CellKey, Row};
use serde::Serialize;

/// Start from `CompareOptions::default()`, which only reports.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CompareOptions {
    /// How much longer decode or prefill may take.
    pub fail_over_percent: Option<f64>,
    pub allow_other_device: bool,
    pub allow_other_workload: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    #[serde(flatten)]
    pub options: CompareOptions,
    /// Why the gate failed. Empty if it passed, or if no limit was given.
    pub failures: Vec<String>,
    /// Why a pass may mean less than it seems.
    pub warnings: Vec<String>,
    /// Device by device: the old cells in their order, and then the added ones.
    pub cells: Vec<CellChange>,
    /// What else differs, which runs count, and what the marks mean.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CellChange {
    pub device: String,
    /// Its model and engine, and what else tells it from the device's other cells.
    pub name: String,
    pub old: Option<CellKey>,
    pub new: Option<CellKey>,
    pub state: CellState,
    /// Why the new cell is not ok.
    pub reason: Option<String>,
    /// One for each figure that the old cell has, if both are ok.
    pub changes: Vec<Change>,
    pub marks: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CellState {
    Compared,
    Missing,
    NoLongerOk,
    StillNotOk,
    NowOk,
    Added,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// `decode`, `prefill`, `TTFT`, `load` or `peak RSS`.
    pub figure: &'static str,
    pub unit: &'static str,
    /// The medians.
    pub old: f64,
    pub new: Option<f64>,
    /// In the time or the memory that is taken, so that more is worse: a speed of 1/1.1 is 10.
    pub percent: Option<f64>,
    /// At 95%, from rounds, and not corrected for the number of figures.
    pub interval_percent: Option<(f64, f64)>,
    pub finding: Finding,
    /// For an inconclusive change for the worse, beyond the limit if there is one.
    pub rounds_to_settle: Option<u32>,
    /// Decode and prefill are, if a limit was given.
    pub gated: bool,
    /// One-sided, and Holm-corrected across all that is gated.
    pub p_value: Option<f64>,
    /// The least estimate that would have failed the gate by itself, at this figure's noise.
    pub fails_from_percent: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Finding {
    /// Significant after correction, and estimated above the limit.
    Regressed,
    Worse,
    Better,
    Tie,
    Inconclusive,
    NoInterval,
    /// In the new cell.
    NotMeasured,
}

/// Of several results of one cell on either side, the latest counts. It is an error if devices or
/// workloads are unlike, unless the options allow that.
pub fn compare(old: &[Row], new: &[Row], options: &CompareOptions) -> Result<Comparison> {
    ensure!(
        options.fail_over_percent.is_none_or(|limit| limit >= 0.0 && limit.is_finite()),
        "the limit must be a percentage of 0 or more"
    );
    let mut notes = Vec::new();
    let [old, new] = [("OLD", old), ("NEW", new)].map(|(side, rows)| {
        let current = cells::current(rows);
        let earlier = rows.len() - current.len();
        notes.extend((earlier > 0).then(|| {
            format!(
                "Only a cell's latest run counts. Earlier results left out of {side}: {earlier}."
            )
        }));
        current
    });
    let (mut cells, mut differences, mut unmeasured) = (Vec::new(), Vec::new(), 0);
    for device in devices::pair(&old, &new, options.allow_other_device)? {
        let pairs = cells::pair(&device.old, &device.new, options.allow_other_workload)?;
        unmeasured += pairs.iter().filter(|pair| pair.old == pair.new).count();
        notes.extend(device.notes.iter().cloned());
        for (cell, own) in changes::describe(&device, &pairs, options, &mut notes) {
            cells.push(cell);
            differences.extend(own);
        }
    }
    let (mut failures, mut warnings) = (Vec::new(), Vec::new());
    if unmeasured > 0 {
        warnings.push(format!(
            "{unmeasured} of {} cells are the very same result in OLD and NEW, so they can show no change",
            cells.len()
        ));
    }
    if let Some(limit) = options.fail_over_percent {
        let changes = cells.iter_mut().flat_map(|cell| &mut cell.changes);
        gate::judge(changes.zip(&differences), limit);
        failures = gate::failures(&cells);
        warnings.extend(gate::warnings(&cells, limit));
    }
    Ok(Comparison { options: options.clone(), failures, warnings, cells, notes })
}
