//! Why work on a device ended early, and the limits that can end it.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use pocketbench_protocol::Failure;

#[derive(Debug)]
pub enum Stop {
    /// The runner said so, crashed or hung, or its answer can't be accepted. It makes a row.
    Failed(Failure),
    /// The runner printed something that is no event.
    Garbled(String),
    /// By a signal from outside, as when memory runs out. Another try may succeed.
    Killed(String),
    /// adb was killed under it. Another try may succeed.
    Disconnected(String),
    /// By its [`WorkLimits::deadline`].
    OverTime,
    /// By its [`WorkLimits::interrupted`].
    Interrupted,
    /// No fault of one cell's, so the run ends.
    Fatal(anyhow::Error),
}

#[derive(Clone, Debug)]
pub struct WorkLimits {
    /// The longest wait for a new token or an answer.
    pub timeout: Duration,
    /// Set it to stop the work. It is polled about every 100 ms, as is the next.
    pub interrupted: Arc<AtomicBool>,
    pub deadline: Option<Instant>,
}

impl WorkLimits {
    pub fn check(&self) -> Result<(), Stop> {
        if self.interrupted.load(Ordering::Relaxed) {
            return Err(Stop::Interrupted);
        }
        if self.is_over_time() { Err(Stop::OverTime) } else { Ok(()) }
    }

    pub fn is_over_time(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }
}

impl Stop {
    pub fn failed(message: impl Into<String>) -> Self {
        Self::Failed(Failure::failed(message))
    }

    pub fn unsupported(message: impl Into<String>) -> Self {
        Self::Failed(Failure::unsupported(message))
    }

    /// For an error of the device's own, which must end no more than the cell that met it.
    pub fn of_cell(error: anyhow::Error) -> Self {
        match error.into() {
            Self::Fatal(error) => Self::failed(format!("{error:#}")),
            stop => stop,
        }
    }

    /// What its row says, unless it ends the run.
    pub fn into_failure(self) -> anyhow::Result<Failure> {
        match self {
            Self::Failed(failure) => Ok(failure),
            Self::Fatal(error) => Err(error),
            other => Ok(Failure::failed(other.to_string())),
        }
    }

    /// Sets a failure, which is a row, apart from an error that ends the run.
    pub fn apart<T>(result: Result<T, impl Into<Self>>) -> anyhow::Result<Result<T, Failure>> {
        result.map(Ok).or_else(|stop| stop.into().into_failure().map(Err))
    }
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

/// A reason keeps its kind on its way through code that has only plain errors.
impl From<anyhow::Error> for Stop {
    fn from(error: anyhow::Error) -> Self {
        error
            .downcast()
            .or_else(|error| error.downcast().map(Self::Failed))
            .unwrap_or_else(Self::Fatal)
    }
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failed(failure) => failure.fmt(f),
            Self::Garbled(message) | Self::Killed(message) | Self::Disconnected(message) => {
                f.write_str(message)
            }
            Self::OverTime => f.write_str("out of time"),
            Self::Interrupted => f.write_str("interrupted"),
            Self::Fatal(error) => write!(f, "{error:#}"),
        }
    }
}

impl std::error::Error for Stop {}
