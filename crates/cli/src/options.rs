//! Options and value ranges that several subcommands share.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jiff::SignedDuration;
use pocketbench_device::{Device, Selector};
use pocketbench_measure::{DEFAULT_TIMEOUT, Host, WaitLimits, numbers};

pub(crate) const DEFAULT_GEN_TOKENS: &str = "96";
const LONGEST_BUDGET: Duration = Duration::from_secs(100 * 60 * 60);

#[derive(clap::Args)]
pub(crate) struct Target {
    /// `host`, a serial number, `adb` for the only attached device, or `all` attached devices
    #[arg(long, default_value = "host", overrides_with = "device")]
    pub(crate) device: Selector,

    /// Give up on a runner that makes no new token or answer for this long
    #[arg(long, value_name = "SECONDS", default_value_t = DEFAULT_TIMEOUT.as_secs() as u32, value_parser = numbers::count::<86_400>)]
    timeout: u32,
}

#[derive(Clone, Copy, clap::Args)]
pub(crate) struct Waits {
    /// The longest wait before a case for an adb device to cool down; 0 never waits
    #[arg(long, value_name = "SECONDS", default_value_t = 300, value_parser = numbers::up_to::<86_400>)]
    cooldown: u32,

    /// The longest wait for cooling in a whole run, on each device [default: 9m, and twice the time
    /// that its cases take beyond 6m]
    #[arg(long, value_name = "TIME", value_parser = budget)]
    cooldown_budget: Option<Duration>,

    /// The most times to repeat a case that was throttled, paging or disturbed
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = numbers::up_to::<100>)]
    throttle_repeats: u32,

    /// The longest wait for a device whose connection has dropped
    #[arg(long, value_name = "SECONDS", default_value_t = 120, value_parser = numbers::up_to::<86_400>)]
    reconnect: u32,
}

impl Target {
    /// This machine, and the devices to run on.
    pub(crate) fn open(&self) -> Result<(Arc<Host>, Vec<Device>)> {
        let host = Host::open(seconds(self.timeout))?;
        let devices = pocketbench_device::select(&self.device, &host.home)?;
        Ok((host, devices))
    }
}

impl Waits {
    pub(crate) fn limits(self) -> WaitLimits {
        WaitLimits {
            cooldown: seconds(self.cooldown),
            cooldown_budget: self.cooldown_budget,
            throttle_repeats: self.throttle_repeats,
            reconnect: seconds(self.reconnect),
        }
    }
}

pub(crate) fn seconds(count: u32) -> Duration {
    Duration::from_secs(count.into())
}

pub(crate) fn budget(text: &str) -> Result<Duration, &'static str> {
    let span = text.trim().to_ascii_lowercase().parse::<SignedDuration>().ok();
    (span.and_then(|span| Duration::try_from(span).ok()))
        .filter(|span| (Duration::from_secs(1)..=LONGEST_BUDGET).contains(span))
        .ok_or("give a time with its unit, from 1s to 100h, such as 90s, 10m or 1h30m")
}
