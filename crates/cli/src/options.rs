//! Options and value ranges that several subcommands share.

use std::time::Duration;

use jiff::SignedDuration;
use pocketbench_device::{Limits, Selector};
use pocketbench_protocol::{Engine, InvalidName};

use crate::{console, interrupt};

pub(crate) const DEFAULT_GEN_TOKENS: &str = "96";
/// Long enough for a slow engine to read a long prompt on a slow phone.
const DEFAULT_TIMEOUT_SECONDS: u32 = 600;
/// Most phones have four fast cores, and the slow ones hold back the rest.
const DEFAULT_THREADS: u32 = 4;
/// Beyond any model's context; it keeps a slip of the finger from exhausting memory.
const MOST_TOKENS: u32 = 1 << 20;
const LONGEST_BUDGET: Duration = Duration::from_secs(100 * 60 * 60);

#[derive(clap::Args)]
pub(crate) struct Target {
    /// `host`, a serial number, `adb` for the only attached device, or `all` attached devices
    #[arg(long, default_value = "host", overrides_with = "device")]
    pub(crate) device: Selector,

    /// Give up on a runner that makes no new token or answer for this long
    #[arg(long, value_name = "SECONDS", default_value_t = DEFAULT_TIMEOUT_SECONDS, value_parser = count::<86_400>)]
    timeout: u32,
}

impl Target {
    pub(crate) fn limits(&self) -> Limits {
        limits(self.timeout)
    }
}

pub(crate) fn default_limits() -> Limits {
    limits(DEFAULT_TIMEOUT_SECONDS)
}

fn limits(seconds: u32) -> Limits {
    Limits { timeout: Duration::from_secs(seconds.into()), interrupted: interrupt::flag() }
}

/// The thread counts to use on so many cores, with a warning for any that they are too few for.
pub(crate) fn threads_on(cores: u32, asked: &[u32]) -> Vec<u32> {
    for threads in asked.iter().filter(|&&threads| threads > cores) {
        console::warn(format_args!(
            "{threads} threads on {cores} cores will wait for each other and run slowly: \
             use --threads {cores} or fewer"
        ));
    }
    if asked.is_empty() { vec![default_threads(cores)] } else { asked.to_vec() }
}

pub(crate) fn default_threads(cores: u32) -> u32 {
    DEFAULT_THREADS.min(cores).max(1)
}

pub(crate) fn is_all(engine: &Engine) -> bool {
    engine.as_str() == "all"
}

/// Also takes the projects' own spellings, `llama.cpp` and `mistral.rs`.
pub(crate) fn engine(text: &str) -> Result<Engine, InvalidName> {
    text.replace('.', "").parse().or_else(|_| text.parse())
}

pub(crate) fn threads(text: &str) -> Result<u32, String> {
    count::<512>(text)
}

pub(crate) fn tokens(text: &str) -> Result<u32, String> {
    count::<MOST_TOKENS>(text)
}

pub(crate) fn count<const MOST: u32>(text: &str) -> Result<u32, String> {
    whole_number(text, 1, MOST)
}

pub(crate) fn up_to<const MOST: u32>(text: &str) -> Result<u32, String> {
    whole_number(text, 0, MOST)
}

pub(crate) fn budget(text: &str) -> Result<Duration, &'static str> {
    let span = text.trim().to_ascii_lowercase().parse::<SignedDuration>().ok();
    (span.and_then(|span| Duration::try_from(span).ok()))
        .filter(|span| (Duration::from_secs(1)..=LONGEST_BUDGET).contains(span))
        .ok_or("give a time with its unit, from 1s to 100h, such as 90s, 10m or 1h30m")
}

fn whole_number(text: &str, least: u32, most: u32) -> Result<u32, String> {
    if text.trim().len() == 3 && text.trim().starts_with('0') {
        return Err("a comma separates the values of a list: write 1,024 as 1024".into());
    }
    let number = text.trim().parse().ok().filter(|number| (least..=most).contains(number));
    number.ok_or_else(|| format!("give a whole number from {least} to {most}"))
}

/// A list without its repeats, in the order given.
pub(crate) fn distinct<T: PartialEq>(values: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for value in values {
        if !kept.contains(&value) {
            kept.push(value);
        }
    }
    kept
}

/// Every pair of two lists.
pub(crate) fn product<'a, A, B>(
    first: &'a [A],
    second: &'a [B],
) -> impl Iterator<Item = (&'a A, &'a B)> {
    first.iter().flat_map(move |a| second.iter().map(move |b| (a, b)))
}
