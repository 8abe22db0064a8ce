//! How much long cases slowed down, and why.

use pocketbench_results::stats::{Outcome, Ratio};
use pocketbench_results::{Cause, Slowdown, Summary, Witness};

use super::tokens;
use crate::page::Column;
use crate::page::block::numbers;
use crate::page::conditions::{self, clocks};
use crate::page::figures::{figure, with_interval};
use crate::page::section::Topic;
use crate::page::settings::Settings;
use crate::page::tables::Section;

const LEGEND: &str = "Whole is end/start, device is control/start, and context is end/control, \
                      with 95% intervals from rounds.";

pub(super) fn draw(section: &mut Section) {
    let all = tokens::lines(section);
    let found: Vec<_> =
        all.iter().filter_map(|line| Some((line, line.tokens.slowdown.as_ref()?))).collect();
    let named = found.iter().any(|(line, _)| line.needs_name());
    let (mut lines, mut legend) = (Vec::new(), Vec::new());
    for (line, slowdown) in found {
        let mut figures = Vec::from_iter(named.then(|| line.tokens.case.clone()));
        let change = |part: Option<Ratio>| part.map(|of| with_interval(of.estimate, of.interval));
        let texts = [
            ("start_tps", slowdown.start_tps.map(figure)),
            ("end_tps", slowdown.end_tps.map(figure)),
            ("whole", change(slowdown.whole)),
            ("device", change(slowdown.device)),
            ("context", change(slowdown.context)),
        ];
        figures.extend(
            texts.map(|(field, text)| section.notes.or_reason(text, &slowdown.missing, field)),
        );
        figures.push(match slowdown.suggests {
            Some(cause) => format!("suggests {}", label(cause, line.row)),
            None => label(slowdown.verdict, line.row).into(),
        });
        lines.push((line.index, figures));
        let case = if named { format!(", case {}", line.tokens.case) } else { String::new() };
        let name = section.settings.name(line.index);
        legend.push(format!("Slowdown of {name}{case}: {}.", story(slowdown, line.row)));
    }
    legend.push(LEGEND.into());
    let mut columns = Vec::from_iter(named.then(|| Column::text("case")));
    columns.extend(numbers(&["start", "end", "whole", "device", "context"]));
    columns.push(Column::text("cause"));
    let title = "Decode tok/s at the start and the end of a long case";
    section.draw(Topic { title, columns, lines, legend }, Settings::among);
}

/// Nothing tells heat from other work on a device that isn't watched.
fn label(cause: Cause, row: &Summary) -> &'static str {
    match cause {
        Cause::Steady => "steady",
        Cause::Context => "context",
        Cause::Heat if conditions::of(row).is_some() => "heat",
        Cause::Heat => "heat or load",
        Cause::Both => "both",
        _ => "inconclusive",
    }
}

fn story(slowdown: &Slowdown, row: &Summary) -> String {
    let heat = if conditions::of(row).is_some() { "heat" } else { "heat or other load" };
    let outcome = |part: Option<Ratio>| part.map(|ratio| ratio.outcome());
    let open = |part| matches!(outcome(part), None | Some(Outcome::Inconclusive));
    let cause = slowdown.suggests.unwrap_or(slowdown.verdict);
    let finding = match cause {
        Cause::Steady => "it did not slow down".into(),
        Cause::Context => "the growing context slowed it".into(),
        Cause::Heat => format!("{heat} slowed it"),
        Cause::Both => format!("both the growing context and {heat} slowed it"),
        _ if outcome(slowdown.whole) == Some(Outcome::Lower) => {
            "it slowed down, but these figures can't tell why".into()
        }
        _ => "these figures are too few or too noisy to tell".into(),
    };
    let mut parts = vec![match slowdown.suggests {
        Some(_) => format!("one round suggests that {finding}"),
        None => finding,
    }];
    match cause {
        Cause::Context if open(slowdown.device) => parts.push(format!("{heat} is not ruled out")),
        Cause::Heat if open(slowdown.context) => parts.push("context is not ruled out".into()),
        _ => {}
    }
    let temp = |temp| format!("{temp:.0} °C");
    parts.extend(slowdown.cpu_temp_c.map(|seen| testimony("the CPU", seen, temp)));
    parts.extend(slowdown.clock_cap.map(|seen| testimony("the clock cap", seen, clocks)));
    parts.join("; ")
}

fn testimony(sensor: &str, seen: Witness, show: fn(f64) -> String) -> String {
    let (start, end) = (show(seen.start), show(seen.end));
    let course = if start == end {
        format!("stayed at {end}")
    } else {
        format!("went from {start} to {end}")
    };
    let bearing = match seen.agrees {
        Some(true) => ", which agrees",
        Some(false) => ", which does not agree",
        None => "",
    };
    format!("{sensor} {course}{bearing}")
}
