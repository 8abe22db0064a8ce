//! From two models' probabilities to the figures of quality.

use pocketbench_protocol::Prediction;
use pocketbench_results::{Quality, QualityIntervals, stats};

/// `expected` is the reference's, and empty if there is none.
pub(super) fn measure(expected: &[Prediction], actual: &[Prediction]) -> Quality {
    let pairs = || expected.iter().zip(actual);
    let mean = |values: Vec<f64>, scale: fn(f64) -> f64| {
        let (mean, interval) = stats::mean_of_series(&values).unzip();
        (mean.map(scale), interval.flatten().map(|(low, high)| (scale(low), scale(high))))
    };
    let agrees =
        |(expected, actual): (&Prediction, &Prediction)| u8::from(expected.top == actual.top);
    let kl = mean(pairs().map(divergence).collect(), |kl| kl.max(0.0));
    let top = mean(pairs().map(agrees).map(f64::from).collect(), |share| share.clamp(0.0, 1.0));
    let perplexity = mean(actual.iter().map(|step| -f64::from(step.next)).collect(), f64::exp);
    Quality {
        kl_divergence: kl.0,
        same_top: top.0,
        perplexity: perplexity.0,
        tokens: stats::count(actual),
        intervals: QualityIntervals {
            kl_divergence: kl.1,
            same_top: top.1,
            perplexity: perplexity.1,
        },
        ..Quality::default()
    }
}

/// Each unlikely token that was drawn stands for a grain of probability, so the sum has no bias. The
/// likeliest tokens alone would give too little.
fn divergence((expected, actual): (&Prediction, &Prediction)) -> f64 {
    let term = |(&expected, &actual): (&f32, &f32)| {
        f64::from(expected).exp().max(Prediction::GRAIN) * f64::from(expected - actual)
    };
    expected.asked.iter().zip(&actual.asked).map(term).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn step(top: u32, probabilities: [f32; 2]) -> Prediction {
        let asked = probabilities.map(f32::ln);
        Prediction { top: Some(top), next: asked[0], asked: asked.into(), drawn: Vec::new() }
    }

    #[test]
    fn the_figures_are_means_over_tokens_with_the_reference_first() {
        let expected = vec![step(0, [0.75, 0.25]); 64];
        let actual = Vec::from_iter(
            (0..64).map(|at| if at < 16 { step(1, [0.25, 0.75]) } else { step(0, [0.75, 0.25]) }),
        );
        let found = measure(&expected, &actual);
        let (kl, perplexity) = (found.kl_divergence.unwrap(), found.perplexity.unwrap());
        assert!((kl - 3_f64.ln() / 8.0).abs() < 1e-6, "{kl}");
        assert!((perplexity - 4.0 / 3_f64.powf(0.75)).abs() < 1e-6, "{perplexity}");
        assert_eq!((found.same_top, found.tokens), (Some(0.75), 64));
        assert_eq!(found.intervals.same_top, Some((0.0, 1.0)));

        let alone = measure(&[], &actual[..20]);
        assert_eq!((alone.kl_divergence, alone.intervals.perplexity), (None, None));
    }
}
