//! The tables that can be asked for, and their names.

use std::str::FromStr;

use anyhow::{Error, Result, anyhow};

/// Which tables a page has. It is parsed from the names that a marker's `show` takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Show {
    Summary,
    Cases,
    Prefill,
    Latency,
    Position,
    Slowdown,
    Speculation,
    Media,
    Models,
    Engines,
    Sizes,
    Accelerators,
    Cpu,
    Energy,
    Bandwidth,
    Devices,
    /// What to ship, and no tables besides its own.
    Recommendation,
    /// What `run` prints. Documents are checked against it, so it never gains a table.
    #[default]
    All,
    /// That, and the comparisons that say more.
    Report,
}

const NAMES: [(&str, Show); 19] = [
    ("summary", Show::Summary),
    ("cases", Show::Cases),
    ("prefill", Show::Prefill),
    ("latency", Show::Latency),
    ("position", Show::Position),
    ("slowdown", Show::Slowdown),
    ("speculation", Show::Speculation),
    ("media", Show::Media),
    ("models", Show::Models),
    ("engines", Show::Engines),
    ("sizes", Show::Sizes),
    ("accelerators", Show::Accelerators),
    ("cpu", Show::Cpu),
    ("energy", Show::Energy),
    ("bandwidth", Show::Bandwidth),
    ("devices", Show::Devices),
    ("recommendation", Show::Recommendation),
    ("all", Show::All),
    ("report", Show::Report),
];

impl Show {
    /// The page has several tables, so each leaves out what the others say.
    pub(super) fn is_several(self) -> bool {
        matches!(self, Self::All | Self::Report)
    }
}

impl FromStr for Show {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let found = NAMES.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
        found.map(|(_, show)| *show).ok_or_else(|| {
            anyhow!("cannot show {text:?}: use {}", NAMES.map(|(name, _)| name).join(", "))
        })
    }
}
