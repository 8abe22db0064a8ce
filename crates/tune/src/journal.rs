//! A tuning's steps and the time that it has used, kept for `--resume`. Results can't hold them: a
//! new type of record would stop earlier releases from reading the file.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use pocketbench_measure::{Cache, CacheKind, Identity, Slot, StoredRun, new_run};
use pocketbench_results::{CellKey, Log, ResultsFile, Run};
use serde::{Deserialize, Serialize};

use crate::{Goal, Route, SearchEvent};

/// What a results file is named after, as `run --resume` must pass it by.
pub const FILE_KIND: &str = "tune";
const SEARCH: &str = CellKey::SEARCH;
/// Ten years. A longer time is damage, and could overflow the clock that it is added to.
const LONGEST: Duration = Duration::from_secs(10 * 365 * 24 * 60 * 60);

#[derive(Serialize, Deserialize)]
pub struct Journal {
    /// Its runs' ids start with this one's.
    pub tuning: Run,
    pub goal: Goal,
    /// Their names, in the order by which events know them.
    pub routes: Vec<String>,
    pub budget: Duration,
    pub spent: Duration,
    pub events: Vec<SearchEvent>,
    /// For each route, one for each device. An earlier release kept none.
    #[serde(default)]
    pub identities: Vec<Option<Identity>>,
    #[serde(default)]
    pub stage: Stage,
    /// In words.
    #[serde(default)]
    pub limits: Vec<String>,
    /// Without, it has only [plain](Route::is_plain) routes, as an earlier release's had.
    #[serde(default)]
    pub has_variations: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// Still going, or cut short.
    #[default]
    Open,
    /// It ended by itself, and only a new budget takes it further.
    Spent,
    Settled,
}

impl Stage {
    pub fn of(ended: bool, settled: bool) -> Self {
        match (ended, settled) {
            (false, _) => Self::Open,
            (true, false) => Self::Spent,
            (true, true) => Self::Settled,
        }
    }
}

/// The last tuning of a results file.
pub struct StoredTuning {
    pub file: ResultsFile,

    pub runs: Vec<StoredRun>,
    pub journal: Journal,
}

impl Journal {
    pub fn new(goal: Goal, limits: Vec<String>, budget: Duration, routes: &[Route]) -> Self {
        let cells = routes.iter().flat_map(|route| &route.cells);
        Self {
            tuning: new_run(None),
            goal,
            routes: routes.iter().map(|route| route.name.clone()).collect(),
            budget,
            spent: Duration::ZERO,
            events: Vec::new(),
            identities: cells.map(|cell| cell.identity.clone()).collect(),
            stage: Stage::Open,
            limits,
            has_variations: true,
        }
    }

    /// Refuses routes that are not the ones that it began with.
    pub(crate) fn check_same(&self, routes: &[Route], limits: &[String]) -> Result<()> {
        ensure!(self.limits == limits, "it had other limits");
        ensure!(routes.iter().map(|route| &route.name).eq(&self.routes), "it had other routes");
        let cells = routes.iter().flat_map(|route| &route.cells).collect_vec();
        ensure!(cells.len() == self.identities.len(), "it had other devices");
        for (then, route) in self.identities.iter().zip(cells) {
            ensure!(then.is_some() == route.identity.is_some(), "it differs in what can run");
            let differences = then
                .iter()
                .zip(&route.identity)
                .flat_map(|(then, now)| then.differences(now))
                .join(" and ");
            ensure!(differences.is_empty(), "it differs in {differences}");
        }
        Ok(())
    }

    pub fn save(&self, cache: &Cache) -> Result<()> {
        slot(cache, &self.tuning.run).map(|slot| slot.put(self))
    }

    /// The run of the search, or of the confirmation of this number.
    pub fn run(&self, confirmation: Option<u32>) -> Run {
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

impl StoredTuning {
    /// `None` if the file holds no tuning.
    pub fn find(file: ResultsFile, mut log: Log, cache: &Cache) -> Result<Option<Self>> {
        let Some(id) =
            log.runs.keys().rev().find_map(|run| run.strip_suffix(SEARCH)).map(str::to_owned)
        else {
            return file.carry_on().map(|()| None);
        };
        let journal = slot(cache, &id)?.get().filter(Journal::is_sound).with_context(|| {
            format!(
                "can't resume tuning {id}: its steps are not in POCKETBENCH_HOME: use the home that \
                 it had, or leave out --resume for a new one"
            )
        })?;
        log.runs.retain(|run, _| run.starts_with(&id));
        Ok(Some(Self { file, runs: StoredRun::candidates(log, cache)?, journal }))
    }
}

fn slot(cache: &Cache, id: &str) -> Result<Slot> {
    cache.slot(CacheKind::Runs, &(FILE_KIND, id))
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use pocketbench_protocol::Backend;
    use pocketbench_testkit::{seeded, text_like};
    use proptest::prelude::*;

    use super::*;
    use crate::{Brief, Candidate, Search};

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
                let (engine, backend) = (pocketbench_manifest::reference().clone(), Backend::cpu());
                let (layout, variation) = ((1, Vec::new()), String::new());
                let route = Candidate { rank: 0, bytes: 1.0, engine, backend, layout, variation };
                let brief = Brief { goal, has_limits: false, quality_tokens: 0 };
                let mut search = Search::new(vec![route; 2], vec![0], brief);
                events.iter().for_each(|event| search.record(event));
                let _ = search.next(budget.saturating_sub(spent));
                prop_assert!(search.finding().winner.is_none_or(|winner| winner < 2));
            }
        }
    }
}
