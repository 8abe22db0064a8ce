//! Axes that end on a round number. plotters' own search for ticks can loop on extreme ranges.

use std::ops::Range;

use plotters::coord::ranged1d::{DefaultFormatting, KeyPointHint, Ranged};

use crate::html::chart::figure::Estimate;

/// Their labels still stay apart on a phone.
const MOST_STEPS: f64 = 5.0;
/// Two rounds can give an interval many times the value. It may stretch an axis by this much, and
/// is then cut off, so that it can't flatten everything else.
const MOST_STRETCH: f64 = 1.3;
/// Of a logarithmic axis: the least share between two ticks, and the room beyond its outer points.
const LEAST_GAP: f64 = 0.13;
const MARGIN: f64 = 0.04;

#[derive(Clone)]
pub(super) struct Axis {
    low: f64,
    pub high: f64,
    logarithmic: bool,
    pub ticks: Vec<f64>,
}

impl Axis {
    pub(super) fn from_zero(most: f64) -> Self {
        let most = if most > 0.0 { most } else { 1.0 };
        let decade = 10f64.powi((most / MOST_STEPS).log10().floor() as i32);
        let mut steps = [1.0, 2.0, 2.5, 5.0].into_iter().map(|step| step * decade);
        let step = steps.find(|step| step * MOST_STEPS >= most).unwrap_or(10.0 * decade);
        let count = (most / step).ceil().clamp(1.0, MOST_STEPS) as u32;
        let ticks = (0..=count).map(|tick| f64::from(tick) * step).collect();
        Self { low: 0.0, high: f64::from(count) * step, logarithmic: false, ticks }
    }

    pub(super) fn covering(values: impl Iterator<Item = Estimate>) -> Self {
        let (most, reach) = values.fold((0.0, 0.0), |(most, reach): (f64, f64), estimate| {
            (
                most.max(estimate.value),
                reach.max(estimate.interval().map_or(estimate.value, |(_, high)| high)),
            )
        });
        Self::from_zero(reach.min(most * MOST_STRETCH))
    }

    /// With a tick at each of the positive `values` that has room for one.
    pub(super) fn logarithmic(values: impl Iterator<Item = f64>) -> Self {
        let mut ticks: Vec<f64> = values.collect();
        ticks.sort_by(f64::total_cmp);
        let (low, high) = ticks.first().zip(ticks.last()).map_or((1.0, 2.0), |(a, b)| (*a, *b));
        let span = high / low;
        ticks.dedup_by(|next, kept| *next / *kept < span.powf(LEAST_GAP));
        let margin = span.powf(MARGIN);
        Self { low: low / margin, high: high * margin, logarithmic: true, ticks }
    }

    /// For the direction in which bars are listed.
    pub(super) fn blank() -> Self {
        Self { low: 0.0, high: 1.0, logarithmic: false, ticks: Vec::new() }
    }
}

impl Ranged for Axis {
    type FormatOption = DefaultFormatting;
    type ValueType = f64;

    /// What lies beyond the axis is put at its end.
    fn map(&self, value: &f64, (start, end): (i32, i32)) -> i32 {
        let scale = |value: f64| if self.logarithmic { value.ln() } else { value };
        let share = (scale(*value) - scale(self.low)) / (scale(self.high) - scale(self.low));
        start + (share.clamp(0.0, 1.0) * f64::from(end - start)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        if hint.weight().allow_light_points() { Vec::new() } else { self.ticks.clone() }
    }

    fn range(&self) -> Range<f64> {
        self.low..self.high
    }
}

pub(super) fn tick_label(value: &f64) -> String {
    let plain =
        |value: f64| format!("{value:.5}").trim_end_matches('0').trim_end_matches('.').to_owned();
    match *value {
        0.0 => "0".into(),
        0.001..100_000.0 => plain(*value),
        100_000.0..1e6 => format!("{:.0}k", value / 1e3),
        1e6..1e9 if value % 1e4 == 0.0 => plain(value / 1e6) + "M",
        _ => format!("{value:.2e}"),
    }
}
