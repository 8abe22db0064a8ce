//! A bar with the time left on a terminal; one line a round anywhere else.

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressDrawTarget, ProgressState, ProgressStyle};
use pocketbench_protocol::{Case, Cell, CellDetails, CellEntry, Connection, Failure, Heat};

use super::tally::Tally;
use crate::console;

/// About how many prompt tokens take as long as one generated token on a CPU. Only the time left
/// depends on it.
const DECODE_COST: u64 = 4;
/// What an answer check takes beyond its prefill, in prompt tokens. Measured on four engines with
/// five models of 1.5B to 3.8B.
const CHECK_STEPS_COST: u64 = 128;
/// Drawing shares the cores with a runner on the host.
const REDRAWS_PER_SECOND: u8 = 2;

pub(super) struct Progress {
    bar: ProgressBar,
    /// The work that each cell has yet to do, by its number.
    remaining: Mutex<HashMap<u32, u64>>,
    /// Where a budget, and not the work, sets the time left.
    deadline: Option<Instant>,
}

impl Progress {
    pub(super) fn new<'a>(tallies: impl Iterator<Item = &'a Tally>) -> Self {
        let open = tallies.filter(|tally| tally.row.is_none());
        let remaining: HashMap<_, _> = open.map(|it| (it.cell.key.cell, cost_left(it))).collect();

        let style = ProgressStyle::with_template("{bar:12} {wide_msg} {left}")
            .unwrap_or_else(|_| ProgressStyle::default_bar())
            .with_key("left", |state: &ProgressState, out: &mut dyn std::fmt::Write| {
                let left = time_left(state.elapsed(), state.pos(), state.len());
                let _ = out.write_str(&left.unwrap_or_default());
            });
        let target = ProgressDrawTarget::stderr_with_hz(REDRAWS_PER_SECOND);
        let bar = ProgressBar::with_draw_target(Some(remaining.values().sum()), target);
        Self { bar: bar.with_style(style), remaining: remaining.into(), deadline: None }
    }

    pub(super) fn until(deadline: Instant) -> Self {
        let style = ProgressStyle::with_template("{wide_msg} {left}")
            .unwrap_or_else(|_| ProgressStyle::default_bar())
            .with_key("left", move |_: &ProgressState, out: &mut dyn std::fmt::Write| {
                let _ = out.write_str(&budget_left(deadline));
            });
        let target = ProgressDrawTarget::stderr_with_hz(REDRAWS_PER_SECOND);
        let bar = ProgressBar::with_draw_target(None, target).with_style(style);
        Self { bar, remaining: Mutex::default(), deadline: Some(deadline) }
    }

    pub(super) fn begin(&self, cell: &CellEntry, step: impl Display) {
        let message = format!("{step}: {}", label(cell));
        if self.bar.is_hidden() {
            let of_work = || time_left(self.bar.elapsed(), self.bar.position(), self.bar.length());
            match self.deadline.map(budget_left).or_else(of_work) {
                Some(left) => console::note(format_args!("{message} ({left})")),
                None => console::note(&message),
            }
        }
        self.bar.set_message(message);
    }

    /// Off a terminal, only the `first` reading of a wait is printed.
    pub(super) fn cooling(&self, cell: &CellEntry, heat: &Heat, first: bool) {
        let sensors = [
            ("CPU", heat.cpu_temp_c),
            ("skin", heat.skin_temp_c),
            ("battery", heat.battery_temp_c),
        ];
        let degrees =
            sensors.into_iter().filter_map(|(name, it)| Some(format!("{name} {:.0} °C", it?)));
        let clocks = heat.clock_cap.map(|cap| format!("clocks at {:.0}%", cap * 100.0));
        let status =
            heat.thermal_status.filter(|&it| it > 0).map(|it| format!("thermal status {it}"));
        let step = format!(
            "cooling ({})",
            degrees.chain(clocks).chain(status).collect::<Vec<_>>().join(", ")
        );
        if first { self.begin(cell, step) } else { self.carry_on(cell, step) }
    }

    /// Like [`begin`](Self::begin), but worth no line off a terminal.
    pub(super) fn carry_on(&self, cell: &CellEntry, step: impl Display) {
        self.bar.set_message(format!("{step}: {}", label(cell)));
    }

    pub(super) fn note(&self, message: impl Display) {
        self.bar.suspend(|| console::note(message));
    }

    pub(super) fn warn(&self, message: impl Display) {
        self.bar.suspend(|| console::warn(message));
    }

    pub(super) fn warn_of(&self, cell: &CellEntry, message: impl Display) {
        self.warn(format_args!("{}: {message}", label(cell)));
    }

    pub(super) fn tick(&self) {
        self.bar.tick();
    }

    pub(super) fn finish_check(&self, cell: &Cell) {
        self.advance(cell, check_cost(cell));
    }

    /// Work that took no time must not count towards the pace.
    pub(super) fn skip_check(&self, cell: &Cell) {
        self.take_from(cell, check_cost(cell));
        self.bar.dec_length(check_cost(cell));
    }

    pub(super) fn finish_warmup(&self, cell: &Cell) {
        self.advance(cell, warmup_cost(cell));
    }

    pub(super) fn finish_case(&self, cell: &Cell, case: &Case) {
        self.advance(cell, case_cost(case));
    }

    /// The cell is to have one more round.
    pub(super) fn extend(&self, cell: &Cell) {
        let cost = warmup_cost(cell) + cell.workload.iter().map(case_cost).sum::<u64>();
        *self.remaining().entry(cell.key.cell).or_default() += cost;
        self.bar.inc_length(cost);
    }

    pub(super) fn abandon(&self, cell: &CellEntry, failure: &Failure) {
        self.bar.dec_length(self.remaining().remove(&cell.key.cell).unwrap_or_default());
        self.warn_of(cell, failure);
    }

    fn advance(&self, cell: &Cell, cost: u64) {
        self.take_from(cell, cost);
        self.bar.inc(cost);
    }

    fn take_from(&self, cell: &Cell, cost: u64) {
        if let Some(remaining) = self.remaining().get_mut(&cell.key.cell) {
            *remaining = remaining.saturating_sub(cost);
        }
    }

    fn remaining(&self) -> MutexGuard<'_, HashMap<u32, u64>> {
        self.remaining.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

fn label(cell: &CellEntry) -> String {
    let Cell { engine, backend, model, quant, threads, .. } = &cell.core;
    let device = match cell.device.connection {
        Connection::Host => String::new(),
        Connection::Adb => format!(", on {} {:.4}", cell.device.name, cell.device.id),
    };
    // A tool's or a server's cell may lack these.
    let quant = if quant.is_empty() { String::new() } else { format!(":{quant}") };
    let threads = match threads {
        0 => String::new(),
        1 => ", 1 thread".into(),
        several => format!(", {several} threads"),
    };
    let CellDetails { launch, settings, speculation, media, .. } = &cell.details;
    let cpus = launch.cores().map(|cores| format!(", cores {cores}"));
    let variant = launch.cpu_variant.iter().map(|name| format!(", {name}"));
    let settings = settings.chosen().into_iter().map(|(name, value)| format!(", {name} {value}"));
    let draft = speculation.iter().map(|it| match &it.drafter {
        Some(by) => format!(", {} drafted by {}:{}", it.draft_tokens, by.model, by.quant),
        None => format!(", {} drafted by MTP heads", it.draft_tokens),
    });
    let media = media.iter().map(|media| format!(", with {}", media.facts.kind));
    let rest: String =
        cpus.into_iter().chain(variant).chain(settings).chain(draft).chain(media).collect();
    console::plain(format_args!("{engine} {backend} {model}{quant}{threads}{rest}{device}"))
}

fn cost_left(tally @ Tally { cell, samples, .. }: &Tally) -> u64 {
    let left = |done: usize| u64::from(cell.planned_rounds).saturating_sub(done as u64);
    let of_case = |case: &Case| {
        let done = samples.iter().filter(|it| it.case == case.name && it.details.repeat == 0);
        case_cost(case) * left(done.count())
    };
    let warmups = left(tally.last_round().unwrap_or(0) as usize);
    let check = if cell.check.is_none() { check_cost(cell) } else { 0 };
    check + warmups * warmup_cost(cell) + cell.workload.iter().map(of_case).sum::<u64>()
}

fn case_cost(case: &Case) -> u64 {
    u64::from(case.prompt_tokens) + DECODE_COST * u64::from(case.gen_tokens)
}

fn check_cost(cell: &Cell) -> u64 {
    warmup_cost(cell) + CHECK_STEPS_COST
}

fn warmup_cost(cell: &Cell) -> u64 {
    cell.workload.iter().map(|case| case.prompt_tokens.into()).max().unwrap_or_default()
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
    use super::*;

    #[test]
    fn time_left_follows_the_pace_so_far_and_is_unknown_at_the_start() {
        let left = |done| time_left(Duration::from_secs(10), done, Some(400));
        assert_eq!(left(100).as_deref(), Some("30 seconds left"));
        assert_eq!(left(0), None);
    }
}
