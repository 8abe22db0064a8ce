//! The expected values are those of llama.cpp's converter for tokenizers of these forms.

use serde_json::{Value as Json, json};

use super::files::{CHAT_TEMPLATE, CONFIG, TOKENIZER, TOKENIZER_CONFIG};
use super::tests::{Files, checkpoint, convert, set};
use crate::gguf::{Metadata, Value, ValueType, key};

fn metadata(files: &Files) -> Metadata {
    convert(files).unwrap().0.metadata
}

fn split_then_bytes(digits: &str) -> Json {
    let pattern = format!(
        r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{{L}}\p{{N}}]?\p{{L}}+|{digits}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    );
    json!({ "type": "Sequence", "pretokenizers": [
        { "type": "Split", "pattern": { "Regex": pattern }, "behavior": "Isolated", "invert": false },
        { "type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true, "use_regex": false },
    ] })
}

#[test]
fn the_vocabulary_is_typed_and_padded_to_the_embedding() {
    let metadata = metadata(&checkpoint());
    let expected = [
        (
            key::TOKENS,
            Value::array(ValueType::Text, vec!["<end>", "a", "b", "ab", "<think>", "[PAD5]"]),
        ),
        ("tokenizer.ggml.token_type", Value::array(ValueType::I32, vec![3, 1, 1, 1, 4, 5])),
        ("tokenizer.ggml.merges", Value::array(ValueType::Text, vec!["a b"])),
        ("tokenizer.ggml.pre", "smollm".into()),
        ("tokenizer.ggml.add_bos_token", false.into()),
        (key::EOS, 0u32.into()),
    ];
    for (key, value) in expected {
        assert_eq!(metadata.get(key), Some(&value));
    }
}

#[test]
fn only_known_rules_for_splitting_get_a_name() {
    let bytes = |space| json!({ "type": "ByteLevel", "add_prefix_space": space });
    let cases = [
        (bytes(false), false, Some("gpt-2")),
        (split_then_bytes(r"\p{N}"), false, Some("qwen2")),
        (split_then_bytes(r"\p{N}{1,3}"), true, Some("llama-bpe")),
        (split_then_bytes(r"\p{N}{1,3}"), false, None),
        (split_then_bytes(r"\p{N}{1,2}"), false, None),
        (bytes(true), false, None),
        (Json::Null, false, None),
    ];
    for (rules, ignores_merges, name) in cases {
        assert_eq!(super::splitting::name(&rules, ignores_merges), name, "{rules}");
    }
}

#[test]
fn a_first_token_is_added_if_the_post_processor_adds_it_or_else_the_configuration_says_so() {
    let template = json!({ "type": "Sequence", "processors": [
        { "type": "ByteLevel" },
        { "type": "TemplateProcessing",
          "single": [{ "SpecialToken": { "id": "<think>" } }, { "Sequence": { "id": "A" } }] },
    ] });
    let cases = [
        (template, false, true),
        (json!({ "type": "ByteLevel" }), true, false),
        (Json::Null, true, true),
    ];
    for (processor, configured, expected) in cases {
        let mut files = checkpoint();
        set(&mut files, TOKENIZER, json!({ "post_processor": processor }));
        set(&mut files, TOKENIZER_CONFIG, json!({ "add_bos_token": configured }));
        assert_eq!(metadata(&files).get("tokenizer.ggml.add_bos_token"), Some(&expected.into()));
    }
}

#[test]
fn the_other_files_give_what_the_tokenizer_leaves_out() {
    let mut files = checkpoint();
    set(
        &mut files,
        CONFIG,
        json!({ "bos_token_id": 3, "eos_token_id": [5, 0], "pad_token_id": -1 }),
    );
    set(&mut files, TOKENIZER, json!({ "normalizer": { "type": "NFC" } }));
    let added = json!({ "5": { "content": "<|eot|>", "special": false } });
    set(&mut files, TOKENIZER_CONFIG, json!({ "eos_token": null, "added_tokens_decoder": added }));
    let metadata = metadata(&files);
    let ids = [key::BOS, key::EOS, key::PADDING].map(|key| metadata.number(key));
    assert_eq!(ids, [Some(3), Some(5), None]);
    assert_eq!(metadata.array(key::TOKENS).unwrap()[5], "<|eot|>".into());
    assert_eq!(metadata.array("tokenizer.ggml.token_type").unwrap()[5], 3.into());
    assert_eq!(metadata.get("tokenizer.ggml.normalizer.nfc"), Some(&true.into()));
}

#[test]
fn the_template_is_its_own_file_however_that_was_saved_or_else_the_default_one() {
    let mut files = checkpoint();
    let named =
        json!([{ "name": "tools", "template": "x" }, { "name": "default", "template": "y" }]);
    set(&mut files, TOKENIZER_CONFIG, json!({ "chat_template": named }));
    assert_eq!(metadata(&files).text(key::CHAT_TEMPLATE), Some("y"));
    files.insert(CHAT_TEMPLATE, "a\r\nb".into());
    for name in [CHAT_TEMPLATE, CONFIG, TOKENIZER, TOKENIZER_CONFIG] {
        files.insert(name, ["\u{feff}".as_bytes(), &files[name]].concat());
    }
    assert_eq!(metadata(&files).text(key::CHAT_TEMPLATE), Some("a\nb"));
}
