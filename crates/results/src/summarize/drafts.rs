//! How much of what was drafted became output.

use crate::rates::Measured;
use crate::stats::count;
use crate::{DraftTotals, Sample};

/// `None` if no sample counted its drafts.
pub(super) fn totals(counted: &[&Sample]) -> Option<DraftTotals> {
    let all = || counted.iter().filter_map(|sample| sample.drafts);
    let drafting = counted.iter().filter(|sample| sample.drafts.is_some());
    let past_end: Option<Vec<u32>> = all().map(|drafts| drafts.tokens_past_end).collect();
    all().next().map(|_| DraftTotals {
        samples: count(all()),
        generated: drafting.map(|sample| u64::from(count(&sample.trace.token_ns))).sum(),
        drafted: all().map(|drafts| u64::from(drafts.drafted)).sum(),
        accepted: all().map(|drafts| u64::from(drafts.accepted)).sum(),
        samples_past_end: past_end.as_ref().map(|past| count(past.iter().filter(|&&n| n > 0))),
        tokens_past_end: past_end.map(|past| past.into_iter().map(u64::from).sum()),
    })
}

pub(super) fn acceptance(totals: Option<DraftTotals>) -> Measured {
    match totals.ok_or("the runner counted no drafts")? {
        DraftTotals { drafted: 0, .. } => Err("no token was drafted"),
        totals if totals.accepted > totals.drafted => Err("more tokens were accepted than drafted"),
        totals => Ok(totals.accepted as f64 / totals.drafted as f64),
    }
}
