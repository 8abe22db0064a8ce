//! Quality and damage, on real SmolLM2-135M.

use std::fs;

use serde_json::Value;

use crate::fixture::{ENGINES, Fixture, QUICK, assert_refused, checkout, prepared, stdout};

/// What transformers gives for the Q4_0 file, dequantised, against its own fp32: the KL divergence, the
/// perplexity and the share of same top tokens. The first is of the text's first three paragraphs.
const ON_THE_START: [f64; 3] = [0.2355, 31.83, 0.7047];
const ON_THE_WHOLE: [f64; 3] = [0.2620, 22.24, 0.7108];

fn assert_near(summary: &Value, expected: [f64; 3]) {
    let fields = [("kl_divergence", 0.1), ("perplexity", 0.03), ("same_top", 0.05)];
    for ((field, tolerance), expected) in fields.into_iter().zip(expected) {
        let found = summary["quality"][field].as_f64().unwrap();
        assert!((found / expected - 1.0).abs() < tolerance, "{field}: {found} for {expected}");
    }
}

fn run(fixture: &Fixture, options: &str) -> assert_cmd::assert::Assert {
    fixture.run(&format!("run {options} --rounds 1 {QUICK}"))
}

fn against_f16() -> String {
    format!(
        "--model {} --reference {}",
        prepared(&["smollm2-135m:q4_0"]),
        prepared(&["smollm2-135m:f16"])
    )
}

#[test]
fn quality_is_what_transformers_finds_and_is_held_to_its_limit() {
    let fixture = Fixture::new();
    let text = fs::read_to_string(checkout().join("prompts/quality.txt")).unwrap();
    let start = text.replace('\r', "").split_inclusive("\n\n").take(3).collect::<String>();
    fixture.write("text.txt", format!("\u{feff}{}", start.trim_end().replace('\n', "\r\n")));
    let options = format!("{} --quality-text text.txt --max-kl 0.1", against_f16());
    let said = stdout(&run(&fixture, &options).code(1));
    assert!(
        said.contains("Nothing meets the limits") && said.contains("KL divergence of 0."),
        "{said}"
    );
    assert_near(&fixture.summary_of("llamacpp"), ON_THE_START);
    assert!(!fixture.read("out.jsonl").contains("kettle"));
    fixture.write("budget.toml", "max-kl = 0.5\nmax-rss = '1GB'\nmodel = 'a'\nfor = 'prefill'");
    fixture.run("report out.jsonl --suite budget.toml").success();
    fixture.run("report out.jsonl --suite budget.toml --max-rss 1MB").code(1);
}

#[test]
#[ignore = "takes minutes"]
fn every_engine_has_that_quality_on_the_built_in_text() {
    let fixture = Fixture::new();
    run(&fixture, &format!("{} --engine all", against_f16())).success();
    ENGINES.into_iter().for_each(|engine| assert_near(&fixture.summary_of(engine), ON_THE_WHOLE));
}

#[test]
fn a_zeroed_or_botched_file_fails_the_run_and_the_gate_and_is_never_shipped() {
    let (fixture, path) = (Fixture::new(), prepared(&["smollm2-135m:q4_0"]));
    let sound = fs::read(&path).unwrap();
    let (mut zeroed, mut botched) = (sound.clone(), sound.clone());
    // Here the perplexity rises by only a third.
    zeroed[22 << 20..28 << 20].fill(0);
    let tensors = pocketbench_models::gguf::open(path.as_ref()).unwrap().tensors;
    let place = |name| tensors.iter().find(|own| own.spec.name == name).unwrap().range().unwrap();
    let (from, to) = (place("blk.9.ffn_down.weight"), place("blk.0.ffn_down.weight"));
    botched.copy_within(from.start as usize..from.end as usize, to.start as usize);
    let measure = |file: &[u8], out: &str| {
        fixture.write("m.gguf", file);
        let options = "--threads 1 --prompt-tokens 16 --gen-tokens 4 --rounds 1";
        fixture.run(&format!("run --model m.gguf {options} --out {out}.jsonl"))
    };
    measure(&sound, "sound").success();
    assert!(
        stdout(&measure(&zeroed, "zeroed").code(1))
            .contains("6.0 MiB of its weights are a run of zeros")
    );
    let options = format!("--model {path} --reference m.gguf --max-kl 9");
    let said = stdout(&run(&fixture, &options).code(1));
    assert!(
        said.contains("KL divergence was not measured (the reference, m:q4_0, is damaged"),
        "{said}"
    );
    measure(&botched, "botched").success();
    assert!(
        stdout(&fixture.run("report zeroed.jsonl --recommend"))
            .contains("Nothing can be recommended")
    );
    for name in ["zeroed", "botched"] {
        let gate = fixture
            .run(&format!("compare sound.jsonl {name}.jsonl --fail-over 1000 --format json"));
        let gate: Value = serde_json::from_str(&stdout(&gate.code(1))).unwrap();
        assert_eq!(gate["verdict"], "regressed");
        assert!(gate["failures"][0].as_str().unwrap().contains("seems damaged"), "{gate}");
        let said = stdout(
            &fixture.run(&format!("report sound.jsonl {name}.jsonl --recommend --format json")),
        );
        let ship = &serde_json::from_str::<Value>(&said).unwrap()["advice"][0]["ship"]["run"];
        assert!(fixture.read("sound.jsonl").contains(ship.as_str().unwrap()), "{said}");
    }
}

#[test]
fn what_has_no_quality_says_why_and_bad_text_is_refused() {
    let fixture = Fixture::new();
    run(&fixture, "--model tiny.gguf --quant q8_0,q4_0 --quality").success();
    let mut rows = fixture.records("summary");
    rows.sort_by_key(|row| row["quant"].to_string());
    assert_eq!([&rows[0]["quant"], &rows[1]["quant"]], ["q4_0", "q8_0"]);
    assert_eq!(rows[0]["quality"]["missing"]["kl_divergence"], "random weights have no quality");
    for (text, cause) in
        [(" \n".into(), "no text"), ("a\0".into(), "NUL"), ("a".repeat(200_000), "128 KiB")]
    {
        fixture.write("text.txt", text);
        assert_refused(
            run(&fixture, "--model tiny.gguf --quality-text text.txt"),
            &["text.txt", cause],
        );
    }
}
