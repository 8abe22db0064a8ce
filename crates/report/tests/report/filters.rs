use pocketbench_report::{Attribute, Filter};
use pocketbench_results::{Connection, Summary};
use pocketbench_testkit::records::*;

use crate::printing::update_document;
use crate::rankings::{timed, with};

fn rows() -> Vec<Summary> {
    let each = [("a", "Tiny", "Pixel 8"), ("b", "tiny", "Pixel 8 Pro"), ("c", "big", "EPYC")];
    let rows = each.map(|(engine, model, device)| {
        with(timed(engine, &[10]), |cell| {
            (cell.model, cell.device.name) = (model.into(), device.into());
            cell.device.id = engine.repeat(16);
            if device == "EPYC" {
                cell.device.connection = Connection::Host;
            }
        })
    });
    rows.into()
}

fn by(facet: Attribute, values: &[&str]) -> Filter {
    Filter::default().with(facet, values)
}

#[test]
fn a_row_needs_one_value_of_each_facet() {
    let cases = [
        (by(Attribute::Engine, &[]), "abc"),
        (by(Attribute::Engine, &["C", "a"]), "ac"),
        (by(Attribute::Model, &["TINY"]), "ab"),
        (by(Attribute::Model, &["big:Q4_K_M"]), "c"),
        (by(Attribute::Model, &["tiny"]).with(Attribute::Engine, ["b", "c"]), "b"),
        (by(Attribute::Device, &["pixel 8"]), "a"),
        (by(Attribute::Device, &["pixel"]), "ab"),
        (by(Attribute::Device, &["host", "bbbbbbbb"]), "bc"),
    ];
    let rows = rows();
    for (filter, expected) in cases {
        let kept = filter.select(&rows).unwrap();
        assert_eq!(String::from_iter(kept.iter().map(|row| row.cell.engine.as_str())), expected);
    }
}

#[test]
fn a_value_that_matches_nothing_is_an_error_that_lists_what_there_is() {
    let error = |filter: Filter| filter.select(&rows()).unwrap_err().to_string();
    assert_eq!(
        error(by(Attribute::Engine, &["a", "z"])),
        "no result matches engine \"z\": choose from a, b, c"
    );
    assert_eq!(
        error(by(Attribute::Engine, &["c"]).with(Attribute::Model, ["tiny"])),
        "no result matches engine \"c\" and model \"tiny\": choose from big:q4_k_m"
    );
}

#[test]
fn a_marker_filters_by_device() {
    let document = "<!-- pocketbench:table device=\"8 pro\" -->\n<!-- /pocketbench:table -->\n";
    let text = update_document(document, &rows()).unwrap();
    assert_has(&text, "### Pixel 8 Pro");
    assert_eq!(text.matches("###").count(), 1);
}
