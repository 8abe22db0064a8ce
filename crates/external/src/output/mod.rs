//! What each tool prints. A run and an import read it with the same code.

mod executorch;
mod genie;
mod geniex;
mod litert_lm;
mod llama_bench;
mod llama_fork;
mod llama_setup;
mod mnn;

use anyhow::{Context, Result};
pub(crate) use executorch::from_executorch;
pub(crate) use litert_lm::{CLOCK as LITERT_LM_CLOCK, from_litert_lm};

use crate::scan::{Row, check_count, csv_rows, each_object, table_rows};
use crate::{ToolTest, names};

pub(crate) fn from_json(text: &str) -> Result<Vec<ToolTest>> {
    let mut tests = Vec::new();
    each_object(text, |line, object| {
        let has = |key| object.get(key).is_some();
        let found = if has("avg_ts") || has("build_commit") {
            llama_bench::from_json(object).map(|one| vec![one])
        } else if has("modelSize") {
            mnn::from_json(object)
        } else if has("plugin") && has("schema_version") {
            geniex::from_json(object).map(|one| vec![one])
        } else if object["header"]["artifact_type"] == "GENIE_PROFILE" {
            genie::from_json(object)
        } else {
            return Ok(());
        };
        tests.extend(found.with_context(|| format!("line {line}"))?);
        check_count(tests.len(), line)
    })?;
    believed(text, tests)
}

pub(crate) fn from_csv(text: &str) -> Result<Vec<ToolTest>> {
    let read = |(line, row)| llama_bench::from_fields(row).with_context(|| format!("line {line}"));
    csv_rows(text, "avg_ts")?.into_iter().map(read).collect()
}

pub(crate) fn from_tables(text: &str) -> Result<Vec<ToolTest>> {
    let rows = table_rows(text)?.into_iter().map(|Row { line, label, fields, build }| {
        let found = if fields.has("modelsize") {
            mnn::from_row(label, fields)
        } else if fields.has(geniex::DECODE_COLUMN) {
            geniex::from_row(label, fields)
        } else {
            llama_bench::from_row(label, fields, build)
        };
        found.with_context(|| format!("line {line}"))
    });
    believed(text, rows.collect::<Result<_>>()?)
}

fn believed(text: &str, tests: Vec<ToolTest>) -> Result<Vec<ToolTest>> {
    if tests
        .iter()
        .any(|test| test.setup.engine == names::MNN && test.setup.backend.as_deref() != Some("cpu"))
    {
        mnn::check_backend(text)?;
    }
    Ok(tests)
}
