//! Which of a table's columns a terminal has room for, and how wide each is.
//!
//! Titles take two lines first, then minor columns go, then long texts wrap. A figure never does.
//! What is still too wide is printed in parts, each of which starts with what tells the rows apart.

use itertools::Itertools;
use unicode_width::UnicodeWidthStr;

use crate::page::{Column, Table};

pub(super) const GAP: usize = 2;
/// Text that is wrapped any narrower is hard to read.
const NARROWEST_TEXT: usize = 10;
/// Sentences are, too.
const NARROWEST_PROSE: usize = 36;

/// The index and width of each of its columns.
pub(super) type Part = Vec<(usize, usize)>;

/// The widths that a column could take.
#[derive(Clone, Copy)]
struct Need {
    index: usize,
    least: usize,
    /// Only its title is wrapped.
    unbroken: usize,
    whole: usize,
}

/// It may number the rows of `table`, if their names are too long to be repeated.
pub(super) fn parts(table: &mut Table, width: Option<u16>) -> Vec<Part> {
    let room = width.map_or(usize::MAX, usize::from);
    let mut needs =
        Vec::from_iter((0..table.columns.len()).map(|index| Need::of(table, index, room)));
    while total(&needs, |need| need.unbroken) > room
        && let Some(last) = needs.iter().rposition(|need| table.columns[need.index].is_minor)
    {
        needs.remove(last);
    }
    let fits = |needs: &[Need]| total(needs, |need| need.least) <= room;
    if fits(&needs) {
        return vec![share_out(&needs, room)];
    }
    let (mut keys, mut rest): (Vec<Need>, Vec<Need>) =
        needs.iter().partition(|need| table.columns[need.index].is_key);
    if keys.is_empty()
        || rest.is_empty()
        || !rest.iter().all(|&need| fits(&[&keys[..], &[need]].concat()))
    {
        let numbers = number_rows(table);
        (keys, rest) = (vec![Need::of(table, numbers, room)], needs);
    }
    // A table in parts is long enough without texts that wrap.
    let fits_well = |needs: &[Need]| {
        total(needs, |need| need.unbroken.min(NARROWEST_PROSE).max(need.least)) <= room
    };
    let mut parts: Vec<Vec<Need>> = Vec::new();
    for need in rest {
        match parts.last_mut().filter(|last| fits_well(&[&last[..], &[need]].concat())) {
            Some(last) => last.push(need),
            None => parts.push([&keys[..], &[need]].concat()),
        }
    }
    parts.iter().map(|part| share_out(part, room)).collect()
}

/// Gives the index of the new column.
fn number_rows(table: &mut Table) -> usize {
    let index = table.columns.len();
    table.columns.push(Column::number("row"));
    for (number, row) in (1_usize..).zip(&mut table.rows) {
        row.resize(index, String::new());
        row.push(number.to_string());
    }
    index
}

fn total(needs: &[Need], width: fn(&Need) -> usize) -> usize {
    needs.iter().map(|need| width(need) + GAP).sum::<usize>().saturating_sub(GAP)
}

/// Spare room goes first to the columns that it takes least to make whole.
fn share_out(needs: &[Need], room: usize) -> Part {
    if total(needs, |need| need.whole) <= room {
        return needs.iter().map(|need| (need.index, need.whole)).collect();
    }
    let mut spare = room.saturating_sub(total(needs, |need| need.least));
    let mut part: Part = needs.iter().map(|need| (need.index, need.least)).collect();
    let wants =
        part.iter_mut().zip(needs).map(|((_, width), need)| (need.unbroken - *width, width));
    for (wanted, width) in wants.sorted_by_key(|(wanted, _)| *wanted) {
        let given = wanted.min(spare);
        (*width, spare) = (*width + given, spare - given);
    }
    part
}

impl Need {
    fn of(table: &Table, index: usize, room: usize) -> Self {
        let Column { title, numeric, .. } = &table.columns[index];
        let cells = || table.rows.iter().filter_map(|row| row.get(index));
        let widest = cells().map(|text| text.width()).fold(1, usize::max);
        let words = cells().flat_map(|text| text.split(' ')).map(UnicodeWidthStr::width);
        let narrowest = if widest > 2 * NARROWEST_PROSE { NARROWEST_PROSE } else { NARROWEST_TEXT };
        let least = if *numeric { widest } else { words.fold(widest.min(narrowest), usize::max) };
        let halves = title
            .match_indices(' ')
            .map(|(at, _)| title[..at].width().max(title[at + 1..].width()));
        let two_lines = halves.fold(title.width(), usize::min);
        Self {
            index,
            // So that any column fits beside the rows' numbers.
            least: least.max(two_lines).min(room - room / 3),
            unbroken: widest.max(two_lines),
            whole: widest.max(title.width()),
        }
    }
}
