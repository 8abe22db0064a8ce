//! The answer check and the rounds of a cell that has a runner.

use std::time::Duration;

use anyhow::Result;
use pocketbench_protocol::{
    Bandwidth, Bytes, CellEntry, Check, Detailed, Entry, Failure, FailureKind, Generated, Round,
    SampleDetails, TokenId, Verdict,
};
use sha2::{Digest, Sha256};

use super::plan::RunnerWork;
use super::steps::{Sampled, Steps, WARMUP_TOKENS};
use super::tally::Tally;
use super::workload::control_for;
use super::{bandwidth, working_set};
use crate::answers::Task;
use crate::check::fidelity;
use crate::setup::Setup;
use crate::station::Clocked;
use crate::{answers, check, setup};

/// Threads spin for each other at every layer, so a loss of 4% slowed llama.cpp by a quarter. An idle
/// machine takes under 1%.
const DISTURBING_SHARE: f64 = 0.03;
/// Less is a time slice or two of the system's own work, or a tick of its coarse count of stolen time.
const DISTURBING_TIME: Duration = Duration::from_millis(30);

impl Steps<'_, '_> {
    pub(super) fn check_runner(
        &mut self,
        cell: &mut CellEntry,
        work: &RunnerWork,
    ) -> Result<Check> {
        self.check_memory(cell, work.ignore_memory)?;
        cell.details.bandwidth = self.bandwidth(cell, work)?;
        let check = self.examine(cell, work)?;
        if work.fills_context && check.verdict != Verdict::Wrong {
            cell.details.working_set_bytes = self.working_set(cell, work)?;
        }
        Ok(check)
    }

    /// In a process of its own, as being watched would slow a round. A cell that fails here couldn't
    /// serve its context in an app either.
    fn working_set(&mut self, cell: &CellEntry, work: &RunnerWork) -> Result<Option<Bytes>> {
        let (device, progress, warmup) = (self.station.device, self.progress, warmup(work)?);
        let (what, runner) =
            (("working set", warmup.prompt_tokens()), device.fingerprint(&work.runner));
        let slot = work.tokens.exam.as_ref().map(|exam| exam.slot(what, runner, &work.setup));
        let slot = slot.transpose()?.flatten();
        if let Some(kept) = slot.as_ref().and_then(|slot| slot.get()) {
            return Ok(Some(kept));
        }
        progress.begin(cell, "working set");
        let measured = self.station.guard(|limits| {
            let session = device.start(&work.runner, limits.clone())?;
            working_set::measure(session, &work.setup, &warmup, &mut || progress.tick())
        });
        match measured {
            // If it is the cell that the runner can't do, its first round says so.
            Err(Failure { kind: FailureKind::Unsupported, .. }) => Ok(None),
            measured => {
                Ok(Some(measured.inspect(|bytes| slot.iter().for_each(|slot| slot.put(bytes)))?))
            }
        }
    }

    /// One rate serves all the cells that have the same cores and threads, so that their shares compare.
    fn bandwidth(&mut self, cell: &CellEntry, work: &RunnerWork) -> Result<Option<Bandwidth>> {
        let Some(traffic) = work.traffic else { return Ok(None) };
        let layout = (cell.details.launch.cpus.clone(), cell.threads);
        if !self.station.read_rates.contains_key(&layout) {
            let (device, progress) = (self.station.device, self.progress);
            self.cool(cell, "memory bandwidth")?;
            let available = self.station.available()?;
            let rate = self.station.guard(|limits| {
                let session = device.start(&work.runner, limits.clone())?;
                bandwidth::measure(session, cell.threads, available, &mut || progress.tick())
            });
            // The cell is worth having without it, and its own steps will meet any lasting fault.
            let rate = rate.inspect_err(|failure| {
                progress.warn_of(cell, format_args!("no memory bandwidth: {failure}"))
            });
            self.station.read_rates.extend(rate.ok().flatten().map(|rate| (layout.clone(), rate)));
        }
        Ok(self
            .station
            .read_rates
            .get(&layout)
            .map(|&rate| Bandwidth { read_bytes_per_s: rate, ..traffic }))
    }

    /// In a process of its own, so that it can't raise a round's peak memory.
    fn examine(&mut self, cell: &mut CellEntry, work: &RunnerWork) -> Result<Check> {
        let (device, progress, exam) = (self.station.device, self.progress, &work.tokens.exam);
        let skipped = check::unchecked("--no-check was given");
        let slot = match exam {
            Some(exam) => exam.slot("check", device.fingerprint(&work.runner), &work.setup)?,
            None if work.setup.is_on_cpu() && work.setup.drafting.is_none() => return Ok(skipped),
            // An accelerator must still show its evidence, and a drafter its method.
            None => None,
        };
        if let Some(check) = slot.as_ref().and_then(|slot| slot.get()) {
            cell.details.check_reused = true;
            return Ok(check);
        }
        progress.begin(cell, if exam.is_some() { "answer check" } else { "placement check" });
        let waiting = &mut || progress.tick();
        let check = self.station.guard(|limits| {
            let mut session = device.start(&work.runner, limits.clone())?;
            let (loaded, details) = work.setup.load(&mut session, waiting)?;
            cell.details.evidence = details.evidence;
            cell.details.speculation.iter_mut().for_each(|it| it.method = details.draft_method);
            let (known, settings) = (loaded.placement.deviations, &work.setup.settings);
            exam.as_ref().map_or(Ok(skipped), |exam| exam.sit(session, known, settings, waiting))
        })?;
        if let (Some(slot), Verdict::Agrees | Verdict::Deviation) = (slot, check.verdict) {
            slot.put(&check);
        }
        if exam.is_some() && work.setup.drafting.is_some() && check.verdict != Verdict::Wrong {
            return self.compare_with_plain(cell, work, check);
        }
        Ok(check)
    }

    /// Adds to `check` whether speculation generates what plain decoding does.
    fn compare_with_plain(
        &mut self,
        cell: &mut CellEntry,
        work: &RunnerWork,
        check: Check,
    ) -> Result<Check> {
        let (device, progress, tasks) = (self.station.device, self.progress, &work.tokens.tasks);
        progress.begin(cell, "comparison with plain decoding");
        let plain = Setup { drafting: None, ..work.setup.clone() };
        let found = self.station.guard(|limits| {
            let start = |setup: &Setup| {
                let mut session = device.start(&work.runner, limits.clone())?;
                setup.load(&mut session, &mut || progress.tick()).map(|_| session)
            };
            let waiting = &mut || progress.tick();
            let outputs = fidelity::outputs(start(&work.setup)?, tasks, waiting)?;
            fidelity::compare(start(&plain)?, tasks, &outputs, waiting)
        });
        let found = match found {
            // An outside runner may have no logits to give.
            Err(Failure { kind: FailureKind::Unsupported, .. }) => None,
            found => found?,
        };
        cell.details.speculation.iter_mut().for_each(|it| it.fidelity = found);
        Ok(found.into_iter().fold(check, fidelity::judge))
    }

    /// A fresh runner process: load, warm up, then each case that the round still lacks.
    pub(super) fn runner_round(
        &mut self,
        tally: &mut Tally,
        work: &RunnerWork,
        (number, step): (u32, &str),
    ) -> Result<()> {
        let (cell, device, progress) = (&tally.cell.clone(), self.station.device, self.progress);
        let waiting = &mut || progress.tick();

        // The load is timed too.
        self.cool(cell, step)?;
        self.station.read_idle_draw()?;
        let available_bytes = self.station.available()?;
        let (mut session, loaded, warmup) = self.station.guard(|limits| {
            let mut session = device.start(&work.runner, limits.clone())?;
            let (loaded, details) = work.setup.load(&mut session, waiting)?;
            setup::same_place(tally.cell.details.evidence.as_ref(), details.evidence.as_ref())?;
            let warmup = answers::generate(&mut session, &warmup(work)?, waiting)?;
            Ok::<_, Failure>((session, loaded, warmup))
        })?;
        self.station.vouch()?;
        if tally.rounds.iter().all(|round| round.round != number) {
            let round = Round {
                key: cell.key.clone(),
                round: number,
                load_ns: loaded.load_ns,
                warmup_ns: warmup.trace.token_ns.last().copied().unwrap_or_default(),
                placement: loaded.placement,
            };
            self.file.append(&Entry::Round(round.clone()))?;
            tally.rounds.push(round);
            progress.finish_warmup(cell);
        }

        self.cases(tally, (number, step), available_bytes, |index| {
            let task = &work.tokens.tasks[index];
            let contention = session.contention();
            let Detailed { core, details } = answers::generate(&mut session, task, waiting)?;
            let lost = contention.and_then(|before| before.lost(busy_cores(cell)));
            let lost =
                lost.filter(|lost| lost.share > DISTURBING_SHARE && lost.time > DISTURBING_TIME);
            let Generated { output_ids, trace, memory } = core;
            let clocked = Clocked::now(&trace);
            let control = control_for(task.request.gen_tokens, work.setup.drafting.is_some())
                .map(|tokens| answers::generate(&mut session, &task.cut_to(tokens), waiting));
            let details = SampleDetails {
                disturbed: lost.map(|lost| lost.share),
                drafts: details.drafts,
                stages: details.stages,
                control: control.transpose()?.map(|control| control.core.trace),
                ..SampleDetails::default()
            };
            Ok((Sampled { trace, memory, output_hash: hash(&output_ids), details }, clocked))
        })
    }
}

/// The longest prompt, so that no timed case is the first to touch the engine's buffers.
fn warmup(work: &RunnerWork) -> Result<Task, Failure> {
    let longest =
        Task::longest(&work.tokens.tasks).ok_or(Failure::failed("the cell has no case"))?;
    // With room for a whole draft, so that a batch of that size has been checked too.
    let draft = work.setup.drafting.as_ref().map_or(0, |drafting| drafting.tokens);
    Ok(longest.cut_to(WARMUP_TOKENS + draft))
}

/// As many as its threads can have.
fn busy_cores(cell: &CellEntry) -> u32 {
    let held_to = u32::try_from(cell.details.launch.cpus.len()).ok().filter(|&cores| cores > 0);
    cell.threads.min(held_to.unwrap_or(cell.device.cores))
}

fn hash(ids: &[TokenId]) -> String {
    let bytes: Vec<u8> = ids.iter().flat_map(|id| id.to_le_bytes()).collect();
    hex::encode(&Sha256::digest(bytes)[..8])
}
