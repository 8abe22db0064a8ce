//! Each speculating row beside its twin, which is the same cell without speculation.

use std::collections::HashMap;
use std::hash::Hash;

use pocketbench_protocol::{Fidelity, Row, Speculation, Status};

use super::figures::{DASH, figure, with_interval, with_noise};
use super::marks::Mark;
use super::topic::{Source, Topic, numbers};
use super::{Column, conditions, likeness, short_hash};
use crate::memory::Gauge;
use crate::metric::Metric;
use crate::stats::Outcome;
use crate::summarize::ACCEPTANCE;
use crate::{Measure, RowRatio, row_ratio};

const NO_TWIN: &str = "its run has no ok row of the same cell without speculation";
const LEGEND: &str = "Speed-up, prefill speed and peak RSS are multiples of plain decoding's, with \
                      95% intervals from paired rounds.";
const MEANINGLESS: &str =
    "Acceptance and speed-up are meaningless where the model or its drafter has random weights.";

fn of(row: &Row) -> Option<&Speculation> {
    row.details.cell.speculation.as_ref()
}

/// A row for each drafter, which is all that [`drafter`] needs of a section.
pub(super) fn kinds<'a>(section: &[&'a Row]) -> Vec<&'a Row> {
    likeness::kinds(section, |row| {
        of(row)?.drafter.as_ref().map(|it| (&it.model, &it.quant, &it.weights.sha256))
    })
}

/// As a setting. A hash keeps two files of one name apart.
pub(crate) fn drafter(row: &Row, section: &[&Row]) -> Option<String> {
    let Some(own) = &of(row)?.drafter else {
        return Some("MTP heads".into());
    };
    let mut others = section.iter().filter_map(|row| of(row)?.drafter.as_ref());
    let namesake = others.any(|other| {
        (&other.model, &other.quant) == (&own.model, &own.quant)
            && other.weights.sha256 != own.weights.sha256
    });
    let hash =
        if namesake { format!(" {}", short_hash(&own.weights.sha256)) } else { String::new() };
    Some(format!("{}:{}{hash}", own.model, own.quant))
}

pub(super) fn marks(row: &Row) -> Vec<Mark> {
    let Some(speculation) = of(row).filter(|_| row.status == Status::Ok) else {
        return Vec::new();
    };
    let past_end = row.details.drafts.and_then(|all| {
        let (samples, tokens) = all.samples_past_end.zip(all.tokens_past_end)?;
        (tokens > 0).then(|| {
            format!(
                "{tokens} of {} tokens, in {samples} of {} samples, came after end-of-sequence, \
                 where text is not natural and acceptance is not typical",
                all.generated, all.samples
            )
        })
    });
    let sized = "prompts were cut or repeated to exact lengths, and repeated text is easy to draft";
    // A synthetic model has a mark already.
    let random = has_random_weights(row) && !row.cell.weights.synthetic;
    Mark::those_that_apply([
        (
            "synthetic drafter",
            random.then(|| "random weights, so decode speed is meaningless".into()),
        ),
        ("past end", past_end),
        ("sized prompts", speculation.sized_prompts.then(|| sized.into())),
    ])
}

pub(crate) fn has_random_weights(row: &Row) -> bool {
    let drafter = of(row).and_then(|speculation| speculation.drafter.as_ref());
    row.cell.weights.synthetic || drafter.is_some_and(|drafter| drafter.weights.synthetic)
}

pub(super) fn topics(source: &mut Source) -> Vec<Topic> {
    let (mut lines, mut legend) = (Vec::new(), Vec::new());
    let mut plain: HashMap<_, Vec<&Row>> = HashMap::new();
    for (_, row) in source.ok_rows().filter(|(_, row)| of(row).is_none()) {
        plain.entry(identity(row)).or_default().push(row);
    }
    for (index, row) in source.rows.iter().enumerate() {
        let Some(speculation) = of(row) else {
            continue;
        };
        if let Some(status) = source.notes.status(row) {
            lines.push((index, vec![status]));
            continue;
        }
        let mut alike = plain.get(&identity(row)).into_iter().flatten().copied();
        let twin = alike.find(|other| other.details.cell.media == row.details.cell.media);
        lines.push((index, figures(source, row, twin)));
        let name = source.settings.name(index);
        legend.push(format!("Speculation of {name}: {}.", story(row, twin, speculation)));
    }
    if !legend.is_empty() {
        legend.push(LEGEND.into());
    }
    let random = source.ok_rows().any(|(_, row)| of(row).is_some() && has_random_weights(row));
    legend.extend(random.then(|| MEANINGLESS.into()));
    let mut columns = numbers(&["with", "without", "speed-up"]);
    columns.push(Column::text("verdict"));
    columns.extend(numbers(&["accepted", "prefill", "peak RSS"]));
    vec![Topic { title: "Decode tok/s with and without speculation", columns, lines, legend }]
}

/// What a row shares with its twin, besides their media.
fn identity(row: &Row) -> impl Hash + Eq + '_ {
    let cell = &row.cell;
    (
        (&cell.key.run, &cell.device.id, &cell.engine, &cell.backend),
        (&cell.model, &cell.quant, &cell.weights.sha256),
        (cell.threads, cell.context, likeness::workload(&cell.workload)),
        (&row.details.cell.launch.cpus, likeness::tuning(row)),
    )
}

fn ratio(row: &Row, twin: Option<&Row>, measure: Measure) -> Result<RowRatio, String> {
    row_ratio(row, twin.ok_or(NO_TWIN)?, measure).map_err(|why| why.to_string())
}

fn figures(source: &mut Source, row: &Row, twin: Option<&Row>) -> Vec<String> {
    let decode = |row: &Row| {
        let reason = || row.missing.get(Metric::Decode.field()).cloned();
        row.speed.decode_tps.map(figure).ok_or_else(reason)
    };
    let against_twin = |measure| ratio(row, twin, measure).map_err(Some);
    let cost = |measure| {
        let RowRatio { estimate, interval, .. } = against_twin(measure)?;
        Ok(with_noise(estimate, interval.map(|(_, high)| (high / estimate).ln())))
    };
    let speed_up = against_twin(Measure::Decode);
    let verdict = speed_up.as_ref().map_or(DASH, |ratio| match ratio.verdict {
        _ if has_random_weights(row) => "meaningless",
        Outcome::Higher => "faster",
        Outcome::Lower => "slower",
        Outcome::Tie => "tie",
        Outcome::Inconclusive => "inconclusive",
        Outcome::NoInterval => "no interval",
    });
    let accepted = row.details.acceptance_rate.map(|rate| format!("{:.1}%", 100.0 * rate));
    let figures = [
        decode(row),
        twin.map_or(Err(Some(NO_TWIN.into())), decode),
        speed_up.map(|ratio| with_interval(ratio.estimate, ratio.interval)),
        Ok(verdict.into()),
        accepted.ok_or_else(|| row.missing.get(ACCEPTANCE).cloned()),
        cost(Measure::Prefill),
        cost(Measure::PeakRss),
    ];
    figures.map(|text| text.unwrap_or_else(|reason| source.dash(reason.as_ref()))).into()
}

fn story(row: &Row, twin: Option<&Row>, speculation: &Speculation) -> String {
    let mut parts = Vec::from_iter(speculation.method.map(|method| method.to_string()));
    if let Some(all) = row.details.drafts {
        parts.push(format!("{} of {} drafted tokens accepted", all.accepted, all.drafted));
        if all.tokens_past_end.is_none() {
            parts
                .push("it may have run past end-of-sequence, which the engine doesn't know".into());
        }
    }
    let gauge = Gauge::among([row].into_iter().chain(twin));
    if let Some((with, without)) = gauge.of(row).zip(twin.and_then(|twin| gauge.of(twin))) {
        parts.push(format!("{} {:+.1} MiB", gauge.name(), with.as_mib() - without.as_mib()));
    }
    parts.push(match speculation.fidelity {
        None | Some(Fidelity { tokens: 0, .. }) => "output not compared with plain decoding".into(),
        Some(Fidelity { tokens, differing: 0, .. }) => {
            format!("all {tokens} tokens checked match plain decoding")
        }
        Some(Fidelity { tokens, differing, largest_gap }) => format!(
            "{differing} of {tokens} tokens checked differ from plain decoding, by up to {} standard \
             deviations of the logits",
            figure(largest_gap)
        ),
    });
    // The table has only this row's marks, and that one would flatter it.
    if twin.and_then(conditions::of).is_some_and(|seen| seen.throttled > 0) {
        parts.push("the row without it was throttled".into());
    }
    let speed_up = ratio(row, twin, Measure::Decode).ok().filter(|_| !has_random_weights(row));
    let rounds = speed_up.and_then(|ratio| ratio.rounds_to_settle);
    parts.extend(rounds.map(|rounds| format!("about {rounds} rounds would settle the speed-up")));
    parts.join("; ")
}
