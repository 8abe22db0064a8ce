//! Each mark of a table, said once.

use std::collections::HashSet;

use indexmap::IndexMap;
use itertools::Itertools;
use pocketbench_results::Summary;
use pocketbench_results::label::counted;

use crate::page::mark::Mark;

/// Gives the notes for the marks that all the rows have, or all of one engine's, and takes those off
/// the rows. Any other mark is left with one meaning: its first row's.
pub(super) fn condense(rows: &[&Summary], marks: &mut [Vec<Mark>]) -> Vec<String> {
    let mut labels = IndexMap::<String, Vec<(usize, String)>>::new();
    for (index, own) in marks.iter().enumerate() {
        for Mark { label, meaning } in own {
            labels.entry(label.clone()).or_default().push((index, meaning.clone()));
        }
    }
    let mut notes = Vec::new();
    for (label, bearers) in labels {
        let first = &bearers[0].1;
        let others = bearers.iter().filter(|(_, meaning)| meaning != first).count();
        let meaning = match others {
            0 => first.clone(),
            _ => format!("{first} (and {})", counted(others as u32, "more row")),
        };
        let places = bearers.iter().map(|(index, _)| *index).collect();
        let whole = scope(rows, &places, others == 0);
        for &index in &places {
            marks[index].retain(|mark| whole.is_none() || mark.label != label);
            let own = marks[index].iter_mut().filter(|mark| mark.label == label);
            own.for_each(|mark| mark.meaning.clone_from(&meaning));
            marks[index].dedup_by(|a, b| a.label == b.label);
        }
        notes.extend(whole.map(|rows| format!("{label} ({rows}): {meaning}")));
    }
    notes
}

/// The rows at these places in words, if there are such words. Where each of an engine's rows has its
/// own cause, they keep the mark: beside other engines, it is what a reader must not miss.
fn scope(rows: &[&Summary], places: &HashSet<usize>, is_one_cause: bool) -> Option<String> {
    let unmarked =
        || rows.iter().enumerate().filter(|(index, row)| row.is_ok() && !places.contains(index));
    let marked = Vec::from_iter(places.iter().map(|&index| rows[index]).filter(|row| row.is_ok()));
    if marked.len() < 2 {
        return None;
    }
    if unmarked().next().is_none() {
        return Some("every row".into());
    }
    let engine = places.iter().map(|&index| &rows[index].cell.engine).all_equal_value().ok()?;
    (is_one_cause && unmarked().all(|(_, row)| row.cell.engine != *engine))
        .then(|| format!("every {engine} row"))
}
