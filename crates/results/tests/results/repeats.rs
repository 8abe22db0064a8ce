use std::fs;

use pocketbench_protocol::*;
use pocketbench_results::*;
use pocketbench_testkit::records::*;

fn watched(sample: Sample, cpu_temp_c: f64, clock_cap: f64) -> Sample {
    let heat =
        Heat { cpu_temp_c: Some(cpu_temp_c), clock_cap: Some(clock_cap), ..Default::default() };
    let power = PowerState { plugged: Some(false), screen_on: Some(true), ..Default::default() };
    let conditions = Some(Conditions {
        waited_ns: ms(1000),
        throttled: clock_cap < 0.9,
        idle: Heat { clock_cap: Some(0.9), ..Default::default() },
        heat: vec![Timed { at_ns: ms(0), value: heat }],
        before: power,
        after: power,
        ..Default::default()
    });
    Sample { conditions, ..sample }
}

/// The usual samples, of which the first replaced a slow, hot one that followed a kill.
fn with_a_repeat() -> Vec<Sample> {
    let mut hot = watched(sample(1, "a", trace(100, 900, 900), 999), 90.0, 0.4);
    (hot.restart, hot.available_bytes) = (Some(Restart::Killed), Some(Bytes(5)));
    let mut all = vec![hot];
    all.extend(samples().into_iter().map(|sample| watched(sample, 50.0, 0.9)));
    (all[1].repeat, all[3].available_bytes) = (1, Some(Bytes(9)));
    all
}

fn row(samples: &[Sample]) -> Summary {
    summarize(&cell(), &rounds(), samples, None)
}

#[test]
fn the_highest_repeat_counts_wherever_it_stands() {
    let mut samples = with_a_repeat();
    assert_eq!(row(&samples).by_round, summary().by_round);
    samples.reverse();
    assert_eq!(row(&samples).by_round, summary().by_round);
}

#[test]
fn of_equal_repeats_the_later_counts() {
    let mut samples = with_a_repeat();
    samples[0].repeat = 1;
    assert_eq!(row(&samples).by_round, summary().by_round);
    samples.swap(0, 1);
    assert_eq!(row(&samples).conditions.unwrap().throttled, 1);
}

#[test]
fn a_replaced_sample_adds_its_wait_and_its_kill_but_not_its_heat() {
    let mut samples = with_a_repeat();
    samples[6] = watched(samples[6].clone(), 70.0, 0.6);
    let last = samples[6].conditions.as_mut().unwrap();
    (last.hot_start, last.after.plugged, last.allowed_cpus) = (true, Some(true), vec![0, 1]);
    let details = row(&samples);
    let expected = ConditionsSummary {
        samples: 6,
        throttled: 1,
        hot_starts: 1,
        stalled: 0,
        plugged: Some(1),
        screen_on: Some(6),
        power_save: None,
        replaced: 1,
        waited_s: 7.0,
        peak_cpu_temp_c: Some(70.0),
        lowest_clock_cap: Some(0.6),
        idle_clock_cap: Some(0.9),
        allowed_cores: Some(2),
        ..ConditionsSummary::default()
    };
    assert_eq!(details.conditions, Some(expected));
    assert_eq!((details.kills, details.available_bytes), (1, Some(Bytes(5))));
}

#[test]
fn a_row_keeps_its_cell_and_the_first_rounds_placement() {
    let cell = Cell { check_reused: true, ..cell() };
    let mut rounds = rounds();
    rounds[0].placement.buffers.push(Buffer { name: "CPU".into(), bytes: Bytes(1) });
    rounds.reverse();
    let row = summarize(&cell, &rounds, &[], None);
    assert_eq!((row.cell, row.conditions), (cell, None));
    assert_eq!(row.placement.as_ref(), Some(&rounds[2].placement));
}

#[test]
fn a_file_and_its_copy_double_no_count() {
    let entries = [Record::Cell(Box::new(cell()))]
        .into_iter()
        .chain(rounds().into_iter().map(Record::Round))
        .chain(with_a_repeat().into_iter().map(|sample| Record::Sample(sample.into())));
    let text: String = entries.map(|entry| entry.to_line().unwrap()).collect();
    let folder = tempfile::tempdir().unwrap();
    for name in ["a.jsonl", "copy.jsonl"] {
        fs::write(folder.path().join(name), &text).unwrap();
    }
    assert_eq!(read(&[folder.path().into()]).unwrap().rows, [row(&with_a_repeat())]);
}

#[test]
fn features_are_unused_only_where_a_runner_names_its_instruction_sets() {
    let arm = "asimd asimddp i8mm bf16";
    let cases = [
        (arm, "neon arm_fma llamafile", "asimddp i8mm"),
        (arm, "NEON DOTPROD", "i8mm"),
        (arm, "neon dotprod matmul_int8", ""),
        (arm, "neon dotprod i8mm", ""),
        ("asimd", "neon", ""),
        ("avx avx2", "sse3 ssse3 avx", "avx2"),
        ("avx avx2", "llamafile variant=x64", "avx2"),
        ("avx avx2", "avx2 fma", ""),
        (arm, "chosen at run time by ONNX Runtime", ""),
        (arm, "", ""),
    ];
    let words = |text: &str| text.split_whitespace().map(String::from).collect();
    for (features, kernels, unused) in cases {
        let device = DeviceProfile { cpu_features: words(features), ..cell().device };
        let runner = EngineInfo { kernels: words(kernels), ..cell().runner.unwrap() };
        assert_eq!(kernels::unused_features(&device, &runner).join(" "), unused, "{kernels}");
    }
}
