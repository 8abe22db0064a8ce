//! What makes two cells alike.

use pocketbench_results::facet::*;
use pocketbench_results::{Cell, External, Media, ProjectorInfo};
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
        (changed(|cell| cell.external = Some(External::default())), [false, true, false]),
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

#[test]
fn a_draft_is_held_against_the_row_with_its_own_projector() {
    let seeing = |hash: &str| {
        let projector = Some(ProjectorInfo { sha256: hash.into(), ..ProjectorInfo::default() });
        Cell { media: Some(Media { projector, ..Media::default() }), ..cell() }
    };
    let alike =
        [DRAFT_TWIN, SAME_CELL, SAME_WORK].map(|rule| seeing("a").is_like(&seeing("b"), rule));
    assert_eq!(alike, [false, false, true]);
}
