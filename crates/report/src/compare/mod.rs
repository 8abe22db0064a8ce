//! What changed between two sets of results, and whether that should fail a build.

mod answers;
mod cells;
mod changes;
mod devices;
mod figures;
mod gate;
mod text;
mod verdict;

use anyhow::{Result, ensure};
use pocketbench_protocol::{CellKey, Row};
use serde::Serialize;

use crate::{Runs, repeats};

/// Start from `CompareOptions::default()`, which only reports.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CompareOptions {
    /// How much more time or memory anything may take, as a share of what it took.
    pub fail_over_percent: Option<f64>,
    pub allow_other_device: bool,
    pub allow_other_workload: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    #[serde(flatten)]
    pub options: CompareOptions,
    /// `None` if no limit was given.
    pub verdict: Option<GateVerdict>,
    /// On each side, for the noisiest figure that is too noisy.
    pub rounds_needed: Option<u32>,
    /// Why the gate failed, the gravest first. Empty if it passed, or if no limit was given.
    pub failures: Vec<String>,
    /// Why a pass may mean less than it seems.
    pub warnings: Vec<String>,
    /// Device by device: the old cells in their order, and then the added ones.
    pub cells: Vec<CellChange>,
    /// What else differs, which runs count, and what the marks mean.
    pub notes: Vec<String>,
}

/// Of several that apply, the first counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum GateVerdict {
    Regressed,
    /// NEW lacks a cell or a figure, or one of its runs did not finish.
    Incomplete,
    TooNoisy,
    Passed,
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
    /// How its answers got worse, if they did.
    pub worse_answers: Option<String>,
    /// Why its times are not those of the builds, if they aren't. They are then not gated.
    pub spoilt: Option<String>,
    pub marks: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CellState {
    Compared,
    Missing,
    /// Its latest run in NEW stopped before its last round.
    Unfinished,
    NoLongerOk,
    StillNotOk,
    NowOk,
    Added,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// `decode`, `prefill`, `TTFT`, `load`, `peak RSS` or `working set`.
    pub figure: &'static str,
    /// For one case that regressed although the figure over all cases did not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub case: Option<String>,
    pub unit: &'static str,
    /// The medians.
    pub old: f64,
    pub new: Option<f64>,
    /// In the time or the memory that is taken, so that more is worse: a speed of 1/1.1 is 10.
    pub percent: Option<f64>,
    /// At 95%, from rounds, and not corrected for the number of figures.
    pub interval_percent: Option<(f64, f64)>,
    /// The same change and interval for a speed, as they are shown: half the speed is -50.
    pub speed_percent: Option<f64>,
    pub speed_interval_percent: Option<(f64, f64)>,
    pub finding: Finding,
    /// For an inconclusive change for the worse, beyond the limit if there is one.
    pub rounds_to_settle: Option<u32>,
    /// With a limit, every figure is but a peak RSS that has a working set beside it.
    pub gated: bool,
    /// One-sided, and Holm-corrected across the figures of its kind.
    pub p_value: Option<f64>,
    /// The least estimate that would have failed the gate by itself, at this figure's noise.
    pub fails_from_percent: Option<f64>,
    /// On each side, if it is too noisy.
    pub rounds_needed: Option<u32>,
    /// Until it has been judged.
    #[serde(skip)]
    trial: Option<gate::Trial>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Finding {
    /// Significant after correction, and estimated above the limit.
    Regressed,
    /// It could hide a change of twice the limit.
    TooNoisy,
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
pub fn compare(old: &Runs, new: &Runs, options: &CompareOptions) -> Result<Comparison> {
    ensure!(
        options.fail_over_percent.is_none_or(|limit| limit >= 0.0 && limit.is_finite()),
        "the limit must be a percentage of 0 or more"
    );
    let mut notes = Vec::new();
    let blank_runs = new.blank.iter().map(String::as_str);
    let old = Vec::from_iter(old.rows.iter().filter(|row| !cells::is_unmeasured(row)));
    let new = Vec::from_iter(&new.rows);
    let [old, new] = [("OLD", old), ("NEW", new)].map(|(side, rows)| {
        let current = cells::current(&rows);
        let earlier = rows.len() - current.len();
        notes.extend((earlier > 0).then(|| {
            format!(
                "Only a cell's latest run counts. Earlier results left out of {side}: {earlier}."
            )
        }));
        current
    });
    let (mut cells, mut same, mut one_sided) = (Vec::new(), 0, 0);
    for device in devices::pair(&old, &new, options.allow_other_device)? {
        let pairs = cells::pair(&device.old, &device.new, options.allow_other_workload)?;
        same += pairs.iter().filter(|pair| pair.old == pair.new).count();
        let compared = pairs.iter().filter_map(cells::Pair::both_ok);
        one_sided += compared.filter(|(old, new)| answers::are_one_sided(old, new)).count();
        notes.extend(device.notes.iter().cloned());
        cells.extend(changes::describe(&device, &pairs, options, &mut notes));
    }
    let blind = [
        (same, "are the very same result in OLD and NEW, so they can show no change"),
        (one_sided, "had their answers checked on one side only, so those can show no change"),
    ];
    let blind = blind.into_iter().filter(|(count, _)| *count > 0);
    let warnings = blind.map(|(count, why)| format!("{count} of {} cells {why}", cells.len()));
    let warnings = warnings.collect();
    gate::judge(&mut cells);
    let mut comparison = Comparison {
        options: options.clone(),
        verdict: None,
        rounds_needed: None,
        failures: Vec::new(),
        warnings,
        cells,
        notes,
    };
    if let Some(limit) = options.fail_over_percent {
        let blank_runs = blank_runs.filter(|run| !is_replaced(run, &new));
        comparison.conclude(limit, &Vec::from_iter(blank_runs));
    }
    Ok(comparison)
}

/// Nothing tells which cells a run with no record of any was to measure, so every result that
/// counts must be later.
fn is_replaced(blank_run: &str, current: &[&Row]) -> bool {
    let is_later = |row: &&Row| repeats::run_started_before(blank_run, &row.cell.key.run);
    !current.is_empty() && current.iter().all(is_later)
}
