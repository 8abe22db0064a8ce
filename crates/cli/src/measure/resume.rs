//! Finds the stored run that a plan continues, and takes over what it has done.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, anyhow, bail, ensure};
use pocketbench_models::DEFAULT_MODEL;
use pocketbench_protocol::{CellEntry, Detailed, Entry, Failure, Restart, Run};

use super::plan::PlannedCell;
use super::tally::Tally;
use super::{Identity, Plan};
use crate::cache::{Cache, Shelf, Slot};
use crate::console;
use crate::options::distinct;

const SAME_OPTIONS: &str = "give the options that it had";

/// Of each cell that a run planned, by its number. `None` for one that was known to fail.
type Identities = BTreeMap<u32, Option<Identity>>;

/// One run of a results file.
pub(crate) struct StoredRun {
    run: Run,
    /// By their numbers.
    cells: BTreeMap<u32, Tally>,
    /// The numbers of those that were measured afresh under others.
    superseded: BTreeSet<u32>,
    /// Empty if an earlier release made the run, or the home has been cleaned.
    identities: Identities,
    /// No run began after it in its file.
    pub(crate) is_last: bool,
}

impl StoredRun {
    /// The runs among `entries`, the latest first.
    pub(crate) fn candidates(entries: Vec<Entry>, cache: &Cache) -> Result<Vec<Self>> {
        let mut runs: Vec<Self> = Vec::new();
        for entry in entries {
            match (runs.iter_mut().rfind(|stored| stored.run.run == entry.run()), entry) {
                (Some(stored), entry) => stored.add(entry),
                (None, Entry::Run(run)) => runs.push(Self {
                    identities: slot(cache, &run)?.get().unwrap_or_default(),
                    run,
                    cells: BTreeMap::new(),
                    superseded: BTreeSet::new(),
                    is_last: false,
                }),
                (None, _) => {}
            }
        }
        runs.last_mut().into_iter().for_each(|last| last.is_last = true);
        // A run that stored no cell fits any plan, so an old one could only be a mistake.
        runs.retain(|stored| stored.is_last || !stored.cells.is_empty());
        runs.reverse();
        Ok(runs)
    }

    /// A cell is stored only after its check, so a run may have more than its file shows.
    pub(crate) fn is_finished(&self) -> bool {
        !self.cells.is_empty()
            && self.cells.values().all(|tally| tally.row.is_some())
            && self.identities.keys().all(|number| self.cells.contains_key(number))
    }

    /// Refuses at once what would otherwise be refused after the default model's download.
    pub(crate) fn check_model_given(runs: &[Self], given: bool) -> Result<()> {
        let names = runs.iter().flat_map(|run| run.cells.values()).map(|it| &it.cell);
        let names = distinct(names.map(|cell| format!("{}:{}", cell.model, cell.quant)));
        ensure!(
            given || names.is_empty() || names.iter().any(|name| name == DEFAULT_MODEL),
            "can't resume a run of {} with no --model: give all the options that it had, or only \
             --resume and --out",
            names.join(", ")
        );
        Ok(())
    }

    pub(crate) fn id(&self) -> &str {
        &self.run.run
    }

    pub(super) fn into_tallies(self) -> impl Iterator<Item = Tally> {
        self.cells.into_values()
    }

    fn add(&mut self, entry: Entry) {
        match entry {
            Entry::Cell(cell) => drop(self.tally(*cell)),
            Entry::Summary(row) => {
                let cell = Detailed { core: row.cell.clone(), details: row.details.cell.clone() };
                self.tally(cell).row = Some(*row);
            }
            Entry::Round(round) => {
                if let Some(tally) = self.cells.get_mut(&round.key.cell) {
                    tally.rounds.push(round);
                }
            }
            Entry::Sample(sample) => {
                if let Some(tally) = self.cells.get_mut(&sample.key.cell) {
                    tally.samples.push(*sample);
                }
            }
            _ => {}
        }
    }

    fn tally(&mut self, cell: CellEntry) -> &mut Tally {
        if let Some(number) = cell.details.supersedes {
            self.cells.remove(&number);
            self.superseded.insert(number);
        }
        self.cells.entry(cell.key.cell).or_insert_with(|| Tally::new(cell))
    }

    fn identity(&self, cell: &CellEntry) -> Option<&Identity> {
        self.identities.get(&cell.key.cell)?.as_ref()
    }

    /// Whether new samples are to be pooled with its old ones. A finished cell gets none, and one
    /// that can't be proved the same starts afresh.
    fn goes_on(&self, tally: &Tally) -> bool {
        tally.row.is_none() && self.identity(&tally.cell).is_some()
    }

    /// For each of the plan's cells, the number of its stored twin, if it has one. The error ends in
    /// a remedy.
    fn pair(&self, plan: &Plan) -> Result<Vec<Option<u32>>> {
        let (planned, identities): (Vec<_>, Vec<_>) = plan.identified().unzip();
        let planned: Vec<_> = planned.into_iter().map(|tally| &tally.cell).collect();
        let mut twins = vec![None; planned.len()];
        // A device that is absent now keeps its cells for another time.
        let is_here =
            |tally: &&Tally| planned.iter().any(|it| it.device.id == tally.cell.device.id);
        let stored: Vec<_> = self.cells.values().filter(is_here).collect();
        if stored.is_empty() && !self.cells.is_empty() {
            let is_alike =
                |tally: &Tally| planned.iter().any(|it| it.device.name == tally.cell.device.name);
            ensure!(
                !(self.identities.is_empty() && self.cells.values().any(is_alike)),
                "this POCKETBENCH_HOME has no record of it, and gives this device a different id: \
                 use the home and the device that it had"
            );
            bail!("it ran on another device: choose that one with --device");
        }
        for tally @ Tally { cell, .. } in &stored {
            let compare = |index: usize| {
                let mut changes = changes(cell, planned[index]);
                if let Some((then, now)) = self.identity(cell).zip(identities[index].as_ref()) {
                    changes.extend(then.differences(now));
                }
                (index, other_options(cell, planned[index]), distinct(changes))
            };
            let free = (0..planned.len()).filter(|&index| twins[index].is_none());
            let nearest = free.map(compare).min_by_key(|(_, one, other)| (one.len(), other.len()));
            let Some((index, options, changes)) = nearest else {
                bail!("it also has {}: {SAME_OPTIONS}", name(cell));
            };
            let differs =
                |what: &[&str]| format!("its {} differs in {}", name(cell), what.join(" and "));
            ensure!(options.is_empty(), "{}: {SAME_OPTIONS}", differs(&options));
            ensure!(
                changes.is_empty() || !self.goes_on(tally),
                "{}: put back what it had",
                differs(&changes)
            );
            twins[index] = Some(cell.key.cell);
        }
        // All of a device's cells are stored before its first round. One added later would not have
        // taken turns with the others, as a run's cells must.
        for (cell, _) in planned.iter().zip(&twins).filter(|(_, twin)| twin.is_none()) {
            let begun =
                |it: &&Tally| it.cell.device.id == cell.device.id && it.last_round().is_some();
            if stored.iter().any(begun) {
                bail!("it has no {}: {SAME_OPTIONS}", name(cell));
            }
        }
        Ok(twins)
    }
}

impl Plan<'_> {
    /// Keeps what `--resume` will hold this run's cells to.
    pub(crate) fn remember(&self, cache: &Cache) -> Result<()> {
        self.remember_beside(Identities::new(), cache)
    }

    /// Becomes the first of `candidates` that has this plan's cells. If none has, it stays as it was,
    /// and the inner error says why the first hasn't.
    pub(crate) fn resume(
        &mut self,
        candidates: Vec<StoredRun>,
        cache: &Cache,
    ) -> Result<Result<()>> {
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
        stored.identities.retain(|number, _| stored.cells.contains_key(number));
        let mut afresh = 0;
        for (planned, twin) in self.cells.iter_mut().flatten().zip(twins) {
            let tally = &mut planned.tally;
            match twin.and_then(|number| stored.cells.remove(&number)) {
                Some(twin) if twin.row.is_some() || stored.goes_on(&twin) => {
                    *tally = twin;
                    tally.restart = tally.last_round().map(|_| Restart::Resumed);
                }
                unproved => {
                    let key = &mut tally.cell.core.key;
                    (key.run, key.cell) =
                        (stored.id().into(), free_numbers.next().unwrap_or_default());
                    afresh += usize::from(unproved.is_some());
                    tally.cell.details.supersedes = unproved.map(|twin| twin.cell.key.cell);
                }
            }
        }
        if afresh > 0 {
            console::note(format_args!(
                "The unfinished cells ({afresh}) are measured afresh, as POCKETBENCH_HOME has no \
                 record of the runners and prompts that they began with"
            ));
        }
        let StoredRun { run, cells, identities, .. } = stored;
        // What is left is another device's. Its rows are shown, and the run isn't done without them.
        let open = cells.values().filter(|tally| tally.row.is_none());
        for device in distinct(open.map(|tally| &tally.cell.device)) {
            console::warn(format_args!(
                "{} {:.4} is not attached, or not named by --device, so its cells stay unfinished",
                device.name, device.id
            ));
        }
        let absent =
            |tally| PlannedCell { tally, work: Err(Failure::failed("its device is absent")) };
        self.cells.push(cells.into_values().map(absent).collect());
        self.run = run;
        self.remember_beside(identities, cache)
    }

    fn remember_beside(&self, mut identities: Identities, cache: &Cache) -> Result<()> {
        for (tally, identity) in self.identified().filter(|(tally, _)| tally.row.is_none()) {
            identities.entry(tally.cell.key.cell).or_insert(identity);
        }
        slot(cache, &self.run).map(|slot| slot.put(&identities))
    }

    /// The cells of the devices that are here.
    fn identified(&self) -> impl Iterator<Item = (&Tally, Option<Identity>)> {
        self.cells.iter().zip(&self.systems).flat_map(|(cells, system)| {
            cells.iter().map(move |cell| (&cell.tally, cell.identity(system)))
        })
    }
}

fn slot(cache: &Cache, run: &Run) -> Result<Slot> {
    cache.slot(Shelf::Runs, &("identities", &run.run))
}

/// What would make two cells' samples unfit to pool, as far as their records show.
pub(super) fn differences(stored: &CellEntry, planned: &CellEntry) -> Vec<&'static str> {
    [other_options(stored, planned), changes(stored, planned)].concat()
}

/// Those that come of asking for something else.
fn other_options(a: &CellEntry, b: &CellEntry) -> Vec<&'static str> {
    let drafting =
        |cell: &CellEntry| cell.details.speculation.clone().map(|it| (it.drafter, it.draft_tokens));
    those_that_differ(&[
        ("device", a.device.id != b.device.id),
        ("engine", a.engine != b.engine),
        ("backend", a.backend != b.backend),
        ("model", a.model != b.model || a.quant != b.quant && !is_requantised(a)),
        ("threads", a.threads != b.threads),
        ("prompts or output length", a.workload != b.workload),
        ("context", a.context != b.context),
        ("rounds", a.planned_rounds != b.planned_rounds),
        ("cores or CPU variant", a.details.launch != b.details.launch),
        ("engine settings", a.details.settings != b.details.settings),
        ("speculation", drafting(a) != drafting(b)),
        ("image, audio or projector", a.details.media != b.details.media),
        ("precision", a.details.precision != b.details.precision),
    ])
}

/// Those that the same options meet after a rebuild, an update or an upgrade.
fn changes(a: &CellEntry, b: &CellEntry) -> Vec<&'static str> {
    let both_started = a.runner.is_some() && b.runner.is_some();
    those_that_differ(&[
        ("system version", a.device.os != b.device.os),
        ("the runner's build", a.engine == b.engine && both_started && a.runner != b.runner),
        ("quantisation", a.quant != b.quant && is_requantised(a)),
        ("weights", a.model == b.model && both_started && a.weights.sha256 != b.weights.sha256),
    ])
}

/// The name of its quantisation is then a release's choice, and not the user's.
pub(crate) fn is_requantised(cell: &CellEntry) -> bool {
    cell.weights.approximation.is_some()
}

pub(super) fn those_that_differ(aspects: &[(&'static str, bool)]) -> Vec<&'static str> {
    aspects.iter().filter(|(_, differs)| *differs).map(|(what, _)| *what).collect()
}

fn name(cell: &CellEntry) -> String {
    format!("cell of {} {} on {}:{}", cell.engine, cell.backend, cell.model, cell.quant)
}
