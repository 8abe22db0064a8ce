//! What makes two cells alike.

use pocketbench_results::facet::*;
use pocketbench_results::{Cell, External};
use pocketbench_testkit::records::cell;

fn changed(change: fn(&mut Cell)) -> Cell {
    let mut cell = cell();
    change(&mut cell);
    cell
}

#[test]
fn a_key_and_a_comparison_agree_on_what_each_rule_sees() {
    // Whether it is still the same cell, the same work, and asked for alike.
    let changes = [
        (changed(|cell| cell.key.run = "r2".into()), [true, true, true]),
        (changed(|cell| cell.model = "TINY".into()), [true, true, true]),
        (changed(|cell| cell.workload.reverse()), [true, true, false]),
        (changed(|cell| cell.precision = Some(0.02)), [true, true, false]),
        (changed(|cell| cell.weights.sha256 = Some("b".repeat(64))), [false, true, true]),
        (changed(|cell| cell.engine = "other".parse().unwrap()), [false, true, false]),
        (changed(|cell| cell.settings.batch = Some(8)), [false, true, false]),
        (changed(|cell| cell.workload[0].gen_tokens += 1), [false; 3]),
        (changed(|cell| cell.context = None), [false; 3]),
        (
            changed(|cell| {
                let options = [(External::DEPTH.into(), "512".into())].into();
                cell.external = Some(External { options, ..External::default() });
            }),
            [false; 3],
        ),
    ];
    for (number, (other, expected)) in changes.iter().enumerate() {
        let rules = [SAME_CELL, SAME_WORK, SAME_OPTIONS];
        assert_eq!(rules.map(|rule| other.is_like(&cell(), rule)), *expected, "change {number}");
        assert_eq!(
            rules.map(|rule| other.by(rule) == cell().by(rule)),
            *expected,
            "change {number}"
        );
    }
}
