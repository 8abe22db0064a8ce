//! The outputs here are made up, in the shapes that the tools' sources write.
#![allow(clippy::unwrap_used, clippy::panic)]

mod bundles;
mod calls;
mod damage;
mod forks;
mod outputs;
mod reading;
mod unread;

use proptest::test_runner::{Config, RngSeed};

fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
