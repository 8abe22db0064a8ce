//! Tries again after the failures that may pass.

use std::thread;
use std::time::Duration;

use anyhow::{Error, Result};

/// Failures in a row that got no further. Enough to ride out a blip, few enough to report an outage soon.
pub(super) const ATTEMPTS: u32 = 4;

pub(super) enum Setback {
    /// The network or the server faltered.
    Passing(Error),
    /// The same, but further into a download than ever before. That can happen only so often, so it
    /// doesn't count against the attempts.
    Advanced,
    Final(Error),
}

impl<E: Into<Error>> From<E> for Setback {
    fn from(error: E) -> Setback {
        Setback::Final(error.into())
    }
}

pub(super) fn retry<T>(
    first_backoff: Duration,
    mut attempt: impl FnMut() -> Result<T, Setback>,
) -> Result<T> {
    let mut failures = 0;
    loop {
        match attempt() {
            Ok(value) => return Ok(value),
            Err(Setback::Final(error)) => return Err(error),
            Err(Setback::Advanced) => failures = 0,
            Err(Setback::Passing(error)) => {
                failures += 1;
                anyhow::ensure!(
                    failures < ATTEMPTS,
                    "{error:#} ({ATTEMPTS} attempts): check the network and HF_ENDPOINT, then run again to resume"
                );
                thread::sleep(first_backoff * (1 << (failures - 1)));
            }
        }
    }
}
