//! One device's tables.

use pocketbench_protocol::{Row, Status};

use super::figures::DASH;
use super::marks::{Mark, Marks};
use super::medians::{self, case_figures, logit_error, summary_figures};
use super::notes::{self, Notes};
use super::settings::Settings;
use super::topic::{Figures, Source, Topic, numbers};
use super::{
    Block, Column, Show, Table, conditions, distinct, energy, media, placement, precision, prefill,
    resources, slowdown, speculation, tokens,
};

/// An accelerator's memory goes before the last of these, beside RSS.
const SUMMARY_COLUMNS: [&str; 6] =
    ["decode tok/s", "prefill tok/s", "TTFT ms", "load ms", "peak RSS MiB", "CPU %"];
const CASE_COLUMNS: [&str; 5] = ["prompt", "generated", "prefill tok/s", "decode tok/s", "TTFT ms"];

type Topics = fn(&mut Source) -> Vec<Topic>;
const TOPICS: [(Show, Topics); 6] = [
    (Show::Prefill, prefill::topics),
    (Show::Latency, tokens::latency),
    (Show::Position, tokens::positions),
    (Show::Slowdown, slowdown::topics),
    (Show::Speculation, speculation::topics),
    (Show::Media, media::topics),
];

pub(super) fn lay_out(rows: &[&Row], marks: &Marks, show: Show) -> Vec<Block> {
    let mut section =
        Section { rows, marks, settings: Settings::of(rows), notes: Notes::default() };
    let mut blocks = Vec::from_iter(section.settings.shared_line().map(Block::Line));
    let mut legend = Vec::new();
    let shows = |table| show == table || show == Show::All;
    if shows(Show::Summary) {
        blocks.push(Block::Table(section.summary_table()));
        legend.extend(medians::legend(rows));
        if rows.iter().any(|row| logit_error(row).is_some()) {
            legend
                .push("Error is how far the logits are from llama.cpp's on the host's CPU.".into());
        }
    }
    if shows(Show::Cases) {
        let table = section.case_table(show);
        if !table.rows.is_empty() {
            blocks.extend([Block::Line("Medians by case:".into()), Block::Table(table)]);
        }
    }
    if [Show::Summary, Show::Cases, Show::Prefill].into_iter().any(shows) {
        legend.extend(media::caveat(rows));
    }
    for (_, topics) in TOPICS.into_iter().filter(|(topic, _)| shows(*topic)) {
        blocks.extend(section.topic_tables(topics, show != Show::All, &mut legend));
    }
    let proof = |(index, row): (usize, &&Row)| {
        Some(format!("{} {}", section.settings.name(index), placement::proof(row)?))
    };
    let proofs = rows.iter().enumerate().filter_map(proof);
    let mut device: Vec<_> = proofs.chain(conditions::line(rows)).collect();
    if shows(Show::Summary) {
        if energy::has_figure(rows) {
            blocks
                .extend([Block::Line(energy::TITLE.into()), Block::Table(section.energy_table())]);
            legend.push(energy::LEGEND.into());
        } else {
            device.extend(energy::absence(rows));
        }
    }
    let lines = section.notes.into_lines().into_iter().chain(device).chain(distinct(legend));
    let lines = lines.chain(notes::runners(rows));
    let lines: Vec<String> = lines.collect();
    if !lines.is_empty() {
        blocks.push(Block::Notes(lines));
    }
    blocks
}

/// Each row's marks, as its tables show them.
pub(super) fn marks_of_each(rows: &[&Row], marks: &Marks) -> Vec<Vec<Mark>> {
    let section = Section { rows, marks, settings: Settings::of(rows), notes: Notes::default() };
    rows.iter().enumerate().map(|(index, row)| section.marks(index, row)).collect()
}

struct Section<'a> {
    rows: &'a [&'a Row],
    marks: &'a Marks<'a>,
    settings: Settings,
    notes: Notes,
}

impl Section<'_> {
    fn summary_table(&mut self) -> Table {
        let checked = self.rows.iter().any(|row| logit_error(row).is_some());
        let accelerated = self.rows.iter().any(|row| placement::memory(row).is_some());
        let decodes = !self.rows.iter().all(|row| prefill::is_all_of(row));
        let columns = SUMMARY_COLUMNS.into_iter().skip(usize::from(!decodes));
        let beside_rss = columns.len() - 1;
        let figures = self.rows.iter().enumerate().map(|(index, row)| {
            let status = self.notes.status(row).map(|status| vec![status]);
            let figures = status.unwrap_or_else(|| {
                let mut figures = summary_figures(row, decodes, &mut self.notes);
                if accelerated {
                    figures
                        .insert(beside_rss, placement::memory(row).unwrap_or_else(|| DASH.into()));
                }
                figures.extend(checked.then(|| logit_error(row).unwrap_or_else(|| DASH.into())));
                figures
            });
            (index, figures)
        });
        let figures = figures.collect();
        let mut titles: Vec<_> = columns.chain(checked.then_some("error")).collect();
        if accelerated {
            titles.insert(beside_rss, placement::MEMORY_COLUMN);
        }
        self.table(None, numbers(&titles), figures)
    }

    /// Beside the summary table, it has only the cells about which it says more.
    fn case_table(&mut self, show: Show) -> Table {
        let mut figures = Vec::new();
        for (index, row) in self.rows.iter().enumerate() {
            let says_more = row.status == Status::Ok && row.cases.len() > 1;
            if show == Show::All && (!says_more || prefill::is_sweep(row)) {
                continue;
            }
            match self.notes.status(row) {
                Some(status) => figures.push((index, vec![status])),
                None => figures.extend(
                    row.cases.iter().map(|case| (index, case_figures(row, case, &mut self.notes))),
                ),
            }
        }
        self.table(None, numbers(&CASE_COLUMNS), figures)
    }

    fn energy_table(&mut self) -> Table {
        let figures = self.rows.iter().enumerate().filter_map(|(index, row)| {
            Some((index, energy::figures(energy::of(row)?, &mut self.notes)))
        });
        let figures = figures.collect();
        self.table(None, numbers(&energy::COLUMNS), figures)
    }

    fn topic_tables(
        &mut self,
        topics: Topics,
        asked: bool,
        legend: &mut Vec<String>,
    ) -> Vec<Block> {
        let Self { rows, settings, notes, .. } = self;
        let topics = topics(&mut Source { rows, settings, notes, asked });
        let mut blocks = Vec::new();
        for topic in topics.into_iter().filter(|topic| !topic.lines.is_empty()) {
            let rows: Vec<usize> = topic.lines.iter().map(|(index, _)| *index).collect();
            let settings = self.settings.among(&rows);
            let shared = settings.shared_line().map(|line| format!(" ({line})"));
            blocks.push(Block::Line(format!("{}{}:", topic.title, shared.unwrap_or_default())));
            blocks.push(Block::Table(self.table(Some(&settings), topic.columns, topic.lines)));
            legend.extend(topic.legend);
        }
        if asked && blocks.is_empty() {
            blocks.push(Block::Line("No row has figures for this table.".into()));
        }
        blocks
    }

    fn marks(&self, index: usize, row: &Row) -> Vec<Mark> {
        // These meanings hold one row's figures, so each says whose they are.
        let name = self.settings.name(index);
        let own = conditions::marks(row, self.rows)
            .into_iter()
            .chain(resources::marks(row))
            .chain(placement::marks(row))
            .chain(speculation::marks(row))
            .chain(media::marks(row))
            .chain(precision::marks(row));
        let own = own.map(|mark| Mark { meaning: format!("{name}: {}", mark.meaning), ..mark });
        self.marks.of(row).into_iter().chain(own).collect()
    }

    /// Puts each row's settings before its figures, and its marks after them. The settings are
    /// the section's, unless the table has its `own`.
    fn table(
        &mut self,
        own: Option<&Settings>,
        titles: Vec<Column>,
        figures: Vec<Figures>,
    ) -> Table {
        let settings = own.unwrap_or(&self.settings);
        let mut columns = settings.columns();
        columns.extend(titles);
        let width = columns.len();
        let mut rows = Vec::new();
        for (index, figures) in figures {
            let mut row = settings.values(index);
            row.extend(figures);
            row.resize(width, String::new());
            let marks = self.rows.get(index).map(|summary| self.marks(index, summary));
            row.extend(marks.map(|marks| self.notes.marks(marks)));
            rows.push(row);
        }
        if rows.iter().any(|row| row.last().is_some_and(|marks| !marks.is_empty())) {
            columns.push(Column::text("marks"));
        } else {
            rows.iter_mut().for_each(|row| row.truncate(width));
        }
        Table { columns, rows }
    }
}
