//! What a checked cell and a timed round count for.

use anyhow::{Result, bail};
use pocketbench_results::{Cell, Summary, Verdict};

use crate::{CaseRates, Figures, Goal, StepResult};

/// Why a cell whose check found no fault still can't be recommended. Some route `has_own_weights` if not
/// all are requantised.
pub(crate) fn unfit(cell: &Cell, has_own_weights: bool) -> Option<String> {
    if cell.is_requantised() && has_own_weights {
        return Some(format!(
            "it runs another quantisation, {}: tune its engine alone for that",
            cell.quant.as_deref().unwrap_or_default()
        ));
    }
    if !cell.backend.is_cpu() {
        match cell.evidence.as_ref().filter(|evidence| evidence.share().is_some()) {
            None => return Some("the runner gave no evidence that it used this backend".into()),
            Some(evidence) if evidence.emulated => {
                return Some(format!("{} is emulated on the CPU", evidence.device));
            }
            Some(_) => {}
        }
    }
    let check = cell.check.as_ref();
    let reason = check.and_then(|check| check.reason.as_deref()).unwrap_or("no reason was given");
    match check.map(|check| check.verdict) {
        Some(Verdict::Agrees) => None,
        Some(Verdict::Deviation) => Some(format!("its answers deviate: {reason}")),
        _ => Some(format!("its answers could not be checked: {reason}")),
    }
}

/// `row` is of one round.
pub(crate) fn outcome_of(row: &Summary, goal: Goal) -> Result<StepResult> {
    let cases = row.cases.iter().map(|summary| {
        let (prompt_tokens, gen_tokens) = (summary.case.prompt_tokens, summary.case.gen_tokens);
        let (prefill_tps, decode_tps) = summary.speed.prefill_tps.zip(summary.speed.decode_tps)?;
        Some(CaseRates { prompt_tokens, gen_tokens, prefill_tps, decode_tps })
    });
    let Some(cases) = cases.collect() else {
        return Ok(StepResult::Dropped("no speed: the runner's clock stood still".into()));
    };
    let energy = row.energy.as_ref();
    let joules_per_token = energy.and_then(|energy| energy.decode_joules_per_token);
    if goal == Goal::Energy && joules_per_token.is_none() {
        let reason = energy.and_then(|energy| energy.missing.get("decode"));
        let reason = reason.map_or("no reason was given", String::as_str);
        // That is no fault of this route's, and every other one would meet it too.
        if row
            .conditions
            .as_ref()
            .is_some_and(|conditions| conditions.plugged.is_some_and(|n| n > 0))
        {
            bail!("can't go on tuning for energy: {reason}");
        }
        return Ok(StepResult::Dropped(format!("no energy figure: {reason}")));
    }
    Ok(StepResult::Measured(Figures { cases, joules_per_token }))
}
