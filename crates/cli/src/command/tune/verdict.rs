//! How a tuning's choice stands against the limits, and what was left out before any timing.

use itertools::Itertools;
use pocketbench_report::{Limits, Margin, own_doubts};
use pocketbench_results::Cell;
use pocketbench_tune::{Fate, Shortfall, Shortlist};
use serde_json::{Value, json};

use super::conclusion::Conclusion;
use crate::console;

const UNSCORED: &str = "Not proved: its own KL divergence is measured last, and was not reached.";

impl Conclusion<'_> {
    /// The route that was ruled out by the least, or else such a model.
    pub(super) fn nearest(&self) -> Option<(String, &Cell, &Shortfall)> {
        let route = self.finding.nearest.as_ref();
        let model = || nearest_left_out(self.shortlist).filter(|_| self.finding.winner.is_none());
        route.map(|(route, miss)| (self.name(*route), self.cell(*route), miss)).or_else(model)
    }

    /// There is a winner, and its own rows show it to meet every limit.
    pub(super) fn is_within_limits(&self) -> bool {
        let meets = |row| self.demands.fit(row).misses.is_empty();
        self.finding.winner.is_some() && self.winners_rows().iter().all(meets)
    }

    /// What to know of the winner before it is shipped, whatever the limits. Each is a sentence.
    pub(super) fn doubts(&self) -> Vec<String> {
        let rows = self.winners_rows().iter();
        rows.flat_map(|row| own_doubts(row, self.demands.limits.size_unit)).unique().collect()
    }

    /// The limits that it meets only narrowly, or is not shown to meet.
    pub(super) fn caveats(&self) -> Vec<String> {
        let (limits, mut caveats) = (&self.demands.limits, Vec::new());
        for row in self.winners_rows() {
            let max_kl = limits.max_kl.filter(|_| row.cell.quality.is_some());
            caveats.extend((max_kl != limits.max_kl).then(|| UNSCORED.to_owned()));
            let fit = Limits { max_kl, ..limits.clone() }.fit(row, &self.demands.licences);
            caveats.extend(fit.misses.iter().map(|miss| format!("Not proved: {}.", miss.text)));
            caveats.extend(fit.borderline.iter().map(|text| format!("Borderline: {text}.")));
            caveats.extend(fit.unsure.iter().map(|text| format!("Not sure: {text}.")));
        }
        caveats.into_iter().unique().collect()
    }

    pub(super) fn against_limits(&self) -> Vec<String> {
        let limits = self.demands.limits.stated().join(", ");
        let winner = self.finding.winner.filter(|_| !limits.is_empty() && self.is_within_limits());
        let row = self.winners_rows().iter().exactly_one().ok();
        let margins = row.into_iter().flat_map(|row| self.demands.fit(row).margins);
        let margins = margins.filter(Margin::is_met).map(|margin| format!("  {}", margin.text()));
        let held = winner.map(|winner| {
            let place = if self.winners_rows().len() > 1 { " on every device" } else { "" };
            let is_open = |fate: &Fate| fate.is_open() || matches!(fate, Fate::NoFairTest(_));
            let all = self.finding.fates.iter().zip(self.routes);
            let better =
                all.filter(|(fate, route)| is_open(fate) && route.rank < self.routes[winner].rank);
            let better = better.map(|(_, route)| route.cell().model_name()).unique().join(", ");
            let model = self.cell(winner).model_name();
            match better.is_empty() {
                true => format!("{model} is the best model within the limits{place}: {limits}."),
                false => format!(
                    "{model} is within the limits{place}, and {better} may be too: {limits}."
                ),
            }
        });
        held.into_iter().chain(margins).chain(self.caveats()).collect()
    }
}

pub(super) fn left_out(shortlist: &Shortlist) -> Vec<String> {
    let line = |(cell, miss): &(Cell, Shortfall)| {
        format!("Left out: {}: {}", cell.model_name(), miss.text)
    };
    shortlist.left_out.iter().map(line).collect()
}

pub(super) fn miss_in_words((name, _, miss): (String, &Cell, &Shortfall)) -> String {
    format!("Nothing was found within the limits. Nearest is {name}: {}.", miss.text)
}

pub(super) fn miss_as_json((name, cell, miss): (String, &Cell, &Shortfall)) -> Value {
    json!({ "name": name, "model": cell.model, "quant": cell.quant, "reason": miss.text })
}

/// Each with the host's figures, and why it was left out if it was.
pub(super) fn models(shortlist: &Shortlist) -> Value {
    let kept = shortlist.kept.iter().map(|(_, cell)| (cell, None));
    let all = kept.chain(shortlist.left_out.iter().map(|(cell, miss)| (cell, Some(&miss.text))));
    let model = |(cell, left_out): (&Cell, Option<&String>)| {
        let Cell { model, quant, quality, expected, .. } = cell;
        json!({ "model": model, "quant": quant, "quality": quality, "expected": expected, "left_out": left_out })
    };
    all.map(model).collect()
}

/// For a tuning that has no model to time.
pub(super) fn text_of_none(shortlist: &Shortlist) -> String {
    let lines =
        left_out(shortlist).into_iter().chain(nearest_left_out(shortlist).map(miss_in_words));
    lines.map(console::line).collect()
}

pub(super) fn json_of_none(shortlist: &Shortlist) -> String {
    let (nearest, models) = (nearest_left_out(shortlist).map(miss_as_json), models(shortlist));
    json!({ "settled": true, "winner": null, "within_limits": false, "nearest": nearest, "models": models, "routes": [] })
        .to_string()
}

fn nearest_left_out(shortlist: &Shortlist) -> Option<(String, &Cell, &Shortfall)> {
    // Damage and licences are misses of no size.
    let sized = shortlist.left_out.iter().filter(|(_, miss)| miss.factor < f64::MAX);
    let (cell, miss) = sized.min_by(|a, b| a.1.factor.total_cmp(&b.1.factor))?;
    Some((cell.model_name(), cell, miss))
}
