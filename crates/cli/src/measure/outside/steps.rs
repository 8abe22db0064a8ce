//! The first try and the rounds of a tool's or a server's cell.

use std::time::Instant;

use anyhow::Result;
use pocketbench_protocol::{
    Backend, Case, CellEntry, Check, Failure, Memory, Reported, SampleDetails,
};

use super::served::Served;
use super::tool::ToolWork;
use crate::measure::steps::{Sampled, Steps, WARMUP_TOKENS};
use crate::measure::tally::Tally;
use crate::outside::unknown;
use crate::station::Clocked;
use crate::{check, setup};

pub(in crate::measure) enum OutsideWork {
    Tool { work: Box<ToolWork>, ignore_memory: bool },
    Server(Served),
}

impl Steps<'_, '_> {
    /// A short case shows that a tool works and where, and brings its model into the page cache.
    pub(in crate::measure) fn try_out(
        &mut self,
        cell: &mut CellEntry,
        work: &OutsideWork,
    ) -> Result<Check> {
        let OutsideWork::Tool { work, ignore_memory } = work else {
            return Ok(check::unchecked("a server gives no logits"));
        };
        self.check_memory(cell, *ignore_memory)?;
        let (device, progress) = (self.station.device, self.progress);
        progress.begin(cell, "first try");
        let shortest = cell.workload.iter().min_by_key(|case| case.prompt_tokens);
        let shortest = shortest.ok_or(Failure::failed("the cell has no case"))?;
        let case = Case { gen_tokens: shortest.gen_tokens.min(WARMUP_TOKENS), ..shortest.clone() };
        let (reading, _) = (self.station)
            .guard(|limits| work.run((cell, &case), device, limits, &mut || progress.tick()))?;
        cell.details.outside.iter_mut().for_each(|it| it.version = reading.version.clone());
        cell.details.evidence = reading.evidence.filter(|_| cell.backend != Backend::cpu());
        setup::accept_place(&cell.backend, cell.details.evidence.as_ref())?;
        Ok(check::unchecked("the tool gives no logits"))
    }

    /// A tool is started anew for each case, so there is no record of the round itself.
    pub(in crate::measure) fn outside_round(
        &mut self,
        tally: &mut Tally,
        work: &OutsideWork,
        (number, step): (u32, &str),
    ) -> Result<()> {
        let (cell, device, progress) = (&tally.cell.clone(), self.station.device, self.progress);
        let (limits, waiting) = (self.station.limits(), &mut || progress.tick());
        match work {
            OutsideWork::Tool { work, .. } => {
                let available_bytes = self.station.available()?;
                progress.finish_warmup(cell);
                self.cases(tally, (number, step), available_bytes, |index| {
                    let started = Instant::now();
                    let case = (cell, &cell.workload[index]);
                    let (reading, memory) = work.run(case, device, &limits, waiting)?;
                    let evidence = reading.evidence.filter(|_| cell.backend != Backend::cpu());
                    setup::same_place(cell.details.evidence.as_ref(), evidence.as_ref())?;
                    Ok((sampled(reading.figures, memory), Clocked::since(started)))
                })
            }
            OutsideWork::Server(Served { server, model, prompts }) => {
                self.cool(cell, step)?;
                let mut connection = server.connect(device, &limits, waiting)?;
                // A server may load its model only when it is asked, or have let it go since.
                let longest = cell.workload.iter().zip(prompts).max_by_key(|it| it.0.prompt_tokens);
                let (_, longest) = longest.ok_or(Failure::failed("the cell has no case"))?;
                self.station.guard(|_| connection.length(model, longest))?;
                progress.finish_warmup(cell);
                self.cases(tally, (number, step), None, |index| {
                    let (started, tokens) = (Instant::now(), cell.workload[index].gen_tokens);
                    let figures = connection.time(model, &prompts[index], tokens)?;
                    Ok((sampled(figures, Memory::default()), Clocked::since(started)))
                })
            }
        }
    }
}

fn sampled(reported: Reported, memory: Memory) -> Sampled {
    let trace = unknown::trace(reported.prompt_tokens.unwrap_or_default());
    let details = SampleDetails { reported: Some(reported), ..SampleDetails::default() };
    Sampled { trace, memory, output_hash: String::new(), details }
}
