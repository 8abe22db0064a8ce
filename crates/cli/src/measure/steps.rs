//! The two things that a cell does on its device: the answer check, and a round. Each record is
//! stored as it arrives, and a step that is taken again goes on from the last one.

use anyhow::Result;
use pocketbench_device::cut_short;
use pocketbench_protocol::{
    Bytes, CellEntry, Check, Connection, Entry, Failure, FailureKind, Memory, Restart, Sample,
    SampleDetails, SampleEntry, Trace, Verdict,
};

use super::plan::Work;
use super::progress::Progress;
use super::tally::Tally;
use super::{ResultsFile, Scrubber};
use crate::station::{Clocked, MOST_DROPS, Station};
use crate::{answers, interrupt};

/// Enough to reach an engine's single-token code path, and its second use of it.
pub(super) const WARMUP_TOKENS: u32 = 4;

/// Android may kill a runner once to make room, but a model that doesn't fit is killed every time.
const MOST_KILLS: u32 = 3;

/// More than a user suspends one case by hand. A limiter that stops and starts a process would go on.
const MOST_UPSETS: u32 = 10;

pub(super) struct Steps<'a, 'd> {
    pub(super) station: &'a mut Station<'d>,
    pub(super) file: &'a ResultsFile,
    pub(super) scrubber: &'a Scrubber,
    pub(super) progress: &'a Progress,
}

/// What running a case gives of its sample.
pub(super) struct Sampled {
    pub(super) trace: Trace,
    pub(super) memory: Memory,
    pub(super) output_hash: String,
    pub(super) details: SampleDetails,
}

impl Steps<'_, '_> {
    /// Whether the cell fits in memory, where its work goes, and whether its answers are right.
    pub(super) fn check(&mut self, Tally { cell, .. }: &mut Tally, work: &Work) -> Result<()> {
        if cell.check.is_none() {
            self.station.hold(work.inputs())?;
            let mut check = match work {
                Work::Runner(work) => self.check_runner(cell, work)?,
                Work::Outside(work) => self.try_out(cell, work)?,
            };
            self.station.vouch()?;
            let has_no_exam = matches!(work, Work::Runner(work) if work.tokens.exam.is_none());
            if has_no_exam || cell.details.check_reused {
                self.progress.skip_check(cell);
            } else {
                self.progress.finish_check(cell);
            }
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
    pub(super) fn check_memory(&mut self, cell: &CellEntry, ignore: bool) -> Result<(), Failure> {
        let Some((need, available)) = cell.details.memory_need.zip(self.station.available()?)
        else {
            return Ok(());
        };
        let shortage = format!(
            "{:.0} MiB of memory is available, for {:.0} MiB of weights, {:.0} MiB of KV cache and \
             up to {:.0} MiB of repacked weights",
            available.as_mib(),
            need.weights_bytes.as_mib(),
            need.kv_cache_bytes.as_mib(),
            need.repack_bytes.as_mib()
        );
        if available < need.least() && !ignore {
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

    pub(super) fn round(&mut self, tally: &mut Tally, work: &Work, number: u32) -> Result<()> {
        let step = format!("round {number}/{}", tally.cell.planned_rounds);
        self.progress.begin(&tally.cell, &step);
        self.station.hold(work.inputs())?;
        match work {
            Work::Runner(work) => self.runner_round(tally, work, (number, &step)),
            Work::Outside(work) => self.outside_round(tally, work, (number, &step)),
        }
    }

    /// Has `run` do each case that the round still lacks, by its place in the workload.
    pub(super) fn cases(
        &mut self,
        tally: &mut Tally,
        (number, step): (u32, &str),
        available_bytes: Option<Bytes>,
        mut run: impl FnMut(usize) -> Result<(Sampled, Clocked), Failure>,
    ) -> Result<()> {
        let (cell, progress) = (&tally.cell.clone(), self.progress);
        let repeats = self.station.patience.throttle_repeats;
        while let Some((index, repeat)) = tally.next_case(number, repeats) {
            let case = &cell.workload[index];
            if repeat > 0 {
                let cause = if cell.device.connection == Connection::Host {
                    "disturbed"
                } else {
                    "throttled"
                };
                progress.begin(cell, format_args!("{step}, {} again as it was {cause}", case.name));
            }
            let cooled = self.cool(cell, step)?;
            let (Sampled { trace, memory, output_hash, details }, conditions) =
                self.station.observe(cooled, || run(index))?;
            self.station.vouch()?;
            let (key, restart) = (cell.key.clone(), tally.restart.take());
            let sample = SampleEntry {
                core: Sample {
                    key,
                    round: number,
                    case: case.name.clone(),
                    trace,
                    memory,
                    output_hash,
                },
                details: SampleDetails { repeat, restart, available_bytes, conditions, ..details },
            };
            self.file.append(&Entry::Sample(Box::new(sample.clone())))?;
            tally.samples.push(sample);
            if repeat == 0 {
                progress.finish_case(cell, case);
            }
        }
        Ok(())
    }

    pub(super) fn cool(&mut self, cell: &CellEntry, step: &str) -> Result<bool, Failure> {
        let (progress, mut first) = (self.progress, true);
        let cooled = self.station.cool(&mut |vitals| {
            progress.cooling(cell, &vitals.heat, std::mem::take(&mut first));
        })?;
        progress.carry_on(cell, step);
        Ok(cooled)
    }

    /// Takes a step, and again for as long as it is only cut short from outside and gets somewhere.
    pub(super) fn persist<T>(
        &mut self,
        tally: &mut Tally,
        step: impl Fn(&mut Self, &mut Tally) -> Result<T>,
    ) -> Result<Result<T, Failure>> {
        let (mut kills, mut drops, mut upsets) = (0, 0, 0);
        loop {
            let samples = tally.samples.len();
            self.station.begin_step();
            let failure = match answers::failure(step(self, tally))? {
                Err(failure) if !interrupt::requested() => failure,
                outcome => return Ok(outcome),
            };
            if tally.samples.len() > samples {
                (kills, drops, upsets) = (0, 0, 0);
            }
            // A crash may only be how a changed file showed itself.
            let (progress, audit) = (self.progress, self.station.audit());
            let restart = match self.station.mend(|message| progress.warn(message)) {
                Ok(true) => Some(Restart::Disconnected),
                Ok(false) => match audit {
                    Ok(None) => cut_short(&failure),
                    Ok(Some(upset)) if upsets + 1 == MOST_UPSETS => {
                        return Ok(Err(Failure::failed(format!(
                            "{upset} {MOST_UPSETS} times in a row with no sample finished: stop \
                             whatever does that, and start a new run"
                        ))));
                    }
                    Ok(Some(upset)) => {
                        progress.warn_of(&tally.cell, format_args!("{upset}; starting it again"));
                        Some(Restart::Resumed)
                    }
                    Err(changed) => return Ok(Err(changed)),
                },
                Err(_) if interrupt::requested() => None,
                Err(error) => return Err(error),
            };
            let Some(restart) = restart else { return Ok(Err(failure)) };
            if restart == Restart::Killed {
                kills += 1;
                if kills == MOST_KILLS {
                    return Ok(Err(failure));
                }
                progress.warn_of(&tally.cell, format_args!("{failure}; starting it again"));
            } else if restart == Restart::Resumed {
                upsets += 1;
            } else {
                drops += 1;
                if drops == MOST_DROPS {
                    return Ok(Err(Failure::failed(format!(
                        "the connection to the device was lost {drops} times in a row with no sample \
                         finished: check the cable or the network, or try a smaller model"
                    ))));
                }
            }
            // A kill says something of the cell itself, so no later drop may hide it.
            tally.restart = tally.restart.filter(|it| *it == Restart::Killed).or(Some(restart));
        }
    }
}
