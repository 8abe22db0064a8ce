//! The tables of a page, and the names that ask for them. A table is one file, and one line of [`TABLES`].

mod bandwidth;
mod cases;
mod cpu;
mod energy;
mod media;
mod models;
mod phase;
mod prefill;
mod quality;
mod ranking;
mod sizes;
mod slowdown;
mod speculation;
mod start;
mod summary;
mod tokens;

use std::borrow::Cow;
use std::str::FromStr;

use anyhow::{Result, anyhow};
use itertools::Itertools;
use pocketbench_results::{Summary, repeats};
use ranking::Contest;

use crate::SizeUnit;
use crate::page::devices::{sections, told_apart};
use crate::page::grouping::differ;
use crate::page::marks::Marks;
use crate::page::section::Section;
use crate::page::settings::Settings;
use crate::page::{Block, conditions, notes, placement};

/// Which tables a page has, by the names that `--show` and a marker's `show` take.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Show(Cow<'static, [Name]>);

/// A table's, or a whole page's.
type Name = &'static str;

/// A table's own name, the other pages that have it, and what draws it for one device.
type Kind = (Name, &'static [Name], fn(&mut Section));

const SUMMARY: Name = "summary";
const CASES: Name = "cases";
const DEVICES: Name = "devices";
const RECOMMENDATION: Name = "recommendation";
const BRIEF: Name = "brief";
const ALL: Name = "all";
const REPORT: Name = "report";
const EVERY_PAGE: &[Name] = &[BRIEF, ALL, REPORT];

/// In their order on a page. A whole report leaves out those whose figures are the summary's.
const TABLES: &[Kind] = &[
    (SUMMARY, EVERY_PAGE, summary::draw),
    ("quality", EVERY_PAGE, quality::draw),
    ("start", EVERY_PAGE, start::cold),
    ("files", &[REPORT], start::files),
    ("sizes", &[REPORT], sizes::draw),
    ("engines", &[REPORT], |section| Contest::Engines.draw(section)),
    ("accelerators", &[REPORT], |section| Contest::Accelerators.draw(section)),
    ("models", &[], models::draw),
    ("cpu", &[], cpu::draw),
    ("bandwidth", &[REPORT], bandwidth::draw),
    (CASES, &[ALL, REPORT], cases::draw),
    ("prefill", EVERY_PAGE, prefill::draw),
    ("latency", EVERY_PAGE, tokens::latency),
    ("position", EVERY_PAGE, tokens::positions),
    ("slowdown", EVERY_PAGE, slowdown::draw),
    ("speculation", EVERY_PAGE, speculation::draw),
    ("media", EVERY_PAGE, media::draw),
    ("energy", &[BRIEF, ALL, REPORT, SUMMARY], energy::draw),
];

impl Show {
    /// What to ship, and no tables besides its own.
    pub const RECOMMENDATION: Self = Self(Cow::Borrowed(&[RECOMMENDATION]));
    /// What a terminal gets: the main figures, any that a run was asked to add, and the answer.
    pub const BRIEF: Self = Self(Cow::Borrowed(&[BRIEF]));
    /// Every figure of each cell. Documents are checked against it, so it gains no table for rows that they have.
    pub const ALL: Self = Self(Cow::Borrowed(&[ALL]));
    /// That, and the comparisons that say more.
    pub const REPORT: Self = Self(Cow::Borrowed(&[REPORT]));

    pub(crate) fn has_recommendation(&self) -> bool {
        self.has(RECOMMENDATION)
    }

    /// It names no table, so that a format with no tables can give it.
    pub(crate) fn is_whole(&self) -> bool {
        self.0.iter().all(|name| [REPORT, RECOMMENDATION].contains(name))
    }

    fn has(&self, name: Name) -> bool {
        self.0.contains(&name)
    }

    fn has_any(&self, names: &[Name]) -> bool {
        names.iter().any(|name| self.has(name))
    }
}

impl Default for Show {
    fn default() -> Self {
        Self::ALL
    }
}

impl FromStr for Show {
    type Err = anyhow::Error;

    fn from_str(list: &str) -> Result<Self> {
        let tables = TABLES.iter().map(|(name, ..)| *name);
        let known = Vec::from_iter(tables.chain([DEVICES, RECOMMENDATION, BRIEF, ALL, REPORT]));
        let name = |text: &str| {
            let name = known.iter().copied().find(|name| name.eq_ignore_ascii_case(text));
            name.ok_or_else(|| anyhow!("cannot show {text:?}: use {}", known.join(", ")))
        };
        let names: Vec<_> = list.split(',').map(str::trim).map(name).try_collect()?;
        Ok(Self(names.into_iter().unique().collect()))
    }
}

/// One section for each device, in the order that devices are met, and then one that ranks them.
pub(crate) fn lay_out(rows: &[&Summary], show: &Show, memory: SizeUnit) -> Vec<Block> {
    let own = of_devices(rows, show, memory).into_iter().flat_map(|(_, blocks)| blocks);
    own.chain(across_devices(rows, show)).collect()
}

/// Each starts with its heading.
pub(crate) fn of_devices<'a>(
    rows: &[&'a Summary],
    show: &Show,
    memory: SizeUnit,
) -> Vec<(Vec<&'a Summary>, Vec<Block>)> {
    if show.0.iter().all(|name| [DEVICES, RECOMMENDATION].contains(name)) {
        return Vec::new();
    }
    let marks = Marks::among(rows);
    let section = |(heading, own): (String, Vec<&'a Summary>)| {
        let blocks =
            [Block::Heading(heading)].into_iter().chain(of_device(&own, &marks, show, memory));
        let blocks = blocks.collect();
        (own, blocks)
    };
    sections(rows).into_iter().map(section).collect()
}

fn of_device(rows: &[&Summary], marks: &Marks, show: &Show, memory: SizeUnit) -> Vec<Block> {
    let mut section = match *show == Show::BRIEF {
        true => Section::brief(rows, marks),
        false => Section::new(rows, Settings::of(rows, None), marks, !show.has_any(EVERY_PAGE)),
    };
    section.memory_unit = memory;
    let proof = |(index, row): (usize, &&Summary)| {
        Some(format!("{} {}", section.settings.name(index), placement::proof(row)?))
    };
    let proofs = Vec::from_iter(rows.iter().enumerate().filter_map(proof));
    section.remarks.extend(proofs.into_iter().chain(conditions::line(rows)));

    let mut blocks = Vec::from_iter(section.settings.shared_line().map(Block::Line));
    let shown = TABLES.iter().filter(|(name, pages, _)| show.has(name) || show.has_any(pages));
    shown.for_each(|(.., draw)| draw(&mut section));
    // Documents hold a table of cases that has no lines with no such remark.
    if section.asked && *show.0 != [CASES] && section.blocks.is_empty() {
        blocks.push(Block::Line("No row has figures for this table.".into()));
    }
    // Our own runners are as this release built them, unless they differ.
    let names_all = !section.is_brief || notes::has_several_builds_of_an_engine(rows);
    let named = rows.iter().copied().filter(|row| names_all || row.cell.external.is_some());
    blocks.extend(section.into_blocks(notes::runners(&named.collect_vec())));
    blocks
}

/// Nothing, unless it was asked for, or a whole report has such a table.
pub(crate) fn across_devices(rows: &[&Summary], show: &Show) -> Vec<Block> {
    let asked = show.has(DEVICES);
    let several = differ(rows.iter().copied(), |row| &row.cell.device.id);
    if !(asked || show.has(REPORT) && several) {
        return Vec::new();
    }
    let marks = &Marks::among(rows);
    let all = repeats::devices(rows);
    let name = |row: &&Summary| told_apart(&row.cell.device, &all, |device| device.name.clone());
    let names = rows.iter().map(name).collect();
    let mut section = Section::new(rows, Settings::of(rows, Some(names)), marks, asked);
    Contest::Devices.draw(&mut section);
    let mut blocks = vec![Block::Heading("Devices side by side".into())];
    if section.blocks.is_empty() {
        blocks.push(Block::Line("No cell has figures from several devices.".into()));
        return if asked { blocks } else { Vec::new() };
    }
    blocks.extend(section.settings.shared_line().map(Block::Line));
    section.legend.extend(crate::page::media::caveat(rows));
    blocks.extend(section.into_blocks(Vec::new()));
    blocks
}
