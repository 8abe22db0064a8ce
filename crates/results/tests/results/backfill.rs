use pocketbench_protocol::Bytes;
use pocketbench_results::*;
use pocketbench_testkit::records::*;

use crate::files::*;

fn raw(samples: Vec<Sample>) -> String {
    lines(
        rounds()
            .into_iter()
            .map(Record::Round)
            .chain(samples.into_iter().map(Box::new).map(Record::Sample)),
    )
}

fn row(text: &str) -> Summary {
    open(text).unwrap().rows.remove(0)
}

fn stored() -> String {
    lines([Record::Summary(
        changed(|s| {
            (s.load_ms, s.by_round, s.per_token, s.latency) = (Some(7.0), vec![], vec![], None)
        })
        .into(),
    )])
}

#[test]
fn a_stored_summary_gains_figures_from_its_samples_and_keeps_its_own() {
    let entries: Vec<Sample> = samples();
    let fresh = summarize(&cell(), &rounds(), &entries, None);
    let (whole, alone) = (raw(samples()) + &stored(), stored());
    for text in [whole.clone(), whole.repeat(2), whole.clone() + &alone, alone.clone() + &whole] {
        let found = row(&text);
        assert_eq!(found.load_ms, Some(7.0));
        assert_eq!(found.by_round.len(), 3);
        assert_eq!(found.by_round, fresh.by_round);
        assert_eq!(found.per_token, fresh.per_token);
        assert_eq!(found.latency, fresh.latency);
    }
}

#[test]
fn a_summary_with_no_highest_round_gains_it_and_can_still_be_contradicted() {
    let line = |summary: Summary| lines([Record::Summary(summary.into())]);
    let mut entries = samples();
    entries.iter_mut().for_each(|sample| sample.memory.anon_bytes = Some(Bytes(5)));
    entries[3].memory.anon_bytes = Some(Bytes(9));
    let fresh = summarize(&cell(), &rounds(), &entries, None);
    assert_eq!([fresh.anon_bytes, fresh.most_anon_bytes], [5, 9].map(|n| Some(Bytes(n))));

    let older = Summary { most_anon_bytes: None, ..fresh.clone() };
    assert_eq!(row(&(raw(entries) + &line(older.clone()))).most_anon_bytes, Some(Bytes(9)));
    let warnings = |other| open(line(older.clone()) + &line(other)).unwrap().warnings.len();
    assert_eq!([fresh, Summary { disturbed: 1, ..older.clone() }].map(warnings), [0, 1]);
}

#[test]
fn samples_that_are_not_the_summarys_own_add_nothing() {
    let mut other = samples();
    other[2].trace = trace(100, 100, 15);
    for samples in [vec![], samples()[..4].to_vec(), other] {
        assert_eq!(row(&(raw(samples) + &stored())), row(&stored()));
    }
}
