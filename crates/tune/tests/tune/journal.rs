//! A search is resumed from stored events, which may be damaged.

use std::time::Duration;

use fastrand::Rng;
use pocketbench_tune::{Goal, Next, SearchEvent};
use serde_json::{Value, json};

use crate::device::{Device, NO_BUDGET};
use crate::landscape::{Landscape, Truth, route};

const ROUTES: usize = 4;

/// Gives about one number in forty an extreme value.
fn damage(value: &mut Value, rng: &mut Rng) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| damage(item, rng)),
        Value::Object(fields) => fields.values_mut().for_each(|field| damage(field, rng)),
        Value::Number(_) if rng.u8(..40) == 0 => {
            let mut extremes = json!([0, 1, 3, ROUTES, u32::MAX, u64::MAX, -1.0, 1e-320, 1e308]);
            *value = extremes[rng.usize(..9)].take();
        }
        _ => {}
    }
}

#[test]
fn damaged_events_in_any_order_lead_only_to_real_routes_and_finite_ratios() {
    let routes = (0..ROUTES).map(|index| route(&format!("e{index}"), "cpu", 0.0, 4, &[]));
    let truth = |(prefill_tps, decode_tps)| Truth { prefill_tps, decode_tps, wrong: false };
    let truths = [(80.0, 20.0), (200.0, 9.0), (60.0, 25.0), (70.0, 24.0)].map(truth).into();
    let mut device = Device::new(Landscape { routes: routes.collect(), truths }, 0.03, 1);
    device.tune(&mut device.search(0, Goal::Decode), NO_BUDGET);
    device.events.extend([SearchEvent::Resumed { new_budget: true }, SearchEvent::Searching]);

    for seed in 0..60 {
        let mut rng = Rng::with_seed(seed);
        let goal = rng.choice([Goal::Decode, Goal::Prefill, Goal::Latency]).unwrap();
        let (mut search, mut events) = (device.search(0, goal), device.events.clone());
        events.truncate(rng.usize(events.len() / 2..=events.len()));
        if seed % 3 == 0 {
            rng.shuffle(&mut events);
        }
        for event in events {
            let mut stored = serde_json::to_value(event).unwrap();
            damage(&mut stored, &mut rng);
            serde_json::from_value(stored).into_iter().for_each(|event| search.record(&event));
        }
        for left in [Duration::ZERO, Duration::from_secs(600), Duration::MAX] {
            if let Next::Check { route, .. } | Next::Round { route, .. } = search.next(left) {
                assert!(route < ROUTES, "{seed}");
            }
        }
        let finding = search.finding();
        assert!(finding.winner.is_none_or(|winner| winner < ROUTES), "{seed}");
        assert!(
            finding.comparison.is_none_or(|comparison| comparison.ratio.estimate.is_finite()),
            "{seed}"
        );
    }
}
