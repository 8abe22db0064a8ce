//! What candle's loaders can't run, and what they run differently, judged from the header.

use candle_transformers::models::quantized_llama::MAX_SEQ_LEN;
use pocketbench_protocol::Failure;

use crate::header::Header;

/// The phi3 loader doesn't read the model's own.
const PHI3_ROPE_BASE: f32 = 10_000.0;

/// The only biases that any of the loaders reads.
const QWEN2_BIASES: [&str; 3] = ["attn_q.bias", "attn_k.bias", "attn_v.bias"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Architecture {
    Llama,
    Qwen2,
    Qwen3,
    Phi3,
}

pub(crate) fn check(header: &Header, context: u32) -> Result<Architecture, Failure> {
    let refuse = |reason: String| Err(Failure::unsupported(reason));
    if header.parts() > 1 {
        return refuse(
            "candle can't read a split GGUF: join it with `llama-gguf-split --merge`".into(),
        );
    }
    let name = header.architecture();
    let architecture = match name {
        "llama" => Architecture::Llama,
        "qwen2" => Architecture::Qwen2,
        "qwen3" => Architecture::Qwen3,
        "phi3" => Architecture::Phi3,
        _ => {
            return refuse(format!(
                "the candle runner runs llama, qwen2, qwen3 and phi3, not {name}"
            ));
        }
    };
    match limit(header, architecture, context) {
        Some(limit) => refuse(format!("candle's {name} {limit}")),
        None => Ok(architecture),
    }
}

fn limit(header: &Header, architecture: Architecture, context: u32) -> Option<String> {
    if architecture == Architecture::Llama && context as usize > MAX_SEQ_LEN {
        return Some(format!("holds at most {MAX_SEQ_LEN} tokens, and the context is {context}"));
    }
    if architecture == Architecture::Phi3 && !header.has_tensor(|name| name == "output.weight") {
        return Some("can't use an output that is tied to the embeddings".into());
    }
    if header.has_tensor(|name| name.ends_with("_exps.weight")) {
        return Some("can't read merged expert tensors".into());
    }

    let width = header.count("embedding_length")?;
    let share = width.checked_div(header.count("attention.head_count")?)?;
    let head = header.count("attention.key_length").unwrap_or(share);
    if architecture != Architecture::Qwen3 && head != share {
        return Some(format!(
            "needs a head size of width / heads, {share}, and this one is {head}"
        ));
    }
    let rotated = header.count("rope.dimension_count").filter(|&rotated| rotated != head)?;
    Some(format!("rotates whole heads, and this model rotates {rotated} of {head} values"))
}

pub(crate) fn deviations(header: &Header, architecture: Architecture) -> Vec<String> {
    let mut found = Vec::new();
    if header.has_tensor(|name| name == "rope_freqs.weight") {
        found.push("ignores the RoPE frequency factors".into());
    }
    if header.has_tensor(|name| name.starts_with("rope_factors_")) {
        found.push("ignores the long-RoPE factors".into());
    }
    let scaling = header.text(&header.key("rope.scaling.type")).unwrap_or("linear");
    let factor = header.real("rope.scaling.factor").or(header.real("rope.scale_linear"));
    if matches!(scaling, "linear" | "yarn")
        && factor.is_some_and(|factor| factor != 0.0 && factor != 1.0)
    {
        found.push(format!("ignores {scaling} RoPE scaling"));
    }
    if architecture == Architecture::Phi3
        && let Some(base) = header.real("rope.freq_base").filter(|&base| base != PHI3_ROPE_BASE)
    {
        found.push(format!("uses a RoPE base of {PHI3_ROPE_BASE}, not {base}"));
    }
    let is_read = |name: &str| {
        architecture == Architecture::Qwen2 && QWEN2_BIASES.iter().any(|bias| name.ends_with(bias))
    };
    if header.has_tensor(|name| name.ends_with(".bias") && !is_read(name)) {
        found.push("ignores biases".into());
    }
    found
}

#[cfg(test)]
mod tests {
    use candle_core::quantized::GgmlDType;
    use candle_core::quantized::gguf_file::Value::{self, F32, U32};
    use candle_core::quantized::gguf_file::{Content, TensorInfo, VersionedMagic};

    use super::*;

    /// Four heads in a width of 256.
    fn header(architecture: &str, settings: &[(&str, Value)], tensors: &[&str]) -> Header {
        let usual = [("embedding_length", U32(256)), ("attention.head_count", U32(4))];
        let settings = usual.iter().chain(settings);
        let metadata =
            settings.map(|(key, value)| (format!("{architecture}.{key}"), value.clone()));
        let name = ("general.architecture".into(), Value::String(architecture.into()));
        let info = || TensorInfo { ggml_dtype: GgmlDType::Q4_0, shape: 32.into(), offset: 0 };
        Header(Content {
            magic: VersionedMagic::GgufV3,
            metadata: metadata.chain([name]).collect(),
            tensor_infos: tensors.iter().map(|&name| (name.into(), info())).collect(),
            tensor_data_offset: 0,
        })
    }

    fn refusal(header: &Header, context: u32) -> String {
        check(header, context).unwrap_err().message
    }

    fn deviations_of(header: &Header) -> Vec<String> {
        deviations(header, check(header, 1).unwrap())
    }

    #[test]
    fn only_llama_has_a_fixed_context() {
        assert_eq!(check(&header("llama", &[], &[]), 4096), Ok(Architecture::Llama));
        assert!(refusal(&header("llama", &[], &[]), 4097).contains("at most 4096"));
        assert_eq!(check(&header("qwen2", &[], &[]), 4097), Ok(Architecture::Qwen2));
    }

    #[test]
    fn only_qwen3_has_a_head_size_of_its_own_and_none_rotates_part_of_a_head() {
        let wide = [("attention.key_length", U32(128))];
        assert_eq!(check(&header("qwen3", &wide, &[]), 1), Ok(Architecture::Qwen3));
        assert!(refusal(&header("llama", &wide, &[]), 1).contains("head size"));
        let partial = [("rope.dimension_count", U32(48))];
        assert!(refusal(&header("llama", &partial, &[]), 1).contains("48 of 64"));
    }

    #[test]
    fn other_architectures_split_files_and_a_tied_phi3_are_refused() {
        assert!(refusal(&header("gemma3", &[], &[]), 1).ends_with("not gemma3"));
        assert!(refusal(&header("phi3", &[], &[]), 1).contains("tied"));
        let mut split = header("llama", &[], &[]);
        split.0.metadata.insert("split.count".into(), Value::U16(2));
        assert!(refusal(&split, 1).contains("split"));
    }

    #[test]
    fn a_feature_that_is_absent_neutral_or_read_is_no_deviation() {
        let neutral = [("rope.scaling.factor", F32(1.0)), ("rope.freq_base", F32(1e6))];
        assert_eq!(deviations_of(&header("qwen2", &neutral, &["blk.0.attn_q.bias"])), [""; 0]);
        let base = [("rope.freq_base", F32(1e4))];
        assert_eq!(deviations_of(&header("phi3", &base, &["output.weight"])), [""; 0]);
    }

    #[test]
    fn each_ignored_feature_is_named() {
        let yarn = [
            ("rope.scaling.type", Value::String("yarn".into())),
            ("rope.scaling.factor", F32(4.0)),
        ];
        assert_eq!(
            deviations_of(&header("llama", &yarn, &["rope_freqs.weight", "blk.0.attn_q.bias"])),
            ["ignores the RoPE frequency factors", "ignores yarn RoPE scaling", "ignores biases"]
        );
        let tensors = ["output.weight", "rope_factors_long.weight"];
        assert_eq!(
            deviations_of(&header("phi3", &[("rope.freq_base", F32(25e4))], &tensors)),
            ["ignores the long-RoPE factors", "uses a RoPE base of 10000, not 250000"]
        );
    }
}
