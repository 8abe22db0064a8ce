//! The two things that a cell does on its device: the answer check, and a round. Each record is
//! stored as it arrives, and a step that is taken again goes on from the last one.

use anyhow::Result;
use pocketbench_protocol::{
    Bytes, CellEntry, Check, Entry, Failure, FailureKind, KvType, MemoryNeed, Request, Round,
    Sample, SampleDetails, SampleEntry, TokenId, Verdict,
};
use sha2::{Digest, Sha256};

use super::plan::Work;
use super::progress::Progress;
use super::tally::Tally;
use super::{ResultsFile, Scrubber};
use crate::station::Station;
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

    /// In a process of its own, so that it can't raise a round's peak memory.
    fn examine(&mut self, cell: &mut CellEntry, work: &Work) -> Result<Check> {
        let (device, progress, exam) = (self.station.device, self.progress, &work.tokens.exam);
        let skipped = check::unchecked("--no-check was given");
        let slot = match exam {
            Some(exam) => exam.slot(device.fingerprint(&work.runner), &work.setup)?,
            None if work.setup.is_on_cpu() => return Ok(skipped),
            // An accelerator must still show its evidence.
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
            let (loaded, evidence) = work.setup.load(&mut session, waiting)?;
            cell.details.evidence = evidence;
            let known = loaded.placement.deviations;
            exam.as_ref().map_or(Ok(skipped), |exam| exam.sit(session, known, approximate, waiting))
        })?;
        if let (Some(slot), Verdict::Agrees | Verdict::Deviation) = (slot, check.verdict) {
            slot.put(&check);
        }
        Ok(check)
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
            let (loaded, evidence) = work.setup.load(&mut session, waiting)?;
            setup::same_place(tally.cell.details.evidence.as_ref(), evidence.as_ref())?;
            let warmup = answers::generate(&mut session, &warmup(&work.tokens.requests), waiting)?;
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
            let (case, request) = (&cell.workload[index], &work.tokens.requests[index]);
            if repeat > 0 {
                progress
                    .begin(cell, format_args!("{step}, {} again as it was throttled", case.name));
            }
            let cooled = self.cool(cell, &step)?;
            let (generated, conditions) = self
                .station
                .observe(cooled, || answers::generate(&mut session, request, waiting))?;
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
                    ..SampleDetails::default()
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
fn warmup(requests: &[Request]) -> Request {
    let longest = requests.iter().max_by_key(|request| request.prompt_ids.len());
    Request {
        prompt_ids: longest.map(|request| request.prompt_ids.clone()).unwrap_or_default(),
        gen_tokens: longest.map_or(1, |request| request.gen_tokens.min(WARMUP_TOKENS)),
    }
}

fn hash(ids: &[TokenId]) -> String {
    let bytes: Vec<u8> = ids.iter().flat_map(|id| id.to_le_bytes()).collect();
    hex::encode(&Sha256::digest(bytes)[..8])
}
