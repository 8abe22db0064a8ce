//! The templates, which escape whatever they are given unless it is marked as safe.

use anyhow::{Context, Result};
use minijinja::{AutoEscape, Environment, UndefinedBehavior, Value};

const PAGE: (&str, &str) = ("page.html", include_str!("templates/page.html"));
const CHART: (&str, &str) = ("chart.svg", include_str!("templates/chart.svg"));

pub(super) struct Templates(Environment<'static>);

impl Templates {
    pub(super) fn new() -> Result<Self> {
        let mut all = Environment::new();
        all.set_auto_escape_callback(|_| AutoEscape::Html);
        all.set_undefined_behavior(UndefinedBehavior::Strict);
        all.set_trim_blocks(true);
        all.set_keep_trailing_newline(true);
        for (name, source) in [PAGE, CHART] {
            all.add_template(name, source).with_context(|| format!("cannot read {name}"))?;
        }
        Ok(Self(all))
    }

    pub(super) fn page(&self, values: Value) -> Result<String> {
        self.0.get_template(PAGE.0)?.render(values).context("cannot write the HTML report")
    }

    pub(super) fn chart(&self, values: Value) -> Result<String> {
        self.0.get_template(CHART.0)?.render(values).context("cannot write a chart")
    }
}
