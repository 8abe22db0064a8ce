use pocketbench_protocol::*;
use pocketbench_results::*;
use pocketbench_testkit::records::*;
use pocketbench_testkit::workloads::*;
use proptest::prelude::*;

fn plain(traces: &[Trace]) -> Summary {
    let samples = traces.iter().map(|trace| traced(trace.clone()));
    row_of(cell(), samples.collect())
}

#[test]
fn each_finished_round_keeps_its_own_figures() {
    let mut samples: Vec<Sample> = samples();
    samples.remove(0);
    samples[4].trace.prefill_ns = Nanos(0);
    let by_round = summarize(&cell(), &rounds(), &samples, None).by_round;
    let [second, third] = by_round.as_slice() else { panic!("{by_round:?}") };
    assert_eq!((second.round, second.load_ms), (2, Some(100.0)));
    assert_eq!(second.peak_rss_bytes, Some(Bytes(40 << 20)));
    let b = &second.cases[1];
    assert_eq!((b.decode_tps, b.prefill_tps, b.ttft_ms), (Some(25.0), Some(500.0), Some(401.0)));
    assert_eq!((third.round, third.cases[1].prefill_tps), (3, None));
    assert_has(&third.missing["cases.b.prefill_tps"], "clock");
}

#[test]
fn a_cell_that_failed_has_none_of_these_figures() {
    let cell = speculating();
    let samples: Vec<Sample> = samples();
    let row = summarize(&cell, &rounds(), &samples, Some(&Failure::failed("why")));
    assert!(row.by_round.is_empty() && row.per_token.is_empty());
    assert_eq!((row.latency, row.missing.len()), (None, 0));
}

#[test]
fn percentiles_are_by_nearest_rank_over_all_rounds() {
    let gaps = |from: u32| paced(&Vec::from_iter((from..from + 50).rev().map(|n| (1, n.into()))));
    let latency = plain(&[gaps(51), gaps(1)]).latency.unwrap();
    let figures = [latency.p50_ms, latency.p90_ms, latency.p99_ms, latency.mean_ms];
    assert_eq!(figures, [50.0, 90.0, 99.0, 50.5].map(Some));
    assert_eq!((latency.gaps, latency.bursts), (100, false));
}

#[test]
fn too_few_gaps_give_no_p99_and_one_token_gives_no_latency() {
    let latency = plain(&[paced(&[(99, 5.0)])]).latency.unwrap();
    assert_eq!((latency.p90_ms, latency.p99_ms), (Some(5.0), None));
    assert_has(&latency.missing["p99_ms"], "100 gaps");
    let one = plain(&[paced(&[])]);
    assert_eq!((one.latency, one.per_token), (None, vec![]));
}

#[test]
fn windows_have_the_median_speed_and_the_worst_heat_of_their_rounds() {
    let round = |late| traced(paced(&[(31, 10.0), (38, late)]));
    let samples = vec![
        heated(round(20.0), &[(0, 99.0, 0.1), (200, 40.0, 1.0), (500, 50.0, 0.8)]),
        heated(round(25.0), &[(600, 60.0, 0.9), (9000, 99.0, 0.1)]),
        round(50.0),
    ];
    let row = row_of(cell(), samples);
    let [first, last] = row.per_token[0].windows.as_slice() else { panic!("{row:?}") };
    let facts = |w: &Window| (w.first_token, w.last_token, w.cpu_temp_c, w.clock_cap);
    assert_eq!(facts(first), (1, 32, Some(40.0), Some(1.0)));
    assert_eq!(facts(last), (33, 70, Some(60.0), Some(0.8)));
    assert_near(first.decode_tps, 100.0);
    assert_near(last.decode_tps, 40.0);
}

#[test]
fn acceptance_is_pooled_rather_than_averaged() {
    let trace = || paced(&[(19, 5.0)]);
    let row = row_of(speculating(), vec![drafted(trace(), 10, 9, 0), drafted(trace(), 30, 3, 7)]);
    let totals = DraftTotals {
        samples: 2,
        generated: 40,
        drafted: 40,
        accepted: 12,
        samples_past_end: Some(1),
        tokens_past_end: Some(7),
    };
    assert_eq!(row.drafts, Some(totals));
    assert!(row.latency.as_ref().unwrap().bursts);
    assert_has(&Record::Summary(row.into()).to_line().unwrap(), r#""acceptance_rate":0.3,"#);
}

#[test]
fn nothing_accepted_is_zero_and_nothing_drafted_has_a_reason() {
    let row = |tokens| row_of(speculating(), vec![drafted(paced(&[(2, 5.0)]), tokens, 0, 0)]);
    assert_has(&Record::Summary(row(6).into()).to_line().unwrap(), r#""acceptance_rate":0.0,"#);
    assert_eq!(row(0).acceptance_rate, None);
    assert_eq!(row(0).missing["acceptance_rate"], "no token was drafted");
}

proptest! {
    #![proptest_config(pocketbench_testkit::seeded())]

    #[test]
    fn at_most_20_windows_cover_each_token_once(gaps in 1_usize..3000) {
        let details = plain(&[paced(&[(gaps, 4.0)])]);
        let windows = &details.per_token[0].windows;
        let tokens = windows.iter().flat_map(|window| window.first_token..=window.last_token);
        prop_assert!(windows.len() <= 20 && tokens.eq(1..=gaps as u32 + 1));
        windows.iter().for_each(|window| assert_near(window.decode_tps, 250.0));
    }
}
