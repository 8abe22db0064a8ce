//! A line for each model, from the smallest up, and a column for each engine.

use std::collections::HashMap;

use itertools::Itertools;
use pocketbench_protocol::Engine;
use pocketbench_results::Summary;
use pocketbench_results::facet::{SAME_TUNING, SAME_WORK};

use super::Block;
use super::models::{PARAMETERS, size_among};
use super::phase::Phase;
use super::prefill::MEDIANS;
use crate::page::figures::parameters;
use crate::page::grouping::{LATEST, Placed, differ, groups, latest};
use crate::page::tables::Section;
use crate::page::{Column, Subject, Table};

/// With their intervals and a model's name, this many fit a terminal 120 wide.
const ENGINES_IN_A_TABLE: usize = 6;

/// Unless asked for, there is a table only for decode, and only where
/// it isn't a column of the summary over again.
pub(super) fn draw(section: &mut Section) {
    let decoded = || section.rows.iter().copied().filter(|row| Phase::Decode.speed(row).is_some());
    let is_grid = differ(decoded(), |row| &row.cell.engine)
        && differ(decoded(), |row| row.cell.model.to_lowercase());
    if !section.asked && !is_grid {
        return;
    }
    let cells = latest(section.rows);
    section.legend.extend(section.asked.then(|| MEDIANS.into()));
    section.legend.extend((cells.len() < section.rows.len()).then(|| LATEST.into()));
    let engines = groups(cells, |&(_, row)| &row.cell.engine);
    for phase in Phase::BOTH.into_iter().take(if section.asked { 2 } else { 1 }) {
        for cells in engines.chunks(ENGINES_IN_A_TABLE).map(<[_]>::concat) {
            if cells.iter().any(|(_, row)| phase.speed(row).is_some()) {
                table(cells, phase, section);
            }
        }
    }
    section.warn_of_media();
}

fn table(cells: Vec<Placed>, phase: Phase, section: &mut Section) {
    let engines: Vec<&Engine> = cells.iter().map(|(_, row)| &row.cell.engine).unique().collect();
    let settings = section.settings.of_tasks(&Vec::from_iter(cells.iter().map(|placed| placed.0)));
    let size = size_among(&Vec::from_iter(cells.iter().map(|placed| placed.1)));
    let mut lines = lines(cells);
    lines.sort_by_key(|line| line.first().map(|(_, row)| size(row)));
    let (mut rows, mut subjects) = (Vec::new(), Vec::new());
    for line in &lines {
        let Some(&(index, first)) = line.first() else {
            continue;
        };
        let mut texts = settings.values(index);
        texts.push(parameters(first.cell.weights.parameters));
        for engine in &engines {
            let own = line.iter().find(|(_, row)| row.cell.engine == **engine);
            texts.push(own.map(|(_, row)| phase.text(row, section)).unwrap_or_default());
        }
        texts.push(line_marks(line, section));
        rows.push(texts);
        subjects.push(Subject { engine: None, ..Subject::of(first) });
    }
    let mut columns = settings.columns();
    columns.push(Column::number(PARAMETERS));
    columns.extend(engines.iter().map(|engine| Column::number(engine.as_str())));
    let title = phase.pick("Decode tok/s by model size", "Prefill tok/s by model size");
    let table = Table { columns, rows, subjects }.with_marks();
    section.blocks.extend([settings.title(title), Block::Table(table)]);
    section.has_speeds = true;
}

/// An engine that ran one task with several sets of weights takes a line for each.
fn lines<'a>(cells: Vec<Placed<'a>>) -> Vec<Vec<Placed<'a>>> {
    let key =
        |row: &'a Summary| (&row.cell.backend, row.cell.by(SAME_WORK), row.cell.by(SAME_TUNING));
    let mut seen = HashMap::new();
    groups(cells, |&(_, row)| {
        let earlier = seen.entry((key(row), &row.cell.engine)).or_insert(0_usize);
        *earlier += 1;
        (key(row), *earlier)
    })
}

/// A mark that only some of the line's engines have names them.
fn line_marks(line: &[Placed], section: &mut Section) -> String {
    let all = line.iter().flat_map(|&(index, row)| {
        section
            .marks
            .get(index)
            .into_iter()
            .flatten()
            .map(move |mark| (mark, row.cell.engine.as_str()))
    });
    let labels = groups(all, |&(mark, _)| &mark.label).into_iter().filter_map(|alike| {
        section.notes.marks(alike.iter().map(|(mark, _)| *mark));
        let label = &alike.first()?.0.label;
        let engines = alike.iter().map(|(_, engine)| *engine).unique().collect_vec();
        Some(match engines.len() == line.len() {
            true => label.clone(),
            false => format!("{label} ({})", engines.join(", ")),
        })
    });
    labels.collect::<Vec<_>>().join(", ")
}
