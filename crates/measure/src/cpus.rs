//! `--cpus`: the cores that a runner is held to.

use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use pocketbench_device::{Clock, Device, big_cores, parse_cpu_list};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cpus {
    /// The system's choice. A fixed mask that spans clusters can cost several times the speed.
    Any,
    Big,
    These(Vec<u32>),
}

impl FromStr for Cpus {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.trim().to_ascii_lowercase().as_str() {
            "any" => Ok(Self::Any),
            "big" => Ok(Self::Big),
            list => (parse_cpu_list(list).filter(|cpus| !cpus.is_empty()).map(Self::These))
                .ok_or("give cores such as 4-7 or 0,2, or `big` or `any`"),
        }
    }
}

impl Cpus {
    /// The cores' numbers on this device; none for [`Any`](Self::Any).
    pub(crate) fn on(&self, device: &Device, clocks: &[Clock]) -> Result<Vec<u32>> {
        let (name, cores) = (&device.profile().name, &device.cores());
        ensure!(
            *self == Self::Any || cfg!(target_os = "linux") || device.serial().is_some(),
            "--cpus works only on Linux and Android, and {name} runs {}: leave it out",
            std::env::consts::OS
        );
        match self {
            Self::Any => Ok(Vec::new()),
            Self::Big => big_cores(clocks).with_context(|| {
                format!("the big cores of {name} are unknown, as its clocks aren't read: give --cpus their numbers")
            }),
            Self::These(cpus) => {
                let last = cores.saturating_sub(1);
                ensure!(
                    cpus.iter().all(|cpu| cpu < cores),
                    "{name} has only cores 0 to {last}: give --cpus some of those"
                );
                Ok(cpus.clone())
            }
        }
    }
}

/// Most phones have four fast cores, and the slow ones hold back the rest.
const DEFAULT_THREADS: u32 = 4;

pub fn default_threads(cores: u32) -> u32 {
    DEFAULT_THREADS.min(cores).max(1)
}

/// The warning for more threads than cores.
pub(crate) fn crowding(threads: u32, cores: u32) -> Option<String> {
    (threads > cores).then(|| {
        format!(
            "{threads} threads on {cores} cores will wait for each other and run slowly: \
             use --threads {cores} or fewer"
        )
    })
}
