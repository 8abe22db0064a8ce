//! A tuning's steps and the time that it has used, kept for `--resume`. Results can't hold them: a
//! new type of record would stop earlier releases from reading the file.

use std::time::Duration;

use anyhow::{Context, Result};
use pocketbench_protocol::{Entry, Run};
use pocketbench_tune::{Event, Goal};
use serde::{Deserialize, Serialize};

use super::{Args, FRESH_OPTIONS};
use crate::cache::{Cache, Shelf, Slot};
use crate::console;
use crate::invocation::names_no_plan;
use crate::measure::{Identity, ResultsFile, StoredRun};

/// What a results file is named after, as `run --resume` must pass it by.
pub(super) const FILE_KIND: &str = "tune";
const SEARCH: &str = "-search";
/// Ten years. A longer time is damage, and could overflow the clock that it is added to.
const LONGEST: Duration = Duration::from_secs(10 * 365 * 24 * 60 * 60);

#[derive(Serialize, Deserialize)]
pub(super) struct Journal {
    /// Its runs' ids start with this one's.
    pub(super) tuning: Run,
    pub(super) goal: Goal,
    /// Their names, in the order by which events know them.
    pub(super) routes: Vec<String>,
    pub(super) budget: Duration,
    pub(super) spent: Duration,
    pub(super) events: Vec<Event>,
    /// One for each route. An earlier release kept none.
    #[serde(default)]
    pub(super) identities: Vec<Option<Identity>>,
    #[serde(default)]
    pub(super) stage: Stage,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Stage {
    /// Still going, or cut short.
    #[default]
    Open,
    /// It ended by itself, and only a new budget takes it further.
    Spent,
    Settled,
}

impl Stage {
    pub(super) fn of(ended: bool, settled: bool) -> Self {
        match (ended, settled) {
            (false, _) => Self::Open,
            (true, false) => Self::Spent,
            (true, true) => Self::Settled,
        }
    }
}

/// The last tuning of a results file.
pub(super) struct Earlier {
    pub(super) file: ResultsFile,
    pub(super) whole_bytes: Option<usize>,
    pub(super) runs: Vec<StoredRun>,
    pub(super) journal: Journal,
}

impl Journal {
    pub(super) fn save(&self, cache: &Cache) -> Result<()> {
        slot(cache, &self.tuning.run).map(|slot| slot.put(self))
    }

    /// The run of the search, or of the confirmation of this number.
    pub(super) fn run(&self, confirmation: Option<u32>) -> Run {
        let id = &self.tuning.run;
        let run = match confirmation {
            None => format!("{id}{SEARCH}"),
            Some(1) => format!("{id}-confirm"),
            Some(number) => format!("{id}-confirm-{number}"),
        };
        Run { run, ..self.tuning.clone() }
    }

    fn is_sound(&self) -> bool {
        self.budget.max(self.spent) <= LONGEST
    }
}

impl Earlier {
    /// `None` if there is no tuning yet, or a plan is given and the last has nothing left to do.
    pub(super) fn find(args: &Args, cache: &Cache) -> Result<Option<Self>> {
        let path = args.out.clone().or_else(|| ResultsFile::newest(FILE_KIND));
        let Some(path) = path.filter(|path| path.is_file()) else { return Ok(None) };
        // Its own options may lead to another folder.
        let (file, mut stored) = ResultsFile::reopen(&std::path::absolute(path)?)?;
        let id = stored.entries.iter().rev().find_map(|entry| match entry {
            Entry::Run(run) => run.run.strip_suffix(SEARCH).map(str::to_owned),
            _ => None,
        });
        let Some(id) = id else {
            file.carry_on(stored.whole_bytes)?;
            return Ok(None);
        };
        let journal: Journal = slot(cache, &id)?.get().filter(Journal::is_sound).with_context(|| {
            format!(
                "can't resume tuning {id}: its steps are not in POCKETBENCH_HOME: use the home that \
                 it had, or leave out --resume for a new one"
            )
        })?;
        let is_over = journal.stage == Stage::Settled
            || journal.stage == Stage::Spent && args.budget.is_none();
        if is_over && !names_no_plan(&FRESH_OPTIONS) {
            file.carry_on(stored.whole_bytes)?;
            return Ok(None);
        }
        stored.entries.retain(|entry| entry.run().starts_with(&id));
        let runs = StoredRun::candidates(stored.entries, cache)?;
        Ok(Some(Self { file, whole_bytes: stored.whole_bytes, runs, journal }))
    }

    /// A search ranks old rounds with new ones, so one that can't be proved the same starts afresh,
    /// with the budget that it had unless `args` has another.
    pub(super) fn if_provable(self, args: &mut Args) -> Result<Option<Self>> {
        if !self.journal.identities.is_empty() {
            return Ok(Some(self));
        }
        self.file.carry_on(self.whole_bytes)?;
        args.budget = args.budget.or(Some(self.journal.budget));
        console::note(format_args!(
            "Tuning {} starts afresh and its rows are kept, as POCKETBENCH_HOME has no record of \
             the runners that it began with",
            self.journal.tuning.run
        ));
        Ok(None)
    }
}

fn slot(cache: &Cache, id: &str) -> Result<Slot> {
    cache.slot(Shelf::Runs, &(FILE_KIND, id))
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use pocketbench_protocol::{Backend, Engine};
    use pocketbench_tune::{Route, Search};
    use proptest::prelude::*;

    use super::*;
    use crate::arbitrary::{seeded, text_like};

    const JOURNAL: &str = r#"{
        "tuning": {"run": "a", "started": "", "pocketbench": "", "seed": 1},
        "goal": "decode", "routes": ["a", "b"],
        "budget": {"secs": 600, "nanos": 0}, "spent": {"secs": 9, "nanos": 0},
        "events": [
        {"step": {"route": 0, "cost": {"secs": 1, "nanos": 0}, "outcome": "passed"}},
        {"step": {"route": 1, "cost": {"secs": 1, "nanos": 0}, "outcome": "passed"}},
        {"step": {"route": 0, "cost": {"secs": 2, "nanos": 0}, "outcome": {"measured": {"cases":
            [{"prompt_tokens": 64, "gen_tokens": 48, "prefill_tps": 90, "decode_tps": 20}]}}}},
        {"step": {"route": 1, "cost": {"secs": 2, "nanos": 0}, "outcome": {"measured": {"cases":
            [{"prompt_tokens": 64, "gen_tokens": 48, "prefill_tps": 70, "decode_tps": 30}]}}}},
        {"confirming": {"baseline": 0, "challenger": 1, "others": [], "rounds": 4, "hurried": false}},
        {"resumed": {"new_budget": true}}
    ]}"#;

    fn read(text: &str) -> Option<Journal> {
        serde_json::from_str(text).ok().filter(Journal::is_sound)
    }

    #[test]
    fn a_budget_that_no_clock_can_hold_is_damage() {
        assert_eq!(read(JOURNAL).unwrap().events.len(), 6);
        assert!(read(&JOURNAL.replace("600", &u64::MAX.to_string())).is_none());
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_damaged_journal_is_absent_or_can_be_resumed(text in text_like(&[JOURNAL])) {
            if let Some(Journal { goal, budget, spent, events, .. }) = read(&text) {
                prop_assert!(Instant::now().checked_add(budget + spent).is_some());
                let (engine, backend) = (Engine::reference(), Backend::cpu());
                let route = Route { engine, backend, offload: 0.0, threads: 1, cpus: Vec::new() };
                let mut search = Search::new(vec![route.clone(), Route { threads: 2, ..route }], 0, goal);
                events.iter().for_each(|event| search.record(event));
                let _ = search.next(budget.saturating_sub(spent));
                prop_assert!(search.finding().winner.is_none_or(|winner| winner < 2));
            }
        }
    }
}
