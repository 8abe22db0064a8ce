//! What a tuning came to, and that as JSON.

use anyhow::Result;
use pocketbench_report::{Format, Report};
use pocketbench_results::{Cell, Summary};
use pocketbench_tune::{Best, Demands, Fate, Finding, Goal, Journal, Route, Shortlist, snippet};
use serde_json::{Value, json};

use super::verdict;

pub(super) struct Conclusion<'a> {
    pub(super) finding: Finding,
    pub(super) journal: &'a Journal,
    pub(super) routes: &'a [Route],
    pub(super) default: usize,
    /// The command that measures the winner again.
    pub(super) gate: Option<Vec<String>>,
    /// The confirmation's.
    pub(super) rows: Vec<Summary>,
    /// For each route, one for each device.
    pub(super) latest_rows: Vec<Vec<Summary>>,
    pub(super) shortlist: &'a Shortlist,
    pub(super) demands: &'a Demands,
}

impl Conclusion<'_> {
    pub(super) fn name(&self, route: usize) -> String {
        self.routes[route].name.clone()
    }

    pub(super) fn cell(&self, route: usize) -> &Cell {
        self.routes[route].cell()
    }

    pub(super) fn model_files(&self, route: usize) -> Vec<String> {
        self.routes[route]
            .model_files()
            .iter()
            .map(|file| file.path.display().to_string())
            .collect()
    }

    pub(super) fn winners_rows(&self) -> &[Summary] {
        self.finding.winner.map_or(&[], |winner| &self.latest_rows[winner])
    }

    pub(super) fn json(&self) -> Result<String> {
        let Finding { winner, comparison, prefill, decode, crossing, fates, settled, .. } =
            &self.finding;
        let comparison = comparison.as_ref().map(|comparison| {
            json!({
                "challenger": self.route(comparison.challenger),
                "baseline": self.route(comparison.baseline),
                "ratio": comparison.ratio.estimate,
                "interval": comparison.ratio.interval,
                "rounds": comparison.rounds,
                "verdict": comparison.verdict,
            })
        });
        let best = |best: &Option<Best>| {
            best.as_ref().map(|Best { route, figures, .. }| {
                let (prefill, decode) = (figures.score(Goal::Prefill), figures.score(Goal::Decode));
                joined(self.route(*route), json!({ "prefill_tps": prefill, "decode_tps": decode }))
            })
        };
        let all_fair = !fates.iter().any(|fate| matches!(fate, Fate::NoFairTest(_)));
        let fates =
            fates.iter().enumerate().map(|(route, fate)| joined(self.route(route), json!(fate)));
        let object = json!({
            "tuning": self.journal.tuning.run,
            "goal": self.journal.goal,
            "budget_s": self.journal.budget.as_secs_f64(),
            "spent_s": self.journal.spent.as_secs_f64(),
            "settled": *settled && all_fair,
            "default": self.route(self.default),
            "winner": winner.map(|route| self.route(route)),
            "settings": winner.map(|route| snippet(self.cell(route))),
            "model_files": winner.map(|route| self.model_files(route)),
            "gate": self.gate.as_ref().map(|words| words.join(" ")),
            "within_limits": self.is_within_limits(),
            "limits": self.demands.limits,
            "caveats": ([self.caveats(), self.doubts()].concat()),
            "nearest": self.nearest().map(verdict::miss_as_json),
            "models": verdict::models(self.shortlist),
            "comparison": comparison,
            "best_prefill": best(prefill),
            "best_decode": best(decode),
            "crossing": crossing,
            "unconfirmed": self.finding.unconfirmed.map(|[prefill, decode]| {
                json!({ "prefill": self.route(prefill), "decode": self.route(decode) })
            }),
            "routes": fates.collect::<Value>(),
            "confirmation": serde_json::from_str::<Value>(&Report::new(&self.rows).render(Format::Json)?)?,
        });
        Ok(object.to_string())
    }

    fn route(&self, route: usize) -> Value {
        let cell = self.cell(route);
        json!({
            "route": route,
            "model": cell.model,
            "quant": cell.quant,
            "context": cell.context,
            "engine": cell.engine,
            "backend": cell.backend,
            "threads": cell.threads,
            "cpus": cell.launch.cpus,
            "gpu_layers": cell.settings.gpu_layers,
            "flash_attention": cell.settings.flash_attention,
            "kv_type": cell.settings.kv_type,
            "cpu_variant": cell.launch.cpu_variant,
        })
    }
}

fn joined(mut first: Value, second: Value) -> Value {
    if let (Some(first), Value::Object(second)) = (first.as_object_mut(), second) {
        first.extend(second);
    }
    first
}
