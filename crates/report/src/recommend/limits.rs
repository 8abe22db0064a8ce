//! What the user asks of a row, and how a row stands against it.

use pocketbench_protocol::{Backend, Bytes, Row, Speed};
use serde::Serialize;

use crate::metric::Metric;
use crate::page::figures::{figure, percent};
use crate::stats;

/// Start from `Limits::default()`, which asks for nothing. Figures are held to their medians.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Limits {
    pub max_rss_bytes: Option<Bytes>,
    pub min_decode_tps: Option<f64>,
    pub min_prefill_tps: Option<f64>,
    pub max_ttft_ms: Option<f64>,
    /// The licence must be known to allow commercial use.
    pub commercial: bool,
}

/// What a catalog says of one model.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Licence {
    /// Its name in the catalog, in any letter case.
    pub model: String,
    pub licence: String,
    /// `None` if the catalog doesn't say.
    pub commercial_use: Option<bool>,
}

impl Licence {
    pub(super) fn of<'a>(model: &str, all: &'a [Self]) -> Option<&'a Self> {
        all.iter().find(|known| known.model.to_lowercase() == model.to_lowercase())
    }
}

pub(super) struct Miss {
    /// How many times too slow or too large. `None` where no number says how far off it is.
    pub factor: Option<f64>,
    pub text: String,
}

#[derive(Default)]
pub(super) struct Fit {
    pub misses: Vec<Miss>,
    /// Limits that another run might put on the other side, or that one of the cases misses.
    pub borderline: Vec<String>,
}

struct Bound {
    name: &'static str,
    unit: &'static str,
    /// Its key in a summary's `missing`.
    field: &'static str,
    is_ceiling: bool,
    limit: f64,
    /// A row's figure, and half the width of the interval of its logarithm.
    read: fn(&Row) -> (Option<f64>, Option<f64>),
}

/// Each case's own figure, by the bound's field.
fn of_case(speed: &Speed, field: &str) -> Option<f64> {
    let all = [Metric::Decode, Metric::Prefill, Metric::Ttft].map(Metric::field);
    let mut all = all.into_iter().zip([speed.decode_tps, speed.prefill_tps, speed.ttft_ms]);
    all.find(|(own, _)| *own == field)?.1
}

impl Limits {
    fn bounds(&self) -> impl Iterator<Item = Bound> {
        let bound = |limit: Option<f64>, (name, unit, field), is_ceiling, read| {
            Some(Bound { name, unit, field, is_ceiling, limit: limit?, read })
        };
        let rss = self.max_rss_bytes.map(Bytes::as_mib);
        let all = [
            bound(rss, ("peak RSS", "MiB", "peak_rss_bytes"), true, peak_rss as fn(&Row) -> _),
            bound(self.min_decode_tps, ("decode", "tok/s", "decode_tps"), false, |row| {
                (row.speed.decode_tps, row.noise.decode_tps)
            }),
            bound(self.min_prefill_tps, ("prefill", "tok/s", "prefill_tps"), false, |row| {
                (row.speed.prefill_tps, row.noise.prefill_tps)
            }),
            bound(self.max_ttft_ms, ("TTFT", "ms", "ttft_ms"), true, |row| {
                (row.speed.ttft_ms, row.noise.ttft_ms)
            }),
        ];
        all.into_iter().flatten()
    }

    /// Each limit that is set, in words.
    pub(super) fn stated(&self) -> Vec<String> {
        let bounds = self.bounds().map(|Bound { name, unit, is_ceiling, limit, .. }| {
            let side = if is_ceiling { "at most" } else { "at least" };
            format!("{name} {side} {} {unit}", figure(limit))
        });
        bounds.chain(self.commercial.then(|| "a licence for commercial use".into())).collect()
    }

    pub(super) fn fit(&self, row: &Row, licences: &[Licence]) -> Fit {
        let mut fit = Fit::default();
        self.bounds().for_each(|bound| bound.judge(row, &mut fit));
        fit.borderline.extend(self.max_rss_bytes.and_then(|limit| beyond_rss(row, limit)));
        if self.commercial {
            // A drafter ships with its model.
            let drafter = row.details.cell.speculation.as_ref().and_then(|it| it.drafter.as_ref());
            let models = [&row.cell.model].into_iter().chain(drafter.map(|it| &it.model));
            let refusals = models.filter_map(|model| not_commercial(model, licences));
            fit.misses.extend(refusals.map(|text| Miss { factor: None, text }));
        }
        fit
    }
}

impl Bound {
    fn judge(&self, row: &Row, fit: &mut Fit) {
        let Self { name, unit, limit, .. } = *self;
        let (value, noise) = (self.read)(row);
        let Some(value) = value.filter(|value| *value > 0.0) else {
            let why = row.missing.get(self.field).map(|why| format!(" ({why})"));
            let text = format!("{name} was not measured{}", why.unwrap_or_default());
            return fit.misses.push(Miss { factor: None, text });
        };
        let stated = format!("the limit of {} {unit}", figure(limit));
        let (factor, side) =
            if self.is_ceiling { (value / limit, "over") } else { (limit / value, "under") };
        if factor > 1.0 {
            let by = percent(100.0 * (value / limit - 1.0).abs());
            let text = format!("{name} of {} {unit} is {by}% {side} {stated}", figure(value));
            fit.misses.push(Miss { factor: Some(factor), text });
        }
        let beyond = |figure: f64| if self.is_ceiling { figure / limit } else { limit / figure };
        let cases =
            row.cases.iter().filter_map(|it| Some((of_case(&it.speed, self.field)?, &it.case)));
        let worst = cases.max_by(|a, b| beyond(a.0).total_cmp(&beyond(b.0)));
        if let Some((own, case)) = worst.filter(|it| factor <= 1.0 && beyond(it.0) > 1.0) {
            let (own, tokens) = (figure(own), case.prompt_tokens);
            fit.borderline.push(format!(
                "{name} is {own} {unit} on a prompt of {tokens} tokens, {side} {stated}"
            ));
        }
        if let Some(noise) = noise.filter(|&noise| noise > 0.0 && factor.ln().abs() <= noise) {
            let (low, high) = (figure(value / noise.exp()), figure(value * noise.exp()));
            fit.borderline.push(format!("{stated} is within {name}'s interval, {low}-{high}"));
        }
    }
}

impl Fit {
    /// Lower is nearer: the misses that have no size, and then the worst of the others.
    pub(super) fn distance(&self) -> (usize, f64) {
        let factors = || self.misses.iter().filter_map(|miss| miss.factor);
        (self.misses.len() - factors().count(), factors().fold(1.0, f64::max))
    }
}

fn peak_rss(row: &Row) -> (Option<f64>, Option<f64>) {
    let rounds = row.details.by_round.iter();
    let logs: Vec<_> = rounds.filter_map(|it| stats::log(it.peak_rss_bytes?.as_mib())).collect();
    (row.peak_rss_bytes.map(Bytes::as_mib), stats::half_width(&logs))
}

pub(super) fn accelerator_memory(row: &Row) -> Option<Bytes> {
    row.details.cell.evidence.as_ref().filter(|_| row.cell.backend != Backend::cpu())?.memory_bytes
}

fn beyond_rss(row: &Row, limit: Bytes) -> Option<String> {
    let rss = row.peak_rss_bytes.filter(|rss| *rss <= limit)?.as_mib();
    let both = rss + accelerator_memory(row)?.as_mib();
    (both > limit.as_mib()).then(|| {
        format!("with the accelerator's memory it may take {} MiB, over the limit", figure(both))
    })
}

fn not_commercial(model: &str, licences: &[Licence]) -> Option<String> {
    match Licence::of(model, licences).map(|known| (known.commercial_use, &known.licence)) {
        Some((Some(true), _)) => None,
        Some((Some(false), licence)) => {
            Some(format!("the licence of {model} ({licence}) doesn't allow commercial use"))
        }
        _ => Some(format!(
            "it is not known whether {model} may be used commercially (state commercial_use for \
             it in your catalog.toml)"
        )),
    }
}
