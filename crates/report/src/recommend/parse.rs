//! Limits as people write them.

use anyhow::{Context, Result, ensure};
use pocketbench_protocol::Bytes;

const HOW: &str = "give a number and a unit, such as 1.5GB or 800MiB (kB, MB and GB are powers of \
                   1000; KiB, MiB and GiB of 1024)";

/// Sizes are answered in the one that the user typed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SizeUnit {
    pub(crate) symbol: &'static str,
    bytes: u64,
}

const MIB: SizeUnit = SizeUnit { symbol: "MiB", bytes: 1 << 20 };
const UNITS: [SizeUnit; 9] = [
    SizeUnit { symbol: "B", bytes: 1 },
    SizeUnit { symbol: "kB", bytes: 1_000 },
    SizeUnit { symbol: "MB", bytes: 1_000_000 },
    SizeUnit { symbol: "GB", bytes: 1_000_000_000 },
    SizeUnit { symbol: "TB", bytes: 1_000_000_000_000 },
    SizeUnit { symbol: "KiB", bytes: 1 << 10 },
    MIB,
    SizeUnit { symbol: "GiB", bytes: 1 << 30 },
    SizeUnit { symbol: "TiB", bytes: 1 << 40 },
];

impl Default for SizeUnit {
    fn default() -> Self {
        MIB
    }
}

impl SizeUnit {
    pub(crate) fn count(self, size: Bytes) -> f64 {
        size.0 as f64 / self.bytes as f64
    }
}

/// Reads a limit on a speed or a time.
pub fn parse_limit(text: &str) -> Result<f64> {
    let limit = text.trim().parse::<f64>().ok().filter(|limit| limit.is_finite() && *limit > 0.0);
    limit.context("give a number above 0 with no unit, such as 10")
}

/// Reads `1500`, `1500ms` or `1.5s`, as milliseconds.
pub fn parse_millis(text: &str) -> Result<f64> {
    let text = text.trim().to_ascii_lowercase();
    let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let scale = match &text[number.len()..] {
        "" | "ms" => Some(1.0),
        "s" => Some(1000.0),
        _ => None,
    };
    let millis = scale.zip(parse_limit(number).ok()).map(|(scale, count)| scale * count);
    millis.filter(|ms| ms.is_finite()).context("give a time above 0, such as 1500, 1500ms or 1.5s")
}

/// Reads `1.5GB`, `1.5 GiB`, `800mb` or `2G`. Units with an `i` are powers of 1024, and the others
/// of 1000. A bare number is refused: `1500` is more likely to mean megabytes than bytes.
pub fn parse_size(text: &str) -> Result<(Bytes, SizeUnit)> {
    let text = text.trim();
    let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let typed = &text[number.len()..];
    let is_typed = |unit: &SizeUnit| {
        let spellings = [unit.symbol, unit.symbol.trim_end_matches('B')];
        !typed.is_empty() && spellings.iter().any(|spelling| spelling.eq_ignore_ascii_case(typed))
    };
    let unit = UNITS.into_iter().find(is_typed).context(HOW)?;
    let bytes = (number.trim().parse::<f64>().ok().context(HOW)? * unit.bytes as f64).round();
    ensure!(bytes >= 1.0, "a size must be at least one byte");
    ensure!(bytes < u64::MAX as f64, "that is more than any device has");
    Ok((Bytes(bytes as u64), unit))
}
