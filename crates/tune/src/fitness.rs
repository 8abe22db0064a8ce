//! What a checked cell and a timed round count for.

use anyhow::{Result, bail};
use itertools::Itertools;
use pocketbench_report::{Fit, Licence, Limits, Miss};
use pocketbench_results::{Cell, Summary, Verdict};

use crate::{CaseRates, Figures, Goal, Shortfall, StepResult};

/// A glance is one short sample, so only a miss by this factor rules a route out.
const BEYOND_DOUBT: f64 = 1.5;

/// The user's limits, held against whatever is known of a route so far.
pub struct Demands {
    pub limits: Limits,
    pub licences: Vec<Licence>,
}

impl Demands {
    pub fn fit(&self, row: &Summary) -> Fit {
        self.limits.fit(row, &self.licences)
    }

    /// Whether a glance could rule anything out.
    pub(crate) fn bound_a_glance(&self) -> bool {
        Limits { max_kl: None, commercial: false, ..self.limits.clone() } != Limits::default()
    }

    /// Of the limits that need no timing. One on quality counts only if the cell was to measure it.
    pub(crate) fn missed_by_cell(&self, cell: &Cell) -> Option<Shortfall> {
        let Limits { max_rss_bytes, size_unit, max_kl, commercial, .. } = self.limits;
        let limits = Limits {
            // With no working set, a round's peak RSS stands in.
            max_rss_bytes: max_rss_bytes
                .filter(|_| cell.working_set().is_some() || cell.short_of_memory),
            max_kl: max_kl.filter(|_| cell.quality.is_some()),
            size_unit,
            commercial,
            ..Limits::default()
        };
        shortfall(limits.fit(&Summary::blank(cell.clone(), None), &self.licences).misses)
    }

    pub(crate) fn missed_at_a_glance(&self, row: &Summary) -> Option<Shortfall> {
        let limits = Limits {
            max_rss_bytes: self.limits.max_rss_bytes.filter(|_| row.cell.working_set().is_some()),
            max_kl: None,
            ..self.limits.clone()
        };
        let is_clear =
            |miss: &Miss| miss.factor.is_some_and(|own| !miss.is_timed || own > BEYOND_DOUBT);
        let found = shortfall(
            limits.fit(row, &self.licences).misses.into_iter().filter(is_clear).collect(),
        )?;
        Some(Shortfall { text: format!("even on a short prompt alone, {}", found.text), ..found })
    }

    /// A miss of no size, or of memory, is one that no further round changes.
    fn of_round(&self, row: &Summary) -> Result<Option<Shortfall>, Shortfall> {
        let limits = Limits { max_kl: None, ..self.limits.clone() };
        let Fit { misses, tightest, .. } = limits.fit(row, &self.licences);
        let is_final = misses.iter().any(|miss| !miss.is_timed);
        match shortfall(misses) {
            Some(found) if is_final => Err(found),
            found => Ok(found.or(tightest.map(|factor| Shortfall { factor, text: String::new() }))),
        }
    }
}

pub(crate) fn shortfall(misses: Vec<Miss>) -> Option<Shortfall> {
    let factor = misses.iter().map(|miss| miss.factor.unwrap_or(f64::MAX)).reduce(f64::max)?;
    Some(Shortfall { factor, text: misses.into_iter().map(|miss| miss.text).join("; ") })
}

/// Why a cell whose check found no fault still can't be recommended.
pub(crate) fn unfit(cell: &Cell) -> Option<String> {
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
pub(crate) fn outcome_of(row: &Summary, goal: Goal, demands: &Demands) -> Result<StepResult> {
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
    let throttled = row.conditions.as_ref().map_or(0, |conditions| conditions.throttled);
    let spoilt = 2 * row.disturbed.max(row.paged).max(throttled) as usize > row.cases.len();
    Ok(match demands.of_round(row) {
        Ok(shortfall) => {
            StepResult::Measured(Figures { cases, joules_per_token, shortfall, spoilt })
        }
        Err(missed) => StepResult::Missed(missed),
    })
}
