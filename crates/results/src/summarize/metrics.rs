//! Each metric's median, its noise, and its value in each finished round.

use super::finished::{Finished, median};
use crate::metric::{self, Scope};
use crate::rates::keep;
use crate::{CaseFigures, RoundFigures, Sample, Summary, stats};

pub(super) fn fill(summary: &mut Summary, finished: &Finished) {
    let blank =
        |sample: &&Sample| CaseFigures { name: sample.case.clone(), ..CaseFigures::default() };
    let rounds = finished.rounds.iter().map(|round| RoundFigures {
        round: round.number,
        cases: round.samples.iter().map(blank).collect(),
        ..RoundFigures::default()
    });
    summary.by_round = rounds.collect();
    let samples = finished.rounds.iter().flat_map(|round| &round.samples);
    summary.most_anon_bytes = samples.filter_map(|sample| sample.memory.anon_bytes).max();

    for metric in metric::ALL {
        let Summary { cell, missing, by_round, .. } = summary;
        if !metric.is_wanted_of(cell) {
            continue;
        }
        let by_round = by_round.iter_mut().zip(&finished.rounds);
        // Where the row lacks the figure, its reason covers each case and round.
        let noise = match metric.scope {
            Scope::Cell { of } => {
                keep(missing, metric.field, of(cell));
                None
            }
            Scope::Sample { of, median: field, each } => {
                let of = |sample: &Sample| of(sample, cell);
                let Some(whole) = keep(missing, metric.field, finished.headline(of)) else {
                    continue;
                };
                (field.set)(&mut summary.speed, Some(whole));
                for (case, samples) in summary.cases.iter_mut().zip(finished.by_case()) {
                    let figure = median(samples.into_iter().map(of).collect());
                    (field.set)(
                        &mut case.speed,
                        keep(missing, &metric.case_field(&case.case.name), figure),
                    );
                }
                for (figures, round) in by_round {
                    for ((case, sample), each) in
                        figures.cases.iter_mut().zip(&round.samples).zip(each.iter().cycle())
                    {
                        let name = metric.case_field(&case.name);
                        let told = missing.contains_key(&name);
                        (each.set)(
                            case,
                            if told { None } else { keep(&mut figures.missing, &name, of(sample)) },
                        );
                    }
                }
                finished.noise(of)
            }
            Scope::Round { of, median: field, each } => {
                let values: Vec<_> = finished.rounds.iter().map(of).collect();
                let Some(whole) = keep(missing, metric.field, median(values.clone())) else {
                    continue;
                };
                for ((figures, round), each) in by_round.zip(each.iter().cycle()) {
                    let value = keep(&mut figures.missing, metric.field, of(round));
                    (each.set)(figures, value);
                }
                (field.set)(summary, Some(whole));
                stats::median_noise(&Vec::from_iter(
                    values.into_iter().flatten().filter_map(stats::log),
                ))
            }
        };
        metric.noise.iter().for_each(|field| (field.set)(&mut summary.noise, noise));
    }
}
