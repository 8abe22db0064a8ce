//! What a recommendation says. Its JSON is these types.

use pocketbench_protocol::{Backend, Bytes, Engine};
use pocketbench_results::{CellKey, Expected};
use serde::Serialize;

use crate::Limits;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Recommendation {
    pub limits: Limits,
    /// One for each device, workload, context and depth, in the order that they are met.
    pub advice: Vec<Advice>,
    /// How many rows were left out because a later run measured the same cell.
    pub superseded: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Advice {
    /// As a report's heading names it.
    pub device: String,
    pub device_id: String,
    /// The context that it holds for: the longest, where each model's just holds its own cases.
    /// `None` if no route tells it.
    pub context: Option<u32>,
    /// The tokens that were in the context when each case began.
    pub depth: Option<u32>,
    /// The workload and the settings that all these routes have, and their names leave out.
    pub shared: String,
    /// `decode`, or `prefill` for a workload that has no decode.
    pub ranked_by: &'static str,
    /// Every model was given the same expectations, which then rank them.
    #[serde(skip)]
    pub expectations_count: bool,
    pub ship: Option<Route>,
    /// What would be shipped without `ship`.
    pub runner_up: Option<Route>,
    /// If there is nothing to ship, the route that missed the limits by the least.
    pub closest: Option<Route>,
    /// Every route, these three too: the best model first, and its best route first.
    pub routes: Vec<Route>,
    /// What to know before acting on `ship`, or on `closest`. Each is a sentence.
    pub caveats: Vec<String>,
}

/// One way to run one model, and how it fared.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Route {
    #[serde(flatten)]
    pub key: CellKey,
    /// Among the rows of its advice.
    #[serde(skip)]
    pub(crate) place: usize,
    /// What tells it from the other routes of its advice.
    pub name: String,
    /// With its model, engine and every setting.
    #[serde(skip)]
    pub in_full: String,
    /// Those settings alone.
    #[serde(skip)]
    pub(crate) all_settings: String,
    pub engine: Engine,
    pub backend: Backend,
    pub model: String,
    /// Empty, as the next two are 0, where a tool doesn't tell: scripts read them so.
    pub quant: String,
    pub threads: u32,
    pub context: u32,
    /// Any others that were chosen, such as `batch 128`.
    pub settings: Vec<String>,
    pub parameters: Option<u64>,
    pub licence: Option<String>,
    pub decode_tps: Option<f64>,
    pub prefill_tps: Option<f64>,
    pub ttft_ms: Option<f64>,
    /// Which prompt the TTFT is of, in words.
    #[serde(skip)]
    pub ttft_prompt: Option<String>,
    pub working_set_bytes: Option<Bytes>,
    pub peak_rss_bytes: Option<Bytes>,
    pub cold_start_ms: Option<f64>,
    /// Its libraries and its model.
    pub bytes_to_ship: Option<Bytes>,
    pub kl_divergence: Option<f64>,
    pub expected: Option<Expected>,
    /// The best of its model's routes that meet the limits or, if none does, the closest.
    pub best_of_model: bool,
    pub standing: Standing,
    /// Its standing, in words.
    pub reason: String,
    /// That in a few words.
    #[serde(skip)]
    pub(crate) gist: String,
    /// The limits that another run might put on the other side, in words.
    pub borderline: Vec<String>,
    /// As in a report's tables.
    pub marks: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Ship,
    /// Its model's best route, but a better, larger or more precise model meets the limits too.
    SmallerModel,
    /// Than its model's best route.
    Slower,
    /// With its model's best route, which won the tie-break.
    Tie,
    /// Too close to call: it may be as fast as its model's best route, or faster.
    Inconclusive,
    MissesLimits,
    /// It has no figures, none that hold for a real device, answers that deviate, or a damaged file.
    Excluded,
}
