use anyhow::{Context, Result};

/// Reads a limit on a speed or a time.
pub fn parse_limit(text: &str) -> Result<f64> {
    let limit = text.trim().parse::<f64>().ok().filter(|limit| limit.is_finite() && *limit > 0.0);
    limit.context("give a number above 0 with no unit, such as 10")
}
