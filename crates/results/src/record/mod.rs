//! The lines of a results file. Readers ignore fields that they don't know, so a field may be added
//! with a default, but none is ever renamed or removed.

mod cell;
mod check;
mod companions;
mod conditions;
mod external;
mod figures;
mod profile;
mod quality;
mod sample;
mod schema;
mod summary;

use anyhow::{Error, Result, anyhow, bail};
pub use cell::*;
pub use check::*;
pub use companions::*;
pub use conditions::*;
pub use external::*;
pub use figures::*;
pub use profile::*;
pub use quality::*;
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

    pub fn from_line(line: &str) -> Result<Self> {
        let record = match type_of(line)?.as_str() {
            "run" => serde_json::from_str(line).map(Self::Run),
            "cell" => serde_json::from_str(line).map(Self::Cell),
            "round" => serde_json::from_str(line).map(Self::Round),
            "sample" => serde_json::from_str(line).map(Self::Sample),
            "summary" => serde_json::from_str(line).map(Self::Summary),
            other => {
                bail!("unknown record type {other:?}: upgrade pocketbench, or remove the line")
            }
        };
        record.map_err(|error| not_a_record(&error))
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

/// Read alone, before the rest: a newer schema's fields may not parse as ours.
fn type_of(line: &str) -> Result<String> {
    #[derive(Deserialize)]
    struct Header {
        schema: u32,
        r#type: String,
    }
    #[derive(Deserialize)]
    struct Version {
        schema: u32,
    }
    let schema = match serde_json::from_str(line) {
        Ok(Header { schema: SCHEMA, r#type }) => return Ok(r#type),
        Ok(Header { schema, .. }) => schema,
        // Nor need it have a `type`.
        Err(error) => match serde_json::from_str(line) {
            Ok(Version { schema }) if schema > SCHEMA => schema,
            _ => return Err(not_a_record(&error)),
        },
    };
    bail!("schema {schema}, but this pocketbench reads schema {SCHEMA}: upgrade pocketbench")
}

fn not_a_record(error: &serde_json::Error) -> Error {
    // serde's position is always line 1, which would mislead beside the file's own.
    let text = error.to_string();
    let cause = text.rsplit_once(" at line ").map_or(text.as_str(), |(cause, _)| cause);
    anyhow!(
        "not a pocketbench record: {cause} at column {}: mend or remove the line, or give another \
         tool's output to `pocketbench import`",
        error.column()
    )
}
