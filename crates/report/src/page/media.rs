//! Rows with an image or a recording in their prompts.

use pocketbench_results::label::short_hash;
use pocketbench_results::{Media, Summary};

use crate::page::grouping;
use crate::page::mark::Mark;

fn of(row: &Summary) -> Option<&Media> {
    row.cell.media.as_ref()
}

/// A row for each file, model and projector, which is all that [`name`] and [`projector`] need.
pub(super) fn kinds<'a>(section: &[&'a Summary]) -> Vec<&'a Summary> {
    grouping::kinds(section, |row| {
        let media = of(row)?;
        let projector = media.projector.as_ref().map(|projector| &projector.sha256);
        Some((&media.sha256, outline(media), &row.cell.model, projector))
    })
}

/// As a setting, such as `image 768x768`. A hash keeps two files that look alike apart.
pub(crate) fn name(row: &Summary, section: &[&Summary]) -> Option<String> {
    let own = of(row)?;
    let text = outline(own);
    let mut others = section.iter().filter_map(|row| of(row));
    let namesake = others.any(|other| other.sha256 != own.sha256 && outline(other) == text);
    Some(if namesake { format!("{text} {}", short_hash(&own.sha256)) } else { text })
}

/// As a setting, where one model ran with several.
pub(super) fn projector(row: &Summary, section: &[&Summary]) -> Option<String> {
    fn hash(row: &Summary) -> Option<&str> {
        Some(&of(row)?.projector.as_ref()?.sha256)
    }
    let own = hash(row)?;
    let same_model = section.iter().filter(|other| other.cell.model == row.cell.model);
    same_model.filter_map(|other| hash(other)).any(|other| other != own).then(|| short_hash(own))
}

fn outline(Media { facts, .. }: &Media) -> String {
    match (facts.width.zip(facts.height), facts.seconds) {
        (Some((width, height)), _) => format!("{} {width}x{height}", facts.kind),
        (None, Some(seconds)) => format!("{} {seconds:.1} s", facts.kind),
        (None, None) => facts.kind.to_string(),
    }
}

pub(super) fn marks(row: &Summary) -> Vec<Mark> {
    let projector = of(row).and_then(|media| media.projector.as_ref());
    let random = projector.is_some_and(|projector| projector.synthetic);
    Mark::those_that_apply([("synthetic projector", random.then(|| "random weights".into()))])
}

/// For any table that has prefill speeds.
pub(super) fn caveat(rows: &[&Summary]) -> Option<String> {
    let any = rows.iter().any(|row| row.is_ok() && of(row).is_some());
    any.then(|| "With media, prefill and TTFT include preprocessing and the encoder.".into())
}
