//! A scripted device with a clock of its own. Every round is `run`'s default one, so that `tune`
//! gains nothing here from its shorter cases.

use std::time::Duration;

use fastrand::Rng;
use pocketbench_tune::{
    Brief, CaseRates, Figures, Goal, Next, Search, SearchEvent, Shortfall, StepResult,
};

use crate::landscape::{Landscape, Truth, scatter};

const PROMPTS: [u32; 5] = [64, 96, 128, 256, 512];
const GEN_TOKENS: u32 = 96;
const DEFAULT_ROUNDS: f64 = 3.0;
const LOAD_SECONDS: f64 = 2.0;
pub const NO_BUDGET: f64 = 1e9;

pub struct Device {
    pub landscape: Landscape,
    pub rng: Rng,
    pub noise: f64,
    /// The change in the speeds' logarithm for each second.
    pub drift: f64,
    pub min_decode: Option<f64>,
    /// So many of the next rounds of this route run at half speed, and say so.
    pub disturbed: (usize, u32),
    pub now: f64,
    pub events: Vec<SearchEvent>,
}

fn check_seconds(truth: &Truth) -> f64 {
    LOAD_SECONDS + 520.0 / truth.prefill_tps + 17.0 / truth.decode_tps
}

/// The load, the warm-up and the cases.
fn round_seconds(truth: &Truth) -> f64 {
    let prompts = f64::from(512 + PROMPTS.iter().sum::<u32>());
    let outputs = f64::from(3 + PROMPTS.len() as u32 * (GEN_TOKENS - 1));
    LOAD_SECONDS + prompts / truth.prefill_tps + outputs / truth.decode_tps
}

impl Device {
    pub fn new(landscape: Landscape, noise: f64, seed: u64) -> Self {
        let rng = Rng::with_seed(seed);
        Self {
            landscape,
            rng,
            noise,
            drift: 0.0,
            min_decode: None,
            disturbed: (0, 0),
            now: 0.0,
            events: Vec::new(),
        }
    }

    /// `run` over all the routes: each is checked, and each correct one gets three rounds.
    pub fn exhaustive_seconds(&self) -> f64 {
        let rounds = |truth: &Truth| if truth.wrong { 0.0 } else { DEFAULT_ROUNDS };
        let truths = self.landscape.truths.iter();
        truths.map(|truth| check_seconds(truth) + rounds(truth) * round_seconds(truth)).sum()
    }

    pub fn search(&self, default: usize, goal: Goal) -> Search {
        let brief = Brief { goal, has_limits: self.min_decode.is_some(), quality_tokens: 0 };
        Search::new(self.landscape.routes.clone(), vec![default], brief)
    }

    pub fn tune(&mut self, search: &mut Search, budget: f64) {
        while self.step(search, budget) {}
    }

    /// Whether there was anything to do.
    pub fn step(&mut self, search: &mut Search, budget: f64) -> bool {
        let event = match search.next(Duration::from_secs_f64((budget - self.now).max(0.0))) {
            Next::Glance { route, limit } => {
                let missed =
                    self.shortfall(self.landscape.truths[route]).filter(|miss| miss.factor > 1.5);
                self.spend(
                    route,
                    LOAD_SECONDS,
                    limit,
                    missed.map_or(StepResult::Promising, StepResult::Missed),
                )
            }
            Next::Check { route, limit } => {
                let truth = self.truth(route);
                let wrong = StepResult::Dropped("wrong output".into());
                let outcome = if truth.wrong { wrong } else { StepResult::Passed };
                self.spend(route, check_seconds(&truth), limit, outcome)
            }
            Next::Round { route, limit } => {
                let mut truth = self.truth(route);
                let spoilt = self.disturbed.0 == route && self.disturbed.1 > 0;
                if spoilt {
                    (truth.decode_tps, self.disturbed.1) =
                        (truth.decode_tps / 2.0, self.disturbed.1 - 1);
                }
                let (Truth { prefill_tps, decode_tps, .. }, shortfall) =
                    (truth, self.shortfall(truth));
                let gen_tokens = GEN_TOKENS;
                let case = |prompt_tokens| CaseRates {
                    prompt_tokens,
                    gen_tokens,
                    prefill_tps,
                    decode_tps,
                };
                let figures = Figures {
                    cases: PROMPTS.map(case).into(),
                    joules_per_token: None,
                    shortfall,
                    spoilt,
                };
                self.spend(route, round_seconds(&truth), limit, StepResult::Measured(figures))
            }
            Next::Confirm(lineup) => SearchEvent::Confirming(lineup),
            Next::Search => SearchEvent::Searching,
            _ => return false,
        };
        search.record(&event);
        self.events.push(event);
        true
    }

    fn shortfall(&self, truth: Truth) -> Option<Shortfall> {
        Some(Shortfall { factor: self.min_decode? / truth.decode_tps, text: "too slow".into() })
    }

    /// A round's cases share their luck.
    fn truth(&mut self, route: usize) -> Truth {
        let truth = self.landscape.truths[route];
        let mut factor = || scatter(&mut self.rng, self.noise) * (self.drift * self.now).exp();
        Truth {
            prefill_tps: truth.prefill_tps * factor(),
            decode_tps: truth.decode_tps * factor(),
            ..truth
        }
    }

    fn spend(
        &mut self,
        route: usize,
        seconds: f64,
        limit: Duration,
        outcome: StepResult,
    ) -> SearchEvent {
        let needed = Duration::from_secs_f64(seconds);
        let (cost, outcome) =
            if needed > limit { (limit, StepResult::Cut) } else { (needed, outcome) };
        self.now += cost.as_secs_f64();
        SearchEvent::Step { route, cost, outcome }
    }
}
