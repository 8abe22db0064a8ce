//! An app's limits, as every command that gives a verdict takes them.

use std::path::PathBuf;

use anyhow::{Context, Result};
use pocketbench_measure::home;
use pocketbench_models::Store;
use pocketbench_protocol::Bytes;
use pocketbench_report::{Licence, Limits, SizeUnit, parse_limit, parse_millis, parse_size};

use crate::command;
use crate::suites::Given;

pub(crate) const HEADING: &str = "Limits";

#[derive(clap::Args)]
#[group(id = "limits")]
pub(crate) struct Options {
    /// The largest working set (or peak RSS, for a row that has none), such as 1.5GB or 800MiB
    #[arg(long, value_name = "SIZE", value_parser = parse_size, help_heading = HEADING)]
    max_rss: Option<(Bytes, SizeUnit)>,

    /// The least decode speed, on every prompt
    #[arg(long, value_name = "TOK/S", value_parser = parse_limit, help_heading = HEADING)]
    min_decode: Option<f64>,

    /// The least prefill speed, on every prompt
    #[arg(long, value_name = "TOK/S", value_parser = parse_limit, help_heading = HEADING)]
    min_prefill: Option<f64>,

    /// The longest time to the first token, on every prompt, such as 1500 or 1.5s
    #[arg(long, value_name = "MS", value_parser = parse_millis, help_heading = HEADING)]
    max_ttft: Option<f64>,

    /// The most KL divergence from the full-precision model, such as 0.1; `run` and `tune` then measure it
    #[arg(long, value_name = "NATS", value_parser = parse_nats, help_heading = HEADING)]
    max_kl: Option<f64>,

    /// Only models whose licence is known to allow commercial use
    #[arg(long, help_heading = HEADING)]
    commercial: bool,
}

impl Options {
    pub(crate) fn limits(&self) -> Limits {
        Limits {
            max_rss_bytes: self.max_rss.map(|(size, _)| size),
            size_unit: self.max_rss.map(|(_, unit)| unit).unwrap_or_default(),
            min_decode_tps: self.min_decode,
            min_prefill_tps: self.min_prefill,
            max_ttft_ms: self.max_ttft,
            max_kl: self.max_kl,
            commercial: self.commercial,
        }
    }

    /// `None` if none is set.
    pub(crate) fn if_any(&self) -> Option<Limits> {
        Some(self.limits()).filter(|limits| *limits != Limits::default())
    }
}

/// For a command that reads results.
#[derive(clap::Args)]
pub(crate) struct OrOfSuite {
    /// Take the limits from this suite; any given here replace its own
    #[arg(long, value_name = "NAME|FILE", help_heading = HEADING)]
    suite: Option<PathBuf>,

    #[command(flatten)]
    limits: Options,
}

impl OrOfSuite {
    /// `None` if there is neither a limit nor a suite.
    pub(crate) fn limits(&self, given: &Given) -> Result<Option<Limits>> {
        let Some(name) = &self.suite else { return Ok(self.limits.if_any()) };
        Ok(command::suite(name)?.parts::<Options>(given)?.first().map(Options::limits))
    }
}

fn parse_nats(text: &str) -> Result<f64> {
    parse_limit(text).ok().context("give a number of nats above 0, such as 0.1")
}

pub(crate) fn licences() -> Result<Vec<Licence>> {
    let listings = Store::new(home::find()?).catalog()?.into_iter();
    let licences = listings.map(|listing| Licence {
        model: listing.name,
        licence: listing.licence,
        commercial_use: listing.commercial_use,
    });
    Ok(licences.collect())
}
