//! A comparison with filters, limits and renamed models.

use pocketbench_report::{Attribute, CellState, CompareOptions, Filter, GateVerdict, Judgement};
use pocketbench_results::Summary;
use pocketbench_testkit::records::assert_has;
use pocketbench_testkit::rows::*;

use crate::comparing::{attempt, over};
use crate::printing::TABLE;
use crate::recommending::{limits, model};

fn at_least(speed: f64) -> CompareOptions {
    let limits = Some(limits(|limits| limits.min_decode_tps = Some(speed)));
    CompareOptions { limits, ..CompareOptions::default() }
}

fn renaming(names: &str) -> CompareOptions {
    CompareOptions { renames: vec![names.parse().unwrap()], ..over(5.0) }
}

fn named(name: &str, speed: f64) -> Summary {
    model(name, 100, steady("a", speed))
}

#[test]
fn a_route_that_no_longer_meets_a_limit_fails_and_one_that_never_did_is_noted() {
    let old = [steady("a", 20.0), steady("b", 5.0), steady("c", 30.0)];
    let same = attempt(&old, &old, &at_least(10.0)).unwrap();
    assert_eq!(same.verdict, Some(GateVerdict::Passed));
    assert_has(&same.notes.concat(), "on b is outside the limits: decode 50% under");
    assert_has(&same.render(TABLE).unwrap(), "\nPassed, with decode at least 10.0 tok/s.\n");

    let new = [steady("a", 9.0), steady("b", 5.0), steady("c", 30.0)];
    let slower = attempt(&old, &new, &at_least(10.0)).unwrap();
    assert_eq!((slower.verdict, slower.failures.len()), (Some(GateVerdict::MissesLimits), 1));
    assert_has(
        &slower.failures[0],
        "on a no longer meets the limits: decode of 9.00 tok/s is 10% under",
    );
}

#[test]
fn limits_that_nothing_meets_fail_even_with_no_change() {
    let rows = [steady("a", 20.0)];
    let options = CompareOptions { fail_over_percent: Some(5.0), ..at_least(50.0) };
    let comparison = attempt(&rows, &rows, &options).unwrap();
    assert_eq!(comparison.verdict, Some(GateVerdict::MissesLimits));
    assert_has(&comparison.failures[0], "nothing in NEW meets the limits");
    assert_eq!(
        attempt(&rows, &[], &at_least(10.0)).unwrap().verdict,
        Some(GateVerdict::Incomplete)
    );
    assert_eq!(attempt(&[], &[], &at_least(10.0)).unwrap().verdict, Some(GateVerdict::Incomplete));
}

#[test]
fn a_filter_narrows_both_sides_and_hides_no_missing_route() {
    let only = |engine| CompareOptions {
        filter: Filter::default().with(Attribute::Engine, [engine]),
        ..over(5.0)
    };
    let (old, new) = ([steady("a", 20.0), steady("b", 20.0)], [steady("a", 20.0)]);
    let verdict =
        |engine| attempt(&old, &new, &only(engine)).map(|comparison| comparison.verdict.unwrap());
    assert_eq!(verdict("a").unwrap(), GateVerdict::Passed);
    assert_eq!(verdict("b").unwrap(), GateVerdict::Incomplete);
    assert_has(&verdict("z").unwrap_err().to_string(), "choose from a, b");
}

#[test]
fn a_renamed_model_is_paired_on_request() {
    let (old, new) = ([named("v1", 20.0)], [named("v2", 10.0)]);
    let apart = attempt(&old, &new, &over(5.0)).unwrap();
    assert_eq!(apart.verdict, Some(GateVerdict::Incomplete));
    assert_has(&apart.notes.concat(), "--rename v1:q4_0=v2:q4_0");
    for names in ["V1=v2", "v1:q4_0 = v2:q4_0"] {
        assert_eq!(
            attempt(&old, &new, &renaming(names)).unwrap().verdict,
            Some(GateVerdict::Regressed)
        );
    }
    let refusal = attempt(&old, &new, &renaming("v0=v2")).unwrap_err();
    assert_has(
        &format!("{refusal:#}"),
        "in OLD: no result matches model \"v0\": choose from v1:q4_0",
    );
}

#[test]
fn a_rename_pairs_just_the_rows_that_it_names() {
    let old = [named("m:q4_0", 20.0), named("m:q8_0", 10.0)];
    let comparison = attempt(&old, &[named("m:q8_0", 10.0)], &renaming("m:q4_0=m:q8_0")).unwrap();
    let [cell] = &comparison.cells[..] else { panic!("{comparison:?}") };
    assert_eq!((cell.state, cell.changes[0].old.round()), (CellState::Compared, 20.0));
    let refusal = attempt(&old, &[named("n:q8_0", 10.0)], &renaming("m=n:q8_0")).unwrap_err();
    assert_has(&refusal.to_string(), "m has several quantisations in OLD");
}

#[test]
fn a_change_that_reads_as_none_is_a_tie_and_a_useless_interval_is_not_printed() {
    let compared = |old, new| {
        attempt(&[measured("a", old)], &[measured("a", new)], &CompareOptions::default()).unwrap()
    };
    let none = compared(&[20.0, 20.0001, 20.0], &[20.004, 20.0041, 20.004]);
    assert_eq!(none.cells[0].changes[0].finding, Judgement::Tie);
    let text = none.render(TABLE).unwrap();
    assert!(!["-0.0", "+0.0", "better"].iter().any(|word| text.contains(word)), "{text}");
    assert_has(&compared(&[10.0, 40.0], &[20.0, 21.0]).render(TABLE).unwrap(), "% (too noisy)");
}
