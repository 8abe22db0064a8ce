//! Models that go by one name in OLD, and by another in NEW.

use std::borrow::Cow;
use std::collections::HashSet;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use pocketbench_results::Summary;

use super::{CellChange, CellState};
use crate::{Attribute, Filter};

/// `OLD=NEW`, where each is a name or `name:quant`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rename {
    old: String,
    new: String,
}

impl FromStr for Rename {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let names = text.split_once('=').map(|(old, new)| (old.trim(), new.trim()));
        let (old, new) = names
            .filter(|(old, new)| !old.is_empty() && !new.is_empty())
            .context("give the model's name in OLD and in NEW, as in my-model-v1=my-model-v2")?;
        Ok(Self { old: old.into(), new: new.into() })
    }
}

/// OLD's rows under NEW's names. Any that had such a name already are left out, as they would pass
/// for other runs of the same cells.
pub(super) fn apply<'a>(
    renames: &[Rename],
    old: &'a [Summary],
    new: &[Summary],
    notes: &mut Vec<String>,
) -> Result<Vec<Cow<'a, Summary>>> {
    let mut renamed = Vec::new();
    let mut taken = HashSet::new();
    for Rename { old: before, new: after } in renames {
        let named = |name: &str| Filter::default().with(Attribute::Model, [name]);
        let rows = named(before).select(old).context("--rename, in OLD")?;
        let namesakes = named(after).select(new).context("--rename, in NEW")?;
        let target = &namesakes[0].cell;
        let names_quant = target.model.to_lowercase() != after.to_lowercase();
        ensure!(
            !names_quant || rows.iter().map(|row| &row.cell.quant).all_equal(),
            "--rename: {before} has several quantisations in OLD: name one, as in {}",
            rows[0].cell.model_name()
        );
        let earlier = named(after).select(old).unwrap_or_default();
        taken.extend(rows.iter().chain(&earlier).map(|row| &row.cell.key));
        renamed.extend(rows.into_iter().cloned().map(|mut row| {
            row.cell.model.clone_from(&target.model);
            if names_quant {
                row.cell.quant.clone_from(&target.quant);
            }
            Cow::Owned(row)
        }));
        notes.push(format!("{after} is compared with {before} of OLD."));
    }
    let others = old.iter().filter(|row| !taken.contains(&row.cell.key));
    Ok(others.map(Cow::Borrowed).chain(renamed).collect())
}

/// If just one model went, and just one came.
pub(super) fn hint(cells: &[CellChange], old: &[&Summary], new: &[&Summary]) -> Option<String> {
    let only = |own: &[&Summary], other: &[&Summary]| {
        let theirs: HashSet<_> = other.iter().map(|row| row.cell.model_name()).collect();
        let names = own.iter().map(|row| row.cell.model_name());
        names.filter(|name| !theirs.contains(name)).all_equal_value().ok()
    };
    let (before, after) = only(old, new).zip(only(new, old))?;
    cells.iter().any(|cell| cell.state == CellState::Missing).then(|| {
        format!("If {after} takes the place of {before}, pair them with --rename {before}={after}")
    })
}
