//! Which of a figure's rows belong together, and the fewest words that tell them apart.

use itertools::Itertools;

use super::figure::{Group, Name};
use crate::html::draw::palette::Hues;
use crate::html::draw::text::shorten;
use crate::page::Subject;
use crate::page::grouping::groups;
use crate::page::labels::Labelled;

const ENGINE: &str = "engine";
/// Rows that differ in one of these did different work, and are not ranked together.
const WORK: [&str; 5] = ["model", "quant", "workload", "media", "projector"];
/// Their values need no title.
const PLAIN: [&str; 6] = [ENGINE, "backend", "model", "quant", "workload", "media"];
/// They tell no row from another: where weights differ under one name, rows have a mark.
const UNSAID: [&str; 2] = ["rounds", "weights"];
/// What a row has for a setting that doesn't apply to it.
const UNSET: [(&str, &str); 4] =
    [("drafter", "none"), ("draft tokens", "-"), ("media", "none"), ("projector", "-")];

/// A row, and what a figure shows of it.
pub(super) type Shown<'a, T> = (&'a Labelled<'a>, T);

/// Where a setting is stated.
#[derive(Clone, Copy, PartialEq)]
enum Level {
    Figure,
    Group,
    Row,
}

/// Rows that did the same work, in the order that they are met.
pub(super) fn by_work<T>(rows: Vec<Shown<T>>) -> Vec<Vec<Shown<T>>> {
    groups(rows, |&(row, _)| Vec::from_iter(row.settings.iter().filter(|setting| is_work(setting))))
}

/// The settings that all the rows share, and the rows under headings.
pub(super) fn grouped<T>(rows: Vec<Shown<T>>, hues: &Hues) -> (String, Vec<Group<T>>) {
    let Some(&(first, _)) = rows.first() else {
        return Default::default();
    };
    let is_everywhere =
        |mark: &&str| rows.len() > 1 && rows.iter().all(|(row, _)| marks(row).contains(mark));
    let common: Vec<&str> = marks(first).into_iter().filter(is_everywhere).collect();
    let groups = by_work(rows);
    let levels = first.settings.iter().enumerate().map(|(index, setting)| {
        let differs = |pair: &[Shown<T>]| {
            matches!(pair, [(a, _), (b, _)] if a.settings.get(index) != b.settings.get(index))
        };
        if setting.0 == ENGINE || groups.iter().any(|group| group.windows(2).any(differs)) {
            Level::Row
        } else if groups.iter().flatten().any(|(row, _)| row.settings.get(index) != Some(setting)) {
            Level::Group
        } else {
            Level::Figure
        }
    });
    let levels: Vec<Level> = levels.collect();
    let at = |level: Level, row: &Labelled| {
        let settings = row.settings.iter().zip(&levels);
        words(settings.filter(|(_, own)| **own == level).map(|(setting, _)| setting))
    };
    let name = |row: &Labelled| Name {
        text: at(Level::Row, row),
        marks: marks(row).into_iter().filter(|mark| !common.contains(mark)).join(", "),
        subject: Subject::of(row.row),
        hue: hues.of(&row.row.cell.engine),
    };
    let groups = groups.into_iter().map(|group| Group {
        heading: group.first().map(|(row, _)| at(Level::Group, row)).unwrap_or_default(),
        members: group.into_iter().map(|(row, shown)| (name(row), shown)).collect(),
    });
    let common = (!common.is_empty()).then(|| format!("† all {}", common.join(", ")));
    let shared =
        [at(Level::Figure, first)].into_iter().filter(|text| !text.is_empty()).chain(common);
    (shared.collect_vec().join(" · "), groups.collect())
}

/// The tables' marks, and two things for which tables have columns instead.
fn marks<'a>(Labelled { row, marks, .. }: &'a Labelled) -> Vec<&'a str> {
    let cell = &row.cell;
    let kinds = [(cell.speculation.is_some(), "speculating"), (cell.media.is_some(), "media")];
    let kinds = kinds.into_iter().filter(|(applies, _)| *applies).map(|(_, kind)| kind);
    kinds.chain(marks.iter().map(String::as_str)).collect()
}

fn is_work((title, _): &(String, String)) -> bool {
    WORK.contains(&title.as_str())
}

fn words<'s>(settings: impl Iterator<Item = &'s (String, String)>) -> String {
    let said = settings.filter_map(|(title, value)| match title.as_str() {
        title if UNSAID.contains(&title) || UNSET.contains(&(title, value.as_str())) => None,
        title if PLAIN.contains(&title) => Some(shorten(value)),
        title => Some(format!("{title} {}", shorten(value))),
    });
    said.collect::<Vec<_>>().join(" · ")
}
