//! How long an engine takes, to within a factor of a few. Each engine's crate gives its own pace.

use pocketbench_protocol::Engine;
use serde::Deserialize;

const FILES: [(&str, &str); 4] = [
    ("llamacpp", include_str!("../../../../../engine-llamacpp/pace.toml")),
    ("candle", include_str!("../../../../../engine-candle/pace.toml")),
    ("mistralrs", include_str!("../../../../../engine-mistralrs/pace.toml")),
    ("ort", include_str!("../../../../../engine-ort/pace.toml")),
];

/// Decoding is bound by memory, which this many threads already keep busy.
const MOST_DECODE_THREADS: u32 = 4;
/// A process reads its model twice, and repacks it.
const LOAD_SECONDS_PER_BILLION: f64 = 2.0;

/// Tokens a second x billions of parameters, for each thread.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Pace {
    prefill: f64,
    decode: f64,
}

/// What a cell does, in all.
#[derive(Clone, Copy)]
pub(super) struct Load {
    pub(super) processes: u64,
    pub(super) tokens_in: u64,
    pub(super) tokens_out: u64,
}

impl Pace {
    /// An outside engine is taken to keep llama.cpp's.
    pub(super) fn of(engine: &Engine) -> Option<Self> {
        let (_, text) = FILES.iter().find(|(name, _)| *name == engine.as_str()).or(FILES.first())?;
        toml::from_str(text).ok()
    }

    pub(super) fn seconds(&self, load: Load, parameters: u64, threads: u32) -> f64 {
        let prefill = load.tokens_in as f64 / self.prefill / f64::from(threads);
        let decode = load.tokens_out as f64 / self.decode / f64::from(threads.min(MOST_DECODE_THREADS));
        (prefill + decode + load.processes as f64 * LOAD_SECONDS_PER_BILLION) * parameters as f64 / 1e9
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_engine_has_a_pace() {
        for (name, _) in FILES {
            assert!(Pace::of(&name.parse().unwrap()).is_some_and(|it| it.prefill > it.decode), "{name}");
        }
    }

    #[test]
    fn threads_beyond_four_speed_up_only_the_prefill() {
        let load = Load { processes: 1, tokens_in: 800, tokens_out: 100 };
        assert_eq!(Pace { prefill: 10.0, decode: 5.0 }.seconds(load, 2_000_000_000, 8), 34.0);
    }
}
