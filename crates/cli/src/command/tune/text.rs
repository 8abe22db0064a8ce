//! A tuning's conclusion in words.

use itertools::Itertools;
use pocketbench_measure::interrupt;
use pocketbench_report::{Report, Show};
use pocketbench_results::label;
use pocketbench_tune::{Advantage, Best, Crossing, Fate, Goal, HeadToHead, snippet};

use super::conclusion::Conclusion;
use super::verdict;
use crate::console;

/// More routes than this are counted by engine and backend, or by model, and not named.
const MOST_NAMED: usize = 3;

/// An interval whose ends are further apart than this factor says nothing, in many digits.
const WIDEST_SHOWN: f64 = 100.0;

impl Conclusion<'_> {
    pub(super) fn text(&self) -> String {
        let report = Report::new(&self.rows).show(Show::BRIEF);
        let table = (!self.rows.is_empty())
            .then(|| report.tables(self.demands.limits.size_unit, console::width()));
        let parts = [verdict::left_out(self.shortlist), self.routes(), self.phases()];
        // Reasons quote a runner's own words.
        let in_lines = |lines: Vec<String>| lines.iter().map(console::line).collect::<String>();
        let choice = in_lines([self.doubts(), self.verdict(), self.against_limits()].concat());
        let all = table.into_iter().chain(parts.map(in_lines)).chain([
            self.settings(),
            self.gate(),
            choice,
        ]);
        all.filter(|part| !part.is_empty()).join("\n")
    }

    fn routes(&self) -> Vec<String> {
        let fates = &self.finding.fates;
        let with = |fate: &Fate| {
            (0..fates.len()).filter(|&route| fates[route] == *fate).collect::<Vec<_>>()
        };
        let (spent, budget) = (self.journal.spent.as_secs_f64(), self.journal.budget.as_secs_f64());
        let mut lines = vec![format!("Routes: {}, in {spent:.0} s of {budget:.0} s", fates.len())];
        let plain = [
            (Fate::Beaten, "Timed, and no better"),
            (Fate::Outranked, "Not needed, as a better model has a route"),
            (Fate::Undecided, "Timed, and could still be the best"),
            (Fate::Cut, "Cut short, and could still be the best"),
            (
                Fate::Untried,
                if interrupt::requested() {
                    "Not yet tried"
                } else {
                    "Left untried, for lack of time"
                },
            ),
        ];
        for (fate, words) in plain {
            let routes = with(&fate);
            lines
                .extend((!routes.is_empty()).then(|| format!("  {words}: {}", self.list(&routes))));
        }
        for fate in fates.iter().unique() {
            let (words, reason) = match fate {
                Fate::Dropped(reason) => ("Dropped", reason),
                Fate::MissesLimits(reason) => ("Outside the limits", reason),
                Fate::NoFairTest(reason) => ("No fair test, so could still be the best", reason),
                _ => continue,
            };
            lines.push(format!("  {words}: {}: {reason}", self.list(&with(fate))));
        }
        lines
    }

    fn list(&self, routes: &[usize]) -> String {
        if routes.len() <= MOST_NAMED {
            return routes.iter().map(|&route| self.with_speed(route)).join("; ");
        }
        let is_one_model = self.shortlist.kept.len() == 1;
        let family = |&route: &usize| {
            let cell = self.cell(route);
            if is_one_model {
                format!("{} {}", cell.engine, cell.backend)
            } else {
                cell.model_name()
            }
        };
        let counts = routes.iter().map(family).unique().map(|kind| {
            let count = routes.iter().filter(|route| family(route) == kind).count();
            format!("{} of {kind}", label::counted(count as u64, "route"))
        });
        counts.collect::<Vec<_>>().join(", ")
    }

    /// The table has only the confirmation's routes.
    fn with_speed(&self, route: usize) -> String {
        let is_timed = matches!(self.finding.fates[route], Fate::Beaten | Fate::Undecided);
        let row = self.latest_rows[route].iter().exactly_one().ok().filter(|_| is_timed);
        let name = self.name(route);
        match row.and_then(|row| row.speed.decode_tps.zip(row.speed.prefill_tps)) {
            Some((decode, prefill)) => {
                format!("{name} (decode {decode:.1}, prefill {prefill:.1} tok/s)")
            }
            None => name,
        }
    }

    fn verdict(&self) -> Vec<String> {
        let Some(winner) = self.finding.winner else {
            let none =
                || "No winner: no route has both passed its answer check and been timed.".into();
            return vec![self.nearest().map_or_else(none, verdict::miss_in_words)];
        };
        let (goal, measure) = match self.journal.goal {
            Goal::Prefill => ("prefill", "prefill speed"),
            Goal::Latency => ("latency", "speed over a whole answer"),
            Goal::Energy => ("energy", "tokens per joule (experimental)"),
            Goal::Decode => ("decode", "decode speed"),
        };
        let role = if winner == self.default { " (the default)" } else { "" };
        let title = |title: &str| format!("{title} for {goal}: {}{role}", self.name(winner));
        let Some(comparison) = &self.finding.comparison else {
            let others = self.finding.fates.iter().filter(|fate| {
                !matches!(fate, Fate::Dropped(_) | Fate::MissesLimits(_) | Fate::Outranked)
            });
            return vec![match others.count() {
                1 => title("The only route left"),
                _ => title("Not confirmed, but the best so far"),
            }];
        };
        let HeadToHead { challenger, baseline, ratio, rounds, verdict, .. } = comparison;
        let ships = !self.demands.limits.stated().is_empty() && self.is_within_limits();
        let title = match verdict {
            Advantage::Better | Advantage::Worse if ships => title("Ship the winner"),
            Advantage::Better | Advantage::Worse => title("Winner"),
            Advantage::Tie => title("A tie, with no real difference. The choice"),
            Advantage::Inconclusive => title("Inconclusive, but the likeliest"),
        };
        // The winner is the subject of the sentence, whichever of the two it is.
        let (other, power) = if winner == *baseline { (challenger, -1) } else { (baseline, 1) };
        let role = if *other == self.default { "the default" } else { "the runner-up" };
        let interval =
            ratio.interval.map_or("one round gives no interval".into(), |(low, high)| {
                let (low, high) = (low.powi(power), high.powi(power));
                if low.max(high) > WIDEST_SHOWN * low.min(high) {
                    return format!(
                        "{rounds} fresh rounds were too noisy to give a useful interval"
                    );
                }
                format!(
                    "95% interval {:.3} to {:.3}, from {rounds} fresh rounds",
                    low.min(high),
                    low.max(high)
                )
            });
        let estimate = ratio.estimate.powi(power);
        vec![
            title,
            format!("  {estimate:.3}x the {measure} of {role}, {} ({interval})", self.name(*other)),
        ]
    }

    fn phases(&self) -> Vec<String> {
        let Some((prefill, decode)) =
            self.finding.prefill.as_ref().zip(self.finding.decode.as_ref())
        else {
            let line = |(phase, route)| {
                let phase = if phase == Goal::Prefill { "prefill" } else { "decode" };
                format!("Likeliest for {phase}, but not confirmed: {}", self.name(route))
            };
            return self.finding.likeliest(self.journal.goal).into_iter().map(line).collect();
        };
        let line = |phase: &str, goal, best: &Best| {
            let speed = best.figures.score(goal).unwrap_or(f64::NAN);
            format!(
                "Best for {phase}, of those timed: {} ({speed:.1} tok/s)",
                self.name(best.route)
            )
        };
        let output = prefill.figures.cases.first().map_or(0, |case| case.gen_tokens);
        let turn = |tokens: f64| {
            format!(
                "With {output} tokens out, the best for prefill answers sooner on prompts of over \
                 about {tokens:.0} tokens"
            )
        };
        let quicker = match self.finding.crossing {
            Some(Crossing::SameRoute) => {
                return vec![format!(
                    "Best for both prefill and decode, of those timed: {}",
                    self.name(prefill.route)
                )];
            }
            Some(Crossing::Between { prompt_tokens }) => format!("{}.", turn(prompt_tokens)),
            Some(Crossing::Outside { prompt_tokens }) => format!(
                "{}. That is outside the measured lengths: test it with --prompt-tokens.",
                turn(prompt_tokens)
            ),
            Some(Crossing::Never { quicker }) => format!(
                "With {output} tokens out, {} answers sooner at any prompt length, if the measured \
                 speeds hold.",
                self.name(quicker)
            ),
            _ => "They are too close to say which answers sooner on long prompts.".into(),
        };
        vec![
            line("prefill", Goal::Prefill, prefill),
            line("decode", Goal::Decode, decode),
            quicker,
            "These speeds and the ratio weigh every round, where the table has medians.".into(),
        ]
    }

    fn gate(&self) -> String {
        let command = self.gate.as_ref().filter(|_| !self.demands.limits.stated().is_empty());
        let title = console::line("To gate CI on it, run this, which fails if it misses a limit:");
        let Some(words) = command else { return String::new() };
        let (indent, goes_on) = ("    ", " \\\n");
        let room = console::width()
            .map_or(usize::MAX, |width| usize::from(width) - indent.len() - goes_on.len());
        let lines =
            words.iter().cloned().coalesce(|line, word| match line.len() + word.len() < room {
                true => Ok(format!("{line} {word}")),
                false => Err((line, word)),
            });
        format!("{title}{}\n", lines.map(|line| format!("{indent}{line}")).join(goes_on))
    }

    /// They are to be pasted, so no line is broken.
    fn settings(&self) -> String {
        let Some(winner) = self.finding.winner else { return String::new() };
        let block = |title: String, lines: Vec<String>| {
            let lines = lines.iter().map(|line| format!("    {}\n", console::plain(line)));
            console::line(title) + &lines.collect::<String>()
        };
        let settings = snippet(self.cell(winner)).lines().map(String::from).collect();
        block(format!("Settings for {}:", self.name(winner)), settings)
            + &block("Its model, on this machine:".into(), self.model_files(winner))
    }
}
