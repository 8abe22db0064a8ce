//! llama.cpp's name for the rules by which a tokenizer splits text before BPE. A GGUF holds only the
//! name, and a wrong one gives wrong tokens silently, so rules that differ in anything get none.

use serde_json::{Value, json};

/// The pattern of Llama 3 and of Qwen2, before and after the part that takes digits.
const AROUND_DIGITS: [&str; 2] = [
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|",
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
];

/// `ignores_merges` is whether a word that is itself a token skips BPE, which the name also decides.
pub(super) fn name(pre_tokenizer: &Value, ignores_merges: bool) -> Option<&'static str> {
    let bytes = |splits: bool| json!({ "type": "ByteLevel", "add_prefix_space": false, "use_regex": splits });
    let split = |digits: &str| {
        let pattern = json!({ "Regex": AROUND_DIGITS.join(digits) });
        json!({ "type": "Split", "pattern": pattern, "behavior": "Isolated", "invert": false })
    };
    let known = [
        ("gpt-2", vec![bytes(true)], false),
        (
            "smollm",
            vec![json!({ "type": "Digits", "individual_digits": true }), bytes(true)],
            false,
        ),
        ("qwen2", vec![split(r"\p{N}"), bytes(false)], false),
        ("llama-bpe", vec![split(r"\p{N}{1,3}"), bytes(false)], true),
    ];
    let found: Vec<_> = steps(pre_tokenizer, "pretokenizers").iter().map(plain).collect();
    let is_same = |(_, rules, ignores): &(_, _, _)| *rules == found && *ignores == ignores_merges;
    known.into_iter().find(is_same).map(|(name, ..)| name)
}

/// Each stage of a tokenizer is absent, one step, or a sequence of steps under `key`.
pub(super) fn steps<'a>(stage: &'a Value, key: &str) -> &'a [Value] {
    match &stage[key] {
        Value::Array(steps) => steps,
        _ if stage.is_null() => &[],
        _ => std::slice::from_ref(stage),
    }
}

/// Without what changes no token, and with what older files leave to its default.
fn plain(step: &Value) -> Value {
    let mut fields = step.as_object().cloned().unwrap_or_default();
    if step["type"] == "ByteLevel" {
        fields.remove("trim_offsets");
        fields.entry("use_regex").or_insert(true.into());
    }
    fields.into()
}
