//! The lines of a results file. Readers ignore fields that they don't know, so a field may be added
//! with a default, but none is ever renamed or removed.

mod cell;
mod check;
mod companions;
mod conditions;
mod external;
mod figures;
mod profile;
mod sample;
mod schema;
mod summary;

use std::fmt;

pub use cell::*;
pub use check::*;
pub use companions::*;
pub use conditions::*;
pub use external::*;
pub use figures::*;
pub use profile::*;
pub use sample::*;
pub use schema::json_schema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use summary::*;

/// The version of the result format that this release writes.
pub const SCHEMA: u32 = 1;

/// One line of a results file.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Record {
    Run(Run),
    Cell(Box<Cell>),
    Round(Round),
    Sample(Box<Sample>),
    Summary(Box<Summary>),
}

impl Record {
    /// One line of JSON, ending in a newline.
    pub fn to_line(&self) -> serde_json::Result<String> {
        #[derive(Serialize)]
        struct Line<'a> {
            schema: u32,
            #[serde(flatten)]
            record: &'a Record,
        }
        serde_json::to_string(&Line { schema: SCHEMA, record: self }).map(|line| line + "\n")
    }

    pub fn from_line(line: &str) -> Result<Self, RecordError> {
        Ok(match type_of(line)?.as_str() {
            "run" => Self::Run(serde_json::from_str(line)?),
            "cell" => Self::Cell(serde_json::from_str(line)?),
            "round" => Self::Round(serde_json::from_str(line)?),
            "sample" => Self::Sample(serde_json::from_str(line)?),
            "summary" => Self::Summary(serde_json::from_str(line)?),
            other => return Err(RecordError::UnknownType(other.into())),
        })
    }

    /// The cell that it is of. A run's record is of none.
    pub fn key(&self) -> Option<&CellKey> {
        match self {
            Self::Run(_) => None,
            Self::Cell(cell) => Some(&cell.key),
            Self::Round(round) => Some(&round.key),
            Self::Sample(sample) => Some(&sample.key),
            Self::Summary(summary) => Some(&summary.cell.key),
        }
    }
}

/// One `pocketbench run`. Rounds of its cells were interleaved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Run {
    pub run: String,
    /// RFC 3339, in UTC.
    pub started: String,
    /// The version of the harness.
    pub pocketbench: String,
    /// Fixes the order of the rounds.
    pub seed: u32,
}

#[derive(Debug)]
pub enum RecordError {
    Json(serde_json::Error),
    Schema(u32),
    UnknownType(String),
}

/// Read alone, before the rest: a newer schema's fields may not parse as ours.
fn type_of(line: &str) -> Result<String, RecordError> {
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
