//! Where ik_llama.cpp's llama-bench differs from llama.cpp's.

use anyhow::{Context, Result, ensure};

use crate::scan::{AS_WRITTEN, Fields, Label};

/// A table's columns, and the same in the other formats.
pub(super) const SHORT_NAMES: [(&str, &str); 10] = [
    ("mla", "mla_attn"),
    ("amb", "attn_max_batch"),
    ("gr", "reuse"),
    ("fmoe", "fused_moe"),
    ("ger", "grouped_er"),
    ("thp", "use_thp"),
    ("defer", "defer_experts"),
    ("no-fug", "no_fused_up_gate"),
    ("no-ooae", "no_ooae"),
    ("cuda", "cuda_params"),
];

/// These were once 0, so a table, which has only what was changed, may have either value.
pub(super) const NEW_DEFAULTS: [(&str, &str); 3] =
    [("mla_attn", "3"), ("fused_moe", "1"), ("reuse", "1")];

/// A mean rate times a mean time is the count of tokens, or more by the square of their spread.
const TIMED_SHARE: std::ops::Range<f64> = 0.99..1.1;

/// Gives the settings of its JSON or CSV the names that its table's get, and drops the defaults.
pub(super) fn align(row: &mut Fields) {
    if is_fork(row) {
        // llama.cpp has a `repack` too, which is another setting and is on by default.
        row.rename("repack", "rtr");
        row.rename("override_tensor", "tensor_buft_overrides");
        row.retain(|name, value| {
            let value = if value.eq_ignore_ascii_case("true") { "1" } else { value };
            !NEW_DEFAULTS.contains(&(name, value))
        });
    }
}

/// The test that `rate` is of. `-gp` fills `n_prompt` and `n_gen` as `-pg` does, but times only the
/// generation.
pub(super) fn timed(row: &mut Fields, counts: Label, rate: f64) -> Result<Label> {
    let Label { prompt, generated, depth } = counts;
    let decode = Label { prompt: 0, generated, depth: depth.saturating_add(prompt) };
    let name = row.text("test");
    if !name.is_empty() {
        let agrees = |label: &Label| [counts, decode, Label { depth: 0, ..counts }].contains(label);
        let label = Label::parse(&name).filter(agrees).with_context(|| {
            format!(
                "its test is not one such as pp512, tg128 or tg128@pp512 with the lengths in \
                 n_prompt and n_gen, so there is no telling what its rate is of: {AS_WRITTEN}"
            )
        })?;
        return Ok(if label == decode { decode } else { counts });
    }
    if prompt == 0 || generated == 0 {
        return Ok(counts);
    }
    let tokens = row.text("avg_ns").parse().map_or(0.0, |ns: f64| rate * ns / 1e9);
    let is_of = |count: f64| TIMED_SHARE.contains(&(tokens / count));
    let (of_decode, of_both) =
        (is_of(generated.into()), is_of(f64::from(prompt) + f64::from(generated)));
    ensure!(
        of_decode != of_both || !is_fork(row),
        "it has no `test`, so there is no telling whether its rate is of -pg or of -gp: {AS_WRITTEN}"
    );
    Ok(if of_decode && !of_both { decode } else { counts })
}

/// llama.cpp lost `gpu_blas` before it gained `repack`.
fn is_fork(row: &Fields) -> bool {
    row.has("mla_attn") || row.has("repack") && row.has("gpu_blas")
}
