use std::fmt;

use serde::{Deserialize, Serialize};

use crate::outside::null_if_unknown;
use crate::{
    Backend, Check, DeviceProfile, Engine, EngineInfo, Entry, Memory, ModelInfo, Nanos, Placement,
    Summary, Trace,
};

/// The version of the result format that this release writes.
pub const SCHEMA: u32 = 1;

/// One line of a results file, without its details: [`Entry`] has those too.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Record {
    Run(Run),
    Cell(Box<Cell>),
    Round(Round),
    Sample(Sample),
    Summary(Box<Summary>),
}

/// One `pocketbench run`. Rounds of its cells were interleaved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
pub struct Run {
    pub run: String,
    /// RFC 3339, in UTC.
    pub started: String,
    /// The version of the harness.
    pub pocketbench: String,
    /// Fixes the order of the rounds.
    pub seed: u32,
}

/// Names one cell of one run, in any file that it is merged into.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
pub struct CellKey {
    pub run: String,
    /// The cell's place in the run's plan, from 1.
    pub cell: u32,
}

/// What is measured: device x engine x backend x model x settings. Written before its first round,
/// so that the samples of a run that was cut short can still be summarised.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
pub struct Cell {
    #[serde(flatten)]
    pub key: CellKey,
    pub engine: Engine,
    pub backend: Backend,
    pub model: String,
    #[serde(with = "null_if_unknown")]
    #[cfg_attr(feature = "json-schema", schemars(with = "Option<String>"))]
    pub quant: String,
    #[serde(with = "null_if_unknown")]
    #[cfg_attr(feature = "json-schema", schemars(with = "Option<u32>"))]
    pub threads: u32,
    #[serde(with = "null_if_unknown")]
    #[cfg_attr(feature = "json-schema", schemars(with = "Option<u32>"))]
    pub context: u32,
    pub planned_rounds: u32,
    pub workload: Vec<Case>,
    pub device: DeviceProfile,
    pub weights: ModelInfo,
    /// `None` if the runner never started.
    pub runner: Option<EngineInfo>,
    /// `None` if the cell ended before its answers could be checked.
    #[serde(default)]
    pub check: Option<Check>,
}

/// A prompt and an output length.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
pub struct Case {
    /// Unique in its cell, and never taken from the prompt's text.
    pub name: String,
    pub prompt_tokens: u32,
    pub gen_tokens: u32,
}

/// A fresh runner process that has loaded the model and warmed up. Its samples follow.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
pub struct Round {
    #[serde(flatten)]
    pub key: CellKey,
    /// From 1.
    pub round: u32,
    pub load_ns: Nanos,
    pub warmup_ns: Nanos,
    pub placement: Placement,
}

/// One case, run once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
pub struct Sample {
    #[serde(flatten)]
    pub key: CellKey,
    pub round: u32,
    pub case: String,
    pub trace: Trace,
    pub memory: Memory,
    /// A hash of the generated ids, which shows equal answers without giving away any text.
    pub output_hash: String,
}

#[derive(Debug)]
pub enum RecordError {
    Json(serde_json::Error),
    Schema(u32),
    UnknownType(String),
}

impl Record {
    /// The record as one line of JSON, ending in a newline.
    pub fn to_line(&self) -> serde_json::Result<String> {
        line_of(self)
    }

    pub fn from_line(line: &str) -> Result<Self, RecordError> {
        Entry::from_line(line).map(Self::from)
    }
}

pub(crate) fn line_of(record: &impl Serialize) -> serde_json::Result<String> {
    #[derive(Serialize)]
    struct Line<'a, T> {
        schema: u32,
        #[serde(flatten)]
        record: &'a T,
    }
    serde_json::to_string(&Line { schema: SCHEMA, record }).map(|line| line + "\n")
}

/// Read alone, before the rest: a newer schema's fields may not parse as ours.
pub(crate) fn type_of(line: &str) -> Result<String, RecordError> {
    #[derive(Deserialize)]
    struct Header {
        schema: u32,
        r#type: String,
    }
    #[derive(Deserialize)]
    struct Version {
        schema: u32,
    }
    match serde_json::from_str(line) {
        Ok(Header { schema: SCHEMA, r#type }) => Ok(r#type),
        Ok(Header { schema, .. }) => Err(RecordError::Schema(schema)),
        // Nor need it have a `type`.
        Err(error) => match serde_json::from_str(line) {
            Ok(Version { schema }) if schema > SCHEMA => Err(RecordError::Schema(schema)),
            _ => Err(error.into()),
        },
    }
}

impl From<serde_json::Error> for RecordError {
    fn from(error: serde_json::Error) -> Self {
        Self::Json(error)
    }
}

impl fmt::Display for RecordError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Json(error) => {
                // serde's position is always line 1, which would mislead beside the file's own.
                let text = error.to_string();
                let cause = text.rsplit_once(" at line ").map_or(text.as_str(), |(cause, _)| cause);
                write!(f, "not a pocketbench record: {cause} at column {}", error.column())
            }
            Self::Schema(found) => write!(
                f,
                "schema {found}, but this pocketbench reads schema {SCHEMA}: upgrade pocketbench"
            ),
            Self::UnknownType(found) => {
                write!(f, "unknown record type {found:?}: upgrade pocketbench, or remove the line")
            }
        }
    }
}

impl std::error::Error for RecordError {}
