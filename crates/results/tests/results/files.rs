//! Bytes, through the two ways in: a report's, and that of `--resume`.

use std::fs;
use std::path::Path;

use pocketbench_results::{Record, Results, ResultsFile, Run, Summary, read};
use pocketbench_testkit::records::{cell, rounds, samples};

pub fn lines(records: impl IntoIterator<Item = Record>) -> String {
    records.into_iter().map(|record| record.to_line().unwrap()).collect()
}

pub fn line(record: Record) -> String {
    lines([record])
}

pub fn run_line() -> String {
    line(Record::Run(Run {
        run: "r1".into(),
        started: "".into(),
        pocketbench: "0".into(),
        seed: 1,
    }))
}

pub fn summary_line(summary: Summary) -> String {
    line(Record::Summary(summary.into()))
}

/// A run that was killed after this many samples. With six, it is eleven lines and lacks only its summary.
pub fn killed(count: usize) -> String {
    let mut text = run_line() + &lines([Record::Cell(cell().into())]);
    for (round, samples) in rounds().into_iter().zip(samples()[..count].chunks(2)) {
        text += &lines([Record::Round(round)]);
        text += &lines(samples.iter().cloned().map(Box::new).map(Record::Sample));
    }
    text
}

pub fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect()
}

fn in_file<T>(
    bytes: impl AsRef<[u8]>,
    open: impl FnOnce(&Path) -> anyhow::Result<T>,
) -> Result<T, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("r.jsonl");
    fs::write(&path, bytes).unwrap();
    open(&path).map_err(|error| format!("{error:#}"))
}

pub fn open(bytes: impl AsRef<[u8]>) -> Result<Results, String> {
    in_file(bytes, |path| read(&[path.into()]))
}

/// What is left of the file once a run is ready to go on in it.
pub fn resumed(bytes: impl AsRef<[u8]>) -> Result<Vec<u8>, String> {
    in_file(bytes, |path| {
        ResultsFile::reopen(path)?.0.carry_on()?;
        Ok(fs::read(path)?)
    })
}
