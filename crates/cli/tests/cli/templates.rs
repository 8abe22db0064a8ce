//! Chat templates that are not what they should be.

use std::fs::{self, File};

use pocketbench_models::gguf;
use serde_json::Value;

use crate::fixture::{Fixture, assert_refused, stderr};

const RUN: &str = "run --model own.gguf --threads 1 --rounds 1 --gen-tokens 2 --out out.jsonl";

/// With the tiny model as `own.gguf`, and two prompts in `prompts.txt`.
fn with_template(template: &str) -> Fixture {
    let fixture = Fixture::new();
    let (mut header, bytes) = (
        gguf::open(&fixture.path("tiny.gguf")).unwrap(),
        fs::read(fixture.path("tiny.gguf")).unwrap(),
    );
    header.metadata.set("tokenizer.chat_template", template);
    let own = File::create(fixture.path("own.gguf")).unwrap();
    gguf::write(
        own,
        &header.metadata,
        &header.tensors,
        |tensor| &tensor.spec,
        |tensor, output| {
            let range = tensor.range().unwrap();
            Ok(output.write_all(&bytes[range.start as usize..range.end as usize])?)
        },
    )
    .unwrap();
    fixture.write("prompts.txt", "Hi\nName three rivers of Europe.\n");
    fixture
}

#[test]
fn a_template_that_would_take_all_memory_or_time_or_stack_is_an_error() {
    let doubling = "{% set ns = namespace(s='xx') %}\
        {% for _ in range(40) %}{% set ns.s = ns.s + ns.s %}{% endfor %}";
    let spinning = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}";
    for (template, cause) in [
        (doubling, "needs over 256 MiB of memory"),
        (spinning, "doesn't finish in 5 s"),
        ("{{ 'a' | indent(2 ** 63) }}", "it crashed"),
        (&format!("{{{{ {}1 }}}}", "-".repeat(1_000_000)), "chat template failed"),
    ] {
        let fixture = with_template(template);
        assert_refused(fixture.run(&format!("{RUN} --prompts prompts.txt")), &[cause]);
        assert!(!fixture.path("out.jsonl").exists());
    }
}

#[test]
fn the_users_text_is_never_measured_through_a_template_that_drops_it() {
    for template in ["rwkv-world", "{{ messages[0].content[:9] }}"] {
        let fixture = with_template(template);
        let cause = "leaves out the text of a user message";
        assert_refused(fixture.run(&format!("{RUN} --prompts prompts.txt")), &["prompt-1", cause]);
        assert_refused(fixture.run("generate --model own.gguf --prompt Hi"), &[cause]);
    }
}

#[test]
fn built_in_prompts_go_around_a_template_that_drops_them() {
    let measure = |template: &str| {
        let fixture = with_template(template);
        let said = stderr(&fixture.run(&format!("{RUN} --prompt-tokens 8,64")).success());
        let figures = |sample: &Value| {
            (sample["trace"]["prompt_tokens"].clone(), sample["output_hash"].clone())
        };
        (Vec::from_iter(fixture.records("sample").iter().map(figures)), said)
    };
    let (samples, said) = measure("a-name-that-is-longer-than-the-first-prompt");
    assert!(said.contains("leaves out the text") && said.contains("plain text"), "{said}");
    assert_eq!(samples, measure("").0);
}

#[test]
fn the_most_prompts_that_a_file_may_hold_are_within_the_limits() {
    let fixture = with_template("{% for m in messages %}<{{ m.role }}>{{ m.content }}{% endfor %}");
    fixture.write("prompts.txt", "Hi\n".repeat(9_999) + "This one is the longest of them all.");
    // The context is judged after every prompt is rendered and tokenized, and spares measuring them.
    let run = fixture.run(&format!("{RUN} --prompts prompts.txt --context 3"));
    assert_refused(run, &["line 10000", "don't fit a context of 3"]);
}
