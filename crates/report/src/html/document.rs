//! One page: each decision with its trade-off, each device's charts, then the tables.

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use itertools::Itertools;
use minijinja::{Value, context};
use pocketbench_results::{Summary, repeats, visible};
use sha2::{Digest, Sha256};

use super::blocks::{self, all_visible};
use super::chart::figure::Figure;
use super::choices::Choices;
use super::draw::palette::{self, Hues};
use super::{chart, draw, template};
use crate::SizeUnit;
use crate::page::figures::figure;
use crate::page::marks::Marks;
use crate::page::{self, Block, Show};
use crate::recommend::{Decision, Margin, text};

/// With more rows, a device's charts and tables start folded.
const MOST_UNFOLDED: usize = 24;
/// With more decisions, only the first starts open.
const MOST_OPEN_DECISIONS: usize = 2;

struct Page<'a> {
    choices: Choices,
    hues: Hues,
    marks: Marks<'a>,
}

pub(crate) fn page(rows: &[&Summary], decisions: &[Decision], show: &Show) -> Result<String> {
    let page =
        Page { choices: Choices::among(rows), hues: Hues::among(rows), marks: Marks::among(rows) };
    let mut charts = Vec::new();
    for (mut figures, device) in chart::by_device(rows) {
        // Each decision has its own.
        figures.retain(|figure| !figure.slug.starts_with(chart::MEMORY));
        let figures: Vec<_> = figures.iter().map(|figure| page.chart(figure)).try_collect()?;
        let (heading, shared) = (visible(&device.heading), device.shared.as_deref().map(visible));
        let facts = facts(&Vec::from_iter(device.rows.iter().map(|labelled| labelled.row)));
        charts.extend((!figures.is_empty()).then(|| context! { heading, facts, shared, figures }));
    }
    let devices = page::of_devices(rows, show, SizeUnit::default());
    let own = devices.iter().filter_map(|(rows, blocks)| page.section(blocks, facts(rows)));
    let across = page.section(&page::across_devices(rows, show), String::new());
    let each = decisions.iter().zip(text::requirements(decisions)).enumerate();
    let cards = each.map(|(index, (decision, holds_for))| {
        let open = index == 0 || decisions.len() <= MOST_OPEN_DECISIONS;
        anyhow::Ok(context! { open, holds_for => visible(&holds_for), ..page.decision(decision)? })
    });
    // A browser hashes the text after it has turned a checkout's CRLF into LF.
    let style = (palette::css() + include_str!("templates/page.css")).replace('\r', "");
    let script = [include_str!("templates/sort.js"), include_str!("templates/filter.js")];
    let script = script.concat().replace('\r', "");
    let values = context! {
        row_count => rows.len(),
        device_count => page::devices::sections(rows).len(),
        dates => dates(rows),
        filters => page.choices.filters(),
        unfolded => rows.len() <= MOST_UNFOLDED,
        style_hash => hash(&style),
        script_hash => hash(&script),
        style => Value::from_safe_string(style),
        script => Value::from_safe_string(script),
        decisions => cards.collect::<Result<Vec<_>>>()?,
        left_out => text::left_out(rows, decisions),
        charts,
        tables => Vec::from_iter(own.chain(across)),
    };
    template::fill(template::PAGE, values)
}

impl Page<'_> {
    fn decision(&self, decision: &Decision) -> Result<Value> {
        let route = decision.subject().map(|route| {
            let fit = &decision.fits[route.place];
            let unmeasured = fit.misses.iter().filter(|miss| miss.factor.is_none());
            let figures = decision.figures_of(route).into_iter();
            context! {
                model => visible(&decision.rows[route.place].cell.model_name()),
                engine => visible(route.engine.as_str()),
                settings => visible(&route.all_settings),
                figures => Vec::from_iter(figures.map(|(name, value)| [name.into(), visible(&value)])),
                margins => Vec::from_iter(fit.margins.iter().map(margin)),
                misses => Vec::from_iter(unmeasured.map(|miss| visible(&miss.text))),
                marks => visible(&route.marks.join(", ")),
            }
        });
        let trade_off = chart::trade_off(decision, &self.marks, &self.hues);
        Ok(context! {
            route,
            ships => decision.advice.ship.is_some(),
            facts => facts(&decision.rows),
            runner_up => decision.runner_up().as_deref().map(visible),
            doubts => all_visible(&decision.doubts),
            table => blocks::values(&decision.table(&self.marks, true), &self.choices),
            rule => visible(&decision.rule().join(" ")),
            chart => trade_off.map(|figure| self.chart(&figure)).transpose()?,
        })
    }

    fn chart(&self, figure: &Figure) -> Result<Value> {
        let svg = Value::from_safe_string(draw::in_page(figure, &self.choices)?);
        Ok(context! { title => figure.title, reading => figure.reading, svg })
    }

    fn section(&self, blocks: &[Block], facts: String) -> Option<Value> {
        let [Block::Heading(heading), rest @ ..] = blocks else { return None };
        Some(
            context! { heading => visible(heading), facts, blocks => blocks::values(rest, &self.choices) },
        )
    }
}

/// Its bar ends at the figure, on a scale that has room beyond the limit.
fn margin(margin: &Margin) -> Value {
    let scale = 1.1 * margin.value.max(margin.limit);
    let share = |value: f64| format!("{:.1}%", 100.0 * value / scale);
    context! {
        name => margin.name,
        value => margin.with_unit(margin.value),
        prompt => margin.prompt,
        side => if margin.is_floor { "at least" } else { "at most" },
        limit => margin.with_unit(margin.limit),
        gist => margin.gist() + if margin.is_borderline { ", borderline" } else { "" },
        met => margin.is_met(),
        value_at => share(margin.value),
        limit_at => share(margin.limit),
    }
}

/// What a heading leaves out of a device, and when it was measured.
fn facts(rows: &[&Summary]) -> String {
    let device = rows.first().map(|row| &row.cell.device);
    let soc = device.and_then(|device| device.soc.clone());
    let ram = device.and_then(|device| device.memory_bytes);
    let ram = ram.map(|bytes| format!("{} GiB RAM", figure(bytes.as_mib() / 1024.0)));
    visible(&[soc, ram, dates(rows)].into_iter().flatten().join(" · "))
}

/// An import's date is not its measurement's.
fn dates(rows: &[&Summary]) -> Option<String> {
    let measured = rows.iter().filter(|row| !row.cell.is_imported());
    let days = measured.filter_map(|row| repeats::day(&row.cell.key.run));
    let (first, last) = days.minmax().into_option()?;
    Some(if first == last {
        format!("measured {first}")
    } else {
        format!("measured {first} to {last}")
    })
}

/// As a Content-Security-Policy names the one style or script that it allows.
fn hash(text: &str) -> Value {
    Value::from_safe_string(format!("sha256-{}", BASE64_STANDARD.encode(Sha256::digest(text))))
}
