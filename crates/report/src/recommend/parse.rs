//! Limits as people write them.

use anyhow::{Context, Result, ensure};
use pocketbench_protocol::Bytes;

const HOW: &str = "give a number and a unit, such as 1.5GB or 800MiB (kB, MB and GB are powers of \
                   1000; KiB, MiB and GiB of 1024)";
const PREFIXES: [&str; 4] = ["k", "m", "g", "t"];

/// Reads a limit on a speed or a time.
pub fn parse_limit(text: &str) -> Result<f64> {
    let limit = text.trim().parse::<f64>().ok().filter(|limit| limit.is_finite() && *limit > 0.0);
    limit.context("give a number above 0 with no unit, such as 10")
}

/// Reads `1.5GB`, `1.5 GiB`, `800mb` or `2G`. Units with an `i` are powers of 1024, and the others
/// of 1000. A bare number is refused: `1500` is more likely to mean megabytes than bytes.
pub fn parse_size(text: &str) -> Result<Bytes> {
    let text = text.trim().to_ascii_lowercase();
    let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let unit = text.strip_prefix(number).and_then(unit_bytes).context(HOW)?;
    let bytes = (number.trim().parse::<f64>().ok().context(HOW)? * unit).round();
    ensure!(bytes >= 1.0, "a size must be at least one byte");
    ensure!(bytes < u64::MAX as f64, "that is more than any device has");
    Ok(Bytes(bytes as u64))
}

fn unit_bytes(unit: &str) -> Option<f64> {
    if unit == "b" {
        return Some(1.0);
    }
    let unit = unit.strip_suffix('b').unwrap_or(unit);
    let (prefix, base) = unit.strip_suffix('i').map_or((unit, 1000_f64), |prefix| (prefix, 1024.0));
    (1..).zip(PREFIXES).find(|(_, known)| *known == prefix).map(|(power, _)| base.powi(power))
}
