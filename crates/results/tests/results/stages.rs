use pocketbench_results::*;
use pocketbench_testkit::records::*;
use pocketbench_testkit::workloads::*;

fn parts(row: &Summary) -> [Option<f64>; 3] {
    let split = row.ttft_split.as_ref().unwrap();
    [split.preprocess_ms, split.encoder_ms, split.decoder_ms]
}

#[test]
fn the_parts_are_those_of_the_median_sample_and_add_up_to_ttft() {
    let mut samples = vec![staged(10, 60, 300), staged(20, 50, 100), staged(40, 30, 200)];
    let odd = row_of(with_image(), samples.clone());
    assert_eq!((parts(&odd), odd.speed.ttft_ms), ([40.0, 30.0, 131.0].map(Some), Some(201.0)));
    samples.push(staged(1, 1, 900));
    let even = row_of(with_image(), samples);
    assert_eq!((parts(&even), even.speed.ttft_ms), ([25.0, 45.0, 181.0].map(Some), Some(251.0)));
}

#[test]
fn the_decoder_has_the_time_and_the_cpu_that_the_stages_leave() {
    let row = row_of(with_image(), vec![staged(10, 40, 100)]);
    let split = row.ttft_split.as_ref().unwrap();
    assert_near(split.preprocess_cpu_percent, 25.0);
    assert_near(split.encoder_cpu_percent, 75.0);
    // 200 - 10 - 120 ms of CPU time in 50 ms, on four cores.
    assert_near(split.decoder_cpu_percent, 35.0);
    assert_near(split.decoder_prefill_tps, 2000.0);
    assert_near(row.speed.prefill_tps, 1000.0);
}

#[test]
fn stages_that_are_too_long_or_absent_give_a_reason() {
    let untimed = traced(trace(100, 100, 10));
    for (sample, reason) in [(staged(60, 60, 100), "longer"), (untimed, "no stages")] {
        let row = row_of(with_image(), vec![sample]);
        assert_eq!(parts(&row), [None; 3]);
        let missing = row.ttft_split.unwrap().missing;
        assert_has(&missing["encoder_ms"], reason);
        assert_has(&missing["decoder_prefill_tps"], reason);
    }
}
