//! The tests of llama-bench and its forks.

use anyhow::{Result, bail, ensure};
use serde_json::Value;

use super::llama_fork;
use super::llama_setup::setup;
use crate::ToolTest;
use crate::scan::{Fields, Label};

/// A table's columns, and the same in the other formats.
const SHORT_NAMES: [(&str, &str); 19] = [
    ("model", "model_type"),
    ("backend", "backends"),
    ("ngl", "n_gpu_layers"),
    ("threads", "n_threads"),
    ("sm", "split_mode"),
    ("nkvo", "no_kv_offload"),
    ("fa", "flash_attn"),
    ("mmap", "use_mmap"),
    ("dio", "use_direct_io"),
    ("lm", "load_mode"),
    ("embd", "embeddings"),
    ("nopo", "no_op_offload"),
    ("noh", "no_host"),
    ("dev", "devices"),
    ("ts", "tensor_split"),
    ("ot", "tensor_buft_overrides"),
    ("fitt", "fit_target"),
    ("fitc", "fit_min_ctx"),
    ("mmq", "mul_mat_q"),
];

pub(super) fn from_json(object: &Value) -> Result<ToolTest> {
    from_fields(Fields::of_json(object))
}

pub(super) fn from_fields(mut row: Fields) -> Result<ToolTest> {
    let (prompt, generated) = (row.needed("n_prompt")?, row.needed("n_gen")?);
    ensure!((prompt, generated) != (0, 0), "n_prompt and n_gen are both 0: remove this test");
    let (depth, rate) = (row.number("n_depth")?.unwrap_or(0), row.rate("avg_ts")?);
    let label = llama_fork::timed(&mut row, Label { prompt, generated, depth }, rate)?;
    llama_fork::align(&mut row);
    let version = version(&row.text("build_commit"), &row.text("build_number"));
    let (bytes, parameters) = (row.number("model_size")?, row.number("model_n_params")?);
    let mut setup = setup(row, label.depth)?;
    (setup.version, setup.bytes, setup.parameters) =
        (version, bytes.filter(|&bytes| bytes > 0), parameters);
    Ok(ToolTest::of_rate(setup, label.prompt, label.generated, rate))
}

pub(super) fn from_row(
    label: Label,
    mut row: Fields,
    build: Option<(&str, &str)>,
) -> Result<ToolTest> {
    let rate = match row.means("t/s")?[..] {
        [rate] if rate > 0.0 => rate,
        _ => bail!("t/s is not one speed above 0: remove this row"),
    };
    let (bytes, parameters) = (row.amount("size")?, row.amount("params")?);
    let names = SHORT_NAMES.iter().chain(&llama_fork::SHORT_NAMES);
    names.for_each(|(short, long)| row.rename(short, long));
    let version = build.and_then(|(commit, number)| version(commit, number));
    let mut setup = setup(row, label.depth)?;
    (setup.version, setup.bytes, setup.parameters) =
        (version, bytes.filter(|&bytes| bytes > 0), parameters);
    Ok(ToolTest::of_rate(setup, label.prompt, label.generated, rate))
}

fn version(commit: &str, number: &str) -> Option<String> {
    match (commit, number) {
        ("" | "unknown", "" | "0" | "1") => None,
        ("" | "unknown", _) => Some(format!("b{number}")),
        // The number is a count of commits, of which a shallow clone has one.
        (_, "" | "0" | "1") => Some(commit.into()),
        _ => Some(format!("b{number} ({commit})")),
    }
}
