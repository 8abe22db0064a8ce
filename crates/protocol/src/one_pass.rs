//! Reads the bulk of a results file straight from its text. The general way goes over a line once
//! for its type, and then copies all of it at each level of `flatten`.

use serde::{Deserialize, Deserializer};

use crate::{
    Bytes, CaseSummary, Cell, CellKey, Check, Conditions, ConditionsSummary, Drafts, Draw, Energy,
    EngineInfo, Heat, Latency, Memory, Nanos, Noise, PerToken, Placement, Reported, Restart,
    RoundFigures, Row, SCHEMA, Sample, SampleDetails, SampleEntry, Stages, Summary, SummaryDetails,
    Timed, Trace, token_times,
};

#[derive(Deserialize)]
struct SampleLine {
    schema: u32,
    r#type: SampleType,
    run: String,
    cell: u32,
    round: u32,
    case: String,
    trace: Trace,
    memory: Memory,
    output_hash: String,
    #[serde(default)]
    repeat: u32,
    restart: Option<Restart>,
    available_bytes: Option<Bytes>,
    conditions: Option<Conditions>,
    disturbed: Option<f64>,
    drafts: Option<Drafts>,
    stages: Option<Stages>,
    control: Option<Trace>,
    reported: Option<Reported>,
}

/// Any other stops the pass as soon as it is met.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum SampleType {
    Sample,
}

/// `None` for all but a sound sample: the general way then says what the line is.
pub(crate) fn sample(text: &str) -> Option<SampleEntry> {
    let Some((rest, times)) = token_times::take_out(text) else { return whole_sample(text) };
    let mut sample = whole_sample(&rest)?;
    sample.core.trace.token_ns = times;
    Some(sample)
}

fn whole_sample(text: &str) -> Option<SampleEntry> {
    let line @ SampleLine { schema: SCHEMA, r#type: SampleType::Sample, .. } =
        serde_json::from_str(text).ok()?
    else {
        return None;
    };
    // Every field is named, so that a new one can't be forgotten here.
    let core = Sample {
        key: CellKey { run: line.run, cell: line.cell },
        round: line.round,
        case: line.case,
        trace: line.trace,
        memory: line.memory,
        output_hash: line.output_hash,
    };
    let details = SampleDetails {
        repeat: line.repeat,
        restart: line.restart,
        available_bytes: line.available_bytes,
        conditions: line.conditions,
        disturbed: line.disturbed,
        drafts: line.drafts,
        stages: line.stages,
        control: line.control,
        reported: line.reported,
    };
    Some(SampleEntry { core, details })
}

/// Only its larger parts that may be absent are taken out.
#[derive(Deserialize)]
struct SummaryLine {
    schema: u32,
    r#type: SummaryType,
    #[serde(default)]
    cases: Vec<CaseSummary>,
    #[serde(default)]
    by_round: Vec<RoundFigures>,
    #[serde(default)]
    per_token: Vec<PerToken>,
    #[serde(default)]
    noise: Noise,
    runner: Option<EngineInfo>,
    check: Option<Check>,
    placement: Option<Placement>,
    conditions: Option<ConditionsSummary>,
    energy: Option<Energy>,
    latency: Option<Latency>,
    #[serde(flatten)]
    core: Summary,
    #[serde(flatten)]
    details: SummaryDetails,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum SummaryType {
    Summary,
}

/// `None` for all but a sound summary.
pub(crate) fn summary(text: &str) -> Option<Row> {
    let line @ SummaryLine { schema: SCHEMA, r#type: SummaryType::Summary, .. } =
        serde_json::from_str(text).ok()?
    else {
        return None;
    };
    let cell = Cell { runner: line.runner, check: line.check, ..line.core.cell };
    let details = SummaryDetails {
        by_round: line.by_round,
        per_token: line.per_token,
        placement: line.placement,
        conditions: line.conditions,
        energy: line.energy,
        latency: line.latency,
        ..line.details
    };
    Some(Row { core: Summary { cell, cases: line.cases, noise: line.noise, ..line.core }, details })
}

pub(crate) fn heat<'de, D: Deserializer<'de>>(list: D) -> Result<Vec<Timed<Heat>>, D::Error> {
    #[derive(Deserialize)]
    struct Reading {
        at_ns: Nanos,
        cpu_temp_c: Option<f64>,
        skin_temp_c: Option<f64>,
        battery_temp_c: Option<f64>,
        clock_cap: Option<f64>,
        thermal_status: Option<u8>,
    }
    let timed = |reading: &Reading| {
        let Reading { cpu_temp_c, skin_temp_c, battery_temp_c, clock_cap, thermal_status, .. } =
            *reading;
        let value = Heat { cpu_temp_c, skin_temp_c, battery_temp_c, clock_cap, thermal_status };
        Timed { at_ns: reading.at_ns, value }
    };
    Ok(Vec::<Reading>::deserialize(list)?.iter().map(timed).collect())
}

pub(crate) fn draws<'de, D: Deserializer<'de>>(list: D) -> Result<Vec<Timed<Draw>>, D::Error> {
    #[derive(Deserialize)]
    struct Reading {
        at_ns: Nanos,
        current: i64,
        voltage: i64,
    }
    let timed = |it: &Reading| Timed {
        at_ns: it.at_ns,
        value: Draw { current: it.current, voltage: it.voltage },
    };
    Ok(Vec::<Reading>::deserialize(list)?.iter().map(timed).collect())
}
