//! Reads a sample in one pass. Samples are most of any results file, and the general way goes over
//! each three times: for its type, into the buffer that `flatten` needs, and out of it.

use serde::Deserialize;

use crate::{
    Bytes, CellKey, Conditions, Drafts, Memory, Restart, SCHEMA, Sample, SampleDetails,
    SampleEntry, Stages, Trace,
};

#[derive(Deserialize)]
struct Line {
    schema: u32,
    r#type: Type,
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
    drafts: Option<Drafts>,
    stages: Option<Stages>,
    control: Option<Trace>,
}

/// Any other stops the pass as soon as it is met.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Type {
    Sample,
}

/// `None` for all but a sound sample: the general way then says what the line is.
pub(crate) fn parse(text: &str) -> Option<SampleEntry> {
    let line @ Line { schema: SCHEMA, r#type: Type::Sample, .. } =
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
        drafts: line.drafts,
        stages: line.stages,
        control: line.control,
    };
    Some(SampleEntry { core, details })
}
