//! The two things that a cell does on its device: the answer check, and a round. Each record is
//! stored as it arrives, and a step that is taken again goes on from the last one.

use anyhow::Result;
use pocketbench_protocol::{
    Bandwidth, Bytes, CellEntry, Check, Detailed, Entry, Failure, FailureKind, KvType, MemoryNeed,
    Round, Sample, SampleDetails, SampleEntry, TokenId, Verdict,
};
use sha2::{Digest, Sha256};

use super::plan::Work;
use super::progress::Progress;
use super::tally::Tally;
use super::workload::control_for;
use super::{ResultsFile, Scrubber, bandwidth};
use crate::answers::Task;
use crate::check::fidelity;
use crate::setup::Setup;
use crate::station::{Clocked, Station};
use crate::{answers, check, setup};

/// Enough to reach an engine's single-token code path, and its second use of it.
const WARMUP_TOKENS: u32 = 4;

pub(super) struct Steps<'a, 'd> {
    pub(super) station: &'a mut Station<'d>,
    pub(super) file: &'a ResultsFile,
    pub(super) scrubber: &'a Scrubber,
    pub(super) progress: &'a Progress,
}

impl Steps<'_, '_> {
    /// Whether the cell fits in memory, where its work goes, and whether its answers are right.
    pub(super) fn check(&mut self, Tally { cell, .. }: &mut Tally, work: &Work) -> Result<()> {
        if cell.check.is_none() {
            if let (Some(need), Some(available)) =
                (cell.details.memory_need, self.station.available()?)
            {
                self.check_memory(cell, work, need, available)?;
            }
            cell.details.bandwidth = self.bandwidth(cell, work)?;
            let mut check = self.examine(cell, work)?;
            self.progress.finish_warmup(cell);
            check.reason = check.reason.map(|reason| self.scrubber.clean(&reason));
            cell.core.check = Some(check);
            self.file.append(&Entry::Cell(Box::new(cell.clone())))?;
        }
        match &cell.check {
            Some(Check { verdict: Verdict::Wrong, reason, .. }) => {
                let message = reason.clone().unwrap_or_default();
                Err(Failure { kind: FailureKind::WrongOutput, message }.into())
            }
            _ => Ok(()),
        }
    }

    /// A phone that is short of memory freezes or kills other apps, and its figures are of its flash.
    fn check_memory(
        &self,
        cell: &CellEntry,
        work: &Work,
        need: MemoryNeed,
        available: Bytes,
    ) -> Result<(), Failure> {
        let shortage = format!(
            "{:.0} MiB of memory is available, for {:.0} MiB of weights, {:.0} MiB of KV cache and \
             up to {:.0} MiB of repacked weights",
            available.as_mib(),
            need.weights_bytes.as_mib(),
            need.kv_cache_bytes.as_mib(),
            need.repack_bytes.as_mib()
        );
        if available < need.least() && !work.ignore_memory {
            return Err(Failure::failed(format!(
                "not run, as it would run out of memory: {shortage}; close apps, use a smaller model \
                 or context, or pass --ignore-memory"
            )));
        }
        if available < need.with_repacking() {
            self.progress.warn_of(cell, format_args!("{shortage}, so it may be slow or be killed"));
        }
        Ok(())
    }

    /// One rate serves all the cells that have the same cores and threads, so that their shares compare.
    fn bandwidth(&mut self, cell: &CellEntry, work: &Work) -> Result<Option<Bandwidth>> {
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
    fn examine(&mut self, cell: &mut CellEntry, work: &Work) -> Result<Check> {
        let (device, progress, exam) = (self.station.device, self.progress, &work.tokens.exam);
        let skipped = check::unchecked("--no-check was given");
        let slot = match exam {
            Some(exam) => exam.slot(device.fingerprint(&work.runner), &work.setup)?,
            None if work.setup.is_on_cpu() && work.setup.drafting.is_none() => return Ok(skipped),
            // An accelerator must still show its evidence, and a drafter its method.
            None => None,
        };
        if let Some(check) = slot.as_ref().and_then(|slot| slot.get()) {
            cell.details.check_reused = true;
            return Ok(check);
        }
        progress.begin(cell, if exam.is_some() { "answer check" } else { "placement check" });
        let approximate = cell.weights.approximation.is_some()
            || work.setup.settings.kv_type == Some(KvType::Q4_0);
        let waiting = &mut || progress.tick();
        let check = self.station.guard(|limits| {
            let mut session = device.start(&work.runner, limits.clone())?;
            let (loaded, details) = work.setup.load(&mut session, waiting)?;
            cell.details.evidence = details.evidence;
            cell.details.speculation.iter_mut().for_each(|it| it.method = details.draft_method);
            let known = loaded.placement.deviations;
            exam.as_ref().map_or(Ok(skipped), |exam| exam.sit(session, known, approximate, waiting))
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
        work: &Work,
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
    pub(super) fn round(&mut self, tally: &mut Tally, work: &Work, number: u32) -> Result<()> {
        let (cell, device, progress) = (&tally.cell.clone(), self.station.device, self.progress);
        let waiting = &mut || progress.tick();
        let step = format!("round {number}/{}", cell.planned_rounds);
        progress.begin(cell, &step);

        // The load is timed too.
        self.cool(cell, &step)?;
        self.station.read_idle_draw()?;
        let available_bytes = self.station.available()?;
        let (mut session, loaded, warmup) = self.station.guard(|limits| {
            let mut session = device.start(&work.runner, limits.clone())?;
            let (loaded, details) = work.setup.load(&mut session, waiting)?;
            setup::same_place(tally.cell.details.evidence.as_ref(), details.evidence.as_ref())?;
            let warmup = answers::generate(&mut session, &warmup(work)?, waiting)?;
            Ok::<_, Failure>((session, loaded, warmup))
        })?;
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

        let repeats = self.station.patience.throttle_repeats;
        while let Some((index, repeat)) = tally.next_case(number, repeats) {
            let (case, task) = (&cell.workload[index], &work.tokens.tasks[index]);
            if repeat > 0 {
                progress
                    .begin(cell, format_args!("{step}, {} again as it was throttled", case.name));
            }
            let cooled = self.cool(cell, &step)?;
            let control = control_for(case.gen_tokens, work.setup.drafting.is_some());
            let ((Detailed { core: generated, details }, control), conditions) =
                self.station.observe(cooled, || {
                    let generated = answers::generate(&mut session, task, waiting)?;
                    let clocked = Clocked::now(&generated.trace);
                    let control = control.map(|tokens| {
                        answers::generate(&mut session, &task.cut_to(tokens), waiting)
                    });
                    Ok(((generated, control.transpose()?), clocked))
                })?;
            let sample = SampleEntry {
                core: Sample {
                    key: cell.key.clone(),
                    round: number,
                    case: case.name.clone(),
                    trace: generated.trace,
                    memory: generated.memory,
                    output_hash: hash(&generated.output_ids),
                },
                details: SampleDetails {
                    repeat,
                    restart: tally.restart.take(),
                    available_bytes,
                    conditions,
                    drafts: details.drafts,
                    stages: details.stages,
                    control: control.map(|control| control.core.trace),
                    reported: None,
                },
            };
            self.file.append(&Entry::Sample(Box::new(sample.clone())))?;
            tally.samples.push(sample);
            if repeat == 0 {
                progress.finish_case(cell, case);
            }
        }
        Ok(())
    }

    fn cool(&mut self, cell: &CellEntry, step: &str) -> Result<bool, Failure> {
        let (progress, mut first) = (self.progress, true);
        let cooled = self.station.cool(&mut |vitals| {
            progress.cooling(cell, &vitals.heat, std::mem::take(&mut first));
        })?;
        progress.carry_on(cell, step);
        Ok(cooled)
    }
}

/// The longest prompt, so that no timed case is the first to touch the engine's buffers.
fn warmup(work: &Work) -> Result<Task, Failure> {
    let longest =
        Task::longest(&work.tokens.tasks).ok_or(Failure::failed("the cell has no case"))?;
    // With room for a whole draft, so that a batch of that size has been checked too.
    let draft = work.setup.drafting.as_ref().map_or(0, |drafting| drafting.tokens);
    Ok(longest.cut_to(WARMUP_TOKENS + draft))
}

fn hash(ids: &[TokenId]) -> String {
    let bytes: Vec<u8> = ids.iter().flat_map(|id| id.to_le_bytes()).collect();
    hex::encode(&Sha256::digest(bytes)[..8])
}
