//! What tables say about a row's details.

use pocketbench_protocol::*;
use pocketbench_report::Format;
use pocketbench_results::*;
use pocketbench_testkit::records::*;

use crate::printing::{render, update_document};

type Change = fn(&mut Summary);

/// A cool, unplugged phone.
fn row(change: impl FnOnce(&mut Summary)) -> Summary {
    let mut row = summary();
    row.conditions = Some(ConditionsSummary {
        samples: 6,
        plugged: Some(0),
        screen_on: Some(0),
        power_save: Some(0),
        waited_s: 21.0,
        replaced: 1,
        peak_cpu_temp_c: Some(61.2),
        lowest_clock_cap: Some(1.0),
        idle_clock_cap: Some(1.0),
        allowed_cores: Some(4),
        ..Default::default()
    });
    row.placement = Some(round(1, 1).placement);
    row.cell.memory_need = Some(MemoryNeed {
        weights_bytes: Bytes(500 << 20),
        repack_bytes: Bytes(400 << 20),
        kv_cache_bytes: Bytes(100 << 20),
    });
    row.available_bytes = Some(Bytes(1000 << 20));
    change(&mut row);
    row
}

fn seen(row: &mut Summary) -> &mut ConditionsSummary {
    row.conditions.as_mut().unwrap()
}

fn markdown(rows: &[Summary]) -> String {
    render(rows, Format::Markdown).unwrap()
}

fn beside(change: impl FnOnce(&mut Summary)) -> String {
    let mut other = row(change);
    other.cell.threads = Some(3);
    markdown(&[row(|_| {}), other])
}

fn with_kleidiai(row: &mut Summary, bytes: u64) {
    row.cell.runner.as_mut().unwrap().kernels.push("kleidiai".into());
    let buffer = Buffer { name: "CPU_KLEIDIAI".into(), bytes: Bytes(bytes) };
    row.placement.as_mut().unwrap().buffers.push(buffer);
}

#[test]
fn cpus_and_a_variant_are_settings_only_once_they_are_set() {
    let launch: Change = |row| {
        row.cell.launch = Launch { cpus: vec![0, 4, 5, 6, 7], cpu_variant: Some("v8".into()) }
    };
    assert!(!beside(|_| {}).contains("cpus"));
    assert_has(&markdown(&[row(launch)]), "; cpus 0,4-7; cpu_variant v8;");
    let text = beside(launch);
    assert_has(&text, "| engine | threads | cpus | cpu_variant |");
    assert_has(&text, "| llamacpp | 2 | any | auto |");
    assert_has(&text, "| llamacpp | 3 | 0,4-7 | v8 |");
}

#[test]
fn each_mark_is_on_its_row_alone_and_explained_with_its_figures() {
    assert!(!beside(|_| {}).contains("marks"));
    let changes: [(Change, &str, &str); 14] = [
        (
            |r| (seen(r).throttled, seen(r).lowest_clock_cap) = (2, Some(0.55)),
            "throttled",
            "2 of 6 samples, lowest clock cap 55%, CPU up to 61 °C",
        ),
        (|r| seen(r).hot_starts = 1, "hot start", "1 of 6 samples began before"),
        (|r| seen(r).idle_clock_cap = Some(0.998), "capped", "clocks were capped at 99% even"),
        (|r| seen(r).power_save = Some(6), "power save", "on for 6 of 6 samples"),
        (|r| seen(r).plugged = Some(2), "mixed power", "plugged in for 2 of 6 samples"),
        (|r| seen(r).screen_on = Some(5), "mixed power", "screen on for 5 of 6 samples"),
        (|r| r.kills = 2, "killed", "its runner was killed and started again 2 times"),
        (
            |r| r.available_bytes = Some(Bytes(999 << 20)),
            "low memory",
            "999 MiB was available, and the model may need 1000 MiB",
        ),
        (
            |r| seen(r).allowed_cores = Some(2),
            "oversubscribed",
            "3 threads, but the system allowed only 2",
        ),
        (
            |r| r.cell.launch.cpus = vec![3],
            "oversubscribed",
            "3 threads, but --cpus allowed only 1",
        ),
        (
            |r| r.cell.device.cpu_features = vec!["asimddp".into(), "i8mm".into()],
            "slow kernels",
            "its kernels don't use this CPU's asimddp or i8mm",
        ),
        (
            |r| {
                r.cell.device.cpu_features = vec!["i8mm".into()];
                r.cell.launch.cpu_variant = Some("v8".into());
            },
            "slow kernels",
            "v8 was forced, and doesn't use this CPU's i8mm",
        ),
        (|r| with_kleidiai(r, 60 << 20), "kleidiai", "60.0 MiB of weights"),
        (|r| with_kleidiai(r, 0), "kleidiai unused", "the runner has KleidiAI, but no weights"),
    ];
    for (change, mark, meaning) in changes {
        let text = beside(change);
        // Its row in the summary table, and two in the table of cases.
        assert_eq!(text.matches(&format!("| {mark} |\n")).count(), 3, "{text}");
        let note = text.lines().find(|line| line.starts_with(&format!("- {mark}: "))).unwrap();
        assert_has(note, ": llamacpp, threads 3");
        assert_has(note, meaning);
    }
}

#[test]
fn rows_of_one_device_that_differ_in_power_are_both_marked() {
    let text = beside(|row| seen(row).plugged = Some(6));
    assert_has(&text, "- mixed power: llamacpp, threads 2: unplugged, unlike other rows\n");
    assert_has(&text, "- mixed power: llamacpp, threads 3: plugged in, unlike other rows\n");
    assert_has(&text, "- Conditions: plugged in for 6 of 12 samples; screen off;");
    let text = beside(|row| (seen(row).plugged, row.cell.device.id) = (Some(6), "d2".into()));
    assert!(!text.contains("mixed power"), "{text}");
}

#[test]
fn a_watched_device_has_one_line_of_conditions() {
    let line = "- Conditions: unplugged; screen off; CPU up to 61 °C; 42 s spent cooling; 2 samples replaced.\n";
    assert_has(&beside(|_| {}), line);
    let blind = row(|row| *seen(row) = ConditionsSummary { samples: 6, ..Default::default() });
    let line = "- Conditions: the device gave no CPU temperature or clocks, so throttling could not be seen.\n";
    assert_has(&markdown(&[blind]), line);
    assert!(!markdown(&[summary()]).contains("Conditions"));
}

fn no_energy() -> Energy {
    let missing = ["prefill", "decode"].map(|phase| (phase.into(), "denied".into())).into();
    Energy { missing, ..Default::default() }
}

#[test]
fn energy_is_a_table_if_any_row_has_a_figure() {
    let energy = Energy {
        decode_joules_per_token: Some(0.25),
        decode_watts: Some(4.0),
        idle_watts: Some(0.4),
        decode_samples: 5,
        ..no_energy()
    };
    let rows = [row(|row| row.energy = Some(energy))];
    let text = markdown(&rows);
    assert_has(&text, "\nEnergy, net of idle (experimental):\n");
    assert_has(&text, "| llamacpp | 0.250 | 4.00 | - (1) | - | 0.400 | 0/5 |\n");
    assert_has(&text, "- (1) not measured: denied\n");
    let document = "<!-- pocketbench:table -->\n<!-- /pocketbench:table -->\n";
    assert_has(&update_document(document, &rows).unwrap(), &text);
}

#[test]
fn without_a_figure_only_a_watched_device_says_why() {
    let mut row = row(|row| row.energy = Some(no_energy()));
    let text = markdown(&[row.clone()]);
    assert_has(&text, "- Energy was not measured: denied\n");
    assert!(!text.contains("J/token"));
    row.conditions = None;
    assert!(!markdown(&[row]).contains("Energy"));
}
