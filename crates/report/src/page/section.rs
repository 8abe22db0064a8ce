//! One device's tables, or those that rank devices.

use pocketbench_protocol::{Row, Status};

use super::figures::DASH;
use super::marks::{self, Mark, Marks};
use super::medians::{self, Layout, case_figures, logit_error};
use super::notes::{self, Notes};
use super::ranking::Contest;
use super::settings::Settings;
use super::topic::{Figures, Source, Topic, numbers};
use super::{
    Block, Column, Show, Table, bandwidth, conditions, cpu, distinct, energy, media, models,
    outside, placement, prefill, sizes, slowdown, speculation, tokens,
};

const CASE_COLUMNS: [&str; 5] = ["prompt", "generated", "prefill tok/s", "decode tok/s", "TTFT ms"];
const NO_FIGURES: &str = "No row has figures for this table.";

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
    let mut section = Section::new(rows, Settings::of(rows, None), marks, !show.is_several());
    let mut blocks = Vec::from_iter(section.settings.shared_line().map(Block::Line));
    let shows = |table| show == table || show.is_several();
    if shows(Show::Summary) {
        blocks.push(Block::Table(section.summary_table()));
        section.legend.extend(medians::legend(rows));
        section.legend.extend(medians::working_set_legend(rows));
        if rows.iter().any(|row| outside::cpu(row).is_some()) {
            section.legend.push(outside::CPU_LEGEND.into());
        }
        if rows.iter().any(|row| logit_error(row).is_some()) {
            section
                .legend
                .push("Error is how far the logits are from llama.cpp's on the host's CPU.".into());
        }
    }
    blocks.extend(section.comparisons(show));
    if shows(Show::Cases) {
        let table = section.case_table();
        if !table.rows.is_empty() {
            blocks.extend([Block::Line("Medians by case:".into()), Block::Table(table)]);
        }
    }
    let prefills = [Show::Models, Show::Engines, Show::Sizes, Show::Accelerators];
    if [Show::Summary, Show::Cases, Show::Prefill].into_iter().chain(prefills).any(shows) {
        section.legend.extend(media::caveat(rows));
    }
    for (_, topics) in TOPICS.into_iter().filter(|(topic, _)| shows(*topic)) {
        blocks.extend(section.topic_tables(topics, Settings::among));
    }
    let proof = |(index, row): (usize, &&Row)| {
        Some(format!("{} {}", section.settings.name(index), placement::proof(row)?))
    };
    let proofs = rows.iter().enumerate().filter_map(proof);
    let mut device: Vec<_> = proofs.chain(conditions::line(rows)).collect();
    if shows(Show::Summary) || show == Show::Energy {
        if energy::has_figure(rows) {
            blocks.extend([
                Block::Line(energy::TITLE.into()),
                Block::Table(section.energy_table(show == Show::Energy)),
            ]);
            section.legend.push(energy::LEGEND.into());
        } else {
            device.extend(energy::absence(rows));
        }
    }
    // A table of cases that has no lines has always gone unremarked, and documents hold that.
    if section.asked && show != Show::Cases && !has_table(&blocks) {
        blocks.push(Block::Line(NO_FIGURES.into()));
    }
    blocks.extend(section.into_notes(device, notes::runners(rows)));
    blocks
}

/// `names` has that of each row's device. Nothing, unless it was `asked` for or has a table.
pub(super) fn across_devices(
    rows: &[&Row],
    names: Vec<String>,
    marks: &Marks,
    asked: bool,
) -> Vec<Block> {
    let mut section = Section::new(rows, Settings::of(rows, Some(names)), marks, asked);
    let tables =
        section.topic_tables(|source| Contest::Devices.topics(source, true), Settings::briefly);
    let mut blocks = vec![Block::Heading("Devices on the same cell".into())];
    if tables.is_empty() {
        blocks.push(Block::Line("No cell has figures from several devices.".into()));
        return if asked { blocks } else { Vec::new() };
    }
    blocks.extend(section.settings.shared_line().map(Block::Line));
    blocks.extend(tables);
    section.legend.extend(media::caveat(rows));
    blocks.extend(section.into_notes(Vec::new(), Vec::new()));
    blocks
}

fn has_table(blocks: &[Block]) -> bool {
    blocks.iter().any(|block| matches!(block, Block::Table(_)))
}

struct Section<'a> {
    rows: &'a [&'a Row],
    /// Those of each row.
    marks: Vec<Vec<Mark>>,
    settings: Settings,
    notes: Notes,
    legend: Vec<String>,
    /// The page is for one table, which was asked for by name.
    asked: bool,
}

impl<'a> Section<'a> {
    fn new(rows: &'a [&'a Row], settings: Settings, marks: &Marks, asked: bool) -> Self {
        let marks = marks.in_section(rows, |index| settings.name(index) + ": ");
        Self { rows, marks, settings, notes: Notes::default(), legend: Vec::new(), asked }
    }

    fn into_notes(self, device: Vec<String>, runners: Vec<String>) -> Option<Block> {
        let lines = [self.notes.into_lines(), device, distinct(self.legend), runners].concat();
        (!lines.is_empty()).then_some(Block::Notes(lines))
    }

    /// The tables that `run` doesn't print. A whole report leaves out those of models and of CPU use,
    /// whose figures are the summary's.
    fn comparisons(&mut self, show: Show) -> Vec<Block> {
        let shows = |table| show == table || show == Show::Report;
        let mut blocks = Vec::new();
        if shows(Show::Sizes) {
            let Self { rows, marks, settings, notes, legend, asked } = self;
            blocks =
                sizes::blocks(&mut Source { rows, settings, notes, asked: *asked }, marks, legend);
        }
        // No speed is printed a third time.
        let mut speeds = blocks.is_empty();
        for (table, contest) in
            [(Show::Engines, Contest::Engines), (Show::Accelerators, Contest::Accelerators)]
        {
            if shows(table) {
                let tables =
                    self.topic_tables(|source| contest.topics(source, speeds), Settings::briefly);
                speeds &= tables.is_empty();
                blocks.extend(tables);
            }
        }
        let topics: Topics = match show {
            Show::Models => models::topics,
            Show::Cpu => cpu::topics,
            Show::Bandwidth | Show::Report => bandwidth::topics,
            _ => return blocks,
        };
        blocks.extend(self.topic_tables(topics, Settings::briefly));
        blocks
    }

    fn summary_table(&mut self) -> Table {
        let checked = self.rows.iter().any(|row| logit_error(row).is_some());
        let layout = Layout::among(self.rows);
        let figures = self.rows.iter().enumerate().map(|(index, row)| {
            let status = self.notes.status(row).map(|status| vec![status]);
            let figures = status.unwrap_or_else(|| {
                let mut figures = layout.figures(row, &mut self.notes);
                figures.extend(checked.then(|| logit_error(row).unwrap_or_else(|| DASH.into())));
                figures
            });
            (index, figures)
        });
        let figures = figures.collect();
        let mut titles = layout.titles();
        titles.extend(checked.then_some("error"));
        self.table(None, numbers(&titles), figures)
    }

    /// Beside the summary table, it has only the cells about which it says more.
    fn case_table(&mut self) -> Table {
        let mut figures = Vec::new();
        for (index, row) in self.rows.iter().enumerate() {
            let says_more = row.status == Status::Ok && row.cases.len() > 1;
            if !self.asked && (!says_more || prefill::is_sweep(row)) {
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

    /// `alone`, it has the rows that failed too, as no summary tells of them.
    fn energy_table(&mut self, alone: bool) -> Table {
        let figures = self.rows.iter().enumerate().filter_map(|(index, row)| {
            if alone && let Some(status) = self.notes.status(row) {
                return Some((index, vec![status]));
            }
            Some((index, energy::figures(energy::of(row)?, &mut self.notes)))
        });
        let figures = figures.collect();
        self.table(None, numbers(&energy::COLUMNS), figures)
    }

    fn topic_tables(
        &mut self,
        topics: impl FnOnce(&mut Source) -> Vec<Topic>,
        narrow: fn(&Settings, &[usize]) -> Settings,
    ) -> Vec<Block> {
        let Self { rows, settings, notes, asked, .. } = self;
        let topics = topics(&mut Source { rows, settings, notes, asked: *asked });
        let mut blocks = Vec::new();
        for topic in topics.into_iter().filter(|topic| !topic.lines.is_empty()) {
            let rows: Vec<usize> = topic.lines.iter().map(|(index, _)| *index).collect();
            let settings = narrow(&self.settings, &rows);
            blocks.push(settings.title(topic.title));
            blocks.push(Block::Table(self.table(Some(&settings), topic.columns, topic.lines)));
            self.legend.extend(topic.legend);
        }
        blocks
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
            let marks = self.marks.get(index).map_or(&[][..], Vec::as_slice);
            self.notes.marks(marks);
            row.push(marks::labels(marks));
            rows.push(row);
        }
        Table::with_marks(columns, rows)
    }
}
