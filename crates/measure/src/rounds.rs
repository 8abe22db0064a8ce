//! How many rounds each engine gets.

use std::str::FromStr;

use pocketbench_protocol::Engine;

const USUAL_ROUNDS: u32 = 3;
/// No `--precision` goes on beyond this either.
pub(crate) const MOST_ROUNDS: u32 = 10_000;
/// With `--precision`. Stopping at the first narrow interval favours rounds that happen to agree: in simulation it then
/// holds the true figure 90% of the time. With this and three narrow ones in a row, that is 93% or more.
pub(crate) const LEAST_ROUNDS: u32 = 5;

/// Written as `auto`, as `3`, or as `5,mistralrs=2`.
#[derive(Clone, Debug, PartialEq)]
pub struct Rounds {
    usual: u32,
    by_engine: Vec<(Engine, u32)>,
    /// No number was given.
    auto: bool,
}

/// What one cell starts with, and what may add to that.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RoundPlan {
    pub planned: u32,
    pub precision: Option<f64>,
    /// It goes on while it could still be its model's best route.
    pub run_off: bool,
}

impl RoundPlan {
    pub fn exactly(planned: u32) -> Self {
        Self { planned, precision: None, run_off: false }
    }
}

impl Rounds {
    /// An engine that was given its own number keeps to it.
    pub fn of(&self, engine: &Engine, precision: Option<f64>) -> RoundPlan {
        match self.by_engine.iter().rfind(|(named, _)| named == engine) {
            Some(&(_, rounds)) => RoundPlan::exactly(rounds),
            None if precision.is_some() => {
                RoundPlan { precision, ..RoundPlan::exactly(self.usual.max(LEAST_ROUNDS)) }
            }
            None => RoundPlan { run_off: self.auto, ..RoundPlan::exactly(self.usual) },
        }
    }

    pub fn engines(&self) -> impl Iterator<Item = &Engine> {
        self.by_engine.iter().map(|(engine, _)| engine)
    }
}

impl FromStr for Rounds {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim().eq_ignore_ascii_case("auto") {
            return Ok(Self { usual: USUAL_ROUNDS, by_engine: Vec::new(), auto: true });
        }
        let (mut usual, mut by_engine) = (None, Vec::new());
        let count = crate::numbers::count::<MOST_ROUNDS>;
        for part in text.split(',') {
            match part.split_once('=') {
                Some((engine, rounds)) => {
                    let engine = Engine::as_spelt(engine).map_err(|error| error.to_string())?;
                    if engine.is_all() {
                        return Err(
                            "`all` is no engine here: give their rounds as a bare number".into()
                        );
                    }
                    by_engine.push((engine, count(rounds)?));
                }
                None if usual.is_none() => usual = Some(count(part)?),
                None => {
                    return Err("give one number, and any engine's own as in 5,mistralrs=2".into());
                }
            }
        }
        Ok(Self { usual: usual.unwrap_or(USUAL_ROUNDS), by_engine, auto: false })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_engine_with_its_own_number_keeps_to_it() {
        let rounds: Rounds = "4, mistral.rs=1".parse().unwrap();
        let of = |engine: &str, precision| {
            let plan = rounds.of(&engine.parse().unwrap(), precision);
            (plan.planned, plan.precision)
        };
        assert_eq!([of("ort", None), of("mistralrs", None)], [(4, None), (1, None)]);
        assert_eq!([of("ort", Some(0.1)), of("mistralrs", Some(0.1))], [(5, Some(0.1)), (1, None)]);
        for wrong in ["", "0", "2,3", "ort=0", "=2", "ort=2=3", "5,all=2"] {
            assert!(wrong.parse::<Rounds>().is_err(), "{wrong}");
        }
    }
}
