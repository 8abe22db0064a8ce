//! Suites, long cases, speculation, images and audio.

mod conversations;
mod counting;
mod media;
mod media_drafts;
mod precision;
mod prompt_files;
mod speculation;
mod suites;
mod sustained;

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::fixture::POCKETBENCH;

fn llama_runner() -> PathBuf {
    Path::new(POCKETBENCH).with_file_name("pocketbench-llamacpp")
}

#[track_caller]
fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

#[track_caller]
fn assert_row(summary: &Value, status: &str, reason: &str) {
    let given = summary["reason"].as_str().unwrap_or_default();
    assert!(
        summary["status"] == status && given.contains(reason),
        "{}: {given}",
        summary["status"]
    );
}
