//! What became of a cell's answer check.

use pocketbench_results::{Check, Summary, Verdict};

/// Of the logits' size. Other kernels' rounding alone has moved them by up to 0.08.
const FURTHER_OFF: f64 = 0.10;

/// How the answers got worse, if they did.
pub(super) fn worsened(old: &Summary, new: &Summary) -> Option<String> {
    let (before, after) = (checked(old)?, checked(new)?);
    let errors = before.agreement.zip(after.agreement).map(|(old, new)| (old.error, new.error));
    let how = match (before.verdict, after.verdict) {
        (Verdict::Agrees, Verdict::Deviation) => {
            "its answers agreed with the reference, and now deviate"
        }
        _ if errors.is_some_and(|(old, new)| new - old > FURTHER_OFF) => {
            "its answers are much further off"
        }
        _ => return None,
    };
    let by = errors.map(|(old, new)| {
        format!(": the logit error went from {:.1}% to {:.1}%", 100.0 * old, 100.0 * new)
    });
    Some(format!("{how}{}", by.unwrap_or_default()))
}

/// Only one side was checked, so a change in the answers can't show.
pub(super) fn are_one_sided(old: &Summary, new: &Summary) -> bool {
    checked(old).is_some() != checked(new).is_some()
}

fn checked(row: &Summary) -> Option<&Check> {
    row.cell.check.as_ref().filter(|check| check.verdict != Verdict::Unchecked)
}
