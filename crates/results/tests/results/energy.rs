use pocketbench_protocol::*;
use pocketbench_results::*;
use pocketbench_testkit::records::*;
use proptest::prelude::*;

/// A phone at 4 V that reads 100 tokens in 10 s, and then decodes 40 more in 20 s.
#[derive(Clone, Copy, Debug)]
struct Phone {
    idle_ma: i64,
    prefill_ma: i64,
    decode_ma: i64,
    /// How far behind its gauge is.
    lag_ms: u64,
}

/// 0.4 W idle, and 6 W and 4 W more in the two phases.
const PHONE: Phone = Phone { idle_ma: 100, prefill_ma: 1600, decode_ma: 1100, lag_ms: 1000 };

/// The gauge's units in a mA, with its sign, and in a volt.
fn vendors() -> [(i64, i64); 12] {
    std::array::from_fn(|n| ([1, -1, 1000, -1000][n % 4], [1, 1000, 1_000_000][n / 4]))
}

impl Phone {
    fn gauge(self, (per_ma, per_volt): (i64, i64)) -> Gauge {
        let draw = |ma| Draw { current: ma * per_ma, voltage: 4 * per_volt };
        let readings = (0..=30_000).step_by(500).map(|at: u64| {
            let ma = match at.checked_sub(self.lag_ms) {
                None => self.idle_ma,
                Some(..10_000) => self.prefill_ma,
                Some(_) => self.decode_ma,
            };
            Timed { at_ns: ms(at), value: draw(ma) }
        });
        let idle = vec![draw(self.idle_ma); 4];
        Gauge { source: "sysfs".into(), idle, readings: readings.collect() }
    }
}

fn usual() -> Gauge {
    PHONE.gauge((-1, 1000))
}

fn gauged(round: u32, gauge: Gauge) -> Sample {
    let token_ns = (0..=40).map(|token| ms(10_000 + 500 * token)).collect();
    let trace = Trace { token_ns, ..trace(100, 10_000, 1) };
    let conditions = Some(Conditions { gauge: Some(gauge), ..Default::default() });
    Sample { conditions, ..sample(round, "a", trace, 1) }
}

fn energy_of(samples: &[Sample]) -> Energy {
    let mut cell = cell();
    cell.workload.truncate(1);
    summarize(&cell, &rounds(), samples, None).energy.unwrap()
}

fn energy(gauge: Gauge) -> Energy {
    energy_of(&[gauged(1, gauge)])
}

fn conditions(sample: &mut Sample) -> &mut Conditions {
    sample.conditions.as_mut().unwrap()
}

#[track_caller]
fn assert_known(energy: &Energy) {
    assert_near(energy.prefill_watts, 6.0);
    assert_near(energy.prefill_joules_per_token, 0.6);
    assert_near(energy.decode_watts, 4.0);
    assert_near(energy.decode_joules_per_token, 2.0);
    assert_near(energy.idle_watts, 0.4);
    assert!(energy.missing.is_empty());
}

#[track_caller]
fn assert_null(energy: Energy, reason: &str) {
    assert_has(&energy.missing["prefill"], reason);
    assert_has(&energy.missing["decode"], reason);
    assert_eq!(Energy { missing: Default::default(), ..energy }, Energy::default());
}

#[test]
fn every_vendors_units_and_sign_give_the_known_joules() {
    for vendor in vendors() {
        assert_known(&energy(PHONE.gauge(vendor)));
    }
}

#[test]
fn a_lagging_gauge_is_given_as_long_as_it_took_to_move() {
    for lag_ms in [2000, 4500, 9500] {
        assert_known(&energy(Phone { lag_ms, ..PHONE }.gauge((1000, 1000))));
    }
}

#[test]
fn a_gauge_that_moved_at_once_is_still_given_two_seconds() {
    let mut gauge = Phone { lag_ms: 2000, ..PHONE }.gauge((1, 1000));
    gauge.readings[1].value.current += 1;
    assert_known(&energy(gauge));
}

#[test]
fn one_reading_after_the_lag_is_too_few() {
    let energy = energy(Phone { lag_ms: 10_000, ..PHONE }.gauge((1, 1000)));
    assert_eq!((energy.prefill_watts, energy.prefill_samples), (None, 0));
    assert_has(&energy.missing["prefill"], "raise --prompt-tokens");
    assert_near(energy.decode_joules_per_token, 2.0);
}

#[test]
fn a_short_case_names_the_options_that_lengthen_it() {
    let mut sample = gauged(1, usual());
    sample.trace = trace(100, 500, 100);
    let energy = energy_of(&[sample]);
    assert_has(&energy.missing["prefill"], "raise --prompt-tokens");
    assert_has(&energy.missing["decode"], "raise --gen-tokens");
    assert_null(energy, "too short");
}

#[test]
fn one_wild_reading_changes_neither_a_unit_nor_a_figure() {
    for (current, voltage) in
        [(i64::MIN, 4000), (-900_000, 4000), (0, 4000), (-1600, 4), (-1600, 4_000_000)]
    {
        let mut gauge = usual();
        gauge.readings[10].value = Draw { current, voltage };
        gauge.idle[0] = Draw { current, voltage };
        assert_known(&energy(gauge));
    }
}

#[test]
fn a_small_idle_current_in_microamps_is_not_taken_for_milliamps() {
    let energy = energy(Phone { idle_ma: 5, lag_ms: 9000, ..PHONE }.gauge((1000, 1000)));
    assert_near(energy.idle_watts, 0.02);
}

#[test]
fn a_gauge_that_cannot_be_believed_gives_null_and_the_reason() {
    let of = |idle_ma, busy| {
        Phone { idle_ma, prefill_ma: busy, decode_ma: busy, ..PHONE }.gauge((1000, 1000))
    };
    assert_null(energy(of(100, 100)), "never moved");
    assert_null(energy(of(-100, 900)), "changed sign");
    assert_null(energy(of(900, 800)), "no more than when idle");
    assert_null(energy(of(100, 15_000)), "no phone has");
    assert_null(energy(PHONE.gauge((1, 0))), "no phone has");
    assert_null(energy(Gauge { idle: vec![], ..usual() }), "no idle reading");
}

#[test]
fn without_a_gauge_the_reason_is_kept() {
    let mut sample = gauged(1, usual());
    conditions(&mut sample).after.plugged = Some(true);
    assert_null(energy_of(&[sample.clone()]), "unplug it");
    *conditions(&mut sample) = Conditions { no_gauge: Some("denied".into()), ..Default::default() };
    assert_null(energy_of(&[sample.clone()]), "denied");
    assert_null(energy_of(&[Sample { conditions: None, ..sample }]), "was not read");
}

#[test]
fn the_host_has_a_reason_and_a_failed_cell_no_energy() {
    let mut cell = cell();
    cell.device.connection = Connection::Host;
    let samples: Vec<Sample> = samples();
    let energy = |failure| summarize(&cell, &rounds(), &samples, failure).energy;
    assert_null(energy(None).unwrap(), "only an adb device's");
    assert_eq!(energy(Some(&Failure::failed("why"))), None);
}

#[test]
fn figures_are_medians_of_the_samples_that_gave_one_and_those_are_counted() {
    let decoding = |decode_ma| Phone { decode_ma, ..PHONE }.gauge((1, 1000));
    let samples = [600, 1100, 5000, 50].map(decoding);
    let samples: Vec<_> = (1..).zip(samples).map(|(round, gauge)| gauged(round, gauge)).collect();
    let energy = energy_of(&samples);
    assert_known(&energy);
    assert_eq!((energy.prefill_samples, energy.decode_samples), (4, 3));
}

proptest! {
    #![proptest_config(pocketbench_testkit::seeded())]

    #[test]
    fn units_and_sign_never_change_the_answer(
        idle_ma in 1..400_i64,
        prefill_ma in 500..9000_i64,
        decode_ma in 500..9000_i64,
        lag_ms in 1..9000_u64,
        noise in prop::collection::vec(0..50_i64, 61),
    ) {
        let [first, others @ ..] = vendors().map(|vendor| {
            let mut gauge = Phone { idle_ma, prefill_ma, decode_ma, lag_ms }.gauge(vendor);
            for (reading, ma) in gauge.readings.iter_mut().zip(&noise) {
                reading.value.current += ma * vendor.0;
            }
            energy(gauge)
        });
        prop_assert!(first.missing.is_empty());
        for other in others {
            prop_assert_eq!(&other, &first);
        }
    }

    #[test]
    fn any_readings_give_a_possible_figure_or_a_reason(
        draws in prop::collection::vec((any::<i64>(), 0..64_u32, any::<i64>(), 0..64_u32), 61),
    ) {
        let mut gauge = usual();
        for (reading, (current, a, voltage, b)) in gauge.readings.iter_mut().zip(draws) {
            reading.value = Draw { current: (current | i64::MIN) >> a, voltage: voltage >> b };
        }
        let energy = energy(gauge);
        match energy.decode_watts {
            Some(watts) => prop_assert!(watts > 0.0 && watts < 40.0),
            None => prop_assert!(energy.missing.contains_key("decode")),
        }
    }
}
