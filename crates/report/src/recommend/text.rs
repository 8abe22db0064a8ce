//! A recommendation as part of a page.

use pocketbench_protocol::Bytes;

use super::{Advice, Recommendation, Route, Standing};
use crate::page::figures::{figure, figure_or_dash, parameters};
use crate::page::{Block, Column, Table};

const FIGURES: [&str; 4] = ["parameters", "decode tok/s", "prefill tok/s", "TTFT ms"];
const TIE_BREAK: &str = "A tie goes to answers that were checked and agree, then to a prefill that \
                         is shown to be faster, then to less memory.";
const INCONCLUSIVE: &str = "What is too close to call goes to the route that takes less memory.";

impl Recommendation {
    pub(crate) fn blocks(&self) -> Vec<Block> {
        let limits = self.limits.stated();
        let mut blocks = Vec::new();
        let devices = self.advice.chunk_by(|a, b| a.device == b.device);
        let all =
            devices.flat_map(|own| own.iter().enumerate().map(|numbered| (numbered, own.len())));
        for ((place, advice), count) in all {
            let part = (count > 1).then(|| format!(", advice {} of {count}", place + 1));
            let holds_for: String = advice.requirements().chain(part).collect();
            let heading = format!("What to ship on {}{holds_for}", advice.device);
            blocks.push(Block::Heading(heading));
            blocks.extend(advice.verdict().into_iter().map(Block::Line));
            if !advice.caveats.is_empty() {
                blocks.push(Block::Notes(advice.caveats.clone()));
            }
            blocks.extend(advice.tables());
            let mut notes = advice.method(&limits);
            if count > 1 {
                notes.push(
                    "Rows of this device's other workloads, contexts and depths are ranked apart."
                        .into(),
                );
            }
            blocks.push(Block::Notes(notes));
        }
        if self.superseded > 0 {
            blocks.push(Block::Line(format!(
                "Only the latest run of a cell counts, or the import that was read last. \
                 Earlier results left out: {}.",
                self.superseded
            )));
        }
        blocks
    }
}

impl Advice {
    fn requirements(&self) -> impl Iterator<Item = String> {
        let context = self.context.map(|tokens| format!(", for a context of {tokens}"));
        context.into_iter().chain(self.depth.map(|tokens| format!(", at a depth of {tokens}")))
    }

    fn verdict(&self) -> Vec<String> {
        let Some(ship) = &self.ship else {
            return vec![match &self.closest {
                Some(route) => {
                    format!(
                        "Nothing meets the limits. Closest is {}: {}.",
                        route.in_full, route.reason
                    )
                }
                None => "Nothing can be recommended: no row has figures to rely on.".into(),
            }];
        };
        let licence = ship.licence.as_ref().map(|licence| format!(" Licence: {licence}."));
        let first =
            format!("Ship {}: {}.{}", ship.in_full, ship.figures(), licence.unwrap_or_default());
        let second = match &self.runner_up {
            Some(route) => format!("Runner-up: {}; {}.", route.in_full, route.reason),
            None => "There is no runner-up: no other route qualifies.".into(),
        };
        vec![first, second]
    }

    fn tables(&self) -> Vec<Block> {
        let mut blocks = Vec::new();
        let best: Vec<_> = self.routes.iter().filter(|route| route.best_of_model).collect();
        if best.len() > 1 {
            let working_sets = best
                .iter()
                .all(|route| route.working_set_bytes.is_some() || route.peak_rss_bytes.is_none());
            let memory = if working_sets { "working set MiB" } else { "peak RSS MiB" };
            let figures = FIGURES.into_iter().chain([memory]).map(Column::number);
            let columns = [Column::text("route")].into_iter().chain(figures);
            let table = Table {
                columns: columns.chain([Column::text("within limits")]).collect(),
                rows: best.into_iter().map(|route| route.cells(working_sets)).collect(),
            };
            blocks
                .extend([Block::Line("The best route of each model:".into()), Block::Table(table)]);
        }
        let lost = self.routes.iter().filter(|route| route.standing != Standing::Ship);
        let lost: Vec<_> = lost.map(Route::loss).collect();
        if !lost.is_empty() {
            blocks.extend([Block::Line("Why each route lost:".into()), Block::Notes(lost)]);
        }
        blocks
    }

    fn method(&self, limits: &[String]) -> Vec<String> {
        let limits = if limits.is_empty() { "none".into() } else { limits.join(", ") };
        let any = |standing| self.routes.iter().any(|route| route.standing == standing);
        let has_kl = self.routes.iter().any(|route| route.kl_divergence.is_some());
        let quality = match (self.expectations_count, has_kl) {
            (true, _) => "The prompts' expectations count before size.",
            (_, true) => "KL divergence ranks one model's quantisations, but not unlike models.",
            _ => "The quality of its answers is not measured.",
        };
        let rule = format!(
            "Limits: {limits}. The largest model within them is chosen, on its route with the \
             fastest {}. {quality}",
            self.ranked_by
        );
        let shared = (!self.shared.is_empty()).then(|| format!("All routes: {}.", self.shared));
        [rule]
            .into_iter()
            .chain(any(Standing::Tie).then(|| TIE_BREAK.into()))
            .chain(any(Standing::Inconclusive).then(|| INCONCLUSIVE.into()))
            .chain(shared)
            .collect()
    }
}

impl Route {
    fn figures(&self) -> String {
        let prompt = self.ttft_prompt.as_ref().map(|tokens| format!(" {tokens} tokens in"));
        let ttft_unit = format!("ms{}", prompt.unwrap_or_default());
        let all = [
            ("decode", self.decode_tps, "tok/s"),
            ("prefill", self.prefill_tps, "tok/s"),
            ("TTFT", self.ttft_ms, &ttft_unit),
            ("working set", self.working_set_bytes.map(Bytes::as_mib), "MiB"),
            ("peak RSS", self.peak_rss_bytes.map(Bytes::as_mib), "MiB"),
            ("cold start", self.cold_start_ms, "ms"),
            ("files", self.bytes_to_ship.map(Bytes::as_mib), "MiB"),
            ("KL divergence", self.kl_divergence, "nats"),
        ];
        let measured = all
            .into_iter()
            .filter_map(|(name, value, unit)| Some(format!("{name} {} {unit}", figure(value?))));
        let expected =
            self.expected.map(|of| format!("{} of {} expectations met", of.passed, of.total));
        measured.chain(expected).collect::<Vec<_>>().join(", ")
    }

    fn cells(&self, working_set: bool) -> Vec<String> {
        let memory = if working_set { self.working_set_bytes } else { self.peak_rss_bytes };
        let figures = [self.decode_tps, self.prefill_tps, self.ttft_ms, memory.map(Bytes::as_mib)]
            .map(figure_or_dash);
        let within = if self.standing == Standing::MissesLimits { "no" } else { "yes" };
        let doubt = if self.borderline.is_empty() { "" } else { ", borderline" };
        let cells = [self.name.clone(), parameters(self.parameters)].into_iter().chain(figures);
        cells.chain([format!("{within}{doubt}")]).collect()
    }

    pub(super) fn loss(&self) -> String {
        let borderline: String =
            self.borderline.iter().map(|limit| format!("; borderline: {limit}")).collect();
        let marks =
            (!self.marks.is_empty()).then(|| format!(" (marked {})", self.marks.join(", ")));
        format!("{}: {}{borderline}{}", self.name, self.reason, marks.unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use crate::render::markdown;
    use crate::{Limits, recommend};

    fn page(limits: &Limits) -> String {
        let file = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/schema-1.jsonl");
        let rows = pocketbench_results::read(&[file.into()]).unwrap().rows;
        markdown::page(&recommend(&Vec::from_iter(&rows), limits, &[]).blocks())
    }

    #[test]
    fn the_page_opens_with_what_to_ship_and_states_its_rule() {
        let page = page(&Limits::default());
        assert!(page.starts_with("### What to ship on "), "{page}");
        assert!(page.contains("\nShip ") && page.contains("Limits: none."), "{page}");
    }

    #[test]
    fn a_page_with_nothing_to_ship_says_what_came_closest() {
        let page = page(&Limits { min_decode_tps: Some(1e6), ..Limits::default() });
        assert!(page.contains("Nothing meets the limits. Closest is "), "{page}");
        assert!(page.contains("Limits: decode at least 1000000 tok/s."), "{page}");
    }
}
