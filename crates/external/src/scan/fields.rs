//! One row of results, whichever format it was in.

use std::collections::BTreeMap;
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;

use crate::tool_test::measured;

/// No tool has a quarter as many.
pub(super) const MOST_COLUMNS: usize = 256;
/// llama-bench's come to about 500. Every row holds a copy of them.
const MOST_NAME_BYTES: usize = 4096;

pub(super) fn check_header(names: &[String], line: usize) -> Result<()> {
    ensure!(
        names.len() <= MOST_COLUMNS
            && names.iter().map(String::len).sum::<usize>() <= MOST_NAME_BYTES,
        "line {line}: over {MOST_COLUMNS} columns, or {MOST_NAME_BYTES} bytes of their names: {AS_WRITTEN}"
    );
    Ok(())
}

/// Values by their column's name in lower case. A reader takes those that it knows.
#[derive(Debug, Default)]
pub(crate) struct Fields(BTreeMap<String, String>);

impl Fields {
    pub(super) fn of(names: &[String], values: Vec<String>) -> Self {
        Self(
            names
                .iter()
                .map(|name| name.to_lowercase())
                .zip(values.into_iter().map(whole))
                .collect(),
        )
    }

    /// Those that are no list or object, spelled as in CSV.
    pub(crate) fn of_json(object: &Value) -> Self {
        let field = |(name, value): (&String, &Value)| {
            let text = match value {
                Value::String(text) => text.trim().into(),
                Value::Bool(on) => u8::from(*on).to_string(),
                Value::Number(number) => whole(number.to_string()),
                _ => return None,
            };
            Some((name.to_lowercase(), text))
        };
        Self(object.as_object().into_iter().flatten().filter_map(field).collect())
    }

    pub(crate) fn and(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }

    /// By name and value.
    pub(crate) fn retain(&mut self, keep: impl Fn(&str, &str) -> bool) {
        self.0.retain(|name, value| keep(name, value));
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub(crate) fn rename(&mut self, from: &str, to: &str) {
        if let Some(value) = self.0.remove(from) {
            self.0.insert(to.into(), value);
        }
    }

    /// Empty if there is none.
    pub(crate) fn text(&mut self, name: &str) -> String {
        self.0.remove(name).unwrap_or_default()
    }

    pub(crate) fn number<T: FromStr>(&mut self, name: &str) -> Result<Option<T>> {
        let text = self.text(name);
        let parsed = (!text.is_empty()).then(|| text.parse()).transpose();
        parsed.map_err(|_| not_a_number(name, &text))
    }

    pub(crate) fn needed<T: FromStr>(&mut self, name: &str) -> Result<T> {
        self.number(name)?.with_context(|| format!("{name} is missing: {AS_WRITTEN}"))
    }

    pub(crate) fn rate(&mut self, name: &str) -> Result<f64> {
        let rate = self.needed(name)?;
        measured(rate).with_context(|| format!("{name} is {rate}, which is no speed: remove it"))
    }

    pub(crate) fn switch(&mut self, name: &str) -> Option<bool> {
        match self.text(name).to_lowercase().as_str() {
            "1" | "true" | "on" => Some(true),
            "0" | "false" | "off" => Some(false),
            _ => None,
        }
    }

    /// Such as `3.56 GiB` or `134.52 M`.
    pub(crate) fn amount(&mut self, name: &str) -> Result<Option<u64>> {
        const UNITS: [(&str, f64); 4] =
            [("MiB", 1_048_576.0), ("GiB", 1_073_741_824.0), ("M", 1e6), ("B", 1e9)];
        let text = self.text(name);
        let in_unit = |(unit, size): (&str, f64)| {
            let number: f64 = text.strip_suffix(unit)?.trim().parse().ok()?;
            Some(number * size)
                .filter(|bytes| (0.0..u64::MAX as f64).contains(bytes))
                .map(|bytes| bytes.round() as u64)
        };
        let amount =
            || UNITS.into_iter().find_map(in_unit).ok_or_else(|| not_a_number(name, &text));
        (!text.is_empty()).then(amount).transpose()
    }

    /// The means in a cell such as `512.3 ± 1.2<br>40.1 ± 0.3`.
    pub(crate) fn means(&mut self, name: &str) -> Result<Vec<f64>> {
        let text = self.text(name);
        let mean = |part: &str| {
            // Consoles garble the sign in many ways, but never into these.
            let in_number =
                |c: char| c.is_ascii_alphanumeric() || " .,'-\u{a0}\u{202f}".contains(c);
            let number = part.split(|c| !in_number(c)).next().unwrap_or_default();
            let mean =
                number.trim().parse().ok().filter(|mean: &f64| mean.is_finite() && *mean >= 0.0);
            mean.ok_or_else(|| not_a_number(name, &text))
        };
        text.split("<br>").map(mean).collect()
    }

    pub(crate) fn rest(self) -> impl Iterator<Item = (String, String)> {
        self.0.into_iter()
    }
}

/// Spreadsheets and data frames write 4 as `4.0`.
fn whole(text: String) -> String {
    text.strip_suffix(".0")
        .filter(|whole| whole.parse::<i64>().is_ok())
        .map(String::from)
        .unwrap_or(text)
}

pub(crate) const AS_WRITTEN: &str = "give the output as the tool wrote it";

fn not_a_number(name: &str, text: &str) -> anyhow::Error {
    let shown: String = text.chars().take(40).collect();
    anyhow!("{name} is {shown:?}, which is not a number that it can be: {AS_WRITTEN}")
}
