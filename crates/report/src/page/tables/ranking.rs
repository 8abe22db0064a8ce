//! Rows that did the same work, in order of speed, each against the one at their head.

use pocketbench_protocol::Bytes;
use pocketbench_results::facet::{SAME_TUNING, SAME_WORK};
use pocketbench_results::memory::Yardstick;
use pocketbench_results::ratio::RowRatio;
use pocketbench_results::stats::Outcome;
use pocketbench_results::{Race, Summary, ratio};

use super::phase::Phase;
use crate::page::figures::{DASH, bar, figure_or_dash, with_interval};
use crate::page::grouping::{LATEST, Placed, differ, groups, latest};
use crate::page::section::{Figures, Topic};
use crate::page::settings::Settings;
use crate::page::tables::Section;
use crate::page::{Column, median_note};

const LEGEND: &str = "Ratios are of geometric means, with 95% intervals from rounds. A tie is \
                      within 3%; one round gives no interval and no winner.";
const OTHER_RUN: &str = "not interleaved with the row that it is compared with, so the interval \
                         leaves out whatever changed between their runs";
const OTHER_DEVICE: &str = "Devices are measured apart, so their intervals leave out differences \
                            in their surroundings.";
const SAME_THREADS: &str = "An accelerator is compared with the CPU on the same threads and cores; \
                            on others the CPU may do better.";
const NO_CPU: &str = "the same cell has no such figure on the CPU";

/// What differs among the rows that are ranked together.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Contest {
    Engines,
    /// The fastest row on the CPU is at the head, even if it isn't the fastest of all.
    Accelerators,
    Devices,
}

/// The columns beside the ratios.
#[derive(Clone, Copy)]
struct ShownToo {
    speeds: bool,
    memory: Option<Yardstick>,
}

/// A row that has the figure.
struct Standing<'a> {
    placed: Placed<'a>,
    /// `None` for the head itself.
    ratio: Option<Result<RowRatio, String>>,
    /// For its place and its bar. It falls back on medians, so it is never printed.
    relative: f64,
}

impl Contest {
    pub(super) fn draw(self, section: &mut Section) {
        let speeds = !section.has_speeds;
        let cells = latest(section.rows);
        let mut legend = vec![LEGEND.to_owned()];
        legend.extend((self == Self::Devices).then(|| OTHER_DEVICE.into()));
        legend.extend((self == Self::Accelerators).then(|| SAME_THREADS.into()));
        legend.extend((cells.len() < section.rows.len()).then(|| LATEST.into()));
        let fields = groups(cells, |&(_, row)| {
            let engine = (self != Self::Engines).then_some(&row.cell.engine);
            let backend = (self != Self::Accelerators).then_some(&row.cell.backend);
            let tuning = (self == Self::Devices).then(|| row.cell.by(SAME_TUNING));
            (engine, backend, row.cell.by(SAME_WORK), tuning)
        });
        let gauge = Yardstick::among(section.ok_rows().map(|(_, row)| row));
        let has_memory =
            self == Self::Engines && section.ok_rows().any(|(_, row)| gauge.of(row).is_some());
        let shown_too = ShownToo { speeds, memory: has_memory.then_some(gauge) };
        for phase in Phase::BOTH {
            let mut lines = Vec::new();
            for field in &fields {
                let all = || field.iter().map(|&(_, row)| row);
                let measured = || all().filter(|row| phase.speed(row).is_some());
                // Beside the summary, a row with nothing to be compared with would only repeat it.
                let shown = match section.asked {
                    true => measured().next().is_some() && self.is_met_by(all),
                    false => self.is_met_by(measured),
                };
                if shown {
                    lines.extend(self.lines(field, phase, shown_too, section));
                }
            }
            let (title, columns) = (self.title(phase), self.columns(shown_too));
            section.has_speeds |= !lines.is_empty();
            let topic = Topic { title, columns, lines, legend: legend.clone() };
            section.draw(topic, Settings::briefly);
        }
        section.warn_of_media();
    }

    fn is_met_by<'a, I: Iterator<Item = &'a Summary>>(self, rows: impl Fn() -> I) -> bool {
        match self {
            Self::Engines => differ(rows(), |row| &row.cell.engine),
            Self::Accelerators => differ(rows(), is_on_cpu),
            Self::Devices => differ(rows(), |row| &row.cell.device.id),
        }
    }

    fn title(self, phase: Phase) -> &'static str {
        match self {
            Self::Engines => phase.pick("Decode by engine", "Prefill by engine"),
            Self::Accelerators => {
                phase.pick("Decode, accelerator against CPU", "Prefill, accelerator against CPU")
            }
            Self::Devices => phase.pick("Decode by device", "Prefill by device"),
        }
    }

    fn columns(self, ShownToo { speeds, memory }: ShownToo) -> Vec<Column> {
        let ratio = if self == Self::Accelerators { "ratio to CPU" } else { "ratio to leader" };
        let rest = [Column::text(""), Column::number(ratio), Column::text("verdict")];
        let memory = memory.map(|gauge| Column::number(&format!("{} MiB", gauge.name())));
        speeds.then(|| Column::number("tok/s")).into_iter().chain(rest).chain(memory).collect()
    }

    fn lines(
        self,
        field: &[Placed],
        phase: Phase,
        ShownToo { speeds, memory }: ShownToo,
        section: &mut Section,
    ) -> Vec<Figures> {
        let standings = self.standings(field, phase);
        let longest = standings.iter().map(|standing| standing.relative).fold(0.0, f64::max);
        let mut ratios = standings.iter().filter_map(|standing| standing.ratio.as_ref());
        let clear =
            ratios.all(|ratio| matches!(ratio, Ok(ratio) if ratio.verdict == Outcome::Lower));
        let first = standings
            .iter()
            .find(|standing| standing.ratio.is_none())
            .map(|standing| standing.placed.1);
        let head = match standings.len() {
            _ if self == Self::Accelerators => "",
            _ if first.is_some_and(|row| row.cell.deviates()) => "its answers deviate",
            1 => "alone",
            _ if clear => "fastest",
            _ => "no clear winner",
        };
        let mut lines = Vec::new();
        for Standing { placed: (index, row), ratio, relative } in &standings {
            let mut figures = Vec::from_iter(speeds.then(|| phase.text(row, section)));
            figures.push(bar(relative / longest));
            figures.extend(match ratio {
                None => ["1".into(), head.into()],
                Some(Err(why)) => [section.notes.dash(Some(why)), DASH.into()],
                Some(Ok(ratio)) => {
                    let mut verdict = verdict(ratio);
                    if !ratio.paired && self != Self::Devices {
                        verdict +=
                            &format!(", other run {}", section.notes.number(OTHER_RUN.into()));
                    }
                    let found = (ratio.estimate, ratio.interval);
                    let why = first.and_then(|leader| {
                        median_note::explain((row, leader), phase.metric(), found)
                    });
                    let why = why.map(|why| format!(" {}", section.notes.number(why)));
                    [with_interval(found.0, found.1) + &why.unwrap_or_default(), verdict]
                }
            });
            let memory = memory.map(|gauge| gauge.with_accelerator(row).map(Bytes::as_mib));
            figures.extend(memory.map(figure_or_dash));
            lines.push((*index, figures));
        }
        let rest = field.iter().filter(|(_, row)| phase.speed(row).is_none());
        lines.extend(rest.map(|&(index, row)| (index, vec![phase.text(row, section)])));
        lines
    }

    fn standings<'a>(self, field: &[Placed<'a>], phase: Phase) -> Vec<Standing<'a>> {
        let measured = || field.iter().copied().filter(|(_, row)| phase.speed(row).is_some());
        let race = Race(phase.metric());
        let may_lead = measured().filter(|(_, row)| self != Self::Accelerators || is_on_cpu(row));
        let head = race.leader(&Vec::from_iter(may_lead));
        let stand = |placed @ (index, row): Placed<'a>| {
            let (ratio, relative) = match head {
                None => (Some(Err(NO_CPU.into())), phase.speed(row).unwrap_or(1.0)),
                Some((first, _)) if first == index => (None, 1.0),
                Some((_, head)) => {
                    let ratio = ratio::of(row, head, race.0).map_err(|why| why.to_string());
                    (Some(ratio), race.estimate(row, head))
                }
            };
            Standing { placed, ratio, relative }
        };
        let mut standings: Vec<_> = measured().map(stand).collect();
        standings.sort_by(|a, b| {
            a.ratio.is_some().cmp(&b.ratio.is_some()).then(b.relative.total_cmp(&a.relative))
        });
        standings
    }
}

fn is_on_cpu(row: &Summary) -> bool {
    row.cell.backend.is_cpu()
}

fn verdict(ratio: &RowRatio) -> String {
    match (ratio.verdict, ratio.rounds_to_settle) {
        (Outcome::Higher, _) => "faster".into(),
        (Outcome::Lower, _) => "slower".into(),
        (Outcome::Tie, _) => "tie".into(),
        (Outcome::Inconclusive, Some(rounds)) => {
            format!("too close to call, needs {rounds} rounds")
        }
        (Outcome::Inconclusive, None) => "too close to call".into(),
        (Outcome::NoInterval, _) => "no interval".into(),
    }
}
