//! What a comparison says. Its JSON is these types.

use pocketbench_results::CellKey;
use pocketbench_results::stats::Difference;
use serde::Serialize;

use crate::{Filter, Licence, Limits, Rename};

/// The default only reports.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct CompareOptions {
    /// How much more time or memory anything may take, as a share of what it took.
    pub fail_over_percent: Option<f64>,
    pub allow_other_device: bool,
    pub allow_other_workload: bool,
    /// What NEW must still meet.
    pub limits: Option<Limits>,
    #[serde(skip)]
    pub licences: Vec<Licence>,
    /// It goes by NEW's names.
    #[serde(skip)]
    pub filter: Filter,
    #[serde(skip)]
    pub renames: Vec<Rename>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Comparison {
    #[serde(flatten)]
    pub options: CompareOptions,
    /// `None` if it only reports.
    pub verdict: Option<GateVerdict>,
    /// On each side, for the noisiest figure that is too noisy.
    pub rounds_needed: Option<u32>,
    /// Why the gate failed, the gravest first. Empty if it passed, or if it only reports.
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
    /// A cell that met the limits no longer does, or none does.
    MissesLimits,
    /// NEW lacks a cell or a figure, or one of its runs did not finish.
    Incomplete,
    TooNoisy,
    Passed,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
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

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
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
    pub finding: Judgement,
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
    pub(super) trial: Option<Trial>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Judgement {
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
    #[default]
    NotMeasured,
}

/// Each has its own share of the false alarms, so that many cases don't blunt the speeds' test.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Family {
    Speeds,
    /// TTFT, load and peak RSS.
    Costs,
    /// One case's decode, prefill or TTFT.
    Cases,
}

/// What a gated figure is judged on. The percentages are of the old time or memory.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Trial {
    pub difference: Difference,
    pub family: Family,
    pub limit: f64,
    /// A pass must rule out a change of this much.
    pub unseen: f64,
}
