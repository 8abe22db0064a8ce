//! One test binary, so that the crate is linked once.
#![cfg(test)]

mod backfill;
mod browser;
mod charts;
mod chromium;
mod comparing;
mod comparisons;
mod damage;
mod details;
mod documents;
mod energy;
mod escaping;
mod filters;
mod gate_rates;
mod headlines;
mod html;
mod intervals;
mod marks;
mod measured;
mod merging;
mod metrics;
mod misleading;
mod rankings;
mod ratios;
mod reading;
mod recommending;
mod records;
mod rows;
mod schema;
mod slowdown;
mod spreadsheets;
mod stages;
mod tables;
mod tears;
mod tokens;
mod topics;
mod verdicts;
mod workloads;

use proptest::test_runner::{Config, RngSeed};

fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
