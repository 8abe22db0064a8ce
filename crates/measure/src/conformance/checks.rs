//! The checks that need a model, in order. Most start a process of their own, so that one fault
//! fails one check.

use anyhow::Result;

use super::finding::{Listener, Seen};
use super::trial::Trial;
use super::{figures, generating, loading, manners, scoring};
use crate::interrupt;

type Check = (&'static str, fn(&Trial) -> Seen);

/// All that follow would only fail for the same reason.
const BASICS: [Check; 3] =
    [("load", loading::load), ("counts", figures::counts), ("order", figures::order)];

const OTHERS: [Check; 18] = [
    ("clock", figures::clock),
    ("load time", loading::load_time),
    ("cpu time", figures::cpu_time),
    ("memory", figures::memory),
    ("one token", generating::one_token),
    ("end of sequence", generating::end_of_sequence),
    ("same ids", generating::same_ids),
    ("empty cache", generating::empty_cache),
    ("prefix cache", generating::prefix_cache),
    ("score", scoring::score),
    ("forced ids", scoring::forced_ids),
    ("settings", loading::settings),
    ("read_memory", figures::read_memory),
    ("unknown fields", manners::unknown_fields),
    ("unknown job", manners::unknown_job),
    ("unknown backend", manners::unknown_backend),
    ("missing model", manners::missing_model),
    ("exit", manners::exit),
];

pub(super) fn run(trial: &Trial, report: &mut Listener) -> Result<()> {
    for (index, (name, check)) in BASICS.into_iter().chain(OTHERS).enumerate() {
        let sound = report.add(name, check(trial))?;
        // After a hang, each further check could cost the timeout again.
        if !sound && index < BASICS.len() || trial.candidate.has_hung() || interrupt::requested() {
            return report.stop_after(name);
        }
    }
    Ok(())
}
