//! Each model's logits are sums that show what it was fed and what its cache holds.

use std::fs;

use pocketbench_protocol::{Backend, LoadSpec, Scored};

use super::attention::*;
use super::graph::*;
use super::*;

/// A prompt's length, and all the tokens. The first fills the context; later ones follow a reset.
const CASES: [(usize, &[u32]); 3] = [
    (11, &[3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9, 7, 9, 15]),
    (1, &[2, 7, 1, 8]),
    (3, &[0, 0, 6, 6, 2]),
];

/// Runs `models/model.onnx` with these files around it, and returns the events after `hello`.
fn run(model: &[u8], files: &[(&str, &str)], jobs: &[Job]) -> Vec<Event> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("models/model.onnx");
    fs::create_dir(path.parent().unwrap()).unwrap();
    fs::write(&path, model).unwrap();
    for (name, text) in files {
        fs::write(folder.path().join(name), text).unwrap();
    }
    let load =
        Job::Load(LoadSpec::new(&[path.to_str().unwrap().into()], Backend::cpu(), 1, SIZE as u32));
    let mut events = converse(&mut Command::new(RUNNER), &[&[load], jobs].concat());
    assert!(matches!(events[0], Event::Hello(_)), "{events:?}");
    events.split_off(1)
}

fn score(prompt: usize, ids: &[u32]) -> Job {
    Job::Score {
        cached_tokens: 0,
        prompt_ids: ids[..prompt].into(),
        forced_ids: ids[prompt..].into(),
        media_at: None,
    }
}

/// `expected` takes the tokens so far, whether the step is the first, and a logit's index.
fn assert_logits(
    graph: &Graph,
    files: &[(&str, &str)],
    expected: impl Fn(&[u32], bool, u32) -> f32,
) {
    let events = run(&graph.model(), files, &CASES.map(|(prompt, ids)| score(prompt, ids)));
    assert_eq!(events.len(), 1 + CASES.len());
    for (event, (prompt, ids)) in events[1..].iter().zip(CASES) {
        let Event::Scored(Scored { steps, .. }) = event else { panic!("{events:?}") };
        assert_eq!(steps.len(), ids.len() - prompt);
        for (step, logits) in steps.iter().enumerate() {
            assert_eq!(logits.sample.len(), SIZE as usize);
            for (index, logit) in (0..).zip(&logits.sample) {
                let expected = expected(&ids[..prompt + step], step == 0, index);
                assert!((logit.unwrap() - expected).abs() < 1e-3, "{expected}: {logits:?}");
            }
        }
    }
}

/// As Optimum exports: the cache grows by concatenation, and every position has logits.
fn concatenating(integer: i64, float: i64) -> Graph {
    let mut graph = Graph::default();
    let [ids, positions, mask] = ["input_ids", "position_ids", "attention_mask"]
        .map(|name| graph.input(name, integer, &[ANY, ANY]));
    let branch = graph.input("use_cache_branch", BOOL, &[1]);
    let [heads_axis, length_axis] = [1, 2].map(|axis| graph.constant(I64, &[1], &[axis]));

    let mut terms = vec![one_hot(&mut graph, &ids, 1000), graph.cast(&branch, F32)];
    let mask = graph.cast(&mask, F32);
    terms.push(graph.apply("ReduceSum", &[&mask], &[]));
    for (index, (source, height)) in [(ids, 20), (positions, 200)].into_iter().enumerate() {
        let past = graph.input(PAST[index], float, &[ANY, ANY, ANY, ANY]);
        let new = one_hot(&mut graph, &source, height);
        let new = graph.apply("Unsqueeze", &[&new, &heads_axis], &[]);
        let new = graph.cast(&new, float);
        let present = graph.apply("Concat", &[&past, &new], &[("axis", 2)]);
        graph.output(PRESENT[index], &present, float, &[ANY, ANY, ANY, ANY]);
        let present = graph.cast(&present, F32);
        terms.push(graph.apply("ReduceSum", &[&present, &length_axis], &[("keepdims", 0)]));
    }
    let sum = graph.apply("Sum", &terms.iter().map(String::as_str).collect::<Vec<_>>(), &[]);
    let logits = graph.cast(&sum, float);
    graph.output("logits", &logits, float, &[ANY, ANY, SIZE]);
    graph
}

#[test]
fn an_optimum_export_gets_its_positions_mask_branch_and_past_in_every_type() {
    let config =
        ("config.json", r#"{"hidden_size":32,"num_attention_heads":2,"num_key_value_heads":1}"#);
    for (integer, float) in [(I64, F32), (I32, F16)] {
        assert_logits(&concatenating(integer, float), &[config], |tokens, first, index| {
            let flag = |set: bool| f32::from(u8::from(set));
            1000.0 * flag(tokens.last() == Some(&index))
                + 200.0 * flag((index as usize) < tokens.len())
                + 20.0 * count(tokens, index)
                + tokens.len() as f32
                + flag(!first)
        });
    }
}

#[test]
fn a_genai_export_keeps_its_cache_in_one_buffer_as_long_as_the_context() {
    assert_logits(&attending(), &[SHARING], |tokens, _, index| {
        count(tokens, index) / tokens.len() as f32 + SIZE as f32
    });
}

#[test]
fn a_cache_that_the_export_does_not_share_grows_instead() {
    assert_logits(
        &attending(),
        &[("config.json", r#"{"head_dim":16}"#)],
        |tokens, first, index| {
            let past = if first { 0 } else { tokens.len() - 1 };
            count(tokens, index) / tokens.len() as f32 + past as f32
        },
    );
}

#[test]
fn a_token_outside_the_vocabulary_fails_its_case_alone() {
    let jobs = [score(1, &[1, 2]), score(1, &[1, u32::MAX, 2]), score(1, &[1, 2])];
    let events = run(&attending().model(), &[SHARING], &jobs);
    assert_error(&events[2], FailureKind::Failed, &["can't evaluate"]);
    assert!(matches!(events[1], Event::Scored(_)) && events[1] == events[3], "{events:?}");
}

#[test]
fn what_is_not_a_decoder_with_a_cache_is_unsupported_with_the_reason() {
    let refused = |graph: Graph, files: &[(&str, &str)], reason: &str| {
        assert_error(&run(&graph.model(), files, &[])[0], FailureKind::Unsupported, &[reason]);
    };
    let cacheless = |length, output| {
        let mut graph = Graph::default();
        let ids = graph.input("input_ids", I64, &[1, length]);
        let rows = one_hot(&mut graph, &ids, 1);
        graph.output(output, &rows, F32, &[1, length, SIZE]);
        graph
    };
    let with_input = |name, element, shape: &[i64]| {
        let mut graph = attending();
        graph.input(name, element, shape);
        graph
    };
    refused(cacheless(ANY, "last_hidden_state"), &[], "encoder");
    refused(cacheless(ANY, "logits"), &[], "no KV cache");
    refused(cacheless(8, "logits"), &[], "shape [1, 8]");
    refused(with_input("pixel_values", F32, &[ANY]), &[SHARING], "pixel_values");
    refused(with_input("position_ids", F32, &[1, ANY]), &[SHARING], "not i32 or i64");
    let second_layer = "past_key_values.1.key";
    refused(with_input(second_layer, F32, &[1, 1, ANY, 8]), &[SHARING], "no present.1.key");
    refused(with_input(second_layer, F32, &[1, ANY, 8]), &[SHARING], "batch, heads");
    refused(attending(), &[], "head size");
    refused(attending(), &[(SHARING.0, r#"{"model":{"context_length":8}}"#)], "holds 8 positions");
}

#[test]
fn a_broken_model_or_config_fails_the_load() {
    assert_error(&run(b"<html>", &[], &[])[0], FailureKind::Failed, &["can't load this model"]);
    let events = run(&attending().model(), &[(SHARING.0, "{")], &[]);
    assert_error(&events[0], FailureKind::Failed, &["genai_config.json"]);
}
