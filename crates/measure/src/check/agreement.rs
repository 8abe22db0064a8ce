//! How far apart two sets of logits are.

use pocketbench_protocol::Logits;
use pocketbench_results::Agreement;

/// The error is relative, so one threshold serves a real model's peaked logits and a synthetic one's
/// flat ones. Each step's mean is taken out first, as softmax ignores it.
pub(crate) fn agreement(expected: &[Logits], actual: &[Logits]) -> Option<Agreement> {
    let (mut noise, mut signal, mut same_top) = (0.0, 0.0, 0);
    for (expected, actual) in expected.iter().zip(actual) {
        let pairs = expected.sample.iter().zip(&actual.sample);
        // A token that the reference forbids is left out; one that only the engine forbids counts as 0.
        let (values, differences): (Vec<_>, Vec<_>) = pairs
            .filter_map(|(e, a)| Some((f64::from((*e)?), f64::from(a.unwrap_or(0.0)))))
            .map(|(e, a)| (e, a - e))
            .unzip();
        signal += squares_about_mean(&values);
        noise += squares_about_mean(&differences);
        same_top += u32::from(expected.top == actual.top);
    }
    let error = Some((noise / signal).sqrt()).filter(|error| error.is_finite())?;
    Some(Agreement { error, steps: expected.len().try_into().ok()?, same_top })
}

fn squares_about_mean(values: &[f64]) -> f64 {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    values.iter().map(|value| (value - mean).powi(2)).sum()
}
