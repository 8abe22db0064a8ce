//! What `--resume` picks up: a results file and its runs.

use std::path::PathBuf;

use anyhow::Result;

use super::Args;
use crate::cache::Cache;
use crate::console;
use crate::invocation::options_of;
use crate::measure::{Plan, ResultsFile, StoredRun};

pub(super) struct Earlier {
    file: ResultsFile,
    whole_bytes: Option<usize>,
    pub(super) candidates: Vec<StoredRun>,
}

impl Earlier {
    /// `None` if no run has been stored yet, or none is left of it.
    pub(super) fn find(out: Option<PathBuf>) -> Result<Option<Self>> {
        let Some(path) = out.or_else(|| ResultsFile::newest("run")).filter(|path| path.is_file())
        else {
            return Ok(None);
        };
        // A run's own options may lead to another folder.
        let (file, stored) = ResultsFile::reopen(&std::path::absolute(path)?)?;
        let candidates = StoredRun::candidates(stored.entries);
        if candidates.is_empty() {
            file.carry_on(stored.whole_bytes)?;
            return Ok(None);
        }
        Ok(Some(Self { file, whole_bytes: stored.whole_bytes, candidates }))
    }

    pub(super) fn recall(&self, cache: &Cache) -> Result<Option<Args>> {
        self.candidates.first().map_or(Ok(None), |run| options_of(cache, run.id(), &[]))
    }

    /// Makes `plan` the stored run's continuation, and returns the file to go on in.
    pub(super) fn continue_with(self, plan: &mut Plan) -> Result<ResultsFile> {
        plan.resume(self.candidates)?;
        self.file.carry_on(self.whole_bytes)?;
        console::note(format_args!("Resuming run {}", plan.run.run));
        Ok(self.file)
    }
}
