//! The settings and marks of rows that speculate.

use pocketbench_results::label::short_hash;
use pocketbench_results::{Speculation, Summary};

use crate::page::grouping;
use crate::page::mark::Mark;

pub(super) fn of(row: &Summary) -> Option<&Speculation> {
    row.cell.speculation.as_ref()
}

/// A row for each drafter, which is all that [`drafter`] needs of a section.
pub(super) fn kinds<'a>(section: &[&'a Summary]) -> Vec<&'a Summary> {
    grouping::kinds(section, |row| {
        of(row)?
            .drafter
            .as_ref()
            .map(|drafter| (&drafter.model, &drafter.quant, &drafter.weights.sha256))
    })
}

/// As a setting. A hash keeps two files of one name apart.
pub(crate) fn drafter(row: &Summary, section: &[&Summary]) -> Option<String> {
    let name = of(row)?.drafter_name();
    let Some(own) = row.cell.drafter() else { return Some(name) };
    let mut others = section.iter().filter_map(|row| of(row)?.drafter.as_ref());
    let namesake = others.any(|other| {
        (&other.model, &other.quant) == (&own.model, &own.quant)
            && other.weights.sha256 != own.weights.sha256
    });
    let hash = own.weights.sha256.as_deref().filter(|_| namesake);
    Some(hash.map_or(name.clone(), |hash| format!("{name} {}", short_hash(hash))))
}

pub(super) fn marks(row: &Summary) -> Vec<Mark> {
    let Some(speculation) = of(row).filter(|_| row.is_ok()) else {
        return Vec::new();
    };
    let past_end = row.drafts.and_then(|all| {
        let (samples, tokens) = all.samples_past_end.zip(all.tokens_past_end)?;
        (tokens > 0).then(|| {
            format!(
                "{tokens} of {} tokens, in {samples} of {} samples, came after end-of-sequence, \
                 where text is not natural and acceptance is not typical",
                all.generated, all.samples
            )
        })
    });
    let sized = "prompts were cut or repeated to exact lengths, and repeated text is easy to draft";
    // A synthetic model has a mark already.
    let random = row.cell.has_random_weights() && !row.cell.weights.synthetic;
    Mark::those_that_apply([
        (
            "synthetic drafter",
            random.then(|| "random weights, so decode speed is meaningless".into()),
        ),
        ("past end", past_end),
        ("repeated text", speculation.sized_prompts.then(|| sized.into())),
    ])
}
