//! Finds the stored run that a plan continues, and takes over what it has done.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, bail, ensure};
use pocketbench_models::DEFAULT_MODEL;
use pocketbench_protocol::{CellEntry, Detailed, Entry, Failure, Restart, Run};

use super::Plan;
use super::plan::PlannedCell;
use super::tally::Tally;
use crate::console;
use crate::options::distinct;

/// One run of a results file.
pub(crate) struct StoredRun {
    run: Run,
    /// By their numbers.
    cells: BTreeMap<u32, Tally>,
}

impl StoredRun {
    /// The runs among `entries`, in the order in which to try them: those that were cut short, the
    /// latest first, and then the rest.
    pub(crate) fn candidates(entries: Vec<Entry>) -> Vec<Self> {
        let mut runs: Vec<Self> = Vec::new();
        for entry in entries {
            match (runs.iter_mut().rfind(|stored| stored.run.run == entry.run()), entry) {
                (Some(stored), entry) => stored.add(entry),
                (None, Entry::Run(run)) => runs.push(Self { run, cells: BTreeMap::new() }),
                (None, _) => {}
            }
        }
        // A run that stored no cell fits any plan, so an old one could only be a mistake.
        let last = runs.pop();
        runs.retain(|stored| !stored.cells.is_empty());
        runs.extend(last);
        runs.reverse();
        runs.sort_by_key(|stored| stored.cells.values().all(|tally| tally.row.is_some()));
        runs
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
        self.cells.entry(cell.key.cell).or_insert_with(|| Tally::new(cell))
    }

    /// For each of the plan's cells, the number of its stored twin, if it has one.
    fn pair(&self, plan: &Plan) -> Result<Vec<Option<u32>>> {
        let planned: Vec<_> = plan.cells.iter().flatten().map(|cell| &cell.tally.cell).collect();
        let mut twins = vec![None; planned.len()];
        // A device that is absent now keeps its cells for another time.
        let is_here =
            |tally: &&Tally| planned.iter().any(|it| it.device.id == tally.cell.device.id);
        let stored: Vec<_> = self.cells.values().filter(is_here).collect();
        if stored.is_empty() && !self.cells.is_empty() {
            bail!("it ran on another device");
        }
        for Tally { cell, .. } in &stored {
            let free = (0..planned.len()).filter(|&index| twins[index].is_none());
            let differences = free.map(|index| (index, differences(cell, planned[index])));
            match differences.min_by_key(|(_, differences)| differences.len()) {
                Some((index, none)) if none.is_empty() => twins[index] = Some(cell.key.cell),
                Some((_, some)) => bail!("its {} differs in {}", name(cell), some.join(" and ")),
                None => bail!("it also has {}", name(cell)),
            }
        }
        // All of a device's cells are stored before its first round. One added later would not have
        // taken turns with the others, as a run's cells must.
        for (cell, _) in planned.iter().zip(&twins).filter(|(_, twin)| twin.is_none()) {
            let begun =
                |it: &&Tally| it.cell.device.id == cell.device.id && it.last_round().is_some();
            if stored.iter().any(begun) {
                bail!("it has no {}", name(cell));
            }
        }
        Ok(twins)
    }
}

impl Plan<'_> {
    /// Becomes the first of `candidates` that has this plan's cells.
    pub(crate) fn resume(&mut self, candidates: Vec<StoredRun>) -> Result<()> {
        let mut refusal = None;
        for stored in candidates {
            match stored.pair(self) {
                Ok(twins) => {
                    self.take_over(stored, twins);
                    return Ok(());
                }
                Err(cause) => {
                    refusal
                        .get_or_insert(cause.context(format!("can't resume run {}", stored.id())));
                }
            }
        }
        refusal.map_or(Ok(()), |refusal| {
            Err(anyhow!(
                "{refusal:#}: give the options that it had, or leave out --resume for a new run"
            ))
        })
    }

    fn take_over(&mut self, StoredRun { run, mut cells }: StoredRun, twins: Vec<Option<u32>>) {
        let taken: Vec<_> = cells.keys().copied().collect();
        let mut free_numbers = (1..).filter(|number| !taken.contains(number));
        for (planned, twin) in self.cells.iter_mut().flatten().zip(twins) {
            let tally = &mut planned.tally;
            if let Some(stored) = twin.and_then(|number| cells.remove(&number)) {
                *tally = stored;
                tally.restart = tally.last_round().map(|_| Restart::Resumed);
            } else {
                let key = &mut tally.cell.core.key;
                (key.run, key.cell) = (run.run.clone(), free_numbers.next().unwrap_or_default());
            }
        }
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
    }
}

/// What would make two cells' samples unfit to pool.
pub(super) fn differences(stored: &CellEntry, planned: &CellEntry) -> Vec<&'static str> {
    let (a, b) = (stored, planned);
    let both_started = a.runner.is_some() && b.runner.is_some();
    let drafting =
        |cell: &CellEntry| cell.details.speculation.clone().map(|it| (it.drafter, it.draft_tokens));
    let differences = [
        ("device", a.device.id != b.device.id),
        ("system version", a.device.os != b.device.os),
        ("engine", a.engine != b.engine),
        ("the runner's build", a.engine == b.engine && both_started && a.runner != b.runner),
        ("backend", a.backend != b.backend),
        ("model", (&a.model, &a.quant) != (&b.model, &b.quant)),
        ("weights", a.model == b.model && both_started && a.weights.sha256 != b.weights.sha256),
        ("threads", a.threads != b.threads),
        ("prompts or output length", a.workload != b.workload),
        ("context", a.context != b.context),
        ("rounds", a.planned_rounds != b.planned_rounds),
        ("cores or CPU variant", a.details.launch != b.details.launch),
        ("engine settings", a.details.settings != b.details.settings),
        ("speculation", drafting(a) != drafting(b)),
        ("image, audio or projector", a.details.media != b.details.media),
        ("precision", a.details.precision != b.details.precision),
    ];
    differences.into_iter().filter(|(_, differs)| *differs).map(|(what, _)| what).collect()
}

fn name(cell: &CellEntry) -> String {
    format!("cell of {} {} on {}:{}", cell.engine, cell.backend, cell.model, cell.quant)
}
