//! The templates, which escape whatever they are given unless it is marked as safe.

use anyhow::{Context, Result};
use minijinja::{AutoEscape, Environment, UndefinedBehavior, Value};

pub(super) const PAGE: &str = include_str!("templates/page.html");
pub(super) const CHART: &str = include_str!("templates/chart.svg");

pub(super) fn fill(template: &str, values: Value) -> Result<String> {
    let mut environment = Environment::new();
    environment.set_auto_escape_callback(|_| AutoEscape::Html);
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_trim_blocks(true);
    environment.set_keep_trailing_newline(true);
    environment.render_str(template, values).context("cannot write the report's markup")
}
