//! Medians, and 95% intervals on logarithms: timing noise scales with the figure.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, StudentsT};

/// The confidence of every interval that is shown.
const CONFIDENCE: f64 = 0.95;
/// An interval that reaches further than 40% below a figure and 65% above says next to nothing of it.
const MOST_USABLE_NOISE: f64 = 0.5;
/// A round is an outlier if it is this many times the others, or they are this many times it. Any
/// lower, and plain noise of 20% passes for one often enough to raise false alarms.
const OUTLYING_FACTOR: f64 = 1.6;
/// And if it lies this many of their standard deviations from them.
const OUTLYING_DEVIATIONS: f64 = 8.0;
/// A difference of under 3% decides nothing about what to ship. It is a factor, so that a tie
/// holds whichever figure comes first.
pub const TIE: f64 = 1.03;
/// Nobody runs more, so a larger estimate is no advice.
const MOST_ROUNDS: u32 = 10_000;

/// One speed as a multiple of another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename = "Change", expecting = "struct Change")]
pub struct Ratio {
    #[serde(rename = "ratio")]
    pub estimate: f64,
    /// At 95%, from rounds. One round gives none.
    pub interval: Option<(f64, f64)>,
}

/// What a ratio's interval says of the first figure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Higher,
    Lower,
    /// The interval includes 1, and lies within 3% of it.
    Tie,
    /// The interval includes 1, and is wider.
    Inconclusive,
    NoInterval,
}

impl Ratio {
    pub fn outcome(&self) -> Outcome {
        match self.interval {
            None => Outcome::NoInterval,
            Some((low, _)) if low > 1.0 => Outcome::Higher,
            Some((_, high)) if high < 1.0 => Outcome::Lower,
            Some((low, high)) if low * TIE >= 1.0 && high <= TIE => Outcome::Tie,
            Some(_) => Outcome::Inconclusive,
        }
    }
}

/// The geometric mean of first / second over independent pairs, with Student's t interval.
///
/// `None` if there is no pair, or if any figure isn't positive and finite: leaving such a pair out
/// would bias the rest.
pub fn paired_ratio(pairs: &[(f64, f64)]) -> Option<Ratio> {
    let logs = pairs.iter().map(|&(first, second)| log(first).zip(log(second)));
    let (first, second): (Vec<f64>, Vec<f64>) = logs.collect::<Option<_>>()?;
    Difference::paired(&first, &second)?.ratio()
}

/// The difference of two means of logarithms.
#[derive(Clone, Debug, PartialEq)]
pub struct Difference {
    centre: f64,
    /// One for pairs, and two for independent sets.
    spreads: Vec<Spread>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Spread {
    variance: f64,
    count: u32,
}

impl Difference {
    pub fn paired(first: &[f64], second: &[f64]) -> Option<Self> {
        let each: Vec<f64> = first.iter().zip(second).map(|(a, b)| a - b).collect();
        Some(Self { centre: mean(&each)?, spreads: vec![Spread::of(&each)?] })
    }

    pub fn welch(first: &[f64], second: &[f64]) -> Option<Self> {
        let spreads = vec![Spread::of(first)?, Spread::of(second)?];
        Some(Self { centre: mean(first)? - mean(second)?, spreads })
    }

    pub fn ratio(&self) -> Option<Ratio> {
        self.ratio_at(CONFIDENCE)
    }

    pub fn ratio_at(&self, confidence: f64) -> Option<Ratio> {
        let exp = |log: f64| Some(log.exp()).filter(|value| value.is_finite() && *value > 0.0);
        let interval = welch_half_width(&self.spreads, confidence)
            .and_then(|half| exp(self.centre - half).zip(exp(self.centre + half)));
        Some(Ratio { estimate: exp(self.centre)?, interval })
    }

    /// The first set's share of the variance, if the sets are independent and have any.
    pub fn first_share(&self) -> Option<f64> {
        let [first, second] = self.spreads.as_slice() else {
            return None;
        };
        Some(first.of_mean() / (first.of_mean() + second.of_mean()))
            .filter(|share| share.is_finite())
    }

    /// Welch's test, or Student's for pairs. It takes two values on each side.
    ///
    /// A few values can make unlike variances look alike, which overstates the degrees of freedom.
    /// So they are held to those that a `usual_share`, known from more data, would give.
    pub fn test(&self, usual_share: Option<f64>) -> Option<Test> {
        let (error, mut freedom) = error_and_freedom(&self.spreads)?;
        if let (Some(share), [first, second]) = (usual_share, self.spreads.as_slice()) {
            freedom = freedom.min((first.weight(share) + second.weight(1.0 - share)).recip());
        }
        Some(Test { centre: self.centre, error, t: StudentsT::new(0.0, 1.0, freedom).ok()? })
    }

    /// How many values the smaller set has.
    pub fn fewest(&self) -> u32 {
        self.spreads.iter().map(|spread| spread.count).min().unwrap_or(0)
    }

    /// The same centre and variances, from so many values on each side or more.
    pub fn with_at_least(&self, rounds: u32) -> Self {
        let mut longer = self.clone();
        longer.spreads.iter_mut().for_each(|spread| spread.count = spread.count.max(rounds));
        longer
    }

    /// The fewest values on each side with which the same centre and variances give a verdict.
    pub fn rounds_to_settle(&self) -> Option<u32> {
        let settles = |rounds: u32| {
            self.with_at_least(rounds).ratio().is_some_and(|ratio| {
                !matches!(ratio.outcome(), Outcome::Inconclusive | Outcome::NoInterval)
            })
        };
        let rounds: Vec<u32> = (2..=MOST_ROUNDS).collect();
        rounds.get(rounds.partition_point(|&rounds| !settles(rounds))).copied()
    }
}

impl Spread {
    fn of(values: &[f64]) -> Option<Self> {
        let centre = mean(values)?;
        let squares = values.iter().map(|value| (value - centre).powi(2)).sum::<f64>();
        Some(Self { variance: squares / (values.len() as f64 - 1.0), count: count(values) })
    }

    fn of_mean(&self) -> f64 {
        self.variance / f64::from(self.count)
    }

    /// Its term in Satterthwaite's sum, if it has this share of the variance.
    fn weight(&self, share: f64) -> f64 {
        share.powi(2) / (f64::from(self.count) - 1.0)
    }
}

/// A one-sided test of whether a difference is above nothing.
pub struct Test {
    centre: f64,
    error: f64,
    t: StudentsT,
}

impl Test {
    pub fn p_value(&self) -> f64 {
        match self.centre / self.error {
            score if score.is_finite() => self.t.sf(score),
            _ if self.centre > 0.0 => 0.0,
            _ => 1.0,
        }
    }

    /// The least difference that is significant at this level.
    pub fn least_significant(&self, level: f64) -> f64 {
        self.t.inverse_cdf(1.0 - level) * self.error
    }
}

/// Holm's adjusted p-values, in the order given.
pub fn holm(p_values: &[f64]) -> Vec<f64> {
    let mut ranked: Vec<(usize, f64)> = p_values.iter().copied().enumerate().collect();
    ranked.sort_by(|a, b| a.1.total_cmp(&b.1));
    let mut highest = 0.0;
    for (rank, (_, p)) in ranked.iter_mut().enumerate() {
        highest = (*p * (p_values.len() - rank) as f64).min(1.0).max(highest);
        *p = highest;
    }
    ranked.sort_by_key(|(place, _)| *place);
    ranked.into_iter().map(|(_, p)| p).collect()
}

/// The standard error, and Satterthwaite's degrees of freedom, which for one spread are Student's.
fn error_and_freedom(spreads: &[Spread]) -> Option<(f64, f64)> {
    if spreads.iter().any(|spread| spread.count < 2) {
        return None;
    }
    let variance: f64 = spreads.iter().map(Spread::of_mean).sum();
    let weight = |spread: &Spread| spread.weight(spread.of_mean() / variance);
    let freedom = match spreads {
        [_, _, ..] if variance != 0.0 => spreads.iter().map(weight).sum::<f64>().recip(),
        _ => f64::from(spreads.first()?.count - 1),
    };
    Some((variance.sqrt(), freedom))
}

fn welch_half_width(spreads: &[Spread], confidence: f64) -> Option<f64> {
    let (error, freedom) = error_and_freedom(spreads)?;
    Some(StudentsT::new(0.0, 1.0, freedom).ok()?.inverse_cdf(confidence.midpoint(1.0)) * error)
}

/// `None` unless the figure is positive and finite.
pub fn log(figure: f64) -> Option<f64> {
    Some(figure.ln()).filter(|log| log.is_finite())
}

/// As a summary stores it.
pub fn count(items: impl IntoIterator) -> u32 {
    u32::try_from(items.into_iter().count()).unwrap_or(u32::MAX)
}

pub fn mean(values: &[f64]) -> Option<f64> {
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}

pub fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    middle(&values).map(|(low, high)| low.midpoint(high))
}

pub fn middle<T: Copy>(sorted: &[T]) -> Option<(T, T)> {
    let last = sorted.len().checked_sub(1)?;
    Some((*sorted.get(last / 2)?, *sorted.get(last.div_ceil(2))?))
}

/// Half the width of the 95% interval of the median of independent values. It takes two.
///
/// A median strays further than a mean, by up to a quarter, so Student's interval is widened. In
/// simulation it then holds the truth 95 to 96% of the time, for 2 to 40 values.
pub fn median_noise(values: &[f64]) -> Option<f64> {
    let count = values.len() as f64;
    let widening = 1.0 + 0.25 * (count - 3.0).max(0.0) / (count + 1.0);
    Some(widening * welch_half_width(&[Spread::of(values)?], CONFIDENCE)?)
}

/// The mean of a series whose neighbours are alike, such as a text's tokens, and its 95% interval.
/// That comes from the means of stretches, which are long enough to be nearly independent.
pub fn mean_of_series(values: &[f64]) -> Option<(f64, Option<(f64, f64)>)> {
    const MOST_STRETCHES: usize = 20;
    const SHORTEST_STRETCH: usize = 16;
    let (whole, count) = (mean(values)?, (values.len() / SHORTEST_STRETCH).min(MOST_STRETCHES));
    let edge = |stretch| stretch * values.len() / count;
    let means = Vec::from_iter((0..count).filter_map(|at| mean(&values[edge(at)..edge(at + 1)])));
    let half = Spread::of(&means).and_then(|spread| welch_half_width(&[spread], CONFIDENCE));
    Some((whole, half.map(|half| (whole - half, whole + half))))
}

/// The noise of a median over cases, from that same median in each round.
pub fn noise_over_cases(rounds: impl Iterator<Item = Vec<f64>>) -> Option<f64> {
    median_noise(&Vec::from_iter(rounds.filter_map(|cases| log(median(cases)?))))
}

/// There is at most one: two rounds that stall are how the cell runs.
pub fn outlier(logs: &[f64]) -> Option<usize> {
    let middle = median(logs.to_vec()).filter(|_| logs.len() > 2)?;
    let distances = logs.iter().map(|log| (log - middle).abs());
    let (place, _) = distances.enumerate().max_by(|a, b| a.1.total_cmp(&b.1))?;
    let mut others = logs.to_vec();
    let suspect = others.remove(place);
    let centre = mean(&others)?;
    let squares: f64 = others.iter().map(|log| (log - centre).powi(2)).sum();
    let deviation = (squares / (others.len() - 1) as f64).sqrt();
    let least = OUTLYING_FACTOR.ln().max(OUTLYING_DEVIATIONS * deviation);
    ((suspect - centre).abs() > least).then_some(place)
}

pub fn is_usable(noise: f64) -> bool {
    noise <= MOST_USABLE_NOISE
}
