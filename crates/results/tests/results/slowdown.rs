use pocketbench_results::*;
use pocketbench_testkit::records::*;
use pocketbench_testkit::workloads::*;

fn of(cell: Cell, samples: Vec<Sample>) -> Slowdown {
    row_of(cell, samples).per_token.remove(0).slowdown.unwrap()
}

/// Three rounds, in which the control is off by -`noise`, 0 and `noise`.
fn three(start: f64, end: f64, control: f64, noise: f64) -> Vec<Sample> {
    [-noise, 0.0, noise].map(|off| long(start, end, control * off.exp())).into()
}

#[test]
fn the_devices_part_and_the_contexts_multiply_to_the_whole() {
    let found = of(cell(), three(10.0, 20.0, 12.5, 0.01));
    assert_eq!((found.window_tokens, found.rounds, found.verdict), (64, 3, Cause::Both));
    assert_near(found.start_tps, 100.0);
    assert_near(found.end_tps, 50.0);
    assert_near(found.control_tps, 80.0);
    assert_near(found.whole.map(|change| change.estimate), 0.5);
    assert_near(found.device.map(|change| change.estimate), 0.8);
    assert_near(found.context.map(|change| change.estimate), 0.625);
    // t is 4.302653 for two degrees of freedom, and the standard error 0.01 / sqrt(3).
    assert_near(found.device.unwrap().interval.map(|(_, high)| (high / 0.8).ln()), 0.024841);
}

#[test]
fn the_verdict_names_only_what_the_intervals_show() {
    let cases = [
        (10.0, 10.0, 0.01, Cause::Steady),
        (9.0, 9.0, 0.01, Cause::Steady),
        (20.0, 10.0, 0.01, Cause::Context),
        (20.0, 10.0, 0.1, Cause::Context),
        (20.0, 20.0, 0.01, Cause::Heat),
        (12.0, 11.0, 0.1, Cause::Inconclusive),
    ];
    for (end, control, noise, cause) in cases {
        let found = of(cell(), three(10.0, end, control, noise));
        assert_eq!((found.verdict, found.suggests), (cause, None), "{end} {control} {noise}");
    }
}

#[test]
fn a_small_certain_part_is_not_blamed_while_a_larger_one_is_unsure() {
    let rounds = [10.0, 15.0, 25.0].map(|control| long(10.0, control * 1.05, control));
    assert_eq!(of(cell(), rounds.into()).verdict, Cause::Inconclusive);
}

#[test]
fn one_round_only_suggests() {
    for (end, control, cause) in [(20.0, 10.2, Cause::Context), (10.2, 10.0, Cause::Steady)] {
        let found = of(cell(), vec![long(10.0, end, control)]);
        assert_eq!((found.verdict, found.suggests), (Cause::Inconclusive, Some(cause)));
        assert_eq!(found.whole.unwrap().interval, None);
    }
}

#[test]
fn the_window_is_as_long_as_the_control() {
    let control = Some(paced(&[(9, 10.0)]));
    let trace = paced(&[(9, 10.0), (237, 1.0), (9, 40.0)]);
    let found = of(cell(), vec![Sample { control, ..traced(trace) }]);
    assert_eq!(found.window_tokens, 10);
    assert_near(found.whole.map(|change| change.estimate), 0.25);
}

#[test]
fn without_a_control_the_change_has_no_cause() {
    let mut samples = three(10.0, 20.0, 10.0, 0.0);
    samples.iter_mut().for_each(|sample| sample.control = None);
    let found = of(cell(), samples);
    assert_near(found.whole.map(|change| change.estimate), 0.5);
    assert_eq!((found.device, found.verdict), (None, Cause::Inconclusive));
    assert_has(&found.missing["context"], "no control");
}

#[test]
fn speculation_never_blames_the_context() {
    let found = of(speculating(), three(10.0, 20.0, 10.0, 0.01));
    assert_eq!((found.context, found.verdict), (None, Cause::Inconclusive));
    assert_has(&found.missing["context"], "text");
    assert_eq!(of(speculating(), three(10.0, 20.0, 15.0, 0.01)).verdict, Cause::Heat);
}

#[test]
fn sensors_agree_or_disagree_with_the_verdict() {
    let agreement = |control, temp, cap| {
        let readings = [(0, 40.0, 1.0), (3900, temp, cap)];
        let samples = three(10.0, 20.0, control, 0.01).into_iter().map(|s| heated(s, &readings));
        let found = of(cell(), samples.collect());
        assert_eq!(found.clock_cap.map(|cap| (cap.start, cap.end)), Some((1.0, cap)));
        (found.cpu_temp_c.unwrap().agrees, found.clock_cap.unwrap().agrees)
    };
    assert_eq!(agreement(20.0, 80.0, 0.5), (Some(true), Some(true)));
    assert_eq!(agreement(20.0, 41.0, 1.0), (Some(false), Some(false)));
    assert_eq!(agreement(10.0, 80.0, 1.0), (None, Some(true)));
    assert_eq!(agreement(10.0, 41.0, 0.5), (Some(true), Some(false)));
}
