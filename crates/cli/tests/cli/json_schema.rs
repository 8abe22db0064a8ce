use std::fs;

use assert_cmd::Command;
use serde_json::{Value, json};

use crate::fixture::checkout;

fn printed() -> Value {
    let mut command = Command::new(env!("CARGO_BIN_EXE_pocketbench"));
    serde_json::from_slice(&command.arg("schema").assert().success().get_output().stdout).unwrap()
}

#[test]
fn the_published_schema_is_the_one_that_the_types_give() {
    let published: Value =
        fs::read_to_string(checkout().join("docs/results.schema.json")).unwrap().parse().unwrap();
    assert!(printed() == published, "stale: run `pocketbench schema > docs/results.schema.json`");
}

#[test]
fn the_schema_requires_its_version_and_a_type_and_forbids_no_field() {
    let schema = printed();
    assert_eq!(schema["required"], json!(["schema", "type"]));
    assert_eq!(schema["properties"]["schema"]["const"], 1);
    let kinds = schema["oneOf"].as_array().unwrap().iter();
    let kinds: Vec<_> = kinds.map(|kind| &kind["properties"]["type"]["const"]).collect();
    assert_eq!(kinds, ["run", "cell", "round", "sample", "summary"]);
    assert!(!schema.to_string().contains("Properties\":false"));
    assert!(schema["$defs"]["Trace"]["properties"]["token_ns"]["description"].is_string());
}
