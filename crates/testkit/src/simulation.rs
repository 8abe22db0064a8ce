//! Noise, for the tests of intervals.

use std::f64::consts::TAU;

use proptest::prelude::*;
use proptest::test_runner::{RngAlgorithm, TestRng};

/// Enough that coverage has a standard error of 0.35 points.
const TRIALS: usize = 4000;

/// A log-normal factor, by the Box-Muller transform.
pub fn jitter(rng: &mut TestRng, sd: f64) -> f64 {
    let mut uniform = || (f64::from(rng.next_u32()) + 0.5) / 2_f64.powi(32);
    (sd * (-2.0 * uniform().ln()).sqrt() * (TAU * uniform()).cos()).exp()
}

pub fn coverage(mut covers: impl FnMut(&mut TestRng) -> bool) -> f64 {
    let mut rng = TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]);
    (0..TRIALS).filter(|_| covers(&mut rng)).count() as f64 / TRIALS as f64
}
