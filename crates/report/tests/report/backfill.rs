use std::fs;

use pocketbench_protocol::*;
use pocketbench_report::{read_rows, summarize_row};

use crate::records::*;

fn lines(records: impl IntoIterator<Item = Record>) -> String {
    records.into_iter().map(|record| record.to_line().unwrap()).collect()
}

fn raw(samples: Vec<Sample>) -> String {
    lines(rounds().into_iter().map(Record::Round).chain(samples.into_iter().map(Record::Sample)))
}

fn stored() -> String {
    lines([Record::Summary(changed(|s| s.load_ms = Some(7.0)).into())])
}

fn read(text: &str) -> Row {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    read_rows(&[file.path().into()]).unwrap().rows.remove(0)
}

#[test]
fn a_stored_summary_gains_figures_from_its_samples_and_keeps_its_own() {
    let entries: Vec<SampleEntry> = samples().into_iter().map(Into::into).collect();
    let fresh = summarize_row(&cell().into(), &rounds(), &entries, None).details;
    let (whole, alone) = (raw(samples()) + &stored(), stored());
    for text in [whole.clone(), whole.repeat(2), whole.clone() + &alone, alone.clone() + &whole] {
        let row = read(&text);
        assert_eq!(row.core, read(&alone).core);
        assert_eq!(row.details.by_round.len(), 3);
        assert_eq!(row.details.by_round, fresh.by_round);
        assert_eq!(row.details.per_token, fresh.per_token);
        assert_eq!(row.details.latency, fresh.latency);
    }
}

#[test]
fn samples_that_are_not_the_summarys_own_add_nothing() {
    let mut other = samples();
    other[2].trace = trace(100, 100, 15);
    for samples in [vec![], samples()[..4].to_vec(), other] {
        assert_eq!(read(&(raw(samples) + &stored())).details, SummaryDetails::default());
    }
}
