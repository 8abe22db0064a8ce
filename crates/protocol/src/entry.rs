//! Results as they are stored: each [`Record`], with its details beside it on the same line.
//!
//! Programs build records with struct literals, which a new field would break. So records keep
//! their fields, and anything further goes in their details. Details do gain fields: build them with
//! `..Default::default()`.

use std::ops::Deref;

use serde::{Deserialize, Serialize};

use crate::record::{line_of, type_of};
use crate::{
    Cell, CellDetails, Record, RecordError, Round, Run, Sample, SampleDetails, Summary,
    SummaryDetails, one_pass,
};

/// One JSON object that holds the fields of both parts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "json-schema", schemars(rename = "Detailed{T}", description = ""))]
pub struct Detailed<T, D> {
    #[serde(flatten)]
    pub core: T,
    #[serde(flatten)]
    pub details: D,
}

pub type CellEntry = Detailed<Cell, CellDetails>;
pub type SampleEntry = Detailed<Sample, SampleDetails>;
/// A whole summary: one row of a table.
pub type Row = Detailed<Summary, SummaryDetails>;

/// One whole line of a results file.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Entry {
    Run(Run),
    Cell(Box<CellEntry>),
    Round(Round),
    Sample(Box<SampleEntry>),
    Summary(Box<Row>),
}

impl Entry {
    /// The entry as one line of JSON, ending in a newline.
    pub fn to_line(&self) -> serde_json::Result<String> {
        line_of(self)
    }

    pub fn from_line(line: &str) -> Result<Self, RecordError> {
        if let Some(sample) = one_pass::sample(line) {
            return Ok(Self::Sample(Box::new(sample)));
        }
        if let Some(row) = one_pass::summary(line) {
            return Ok(Self::Summary(Box::new(row)));
        }
        Ok(match type_of(line)?.as_str() {
            "run" => Self::Run(serde_json::from_str(line)?),
            "cell" => Self::Cell(serde_json::from_str(line)?),
            "round" => Self::Round(serde_json::from_str(line)?),
            "sample" => Self::Sample(serde_json::from_str(line)?),
            "summary" => Self::Summary(serde_json::from_str(line)?),
            other => return Err(RecordError::UnknownType(other.into())),
        })
    }

    /// The id of the run that wrote it.
    pub fn run(&self) -> &str {
        match self {
            Self::Run(run) => &run.run,
            Self::Cell(cell) => &cell.key.run,
            Self::Round(round) => &round.key.run,
            Self::Sample(sample) => &sample.key.run,
            Self::Summary(row) => &row.cell.key.run,
        }
    }
}

impl From<Entry> for Record {
    fn from(entry: Entry) -> Self {
        match entry {
            Entry::Run(run) => Self::Run(run),
            Entry::Cell(cell) => Self::Cell(Box::new(cell.core)),
            Entry::Round(round) => Self::Round(round),
            Entry::Sample(sample) => Self::Sample(sample.core),
            Entry::Summary(row) => Self::Summary(Box::new(row.core)),
        }
    }
}

impl<T, D> Deref for Detailed<T, D> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.core
    }
}

impl<T, D: Default> From<T> for Detailed<T, D> {
    fn from(core: T) -> Self {
        Self { core, details: D::default() }
    }
}
