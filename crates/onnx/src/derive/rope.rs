//! The tables of cosines and sines that give llama.cpp's rotary position embedding.

use anyhow::Result;
use pocketbench_models::gguf::Value;
use pocketbench_models::shape::Architecture;

use super::blocks::Converted;
use super::hyper::{Hyper, float};
use super::source::{Source, unsupported};

const FACTORS: &str = "rope_freqs.weight";
const LONG_FACTORS: &str = "rope_factors_long.weight";
const SHORT_FACTORS: &str = "rope_factors_short.weight";

/// Each holds a divisor for every frequency.
pub(super) const TENSORS: [&str; 3] = [FACTORS, LONG_FACTORS, SHORT_FACTORS];

/// Tables this long take 2 MiB at most for usual heads, and let all ordinary runs share one model.
const MIN_POSITIONS: u64 = 4096;

/// The tables are in the graph's own file, which protobuf limits to 2 GiB. This allows half of that.
const MAX_TABLE_ENTRIES: u64 = 1 << 28;

/// llama.cpp rounds a context up to this before it chooses between long and short factors.
const CONTEXT_STEP: u64 = 256;

const DEFAULT_BASE: f32 = 10_000.0;

pub(super) struct Rope {
    pub positions: u32,
    /// Whether neighbours rotate together, rather than the two halves of a head.
    pub interleaved: bool,
    long: bool,
    /// From one frequency to the next.
    ratio: f32,
    divisors: Vec<f32>,
    position_scale: f32,
    magnitude: f32,
}

impl Rope {
    pub fn read(source: &Source, hyper: &Hyper, context: u32) -> Result<Rope> {
        let metadata = &source.metadata;
        let scaling = metadata
            .of_architecture("rope.scaling.type")
            .and_then(Value::as_text)
            .unwrap_or("linear");
        let factor =
            float(metadata, "rope.scaling.factor").or_else(|| float(metadata, "rope.scale_linear"));
        let position_scale = match scaling {
            "none" => 1.0,
            "linear" | "longrope" => factor.filter(|&factor| factor != 0.0).map_or(1.0, f32::recip),
            other => return Err(unsupported(format!("{other} rope scaling"))),
        };

        let positions = u64::from(context).next_power_of_two().max(MIN_POSITIONS);
        if positions * u64::from(hyper.rotated) > MAX_TABLE_ENTRIES {
            return Err(unsupported(format!("a context of {context} tokens")));
        }
        let original = (metadata.size("rope.scaling.original_context_length"))
            .or_else(|| metadata.size("context_length"));
        let beyond = u64::from(context).next_multiple_of(CONTEXT_STEP) > original.unwrap_or(0);
        let tensor = match (hyper.architecture, scaling) {
            (Architecture::Phi3, _) | (Architecture::Llama, "longrope") => {
                Some(if beyond { LONG_FACTORS } else { SHORT_FACTORS })
            }
            (Architecture::Llama, _) => Some(FACTORS),
            (Architecture::Qwen2 | Architecture::Qwen3, _) => None,
        };
        let pairs = hyper.rotated / 2;
        let base = float(metadata, "rope.freq_base").unwrap_or(DEFAULT_BASE);
        Ok(Rope {
            positions: u32::try_from(positions)?,
            interleaved: hyper.architecture == Architecture::Llama,
            long: beyond && (source.has(LONG_FACTORS) || source.has(SHORT_FACTORS)),
            ratio: base.powf(-2.0 / hyper.rotated as f32),
            divisors: match tensor.filter(|name| source.has(name)) {
                Some(name) => floats(source, name, pairs)?,
                None => vec![1.0; pairs as usize],
            },
            position_scale,
            magnitude: float(metadata, "rope.scaling.attn_factor").unwrap_or(1.0),
        })
    }

    /// Tells apart the tables that one model has for different contexts.
    pub fn variant(&self) -> String {
        format!("{}{}", self.positions, if self.long { "-long" } else { "" })
    }

    /// `function` of every angle, a row for each position. The angles are built up in f32 step by step,
    /// as ggml does, so that they share its rounding at deep positions.
    pub fn table(&self, function: fn(f32) -> f32) -> Vec<u8> {
        let mut table = Vec::with_capacity(self.positions as usize * self.divisors.len() * 4);
        for position in 0..self.positions {
            let mut angle = position as f32;
            for divisor in &self.divisors {
                let value = function(self.position_scale * (angle / divisor)) * self.magnitude;
                table.extend(value.to_le_bytes());
                angle *= self.ratio;
            }
        }
        table
    }
}

fn floats(source: &Source, name: &str, count: u32) -> Result<Vec<f32>> {
    let (rows, mut converted) = (source.vector(name, count)?, Converted::default());
    rows.read(|bytes| {
        rows.kind.convert(bytes, &mut converted);
        Ok(())
    })?;
    Ok(converted.values.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect())
}
