//! What a llama-bench test ran on, from the columns of any version since 2023.

use anyhow::{Result, ensure};
use pocketbench_protocol::{KvType, ModelFormat, Settings};

use super::llama_fork::NEW_DEFAULTS;
use crate::scan::{AS_WRITTEN, Fields};
use crate::tool_test::{DEPTH, file_name, gguf_name, told};
use crate::{TestSetup, names};

/// Before `backends`, each had a column.
const OLD_BACKENDS: [&str; 8] =
    ["cuda", "vulkan", "kompute", "opencl", "metal", "sycl", "rpc", "blas"];
const ON_THE_CPU: [&str; 3] = ["cpu", "blas", "zendnn"];
/// Results, what other columns tell too, and the addresses of other machines.
const NO_SETTINGS: [&str; 7] =
    ["test_time", "avg_ns", "stddev_ns", "stddev_ts", "gpu_blas", "rpc_servers", ""];
/// Every other column's default is zero, or one of [`NOTHING`].
const DEFAULTS: [(&str, &str); 6] = [
    ("poll", "50"),
    ("split_mode", "layer"),
    ("mul_mat_q", "1"),
    ("repack", "1"),
    ("n_batch", "2048"),
    ("ser", "-1,0"),
];
const NOTHING: [&str; 5] = ["", "0x0", "false", "none", "auto"];
/// Their slashes are no path's.
const LISTS: [&str; 3] = ["devices", "tensor_split", "tensor_buft_overrides"];
/// Its default for all layers, until that became -1.
const ALL_LAYERS: u32 = 99;
const USUAL_BATCH: u32 = 512;

/// The caller has taken the columns of the test itself.
pub(super) fn setup(mut row: Fields, depth: u32) -> Result<TestSetup> {
    let (file, described) = (row.text("model_filename"), row.text("model_type"));
    let (kind, quant) = split_quant(&described);
    let mut setup = TestSetup {
        engine: names::LLAMA_BENCH,
        model: told(if file.is_empty() { file_name(kind) } else { gguf_name(&file) }),
        format: Some(ModelFormat::Gguf),
        architecture: file_name(kind).split(' ').next().and_then(told),
        quant,
        threads: row.number::<u32>("n_threads")?.and_then(told),
        cpu: told(processor(&row.text("cpu_info"))),
        ..TestSetup::default()
    };
    ensure!(setup.model.is_some(), "no model is named: {AS_WRITTEN}");
    place(&mut row, &mut setup)?;
    settings(&mut row, &mut setup, !file.is_empty() && !described.is_empty())?;
    for (name, value) in row.rest() {
        let is_default = match DEFAULTS.iter().find(|(known, _)| *known == name) {
            Some((_, usual)) => {
                value == *usual || *usual == "1" && value.eq_ignore_ascii_case("true")
            }
            None if NEW_DEFAULTS.iter().any(|(known, _)| *known == name) => value.is_empty(),
            None => NOTHING.contains(&value.to_lowercase().as_str()) || value.parse() == Ok(0.0),
        };
        if !is_default && !NO_SETTINGS.contains(&name.as_str()) {
            let value = if LISTS.contains(&name.as_str()) { &value } else { file_name(&value) };
            setup.options.insert(name, value.into());
        }
    }
    setup.options.extend((depth > 0).then(|| (DEPTH.into(), depth.to_string())));
    Ok(setup)
}

/// Our name for one of ggml's backends, or for a device of one, such as `HTP0`.
fn accelerator_named(name: &str) -> String {
    match name.trim().trim_end_matches(|c: char| c.is_ascii_digit()).to_lowercase().as_str() {
        "htp" => "hexagon".into(),
        "mtl" => "metal".into(),
        "gpuopencl" => "opencl".into(),
        other => other.chars().take_while(char::is_ascii_alphanumeric).collect(),
    }
}

/// `backends` lists what the build has, whether or not it was used.
fn place(row: &mut Fields, setup: &mut TestSetup) -> Result<()> {
    let lists_gpus = row.has("backends") && row.has("gpu_info");
    let old: Vec<_> =
        OLD_BACKENDS.into_iter().filter(|name| row.switch(name) == Some(true)).collect();
    let built = Some(row.text("backends")).filter(|text| !text.is_empty()).unwrap_or(old.join(","));
    let (devices, gpu) = (row.text("devices"), row.text("gpu_info"));
    let layers = row.number::<i64>("n_gpu_layers")?;
    let chosen = !NOTHING.contains(&devices.as_str());
    let names = if chosen { &devices } else { &built }.split([',', '/', '+']);
    let mut used: Vec<_> = names.map(accelerator_named).collect();
    used.retain(|name| !name.is_empty() && !ON_THE_CPU.contains(&name.as_str()));
    // Many builds have RPC and no server. Hexagon has not always counted as a GPU.
    let is_local = |name: &String| name != "rpc";
    if used.iter().any(is_local) {
        used.retain(is_local);
    }
    used.retain(|name| chosen || !lists_gpus || !gpu.is_empty() || name == "hexagon");
    used.dedup();
    if used.is_empty() || layers == Some(0) || devices == "none" {
        setup.backend = Some("cpu".into());
        // With no layers on it, a GPU may still be handed the prompt's large products.
        if devices != "none" && !built.is_empty() && !built.eq_ignore_ascii_case("cpu") {
            setup.options.insert("backends".into(), built);
        }
    } else {
        setup.backend = Some(used.join("-"));
        let layers = layers.and_then(|layers| u32::try_from(layers).ok());
        setup.settings.gpu_layers = layers.filter(|layers| *layers < ALL_LAYERS);
    }
    setup.options.extend(chosen.then(|| ("devices".into(), devices)));
    setup.gpu = told(gpu);
    Ok(())
}

/// A table has only the columns that were changed; the other formats are `complete`.
fn settings(row: &mut Fields, setup: &mut TestSetup, complete: bool) -> Result<()> {
    let TestSetup {
        settings: Settings { batch, flash_attention, kv_type, mmap, .. }, options, ..
    } = setup;
    // It had that meaning until `n_ubatch` came.
    let name = if complete && !row.has("n_ubatch") { "n_batch" } else { "n_ubatch" };
    *batch = row.number(name)?.filter(|tokens| *tokens != USUAL_BATCH);
    *flash_attention = row.switch("flash_attn");
    *mmap = row.switch("use_mmap").filter(|on| !on);
    match row.text("load_mode").as_str() {
        "" | "auto" => {}
        "mmap" => *mmap = Some(true),
        "none" => *mmap = Some(false),
        other => drop(options.insert("load_mode".into(), other.into())),
    }
    let usual = if row.switch("f16_kv") == Some(false) { "f32" } else { "f16" };
    let [keys, values] = ["type_k", "type_v"]
        .map(|name| Some(row.text(name)).filter(|text| !text.is_empty()).unwrap_or(usual.into()));
    match keys.parse() {
        Ok(kind) if keys == values => *kv_type = (kind != KvType::F16).then_some(kind),
        _ => options.extend([("type_k".into(), keys), ("type_v".into(), values)]),
    }
    Ok(())
}

/// `cpu_info` also lists a BLAS library, and on Arm often names no processor.
fn processor(info: &str) -> String {
    const NO_NAMES: [&str; 7] = ["CPU", "BLAS", "OpenBLAS", "MKL", "BLIS", "NVPL", "Accelerate"];
    info.split(", ").filter(|part| !NO_NAMES.contains(part)).collect::<Vec<_>>().join(", ")
}

/// `qwen2 7B Q4_K - Medium` is `qwen2 7B` and `q4_k_m`.
fn split_quant(described: &str) -> (&str, Option<String>) {
    let is_quant = |word: &str| {
        let after =
            ["Q", "IQ", "TQ", "F", "BF", "MXFP", "NVFP"].map(|prefix| word.strip_prefix(prefix));
        after.into_iter().flatten().any(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    let mut words = described.match_indices(' ').map(|(at, _)| described.split_at(at));
    let Some((kind, rest)) = words.find(|(_, rest)| is_quant(&rest[1..])) else {
        return (described, None);
    };
    let size = match rest.split_once(" - ").map(|(_, size)| size) {
        Some(size) if size.starts_with("Small") => "_s",
        Some(size) if size.starts_with("Medium") && !rest.starts_with(" Q2_K ") => "_m",
        Some(size) if size.starts_with("Large") => "_l",
        _ => "",
    };
    let name = rest.split_whitespace().next().unwrap_or_default().to_lowercase();
    // IQ3_M is described as a mix of another.
    let name = if rest.starts_with(" IQ3_S mix") { "iq3_m".into() } else { name + size };
    let fillers = [" mostly", " all", " (guessed)"];
    (fillers.iter().fold(kind, |kind, filler| kind.trim_end_matches(filler)), Some(name))
}
