//! What the user asks of a row, and how a row stands against it.

use pocketbench_protocol::Bytes;
use pocketbench_results::memory::Yardstick;
use pocketbench_results::{Case, Metric, Quality, Summary, memory, metric, stats};
use serde::Serialize;

use super::SizeUnit;
use super::fit::{Fit, Margin, Miss};
use crate::page::figures::figure;

/// The default asks for nothing. Each case's median is held to them.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Limits {
    pub max_rss_bytes: Option<Bytes>,
    #[serde(skip)]
    pub size_unit: SizeUnit,
    pub min_decode_tps: Option<f64>,
    pub min_prefill_tps: Option<f64>,
    pub max_ttft_ms: Option<f64>,
    /// In nats. A row must have been run with `--quality`.
    pub max_kl: Option<f64>,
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

/// A floor under a speed, or a ceiling on any other metric.
#[derive(Clone, Copy)]
struct Bound {
    metric: Metric,
    limit: f64,
    /// That of the limit, if it is on memory.
    size_unit: SizeUnit,
}

/// Whichever yardstick a row has is held to it.
pub(super) const MEMORY: Metric = Metric { name: "memory", ..metric::PEAK_RSS };

pub(super) const KL: &str = "KL divergence";

/// The figure of a row that is held to a limit.
pub(super) struct Reading<'a> {
    pub name: String,
    /// The error is its key in a summary's `missing`.
    pub value: Result<f64, &'static str>,
    /// Half the width of the interval of its logarithm.
    noise: Option<f64>,
    /// The worst, in a row that has several.
    case: Option<&'a Case>,
}

impl Limits {
    fn bounds(&self) -> impl Iterator<Item = Bound> {
        let all = [
            (MEMORY, self.max_rss_bytes.map(|size| self.size_unit.count(size))),
            (metric::DECODE, self.min_decode_tps),
            (metric::PREFILL, self.min_prefill_tps),
            (metric::TTFT, self.max_ttft_ms),
        ];
        let size_unit = self.size_unit;
        all.into_iter()
            .filter_map(move |(metric, limit)| Some(Bound { metric, limit: limit?, size_unit }))
    }

    /// Each limit that is set, in words.
    pub fn stated(&self) -> Vec<String> {
        let bounds = self.bounds().map(|bound @ Bound { metric, limit, .. }| {
            let side = if metric.is_speed() { "at least" } else { "at most" };
            format!("{} {side} {} {}", metric.name, figure(limit), bound.unit())
        });
        let kl = self.max_kl.map(|limit| format!("KL divergence at most {}", figure(limit)));
        bounds
            .chain(kl)
            .chain(self.commercial.then(|| "a licence for commercial use".into()))
            .collect()
    }

    /// The same for equal limits, however they were typed. A tuning is resumed only if they are.
    pub fn stored(&self) -> Vec<String> {
        Self { size_unit: SizeUnit::default(), ..self.clone() }.stated()
    }

    pub fn fit(&self, row: &Summary, licences: &[Licence]) -> Fit {
        let mut fit = Fit::default();
        self.bounds().for_each(|bound| bound.judge(row, &mut fit));
        self.max_kl.into_iter().for_each(|limit| judge_kl(limit, row, &mut fit));
        if self.commercial {
            // A drafter ships with its model.
            let drafter = row.cell.drafter().map(|drafter| &drafter.model);
            let models = [&row.cell.model].into_iter().chain(drafter);
            let refusals = models.filter_map(|model| not_commercial(model, licences));
            fit.misses.extend(refusals.map(|text| Miss::of_no_size("licence", text)));
        }
        fit
    }
}

impl Bound {
    fn unit(self) -> &'static str {
        if self.metric == MEMORY { self.size_unit.symbol } else { self.metric.unit.symbol() }
    }

    /// How many times too slow or too large a figure is.
    fn factor(self, value: f64) -> f64 {
        if self.metric.is_speed() { self.limit / value } else { value / self.limit }
    }

    /// A limit holds for every prompt, so it is the worst of them that counts.
    fn worst(self, row: &Summary) -> Reading<'_> {
        let (metric, name) = (self.metric, self.metric.name.into());
        let cases =
            row.cases.iter().filter_map(|case| Some((metric.of_case(&case.speed)?, &case.case)));
        let worst = cases.max_by(|a, b| self.factor(a.0).total_cmp(&self.factor(b.0)));
        let Some((value, case)) = worst.filter(|_| row.cases.len() > 1) else {
            return Reading {
                name,
                value: metric.value(row).ok_or(metric.field),
                noise: metric.noise_of(row),
                case: None,
            };
        };
        let rounds = row.by_round.iter().flat_map(|round| &round.cases);
        let logs = rounds
            .filter(|own| own.name == case.name)
            .filter_map(|own| stats::log(metric.in_case(own)?));
        let noise = stats::median_noise(&Vec::from_iter(logs));
        Reading { name, value: Ok(value), noise, case: Some(case) }
    }

    fn judge(self, row: &Summary, fit: &mut Fit) {
        let (limit, unit) = (self.limit, self.unit());
        let Reading { name, value, noise, case } =
            if self.metric == MEMORY { memory_of(row, self.size_unit) } else { self.worst(row) };
        let Some(value) = value.ok().filter(|value| *value > 0.0) else {
            let why =
                value.err().and_then(|field| row.missing.get(field)).map(|why| format!(" ({why})"));
            let text = format!("{name} was not measured{}", why.unwrap_or_default());
            return fit
                .misses
                .push(Miss::of_no_size(&format!("{} unknown", self.metric.name), text));
        };
        let stated = format!("the limit of {} {unit}", figure(limit));
        let prompt = case.map(|case| match case.cached_tokens {
            0 => format!(" on a prompt of {} tokens", case.prompt_tokens),
            cached => format!(" on a prompt of {} tokens after {cached}", case.prompt_tokens),
        });
        let (factor, prompt) = (self.factor(value), prompt.unwrap_or_default());
        let is_timed = self.metric != MEMORY;
        if is_timed {
            fit.tightest = Some(fit.tightest.map_or(factor, |other| other.max(factor)));
        }
        let (limit_on, is_floor) = (self.metric.name, self.metric.is_speed());
        let (own, of) = (name.clone(), prompt.clone());
        fit.add(
            Margin {
                limit_on,
                name: own,
                value,
                noise,
                limit,
                unit,
                is_floor,
                is_borderline: false,
                prompt: of,
            },
            is_timed,
        );
        match noise.filter(|&noise| noise > 0.0 && factor.ln().abs() <= noise) {
            Some(noise) if stats::is_usable(noise) => {
                let (low, high) = (figure(value / noise.exp()), figure(value * noise.exp()));
                fit.add_doubt(format!(
                    "{stated} is within {name}'s interval{prompt}, {low}-{high}"
                ));
            }
            Some(_) if factor <= 1.0 => {
                fit.unsure.push(format!("{name}{prompt} is too noisy to be sure of {stated}"))
            }
            _ => {}
        }
    }
}

fn judge_kl(limit: f64, row: &Summary, fit: &mut Fit) {
    let (quality, stated) = (row.cell.quality.as_ref(), format!("the limit of {}", figure(limit)));
    let Some(kl) = row.cell.kl_divergence() else {
        let why = quality.and_then(|quality| quality.missing.get(Quality::KL));
        let takes_text = row.cell.runner.as_ref().is_some_and(|runner| runner.takes_text);
        let remedy =
            if takes_text { "its engine gives no logits" } else { "run it with --quality" };
        let why = why.map_or(remedy, String::as_str);
        let text = format!("KL divergence was not measured ({why})");
        return fit.misses.push(Miss::of_no_size("KL unknown", text));
    };
    let Some((low, high)) = quality.and_then(|quality| quality.intervals.kl_divergence) else {
        let text = "KL divergence is of too few tokens to judge: give a longer --quality-text";
        return fit.misses.push(Miss::of_no_size("KL unknown", text.into()));
    };
    let (name, prompt) = (KL.into(), String::new());
    let margin = Margin {
        limit_on: KL,
        name,
        value: kl,
        noise: None,
        limit,
        unit: "",
        is_floor: false,
        is_borderline: false,
        prompt,
    };
    fit.add(margin, false);
    if (low..=high).contains(&limit) {
        let (low, high) = (figure(low), figure(high));
        fit.add_doubt(format!("{stated} is within KL divergence's interval, {low}-{high}"));
    }
}

pub(super) fn memory_of(row: &Summary, unit: SizeUnit) -> Reading<'_> {
    let gauge = Yardstick::among([row]);
    let field = if gauge == Yardstick::PeakRss { MEMORY.field } else { metric::WORKING_SET.field };
    let beside = memory::on_accelerator(row).map_or("", |_| " with the accelerator's memory");
    let peaks = row.by_round.iter().filter(|_| gauge == Yardstick::PeakRss);
    let logs: Vec<_> =
        peaks.filter_map(|round| stats::log(round.peak_rss_bytes?.as_mib())).collect();
    let needed = gauge.needed(row);
    let is_more = needed > gauge.with_accelerator(row);
    Reading {
        name: format!("{}{beside}", if is_more { MEMORY.name } else { gauge.name() }),
        value: needed.map(|size| unit.count(size)).ok_or(field),
        noise: stats::median_noise(&logs),
        case: None,
    }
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
