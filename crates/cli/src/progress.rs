//! A bar with the time left on a terminal; one line a round anywhere else.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressDrawTarget, ProgressState, ProgressStyle};
use itertools::Itertools;
use pocketbench_measure::Progress;
use pocketbench_results::{Case, Cell, CellLog};

use crate::console;

/// About how many prompt tokens take as long as one generated token on a CPU. Only the time left
/// depends on it.
const DECODE_COST: u64 = 4;

/// What an answer check takes beyond its prefill, in prompt tokens. Measured on four engines with
/// five models of 1.5B to 3.8B.
const CHECK_STEPS_COST: u64 = 128;

/// Drawing shares the cores with a runner on the host.
const REDRAWS_PER_SECOND: u8 = 2;

pub(crate) struct Bar {
    bar: ProgressBar,
    /// The work that each cell has yet to do, by its number.
    remaining: Mutex<HashMap<u32, u64>>,
    deadline: Option<Instant>,
}

impl Bar {
    /// With a `deadline` it is a budget, and not the work, that sets the time left.
    pub(crate) fn new(deadline: Option<Instant>) -> Self {
        let template =
            if deadline.is_some() { "{wide_msg} {left}" } else { "{bar:12} {wide_msg} {left}" };
        let style =
            ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
        let style =
            style.with_key("left", move |state: &ProgressState, out: &mut dyn std::fmt::Write| {
                let left = deadline
                    .map(budget_left)
                    .or_else(|| time_left(state.elapsed(), state.pos(), state.len()));
                let _ = out.write_str(&left.unwrap_or_default());
            });
        let bar = ProgressBar::with_draw_target(
            Some(0),
            ProgressDrawTarget::stderr_with_hz(REDRAWS_PER_SECOND),
        )
        .with_style(style);
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_secs(1) / REDRAWS_PER_SECOND.into());
        }
        console::set_bar(Some(bar.clone()));
        Self { bar, remaining: Mutex::default(), deadline }
    }

    pub(crate) fn finish(&self) {
        console::set_bar(None);
        self.bar.finish_and_clear();
    }
}

impl Progress for Bar {
    fn step(&self, cell: &Cell, step: &str, is_news: bool) {
        let (message, bar) = (console::plain(format_args!("{step}: {}", cell.label())), &self.bar);
        if is_news && bar.is_hidden() {
            match self
                .deadline
                .map(budget_left)
                .or_else(|| time_left(bar.elapsed(), bar.position(), bar.length()))
            {
                Some(left) => console::note(format_args!("{message} ({left})")),
                None => console::note(&message),
            }
        }
        bar.set_message(message);
    }

    fn recorded(&self, log: &CellLog, took_time: bool) {
        let now = if log.summary.is_some() { 0 } else { cost_left(log) };
        let mut remaining = self.remaining.lock().unwrap_or_else(PoisonError::into_inner);
        let before = remaining.insert(log.cell.key.cell, now).unwrap_or(0);
        match before.checked_sub(now) {
            None => self.bar.inc_length(now - before),
            Some(done) if took_time => self.bar.inc(done),
            Some(skipped) => self.bar.dec_length(skipped),
        }
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.finish();
    }
}

fn cost_left(log: &CellLog) -> u64 {
    let (cell, rounds) = (&log.cell, u64::from(log.cell.planned_rounds));
    let done = log.samples().filter(|sample| sample.repeat == 0).counts_by(|sample| &sample.case);
    let of_case = |case: &Case| {
        let left = rounds.saturating_sub(done.get(&case.name).map_or(0, |&count| count as u64));
        left * (u64::from(case.prompt_tokens) + DECODE_COST * u64::from(case.gen_tokens))
    };
    let warmup = cell.workload.iter().map(Case::tokens_in).max().map_or(0, u64::from);
    let warmups = rounds.saturating_sub(log.last_round().unwrap_or(0).into());
    let scoring = cell.quality.as_ref().map_or(0, |own| DECODE_COST * u64::from(own.tokens));
    // The answer check reads the longest prompt once, and the working set twice.
    let check = if cell.check.is_none() { 3 * warmup + CHECK_STEPS_COST + scoring } else { 0 };
    check + warmups * warmup + cell.workload.iter().map(of_case).sum::<u64>()
}

/// From the whole run's pace: indicatif's own estimate follows the last few seconds, and so would
/// swing with every change between a fast cell and a slow one.
fn time_left(elapsed: Duration, done: u64, total: Option<u64>) -> Option<String> {
    let share_left = total?.saturating_sub(done) as f64 / done as f64;
    let left = Duration::try_from_secs_f64(elapsed.as_secs_f64() * share_left).ok()?;
    Some(format!("{} left", HumanDuration(left)))
}

fn budget_left(deadline: Instant) -> String {
    format!("at most {} left", HumanDuration(deadline.saturating_duration_since(Instant::now())))
}

#[cfg(test)]
mod tests {
    use pocketbench_results::Quality;

    use super::*;

    #[test]
    fn time_left_follows_the_pace_so_far_and_is_unknown_at_the_start() {
        let left = |done| time_left(Duration::from_secs(10), done, Some(400));
        assert_eq!(left(100).as_deref(), Some("30 seconds left"));
        assert_eq!(left(0), None);
    }

    #[test]
    fn cached_tokens_and_scoring_are_work_that_is_left() {
        let cost = |cached_tokens, tokens| {
            let mut cell = pocketbench_testkit::records::cell();
            cell.workload[1].cached_tokens = cached_tokens;
            cell.quality = Some(Quality { tokens, ..Quality::default() });
            cost_left(&CellLog::new(cell))
        };
        // They are read in each of three rounds, and three times before them.
        assert_eq!(cost(1000, 0) - cost(0, 0), 6000);
        assert_eq!(cost(0, 500) - cost(0, 0), 500 * DECODE_COST);
    }
}
