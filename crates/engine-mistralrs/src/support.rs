//! What mistral.rs's GGUF loaders can't run, and what they run differently, judged from the header.

use candle_core::quantized::GgmlDType;
use pocketbench_protocol::Failure;

use crate::header::Header;

/// The phi3 loader doesn't read the model's own.
const PHI3_ROPE_BASE: f32 = 10_000.0;

/// The phi3 loader panics if one of these is not quantised.
const PHI3_QUANTISED: [&str; 4] =
    ["attn_qkv.weight", "attn_output.weight", "ffn_up.weight", "ffn_down.weight"];

/// The only biases that any of the loaders reads.
const QWEN2_BIASES: [&str; 3] = ["attn_q.bias", "attn_k.bias", "attn_v.bias"];

pub(crate) fn check(header: &Header, context: u32) -> Result<(), Failure> {
    let name = header.architecture();
    if !matches!(name, "llama" | "qwen2" | "qwen3" | "phi3") {
        let reason = format!("the mistral.rs runner runs llama, qwen2, qwen3 and phi3, not {name}");
        return Err(Failure::unsupported(reason));
    }
    match limit(header, context).or_else(|| phi3_limit(header)).or_else(|| head_limit(header)) {
        Some(limit) => Err(Failure::unsupported(format!("mistral.rs's {name} {limit}"))),
        None => Ok(()),
    }
}

fn limit(header: &Header, context: u32) -> Option<String> {
    if let Some(most) = header.count("context_length").filter(|&most| u64::from(context) > most) {
        return Some(format!(
            "holds at most this model's {most} tokens, and the context is {context}"
        ));
    }
    // These are optional in a GGUF, and mistral.rs panics without them.
    let rotates = matches!(header.architecture(), "llama" | "phi3");
    let mut needed = ["context_length", "attention.head_count_kv"]
        .into_iter()
        .chain(rotates.then_some("rope.dimension_count"));
    if let Some(setting) = needed.find(|setting| header.count(setting).is_none()) {
        return Some(format!("needs {}, which this file leaves out", header.key(setting)));
    }
    // It builds a tokenizer even for a request that is token ids.
    let tokenizer = header.text("tokenizer.ggml.model").unwrap_or("none");
    (!matches!(tokenizer, "gpt2" | "llama" | "replit"))
        .then(|| format!("needs a BPE or SentencePiece tokenizer, and this model has {tokenizer}"))
}

fn phi3_limit(header: &Header) -> Option<String> {
    if header.architecture() != "phi3" {
        return None;
    }
    if !header.has_tensor(|name| name == "output.weight") {
        return Some("can't use an output that is tied to the embeddings".into());
    }
    let unquantised = header.tensors.iter().any(|(name, tensor)| {
        matches!(tensor.ggml_dtype, GgmlDType::F32 | GgmlDType::F16 | GgmlDType::BF16)
            && PHI3_QUANTISED.iter().any(|matrix| name.ends_with(matrix))
    });
    unquantised.then(|| "needs quantised matrices: use q8_0, q4_0 or a K-quant".into())
}

fn head_limit(header: &Header) -> Option<String> {
    let width = header.count("embedding_length")?;
    let share = width.checked_div(header.count("attention.head_count")?)?;
    let head = header.count("attention.key_length").unwrap_or(share);
    if header.architecture() == "phi3" && head != share {
        return Some(format!(
            "needs a head size of width / heads, {share}, and this one is {head}"
        ));
    }
    let value = header.count("attention.value_length").unwrap_or(share);
    if value != head {
        return Some(format!(
            "needs keys and values of one size, and these are {head} and {value}"
        ));
    }
    let rotated = header.count("rope.dimension_count").filter(|&rotated| rotated != head)?;
    Some(format!("rotates whole heads, and this model rotates {rotated} of {head} values"))
}

pub(crate) fn deviations(header: &Header) -> Vec<String> {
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
    if header.architecture() == "phi3"
        && let Some(base) = header.real("rope.freq_base").filter(|&base| base != PHI3_ROPE_BASE)
    {
        found.push(format!("uses a RoPE base of {PHI3_ROPE_BASE}, not {base}"));
    }
    let is_read = |name: &str| {
        header.architecture() == "qwen2" && QWEN2_BIASES.iter().any(|bias| name.ends_with(bias))
    };
    if header.has_tensor(|name| name.ends_with(".bias") && !is_read(name)) {
        found.push("ignores biases".into());
    }
    found
}

#[cfg(test)]
mod tests {
    use candle_core::quantized::gguf_file::TensorInfo;
    use candle_core::quantized::gguf_file::Value::{self, F32, U32};

    use super::*;

    /// Four heads in a width of 256.
    fn header(architecture: &str, settings: &[(&str, Value)], tensors: &[&str]) -> Header {
        let usual = [
            ("context_length", U32(4096)),
            ("embedding_length", U32(256)),
            ("attention.head_count", U32(4)),
            ("attention.head_count_kv", U32(4)),
            ("rope.dimension_count", U32(64)),
        ];
        let settings = usual.iter().chain(settings);
        let metadata =
            settings.map(|(key, value)| (format!("{architecture}.{key}"), value.clone()));
        let names = [("general.architecture", architecture), ("tokenizer.ggml.model", "gpt2")];
        let names = names.map(|(key, name)| (key.into(), Value::String(name.into())));
        let info = || TensorInfo { ggml_dtype: GgmlDType::F16, shape: 32.into(), offset: 0 };
        Header {
            metadata: metadata.chain(names).collect(),
            tensors: tensors.iter().map(|&name| (name.into(), info())).collect(),
        }
    }

    fn refusal(header: &Header, context: u32) -> String {
        check(header, context).unwrap_err().message
    }

    #[test]
    fn the_context_may_not_pass_the_models_own() {
        let short = header("qwen2", &[("context_length", U32(2048))], &[]);
        assert_eq!(check(&short, 2048), Ok(()));
        assert!(refusal(&short, 2049).contains("2048 tokens"));
    }

    #[test]
    fn a_setting_that_the_engine_would_panic_without_is_named() {
        for key in ["llama.context_length", "llama.attention.head_count_kv"] {
            let mut lacking = header("llama", &[], &[]);
            lacking.metadata.remove(key);
            assert!(refusal(&lacking, 1).contains(key));
        }
    }

    #[test]
    fn only_phi3_needs_quantised_matrices_and_an_output_of_its_own() {
        assert_eq!(check(&header("llama", &[], &["blk.0.ffn_up.weight"]), 1), Ok(()));
        assert!(refusal(&header("phi3", &[], &[]), 1).contains("tied"));
        let mut phi3 = header("phi3", &[], &["output.weight", "blk.0.ffn_up.weight"]);
        assert!(refusal(&phi3, 1).contains("quantised"));
        phi3.tensors.get_mut("blk.0.ffn_up.weight").unwrap().ggml_dtype = GgmlDType::Q4_0;
        assert_eq!(check(&phi3, 1), Ok(()));
    }

    #[test]
    fn a_head_may_be_wide_but_not_uneven_or_partly_rotated() {
        let wide = ["attention.key_length", "attention.value_length", "rope.dimension_count"]
            .map(|key| (key, U32(128)));
        assert_eq!(check(&header("llama", &wide, &[]), 1), Ok(()));
        assert!(refusal(&header("llama", &wide[..1], &[]), 1).contains("128 and 64"));
        let partial = [("rope.dimension_count", U32(48))];
        assert!(refusal(&header("llama", &partial, &[]), 1).contains("48 of 64"));
    }

    #[test]
    fn other_architectures_and_tokenizers_are_refused() {
        assert!(refusal(&header("gemma3", &[], &[]), 1).ends_with("not gemma3"));
        let mut bare = header("llama", &[], &[]);
        bare.metadata.remove("tokenizer.ggml.model");
        assert!(refusal(&bare, 1).contains("tokenizer"));
    }

    #[test]
    fn a_feature_that_is_absent_neutral_or_read_is_no_deviation() {
        let neutral = [("rope.scaling.factor", F32(1.0)), ("rope.freq_base", F32(1e6))];
        assert_eq!(deviations(&header("qwen2", &neutral, &["blk.0.attn_q.bias"])), [""; 0]);
        let base = [("rope.freq_base", F32(1e4))];
        assert_eq!(deviations(&header("phi3", &base, &["output.weight"])), [""; 0]);
    }

    #[test]
    fn each_ignored_feature_is_named() {
        let yarn = [
            ("rope.scaling.type", Value::String("yarn".into())),
            ("rope.scaling.factor", F32(4.0)),
        ];
        assert_eq!(
            deviations(&header("llama", &yarn, &["rope_freqs.weight", "blk.0.attn_q.bias"])),
            ["ignores the RoPE frequency factors", "ignores yarn RoPE scaling", "ignores biases"]
        );
        let tensors = ["output.weight", "rope_factors_long.weight"];
        assert_eq!(
            deviations(&header("phi3", &[("rope.freq_base", F32(25e4))], &tensors)),
            ["ignores the long-RoPE factors", "uses a RoPE base of 10000, not 250000"]
        );
    }
}
