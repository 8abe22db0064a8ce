//! Finds the stored run that a plan continues, and takes over what it has done.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, anyhow, bail, ensure};
use itertools::Itertools;
use log::{info, warn};
use pocketbench_models::DEFAULT_MODEL;
use pocketbench_protocol::Failure;
use pocketbench_results::facet::{SAME_MAKING, SAME_OPTIONS};
use pocketbench_results::{Cell, CellLog, Facet, Log, Restart, Run, RunLog};

use crate::cache::{Cache, CacheKind, Slot};
use crate::{Identity, Plan, ReadyCell};

const GIVE_AGAIN: &str = "give the options that it had";

/// No cell has this number. It stands for those of a device that was lost before they were planned.
const UNPLANNED: u32 = 0;

/// Of each cell that a run planned, by its number. `None` for one that was known to fail.
type Identities = BTreeMap<u32, Option<Identity>>;

/// One run of a results file.
pub struct StoredRun {
    run: Run,
    /// By their numbers.
    pub cells: BTreeMap<u32, CellLog>,
    /// The numbers of those that were measured afresh under others.
    superseded: BTreeSet<u32>,
    /// Empty if an earlier release made the run, or the home has been cleaned.
    identities: Identities,
    /// No run began after it in its file.
    pub is_last: bool,
}

impl StoredRun {
    /// The runs of a file that can be resumed, the latest first.
    pub fn candidates(log: Log, cache: &Cache) -> Result<Vec<Self>> {
        let mut runs = Vec::new();
        for (_, RunLog { run, cells, superseded, .. }) in log.into_runs().rev() {
            // A run that stored no cell fits any plan, so an old one could only be a mistake.
            if let Some(run) = run.filter(|_| runs.is_empty() || !cells.is_empty()) {
                let identities = slot(cache, &run)?.get().unwrap_or_default();
                runs.push(Self { run, cells, superseded, identities, is_last: runs.is_empty() });
            }
        }
        Ok(runs)
    }

    /// A cell is stored only after its check, so a run may have more than its file shows.
    pub fn is_finished(&self) -> bool {
        !self.cells.is_empty()
            && self.cells.values().all(|log| log.summary.is_some())
            && self.identities.keys().all(|number| self.cells.contains_key(number))
    }

    /// Refuses at once what would otherwise be refused after the default model's download.
    pub fn check_model_given(runs: &[Self], given: bool) -> Result<()> {
        let names = runs.iter().flat_map(|run| run.cells.values()).map(|log| &log.cell);
        let names = names.map(Cell::model_name).unique().collect_vec();
        ensure!(
            given || names.is_empty() || names.iter().any(|name| name == DEFAULT_MODEL),
            "can't resume a run of {} with no --model: give all the options that it had, or only \
             --resume and --out",
            names.join(", ")
        );
        Ok(())
    }

    pub fn id(&self) -> &str {
        &self.run.run
    }

    fn identity(&self, cell: &Cell) -> Option<&Identity> {
        self.identities.get(&cell.key.cell)?.as_ref()
    }

    /// Whether new samples are to be pooled with its old ones. A finished cell gets none, and one
    /// that can't be proved the same starts afresh.
    fn goes_on(&self, log: &CellLog) -> bool {
        log.summary.is_none() && self.identity(&log.cell).is_some()
    }

    /// For each of the plan's cells, the number of its stored twin, if it has one. The error ends in
    /// a remedy.
    fn pair(&self, plan: &Plan) -> Result<Vec<Option<u32>>> {
        let ready = plan.cells.iter().flatten().collect_vec();
        let (planned, identities): (Vec<_>, Vec<_>) =
            ready.iter().map(|cell| (&cell.log.cell, &cell.identity)).unzip();
        let mut twins = vec![None; planned.len()];
        // A device that is absent now keeps its cells for another time.
        let is_here =
            |log: &&CellLog| planned.iter().any(|cell| cell.device.id == log.cell.device.id);
        let stored: Vec<_> = self.cells.values().filter(is_here).collect();
        if stored.is_empty() && !self.cells.is_empty() {
            let is_alike =
                |log: &CellLog| planned.iter().any(|cell| cell.device.name == log.cell.device.name);
            ensure!(
                !(self.identities.is_empty() && self.cells.values().any(is_alike)),
                "this POCKETBENCH_HOME has no record of it, and gives this device a different id: \
                 use the home and the device that it had"
            );
            bail!("it ran on another device: choose that one with --device");
        }
        for log @ CellLog { cell, .. } in &stored {
            let compare = |index: usize| {
                let (mut options, mut changes) = differences(cell, planned[index]);
                let same_rounds = log.first_planned_rounds == planned[index].planned_rounds;
                options.extend((!same_rounds).then_some("rounds"));
                if let Some((then, now)) = self.identity(cell).zip(identities[index].as_ref()) {
                    changes.extend(then.differences(now));
                }
                (index, options, changes.into_iter().unique().collect_vec())
            };
            let free = (0..planned.len()).filter(|&index| twins[index].is_none());
            let nearest = free.map(compare).min_by_key(|(_, one, other)| (one.len(), other.len()));
            let Some((index, options, changes)) = nearest else {
                bail!("it also has {}: {GIVE_AGAIN}", name(cell));
            };
            let differs =
                |what: &[&str]| format!("its {} differs in {}", name(cell), what.join(" and "));
            ensure!(options.is_empty(), "{}: {GIVE_AGAIN}", differs(&options));
            ensure!(
                changes.is_empty() || !self.goes_on(log),
                "{}: put back what it had",
                differs(&changes)
            );
            if let (Err(failure), true) = (&ready[index].executor, self.goes_on(log)) {
                bail!("its {} can't run now ({failure}): put that right", name(cell));
            }
            twins[index] = Some(cell.key.cell);
        }
        // All of a device's cells are stored before its first round. One added later would not have
        // taken turns with the others, as a run's cells must.
        for (cell, _) in planned.iter().zip(&twins).filter(|(_, twin)| twin.is_none()) {
            let begun =
                |log: &&CellLog| log.cell.device.id == cell.device.id && log.last_round().is_some();
            if stored.iter().any(begun) {
                bail!("it has no {}: {GIVE_AGAIN}", name(cell));
            }
        }
        Ok(twins)
    }
}

impl Plan {
    /// Keeps what `--resume` will hold this run's cells to.
    pub fn remember(&self, cache: &Cache) -> Result<()> {
        self.remember_beside(Identities::new(), cache)
    }

    /// Becomes the first of `candidates` that has this plan's cells. If none has, it stays as it was,
    /// and the inner error says why the first hasn't.
    pub fn resume(&mut self, candidates: Vec<StoredRun>, cache: &Cache) -> Result<Result<()>> {
        let mut refusal = None;
        for stored in candidates {
            match stored.pair(self) {
                Ok(twins) => return self.take_over(stored, twins, cache).map(Ok),
                Err(cause) => refusal.get_or_insert(anyhow!(
                    "can't resume run {}: {cause}, or leave out --resume for a new run",
                    stored.id()
                )),
            };
        }
        Ok(refusal.map_or(Ok(()), Err))
    }

    fn take_over(
        &mut self,
        mut stored: StoredRun,
        twins: Vec<Option<u32>>,
        cache: &Cache,
    ) -> Result<()> {
        let taken: BTreeSet<_> = stored.cells.keys().chain(&stored.superseded).copied().collect();
        let mut free_numbers = (1..).filter(|number| !taken.contains(number));
        if stored.identities.contains_key(&UNPLANNED)
            && self.lost.is_empty()
            && !twins.contains(&None)
        {
            self.lost.push(anyhow!(
                "the device that was lost is not attached, or not named by --device"
            ));
        }
        stored.identities.retain(|number, _| stored.cells.contains_key(number));
        let mut afresh = 0;
        for (planned, twin) in self.cells.iter_mut().flatten().zip(twins) {
            let ReadyCell { log, restart, .. } = planned;
            match twin.and_then(|number| stored.cells.remove(&number)) {
                Some(twin) if twin.summary.is_some() || stored.goes_on(&twin) => {
                    *log = twin;
                    *restart = log.last_round().map(|_| Restart::Resumed);
                }
                unproved => {
                    let key = &mut log.cell.key;
                    (key.run, key.cell) =
                        (stored.id().into(), free_numbers.next().unwrap_or_default());
                    afresh += usize::from(unproved.is_some());
                    log.cell.supersedes = unproved.map(|twin| twin.cell.key.cell);
                }
            }
        }
        if afresh > 0 {
            info!(
                "The unfinished cells ({afresh}) are measured afresh, as POCKETBENCH_HOME has no \
                 record of the runners and prompts that they began with"
            );
        }
        let StoredRun { run, cells, identities, .. } = stored;
        // What is left is another device's. Its rows are shown, and the run isn't done without them.
        let open = cells.values().filter(|log| log.summary.is_none());
        for device in open.map(|log| &log.cell.device).unique_by(|device| &device.id) {
            warn!(
                "{} {:.4} is not attached, or not named by --device, so its cells stay unfinished",
                device.name, device.id
            );
        }
        self.run = run;
        self.remember_beside(identities, cache)?;
        let absent = |log| ReadyCell {
            log,
            restart: None,
            identity: None,
            executor: Err(Failure::failed("its device is absent")),
            ignores_memory: false,
        };
        self.cells.push(cells.into_values().map(absent).collect());
        Ok(())
    }

    fn remember_beside(&self, mut identities: Identities, cache: &Cache) -> Result<()> {
        for cell in self.cells.iter().flatten().filter(|cell| cell.is_open()) {
            identities.entry(cell.log.cell.key.cell).or_insert(cell.identity.clone());
        }
        identities.extend(self.lost.first().map(|_| (UNPLANNED, None)));
        slot(cache, &self.run).map(|slot| slot.put(&identities))
    }
}

fn slot(cache: &Cache, run: &Run) -> Result<Slot> {
    cache.slot(CacheKind::Runs, &("identities", &run.run))
}

/// What would make two cells' samples unfit to pool, as far as their records show: first what comes of
/// asking for something else, and then what the same options meet after a rebuild or an update.
pub fn differences(stored: &Cell, planned: &Cell) -> (Vec<&'static str>, Vec<&'static str>) {
    let (requantised, options): (Vec<_>, Vec<_>) = stored
        .differences(planned, SAME_OPTIONS)
        .partition(|facet| *facet == Facet::Quant && stored.is_requantised());
    // A runner that never started told nothing of itself, and was given no converted model.
    let both_started = stored.runner.is_some() && planned.runner.is_some();
    let changes = stored
        .differences(planned, SAME_MAKING)
        .filter(|facet| both_started || *facet == Facet::System);
    let changes = changes.map(Facet::name).chain(requantised.first().map(|_| "quantisation"));
    (options.into_iter().map(Facet::name).unique().collect(), changes.collect())
}

fn name(cell: &Cell) -> String {
    format!("cell of {} {} on {}", cell.engine, cell.backend, cell.model_name())
}
