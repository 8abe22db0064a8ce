//! How many rounds each engine gets.

use std::str::FromStr;

use pocketbench_protocol::Engine;

use crate::options;

const USUAL_ROUNDS: u32 = 3;
/// No `--precision` goes on beyond this either.
pub(super) const MOST_ROUNDS: u32 = 10_000;

/// Written as `auto`, as `3`, or as `5,mistralrs=2`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Rounds {
    usual: u32,
    by_engine: Vec<(Engine, u32)>,
    /// No number was given.
    auto: bool,
}

impl Rounds {
    pub(crate) fn all(usual: u32) -> Self {
        Self { usual, by_engine: Vec::new(), auto: false }
    }

    /// The rounds that an engine's cells start with, and the precision that may add to them. An
    /// engine that was given its own number keeps to it.
    pub(crate) fn of(&self, engine: &Engine, precision: Option<f64>) -> (u32, Option<f64>) {
        match self.by_engine.iter().rfind(|(named, _)| named == engine) {
            Some(&(_, rounds)) => (rounds, None),
            None if precision.is_some() => {
                (self.usual.max(super::precision::LEAST_ROUNDS), precision)
            }
            None => (self.usual, None),
        }
    }

    /// Whether a cell goes on while it could still be its model's best route.
    pub(crate) fn has_run_off(&self, precision: Option<f64>) -> bool {
        self.auto && precision.is_none()
    }

    pub(crate) fn engines(&self) -> impl Iterator<Item = &Engine> {
        self.by_engine.iter().map(|(engine, _)| engine)
    }
}

impl FromStr for Rounds {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim().eq_ignore_ascii_case("auto") {
            return Ok(Self { auto: true, ..Self::all(USUAL_ROUNDS) });
        }
        let (mut usual, mut by_engine) = (None, Vec::new());
        let count = options::count::<MOST_ROUNDS>;
        for part in text.split(',') {
            match part.split_once('=') {
                Some((engine, rounds)) => {
                    by_engine.push((
                        options::engine(engine).map_err(|e| e.to_string())?,
                        count(rounds)?,
                    ));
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
        let of = |engine: &str, precision| rounds.of(&engine.parse().unwrap(), precision);
        assert_eq!([of("ort", None), of("mistralrs", None)], [(4, None), (1, None)]);
        assert_eq!([of("ort", Some(0.1)), of("mistralrs", Some(0.1))], [(5, Some(0.1)), (1, None)]);
        for wrong in ["", "0", "2,3", "ort=0", "=2", "ort=2=3"] {
            assert!(wrong.parse::<Rounds>().is_err(), "{wrong}");
        }
    }
}
