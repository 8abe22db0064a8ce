//! What `--resume` picks up: a results file and its runs.

use std::path::Path;

use anyhow::{Result, ensure};
use pocketbench_measure::{Cache, Plan, StoredRun};
use pocketbench_results::ResultsFile;

use super::args::Args;
use crate::console;
use crate::invocation::{names_no_plan, options_of, reopen};

pub(super) const STARTS_ANEW: &str = "There is no run to resume, so a new one starts";

pub(super) struct Earlier {
    file: ResultsFile,
    /// In the order in which to try them.
    candidates: Vec<StoredRun>,
    /// A plan that fits none of them starts a new run. They were given up, as a later run has finished.
    may_pass: bool,
}

impl Earlier {
    /// `None` if no run has been stored yet, or a plan is given and every run has finished.
    pub(super) fn find(out: Option<&Path>, cache: &Cache) -> Result<Option<Self>> {
        let Some((file, log)) = reopen(out, "run")? else { return Ok(None) };
        let runs = StoredRun::candidates(log, cache)?;
        let (finished, mut candidates): (Vec<_>, Vec<_>) =
            runs.into_iter().partition(StoredRun::is_finished);
        let has_plan = !names_no_plan(&[]);
        let may_pass = has_plan && finished.iter().any(|run| run.is_last);
        if candidates.is_empty() && !has_plan {
            candidates.extend(finished.into_iter().next());
        }
        if candidates.is_empty() {
            file.carry_on()?;
            return Ok(None);
        }
        Ok(Some(Self { file, candidates, may_pass }))
    }

    pub(super) fn recall(&self, cache: &Cache) -> Result<Option<Args>> {
        self.candidates.first().map_or(Ok(None), |run| options_of(cache, run.id(), &[]))
    }

    pub(super) fn check_model_given(&self, given: bool) -> Result<()> {
        let checked = StoredRun::check_model_given(&self.candidates, given || self.may_pass);
        ensure!(
            checked.is_ok() || !names_no_plan(&[]),
            "can't resume run {}: its options are not in POCKETBENCH_HOME, which was cleaned or is \
             not the one that it had: use that home, or give all its options again with --resume",
            self.candidates.first().map_or("", StoredRun::id)
        );
        checked
    }

    /// Makes `plan` a stored run's continuation, and returns the file to go on in. `None` if it is to
    /// be a new run.
    pub(super) fn continue_with(
        self,
        plan: &mut Plan,
        cache: &Cache,
    ) -> Result<Option<ResultsFile>> {
        let finished = self.candidates.iter().all(StoredRun::is_finished);
        let resumed = match plan.resume(self.candidates, cache)? {
            Err(refusal) if !self.may_pass => return Err(refusal),
            outcome => outcome.is_ok(),
        };
        self.file.carry_on()?;
        let id = &plan.run.run;
        match (resumed, finished) {
            (true, false) => console::note(format_args!("Resuming run {id}")),
            (true, true) => {
                console::note(format_args!("Run {id} had finished, so nothing is measured"))
            }
            (false, _) => console::note(STARTS_ANEW),
        }
        Ok(resumed.then_some(self.file))
    }
}
