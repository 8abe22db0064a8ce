//! One test binary, so that the crate is linked once.
#![cfg(test)]

mod backfill;
mod details;
mod documents;
mod energy;
mod escaping;
mod intervals;
mod marks;
mod merging;
mod metrics;
mod ratios;
mod reading;
mod records;
mod rows;
mod schema;
mod slowdown;
mod stages;
mod tables;
mod tears;
mod tokens;
mod topics;
mod workloads;

use proptest::test_runner::{Config, RngSeed};

fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
