//! How numbers are written.

use pocketbench_results::stats::is_usable;

/// Stands for a figure that wasn't measured.
pub(crate) const DASH: &str = "-";

/// In characters. With eighths, it tells apart figures that differ by 1% of the longest.
const BAR_WIDTH: usize = 12;
const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];

/// Full from 1 on, and never empty.
pub(super) fn bar(share: f64) -> String {
    let eighths = ((share.clamp(0.0, 1.0) * (8 * BAR_WIDTH) as f64).round() as usize).max(1);
    "█".repeat(eighths / 8) + EIGHTHS[eighths % 8]
}

/// The 95% interval of a figure that has this noise.
pub(crate) fn bounds(value: Option<f64>, noise: Option<f64>) -> Option<(f64, f64)> {
    value.zip(noise).map(|(value, noise)| (value * (-noise).exp(), value * noise.exp()))
}

/// Three significant digits, or a whole number: runs rarely repeat to better than 1%.
pub(crate) fn figure(value: f64) -> String {
    // Each limit is where rounding would gain a digit.
    match value.abs() {
        1e9.. => format!("{value:.2e}"),
        99.95.. => format!("{value:.0}"),
        9.995.. => format!("{value:.1}"),
        0.9995.. => format!("{value:.2}"),
        0.09995.. => format!("{value:.3}"),
        0.009995.. => format!("{value:.4}"),
        0.0009995.. => format!("{value:.5}"),
        0.0 => "0".into(),
        _ => format!("{value:.2e}"),
    }
}

pub(crate) fn figure_or_dash(value: Option<f64>) -> String {
    value.map_or_else(|| DASH.into(), figure)
}

/// Such as `135M` or `1.54B`.
pub(crate) fn parameters(count: Option<u64>) -> String {
    match count {
        None => DASH.into(),
        Some(count @ 999_500_000..) => format!("{}B", figure(count as f64 / 1e9)),
        Some(count) => format!("{}M", figure(count as f64 / 1e6)),
    }
}

pub(crate) fn with_noise(value: f64, noise: Option<f64>) -> String {
    match noise {
        Some(fraction) if !is_usable(fraction) => format!("{} too noisy", figure(value)),
        Some(fraction) => format!("{} ±{}%", figure(value), percent(100.0 * fraction)),
        None => figure(value),
    }
}

/// Such as `1.42 (1.30-1.55)`. A third decimal is added where a bound would otherwise read as 1.
pub(crate) fn with_interval(ratio: f64, interval: Option<(f64, f64)>) -> String {
    let Some((low, high)) = interval else {
        return if ratio < 0.005 { figure(ratio) } else { format!("{ratio:.2}") };
    };
    let digits = if (1.0..1.005).contains(&low) || (0.995..1.0).contains(&high) { 3 } else { 2 };
    let text = |value: f64| {
        if (0.1..10.0).contains(&value) { format!("{value:.digits$}") } else { figure(value) }
    };
    format!("{} ({}-{})", text(ratio), text(low), text(high))
}

/// Of all cores. The CPU's clock ticks more coarsely than the wall's, which can put a share over the whole.
pub(crate) fn cpu_share(percent: f64) -> f64 {
    percent.min(100.0)
}

pub(crate) fn cpu_percent(value: f64) -> String {
    percent(cpu_share(value))
}

/// Two significant digits, and never a bare 0 for something that is only small.
pub(crate) fn percent(value: f64) -> String {
    match value {
        9.95.. => format!("{value:.0}"),
        0.05.. => format!("{value:.1}"),
        _ => "<0.1".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_keep_three_digits_across_a_rounding_boundary() {
        let values = [12345.6, 99.96, 99.94, 9.996, 1.234, 0.5, 0.01234, 0.0004];
        let expected = ["12346", "100", "99.9", "10.0", "1.23", "0.500", "0.0123", "4.00e-4"];
        assert_eq!(values.map(figure), expected);
    }

    #[test]
    fn a_small_ratio_with_no_interval_is_not_rounded_to_nothing() {
        let ratios = [1.5, 0.04, 0.004].map(|ratio| with_interval(ratio, None));
        assert_eq!(ratios, ["1.50", "0.04", "0.00400"]);
    }

    #[test]
    fn percentages_keep_two_digits() {
        assert_eq!([123.4, 9.96, 2.14, 0.01].map(percent), ["123", "10", "2.1", "<0.1"]);
    }
}
