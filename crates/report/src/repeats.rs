//! When two rows are results of the same cell, and which of them counts.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap, HashSet};

use pocketbench_protocol::{DeviceProfile, Row};

/// The shape of the time with which a run's id starts.
const STAMP: &str = "0000-00-00-000000";

/// What was chosen for a cell, apart from its device, workload, context and the weights' hashes.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Setup<'a> {
    route: (&'a str, &'a str),
    model: String,
    threads: u32,
    launch: (&'a [u32], Option<&'a str>),
    settings: Vec<(&'static str, String)>,
    speculation: Option<(Option<String>, u32)>,
    options: Option<&'a BTreeMap<String, String>>,
}

impl<'a> Setup<'a> {
    pub(crate) fn of(row: &'a Row) -> Self {
        let (cell, details) = (&row.cell, &row.details.cell);
        let name = |model: &str, quant: &str| format!("{model}:{quant}").to_lowercase();
        Self {
            route: (cell.engine.as_str(), cell.backend.as_str()),
            model: name(&cell.model, &cell.quant),
            threads: cell.threads,
            launch: (&details.launch.cpus, details.launch.cpu_variant.as_deref()),
            settings: details.settings.chosen(),
            options: details.outside.as_ref().map(|it| &it.options),
            speculation: details.speculation.as_ref().map(|it| {
                let drafter = it.drafter.as_ref();
                (drafter.map(|drafter| name(&drafter.model, &drafter.quant)), it.draft_tokens)
            }),
        }
    }
}

/// The cases, and the image or recording that is in them.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Workload<'a> {
    cases: Vec<(&'a str, u32, u32)>,
    pub media: Option<&'a str>,
}

impl<'a> Workload<'a> {
    pub(crate) fn of(row: &'a Row) -> Self {
        let cases = row.cell.workload.iter();
        let mut cases: Vec<_> =
            cases.map(|case| (case.name.as_str(), case.prompt_tokens, case.gen_tokens)).collect();
        cases.sort_unstable();
        Self { cases, media: row.details.cell.media.as_ref().map(|media| media.sha256.as_str()) }
    }
}

/// The hashes of a row's model, drafter and projector.
pub(crate) fn weights(row: &Row) -> [Option<&str>; 3] {
    let (own, details) = (&row.cell.weights, &row.details.cell);
    let drafter = details.speculation.as_ref().and_then(|it| it.drafter.as_ref());
    let projector = details.media.as_ref().and_then(|it| it.projector.as_ref());
    [
        Some(own.fingerprint.as_deref().unwrap_or(&own.sha256)),
        drafter.map(|it| it.weights.sha256.as_str()),
        projector.map(|it| it.sha256.as_str()),
    ]
}

/// Each device once, in the order that they are met.
pub(crate) fn devices<'a>(rows: &[&'a Row]) -> Vec<&'a DeviceProfile> {
    let mut seen = HashSet::new();
    let all = rows.iter().map(|row| &row.cell.device);
    all.filter(|&device| seen.insert(identity(device))).collect()
}

pub(crate) fn on_device<'a>(rows: &[&'a Row], device: &DeviceProfile) -> Vec<&'a Row> {
    rows.iter().copied().filter(|row| identity(&row.cell.device) == identity(device)).collect()
}

fn identity(device: &DeviceProfile) -> (&str, &str) {
    (&device.id, &device.name)
}

/// One row for each cell, in the order that cells are met: that of the run which started last,
/// whatever its status. Between runs whose ids don't tell, it is the one that comes last.
pub(crate) fn latest<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Vec<&'a Row> {
    let mut places = HashMap::new();
    let mut kept: Vec<&Row> = Vec::new();
    for row in rows {
        let device = identity(&row.cell.device);
        let cell = (device, Setup::of(row), row.cell.context, Workload::of(row), weights(row));
        match places.entry(cell) {
            Entry::Vacant(place) => {
                place.insert(kept.len());
                kept.push(row);
            }
            Entry::Occupied(place) => {
                if let Some(earlier) = kept.get_mut(*place.get())
                    && !started_before(row, earlier)
                {
                    *earlier = row;
                }
            }
        }
    }
    kept
}

pub(crate) fn started_before(first: &Row, second: &Row) -> bool {
    run_started_before(&first.cell.key.run, &second.cell.key.run)
}

pub(crate) fn run_started_before(first: &str, second: &str) -> bool {
    started(first).zip(started(second)).is_some_and(|(first, second)| first < second)
}

fn started(run: &str) -> Option<&str> {
    let start = run.get(..STAMP.len())?;
    let shape = start.chars().map(|c| if c.is_ascii_digit() { '0' } else { c });
    shape.eq(STAMP.chars()).then_some(start)
}
