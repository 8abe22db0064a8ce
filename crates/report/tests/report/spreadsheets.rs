use std::collections::HashMap;

use pocketbench_report::{Format, Report};
use pocketbench_results::Summary;
use pocketbench_testkit::records::*;
use proptest::prelude::*;

use crate::comparisons::reading;
use crate::rankings::{failed, timed, with};

fn written(rows: &[Summary]) -> String {
    Report::new(rows).render(Format::Csv).unwrap()
}

fn read_back(rows: &[Summary]) -> Vec<HashMap<String, String>> {
    let text = written(rows);
    csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect()
}

#[test]
fn each_cell_is_a_line_of_unrounded_figures_with_intervals_and_marks() {
    let noisy = with(timed("a", &[7, 9, 11]), |cell| cell.weights.synthetic = true);
    let elsewhere = with(failed("b"), |cell| cell.device.id = "d2".into());
    let lines = read_back(&[noisy.clone(), elsewhere, reading(2e10)]);
    let number = |line: usize, name: &str| lines[line][name].parse::<f64>().ok();
    let (speed, noise) = (noisy.speed.decode_tps.unwrap(), noisy.noise.decode_tps.unwrap());
    assert_eq!(number(0, "decode_tps"), Some(speed));
    assert_near(number(0, "decode_tps_low"), speed / noise.exp());
    assert_near(number(0, "decode_tps_high"), speed * noise.exp());
    assert_near(number(2, "bandwidth_share"), 0.5);
    assert_eq!(Vec::from_iter(lines.iter().map(|line| &line["marks"])), ["synthetic", "", ""]);
    let failure = ["status", "reason", "decode_tps"].map(|name| &lines[1][name]);
    assert_eq!(failure, ["failed", "out of memory", ""]);
}

#[test]
fn the_columns_are_the_same_whatever_the_rows() {
    let plain = with(timed("a", &[10]), |cell| cell.device.name = "Phone".into());
    let bare = with(failed("b"), |cell| (cell.device.name, cell.runner) = ("Phone".into(), None));
    let header = written(&[bare]).lines().next().unwrap().to_owned();
    assert!(header.starts_with("schema,run,cell,device,"), "{header}");
    assert!(written(&[plain]).starts_with(&(header + "\n")));
}

#[test]
fn names_outside_ascii_bring_a_byte_order_mark() {
    let rows = [timed("a", &[10])];
    assert!(written(&rows).starts_with("\u{feff}schema,"));
    assert_eq!(read_back(&rows)[0]["device"], "Téléphone 📱");
}

proptest! {
    #![proptest_config(pocketbench_testkit::seeded())]

    #[test]
    fn no_name_is_a_formula_or_breaks_a_line(name in "[ \t\r\n\u{a0}=+@＝\",;a-]{1,6}") {
        let rows = [with(timed("a", &[10]), |cell| cell.model = name.clone())];
        prop_assert_eq!(written(&rows).split_terminator(['\n', '\r']).count(), 2);
        let model = &read_back(&rows)[0]["model"];
        for part in model.split(';') {
            prop_assert!(!part.trim_start().starts_with(['=', '+', '-', '@', '＝']));
        }
        if !name.contains(char::is_control) {
            prop_assert_eq!(model.replace('\'', ""), name);
        }
    }
}
