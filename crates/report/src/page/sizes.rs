//! A line for each model, from the smallest up, and a column for each engine.

use std::collections::HashMap;

use pocketbench_protocol::{Engine, Row};

use super::figures::parameters;
use super::likeness::{LATEST, Placed, differ, groups, latest, task, tuning};
use super::marks::Mark;
use super::models::{PARAMETERS, size_among};
use super::phase::Phase;
use super::topic::Source;
use super::{Block, Column, Table, distinct};

/// With their intervals and a model's name, this many fit a terminal 120 wide.
const ENGINES_IN_A_TABLE: usize = 6;
const LEGEND: &str = "Medians; ± is the 95% interval from rounds.";

/// `marks` has those of each row. Unless asked for, there is a table only for decode, and only where
/// it isn't a column of the summary over again.
pub(super) fn blocks(
    source: &mut Source,
    marks: &[Vec<Mark>],
    legend: &mut Vec<String>,
) -> Vec<Block> {
    let decoded = || source.rows.iter().copied().filter(|row| Phase::Decode.speed(row).is_some());
    let is_grid = differ(decoded(), |row| &row.cell.engine)
        && differ(decoded(), |row| row.cell.model.to_lowercase());
    if !source.asked && !is_grid {
        return Vec::new();
    }
    let cells = latest(source.rows);
    legend.extend(source.asked.then(|| LEGEND.into()));
    legend.extend((cells.len() < source.rows.len()).then(|| LATEST.into()));
    let engines = groups(cells, |&(_, row)| &row.cell.engine);
    let mut blocks = Vec::new();
    for phase in Phase::BOTH.into_iter().take(if source.asked { 2 } else { 1 }) {
        for cells in engines.chunks(ENGINES_IN_A_TABLE).map(<[_]>::concat) {
            if cells.iter().any(|(_, row)| phase.speed(row).is_some()) {
                blocks.extend(table(cells, phase, source, marks));
            }
        }
    }
    blocks
}

fn table(cells: Vec<Placed>, phase: Phase, source: &mut Source, marks: &[Vec<Mark>]) -> [Block; 2] {
    let engines: Vec<&Engine> = distinct(cells.iter().map(|(_, row)| &row.cell.engine));
    let settings = source.settings.of_tasks(&Vec::from_iter(cells.iter().map(|it| it.0)));
    let size = size_among(&Vec::from_iter(cells.iter().map(|it| it.1)));
    let mut lines = lines(cells);
    lines.sort_by_key(|line| line.first().map(|(_, row)| size(row)));
    let mut rows = Vec::new();
    for line in &lines {
        let Some(&(index, first)) = line.first() else {
            continue;
        };
        let mut texts = settings.values(index);
        texts.push(parameters(first.cell.weights.parameters));
        for engine in &engines {
            let own = line.iter().find(|(_, row)| row.cell.engine == **engine);
            texts.push(own.map(|(_, row)| phase.text(row, source)).unwrap_or_default());
        }
        texts.push(line_marks(line, source, marks));
        rows.push(texts);
    }
    let mut columns = settings.columns();
    columns.push(Column::number(PARAMETERS));
    columns.extend(engines.iter().map(|engine| Column::number(engine.as_str())));
    let title = phase.pick("Decode tok/s by model size", "Prefill tok/s by model size");
    [settings.title(title), Block::Table(Table::with_marks(columns, rows))]
}

/// An engine that ran one task with several sets of weights takes a line for each.
fn lines<'a>(cells: Vec<Placed<'a>>) -> Vec<Vec<Placed<'a>>> {
    let key = |row: &'a Row| (&row.cell.backend, task(row), tuning(row));
    let mut seen = HashMap::new();
    groups(cells, |&(_, row)| {
        let earlier = seen.entry((key(row), &row.cell.engine)).or_insert(0_usize);
        *earlier += 1;
        (key(row), *earlier)
    })
}

/// A mark that only some of the line's engines have names them.
fn line_marks(line: &[Placed], source: &mut Source, marks: &[Vec<Mark>]) -> String {
    let all = line.iter().flat_map(|&(index, row)| {
        marks.get(index).into_iter().flatten().map(move |mark| (mark, row.cell.engine.as_str()))
    });
    let labels = groups(all, |&(mark, _)| &mark.label).into_iter().filter_map(|alike| {
        source.notes.marks(alike.iter().map(|(mark, _)| *mark));
        let label = &alike.first()?.0.label;
        let engines = distinct(alike.iter().map(|(_, engine)| *engine));
        Some(match engines.len() == line.len() {
            true => label.clone(),
            false => format!("{label} ({})", engines.join(", ")),
        })
    });
    labels.collect::<Vec<_>>().join(", ")
}
