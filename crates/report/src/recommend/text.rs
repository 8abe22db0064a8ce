//! A recommendation as part of a page.

use itertools::Itertools;
use pocketbench_results::Summary;

use super::{Advice, Decision, Limits, Margin, Route, Standing, decide, superseded};
use crate::page::Block;
use crate::page::figures::figure;
use crate::page::marks::Marks;
use crate::page::settings::outline;

const TIE_BREAK: &str = "A tie goes to answers that were checked and agree, then to a prefill that \
                         is shown to be faster, then to less memory.";
const INCONCLUSIVE: &str = "What is too close to call goes to the route that takes less memory.";
const WHICH_MODEL: &str =
    "To choose between the models, give a limit such as --max-rss 1.5GB, or --recommend.";
const RANKED_APART: &str =
    "Rows of this device's other workloads, contexts and depths are ranked apart.";

/// Where a page puts each answer.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Place {
    /// A document is read from its top.
    First,
    /// A terminal is read from where it stopped.
    Last,
}

/// `in_full` adds why each route lost, and the rule.
pub(crate) fn blocks(
    rows: &[&Summary],
    all: &[Decision],
    place: Place,
    in_full: bool,
) -> Vec<Block> {
    let marks = Marks::among(rows);
    let mut blocks = Vec::from_iter(left_out(rows, all).map(Block::Line));
    let on_each_device = all.iter().counts_by(|decision| &decision.advice.device);
    for (decision, holds_for) in all.iter().zip(requirements(all)) {
        blocks.push(Block::Heading(format!("What to ship on {holds_for}")));
        let mut grounds = decision.table(&marks, in_full);
        let apart = (on_each_device[&decision.advice.device] > 1).then(|| RANKED_APART.into());
        grounds.extend(
            in_full.then(|| Block::Notes(decision.rule().into_iter().chain(apart).collect())),
        );
        let doubts = (!decision.doubts.is_empty()).then(|| Block::Notes(decision.doubts.clone()));
        let answer = [decision.answer()].into_iter().chain(doubts);
        match place {
            Place::First => blocks.extend(answer.chain(grounds)),
            Place::Last => blocks.extend(grounds.into_iter().chain(answer.rev())),
        }
    }
    if place == Place::Last && all.len() > 1 {
        let each = all.iter().zip(requirements(all));
        let lines =
            each.map(|(decision, holds_for)| format!("On {holds_for}: {}", decision.headline()));
        blocks.push(Block::Answer("In all:".into(), lines.collect()));
    }
    blocks
}

/// For each model that had several routes: which is best, and how sure that is.
pub(crate) fn best_routes(rows: &[&Summary]) -> Vec<Block> {
    let all = decide(rows, &Limits::default(), &[]);
    let mut blocks = Vec::new();
    for (decision, holds_for) in all.iter().zip(requirements(&all)) {
        let routes = decision.advice.routes.iter();
        let usable = routes.filter(|route| route.standing != Standing::Excluded).collect_vec();
        for field in usable.chunk_by(|_, next| !next.best_of_model) {
            let [best, rivals @ ..] = field else { continue };
            let speed = |route: &Route| route.decode_tps.or(route.prefill_tps).unwrap_or(0.0);
            let Some(rival) = rivals.iter().max_by(|a, b| speed(a).total_cmp(&speed(b))) else {
                continue;
            };
            let place = if all.len() > 1 { format!(" on {holds_for}") } else { String::new() };
            let next = format!("Next is {}: {}.", rival.name, rival.why());
            blocks.push(Block::Answer(format!("Best route{place}: {}", best.in_full), vec![next]));
        }
    }
    let has_choice = |decision: &Decision| {
        decision.advice.routes.iter().filter(|route| route.best_of_model).count() > 1
    };
    blocks.extend(all.iter().any(has_choice).then(|| Block::Line(WHICH_MODEL.into())));
    blocks
}

/// The device of each decision, and what else it holds for.
pub(crate) fn requirements(all: &[Decision]) -> Vec<String> {
    let devices = all.chunk_by(|a, b| a.advice.device == b.advice.device);
    let numbered = devices.flat_map(|own| (1..).zip(own).map(|numbered| (numbered, own.len())));
    let words = numbered.map(|((number, decision), count): ((usize, _), _)| {
        let Advice { device, context, depth, .. } = &decision.advice;
        let parts = [
            Some(device.clone()),
            context.map(|tokens| format!("for a context of {tokens}")),
            depth.map(|tokens| format!("at a depth of {tokens}")),
            (count > 1).then(|| format!("{} (advice {number} of {count})", work(&decision.rows))),
        ];
        parts.into_iter().flatten().join(", ")
    });
    words.collect()
}

fn work(rows: &[&Summary]) -> String {
    outline(rows.first().map_or(&[], |row| &row.cell.workload))
}

pub(crate) fn left_out(rows: &[&Summary], all: &[Decision]) -> Option<String> {
    let count = superseded(rows, all);
    (count > 0).then(|| {
        format!(
            "Only the latest run of a route counts, or the import that was read last. \
             Earlier results left out: {count}."
        )
    })
}

impl Decision<'_> {
    /// What ships, or else what came closest.
    pub(crate) fn subject(&self) -> Option<&Route> {
        self.advice.ship.as_ref().or(self.advice.closest.as_ref())
    }

    pub(crate) fn headline(&self) -> String {
        match (&self.advice.ship, &self.advice.closest) {
            (Some(ship), _) => format!("Ship {}", ship.in_full),
            (_, Some(route)) => format!("Nothing meets the limits. Closest is {}", route.in_full),
            _ => "Nothing can be recommended: no row has figures to rely on.".into(),
        }
    }

    fn answer(&self) -> Block {
        let Some(route) = self.subject() else { return Block::Answer(self.headline(), Vec::new()) };
        let fit = &self.fits[route.place];
        let figures =
            self.figures_of(route).into_iter().map(|(name, value)| format!("{name} {value}"));
        let met = fit.margins.iter().filter(|margin| margin.is_met()).map(Margin::text);
        let grounds = (fit.misses.iter().map(|miss| miss.text.clone()).chain(met))
            .chain([format!("medians: {}", figures.format(", "))])
            .chain((!route.marks.is_empty()).then(|| format!("marked {}", route.marks.join(", "))))
            .chain(self.runner_up());
        Block::Answer(self.headline(), grounds.collect())
    }

    pub(crate) fn runner_up(&self) -> Option<String> {
        self.advice.ship.as_ref().map(|_| match &self.advice.runner_up {
            Some(route) => format!("Runner-up: {}; {}.", route.name, route.reason),
            None => "There is no runner-up: no other route qualifies.".into(),
        })
    }

    /// The name and value of each that was measured.
    pub(crate) fn figures_of(&self, route: &Route) -> Vec<(&'static str, String)> {
        let unit = self.limits.size_unit;
        let size = |bytes: Option<_>| bytes.map(|bytes| unit.count(bytes));
        let prompt = route.ttft_prompt.as_ref().map(|tokens| format!(" {tokens} tokens in"));
        let ttft_unit = format!("ms{}", prompt.unwrap_or_default());
        let all = [
            ("decode", route.decode_tps, "tok/s"),
            ("prefill", route.prefill_tps, "tok/s"),
            ("TTFT", route.ttft_ms, &ttft_unit),
            ("working set", size(route.working_set_bytes), unit.symbol),
            ("peak RSS", size(route.peak_rss_bytes), unit.symbol),
            ("cold start", route.cold_start_ms, "ms"),
            ("files", size(route.bytes_to_ship), unit.symbol),
            ("KL divergence", route.kl_divergence, "nats"),
        ];
        let measured = all
            .into_iter()
            .filter_map(|(name, value, unit)| Some((name, format!("{} {unit}", figure(value?)))));
        let expected =
            route.expected.map(|of| ("expectations met", format!("{} of {}", of.passed, of.total)));
        measured
            .chain(expected)
            .chain(route.licence.clone().map(|name| ("licence", name)))
            .collect()
    }

    pub(crate) fn rule(&self) -> Vec<String> {
        let Advice { routes, expectations_count, ranked_by, .. } = &self.advice;
        let limits = self.limits.stated();
        let choice = match limits.is_empty() {
            true => "No limit was given, so the largest model".into(),
            false => format!("Limits: {}. The largest model within them", limits.join(", ")),
        };
        let any = |standing| routes.iter().any(|route| route.standing == standing);
        let has_kl = routes.iter().any(|route| route.kl_divergence.is_some());
        let quality = match (expectations_count, has_kl) {
            (true, _) => "The prompts' expectations count before size.",
            (_, true) => "KL divergence ranks one model's quantisations, but not unlike models.",
            _ => "The quality of its answers is not measured.",
        };
        let rule =
            format!("{choice} is chosen, on its route with the fastest {ranked_by}. {quality}");
        [rule]
            .into_iter()
            .chain(any(Standing::Tie).then(|| TIE_BREAK.into()))
            .chain(any(Standing::Inconclusive).then(|| INCONCLUSIVE.into()))
            .collect()
    }
}
