//! The fewest words that tell a figure's rows apart.

use super::Name;
use crate::html::draw::palette::Hues;
use crate::html::draw::text::shorten;
use crate::page::labels::Labelled;

const ENGINE: &str = "engine";
/// Rows that differ in one of these did different work, and are not ranked together.
const WORK: [&str; 5] = ["model", "quant", "workload", "media", "projector"];
/// Their values need no title.
const PLAIN: [&str; 5] = [ENGINE, "backend", "model", "quant", "workload"];
/// They tell no row from another: where weights differ under one name, rows have a mark.
const UNSAID: [&str; 2] = ["rounds", "weights"];
/// What a row has for a setting that doesn't apply to it.
const UNSET: [&str; 2] = ["-", "none"];

pub(super) struct Names<'a> {
    hues: &'a Hues,
    /// For each setting, whether a row's name must give it.
    varies: Vec<bool>,
    /// The rest.
    pub shared: String,
}

impl<'a> Names<'a> {
    pub(super) fn among<'r>(rows: impl Iterator<Item = &'r Labelled<'r>>, hues: &'a Hues) -> Self {
        let rows: Vec<_> = rows.collect();
        let first = rows.first().map_or(&[][..], |first| &first.settings);
        let varies = first.iter().enumerate().map(|(index, setting)| {
            setting.0 == ENGINE || rows.iter().any(|it| it.settings.get(index) != Some(setting))
        });
        let varies: Vec<_> = varies.collect();
        let shared = first.iter().zip(&varies).filter(|(_, varies)| !**varies);
        Self { hues, shared: words(shared.map(|(setting, _)| setting)), varies }
    }

    pub(super) fn whole(&self, row: &Labelled) -> Name {
        self.name(row, words(self.varying(row)))
    }

    /// Without what [`Self::work`] says.
    pub(super) fn route(&self, row: &Labelled) -> Name {
        self.name(row, words(self.varying(row).filter(|setting| !is_work(setting))))
    }

    pub(super) fn work(&self, row: &Labelled) -> String {
        words(self.varying(row).filter(|setting| is_work(setting)))
    }

    fn varying<'r>(&self, row: &'r Labelled) -> impl Iterator<Item = &'r (String, String)> {
        let settings = row.settings.iter().zip(&self.varies);
        settings.filter(|(_, varies)| **varies).map(|(setting, _)| setting)
    }

    fn name(&self, Labelled { row, marks, .. }: &Labelled, text: String) -> Name {
        let cell = &row.details.cell;
        let kinds = [(cell.speculation.is_some(), "speculating"), (cell.media.is_some(), "media")];
        let kinds = kinds.into_iter().filter(|(applies, _)| *applies).map(|(_, kind)| kind);
        let marks: Vec<_> = kinds.chain(marks.iter().map(String::as_str)).map(shorten).collect();
        Name { text, marks: marks.join(", "), hue: self.hues.of(&row.cell.engine) }
    }
}

/// Equal for rows that may be ranked together. Unlike a heading, it is never shortened.
pub(super) fn work_done<'r>(row: &'r Labelled) -> Vec<&'r (String, String)> {
    row.settings.iter().filter(|setting| is_work(setting)).collect()
}

fn is_work((title, _): &(String, String)) -> bool {
    WORK.contains(&title.as_str())
}

fn words<'s>(settings: impl Iterator<Item = &'s (String, String)>) -> String {
    let said = settings.filter_map(|(title, value)| match title.as_str() {
        title if PLAIN.contains(&title) => Some(shorten(value)),
        title if UNSAID.contains(&title) || UNSET.contains(&value.as_str()) => None,
        title => Some(format!("{title} {}", shorten(value))),
    });
    said.collect::<Vec<_>>().join(" · ")
}
