//! Every route of an advice as one table, with the figures that it was judged by.

use itertools::Itertools;
use pocketbench_results::memory::Yardstick;
use pocketbench_results::{Metric, Summary, metric};

use super::limits::{KL, MEMORY, memory_of};
use super::{Decision, Route, Standing};
use crate::page::figures::{DASH, figure, with_noise};
use crate::page::marks::{DEVIATION, Marks};
use crate::page::section::Section;
use crate::page::{Block, Column, medians};

const WORST: &str = "A figure that has a limit is the worst prompt's.";

/// A figure as its limit saw it, or else the row's median.
#[derive(Clone, Copy)]
pub(crate) struct Judged {
    pub value: f64,
    pub noise: Option<f64>,
}

/// Its title, and its text for a route.
type Figure<'a> = (Column, Box<dyn Fn(&Route) -> Option<String> + 'a>);

impl Decision<'_> {
    /// What ships, then what else meets the limits, then what doesn't, and last what is ruled out.
    pub(crate) fn ranked(&self) -> Vec<&Route> {
        let runner_up = self.advice.runner_up.as_ref().or(self.advice.closest.as_ref());
        let rank = |route: &&Route| match route.standing {
            Standing::Ship => 0,
            _ if runner_up.is_some_and(|next| next.place == route.place) => 1,
            Standing::MissesLimits => 3,
            Standing::Excluded => 4,
            _ => 2,
        };
        self.advice.routes.iter().sorted_by_key(rank).collect()
    }

    pub(crate) fn judged(&self, route: &Route, metric: Metric) -> Option<Judged> {
        let row = self.rows[route.place];
        let judged = match self.fits[route.place].margin(metric.name) {
            Some(margin) => Judged { value: margin.value, noise: margin.noise },
            None => Judged { value: metric.shown_value(row)?, noise: metric.noise_of(row) },
        };
        row.is_ok().then_some(judged)
    }

    /// In the limits' unit.
    pub(crate) fn memory(&self, route: &Route) -> Option<f64> {
        let row = self.rows[route.place];
        memory_of(row, self.limits.size_unit).value.ok().filter(|_| row.is_ok())
    }

    /// Such as `working set GB`.
    pub(crate) fn memory_title(&self) -> String {
        let unit = self.limits.size_unit;
        let named = self.rows.iter().filter(|row| row.is_ok()).filter_map(|&row| {
            let reading = memory_of(row, unit);
            reading.value.is_ok().then_some((row, reading.name))
        });
        let (rows, names): (Vec<_>, Vec<_>) = named.unzip();
        let plain = Yardstick::among(rows).name();
        let is_plain = names.iter().all(|name| *name == plain);
        format!("{} {}", if is_plain { plain } else { MEMORY.name }, unit.symbol)
    }

    /// The settings that all routes have, the table, and its notes. `in_full` adds each one's reason.
    pub(crate) fn table(&self, marks: &Marks, in_full: bool) -> Vec<Block> {
        let routes = self.ranked();
        let rows: Vec<&Summary> = routes.iter().map(|route| self.rows[route.place]).collect();
        let mut section = Section::brief(&rows, marks);
        let mut figures = self.figures();
        figures.retain(|(_, text)| routes.iter().any(|route| text(route).is_some()));
        let lines = routes.iter().enumerate().map(|(index, route)| {
            let texts = figures.iter().map(|(_, text)| text(route).unwrap_or_else(|| DASH.into()));
            let why = in_full.then(|| route.why());
            (index, texts.chain([self.verdict(route, index, &mut section)]).chain(why).collect())
        });
        let lines = lines.collect();
        let words = ["verdict"].into_iter().chain(in_full.then_some("why")).map(Column::text);
        let columns = figures.iter().map(|(column, _)| column.clone()).chain(words).collect();
        let table = section.table(None, columns, lines);
        section.blocks.extend(section.shared_line().map(Block::Line));
        section.blocks.push(Block::Table(table));
        let margins = || self.fits.iter().flat_map(|fit| &fit.margins);
        let is_worst = |margin: &&super::Margin| !margin.prompt.is_empty();
        let ttft_is_worst = margins().filter(is_worst).any(|of| of.limit_on == metric::TTFT.name);
        section.legend.extend(medians::interval_legend(&rows));
        section.legend.extend(medians::ttft_legend(&rows).filter(|_| !ttft_is_worst));
        section.legend.extend(margins().find(is_worst).map(|_| WORST.into()));
        section.into_blocks(Vec::new())
    }

    fn figures(&self) -> Vec<Figure<'_>> {
        let timed = |metric: Metric| -> Figure {
            let is_ranked = metric.name == self.advice.ranked_by;
            let is_limited = self.fits.iter().any(|fit| fit.margin(metric.name).is_some());
            let is_minor = !is_ranked && !is_limited && metric != metric::TTFT;
            let title = format!("{} {}", metric.name, metric.unit.symbol());
            let text = move |route: &Route| {
                let Judged { value, noise } = self.judged(route, metric)?;
                Some(with_noise(value, noise.filter(|_| is_ranked)))
            };
            (Column::number(&title).minor(is_minor), Box::new(text))
        };
        let expected =
            |route: &Route| route.expected.map(|of| format!("{}/{}", of.passed, of.total));
        vec![
            timed(metric::DECODE),
            timed(metric::PREFILL),
            timed(metric::TTFT),
            (
                Column::number(&self.memory_title()),
                Box::new(|route| self.memory(route).map(figure)),
            ),
            timed(metric::COLD_START),
            (Column::number(KL), Box::new(|route| route.kl_divergence.map(figure))),
            (Column::number("as expected"), Box::new(expected)),
        ]
    }

    /// What its figures don't explain points to a note.
    fn verdict(&self, route: &Route, index: usize, section: &mut Section) -> String {
        let row = self.rows[route.place];
        if let Some(status) = section.notes.status(row) {
            return status;
        }
        let gist = &route.gist;
        match route.standing {
            Standing::Excluded if row.cell.deviates() => {
                section.unmark(index, DEVIATION);
                "answers deviate".into()
            }
            Standing::Excluded => format!("{gist} {}", section.notes.number(route.reason.clone())),
            _ => {
                let unsized_misses =
                    self.fits[route.place].misses.iter().filter(|miss| miss.factor.is_none());
                let notes = unsized_misses.map(|miss| section.notes.number(miss.text.clone()));
                let doubt = self.fits[route.place].could_turn().then(|| "(borderline)".into());
                [gist.clone()].into_iter().chain(notes).chain(doubt).join(" ")
            }
        }
    }
}

impl Route {
    pub(super) fn why(&self) -> String {
        let borderline = self.borderline.iter().map(|limit| format!("borderline: {limit}"));
        [self.reason.clone()].into_iter().chain(borderline).join("; ")
    }
}
