//! The smallest models that show each architecture's features.

use std::path::Path;

use anyhow::Result;
use pocketbench_models::Quant;
use pocketbench_models::shape::{Architecture, RopeScaling, Shape};
use pocketbench_models::synthetic::{self, TINY};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tiny {
    /// Grouped keys, and an output matrix of its own.
    Llama,
    /// Llama 3.2's RoPE base and `rope_freqs`, and a tied output.
    LlamaRopeFactors,
    /// Biases, and a tied output.
    Qwen2,
    /// Head norms, queries that are twice the model's width, and a tied output.
    Qwen3,
    /// Fused matrices, and a SentencePiece vocabulary.
    Phi3,
    /// RoPE factors much like Phi-3.5's. The long ones apply to a context above 1,024.
    Phi3RopeFactors,
}

impl Tiny {
    pub const ALL: [Tiny; 6] = [
        Tiny::Llama,
        Tiny::LlamaRopeFactors,
        Tiny::Qwen2,
        Tiny::Qwen3,
        Tiny::Phi3,
        Tiny::Phi3RopeFactors,
    ];

    pub fn shape(self) -> Shape {
        let qwen = Shape { rope_base: 1e6, norm_epsilon: 1e-6, tied: true, ..TINY };
        let phi3 = Shape { architecture: Architecture::Phi3, kv_heads: 4, ..TINY };
        let pairs = TINY.head_size / 2;
        let rising_to = |last: f32| {
            (1..=pairs)
                .map(|pair| 1.0 + (last - 1.0) * (pair as f32 / pairs as f32).powi(2))
                .collect()
        };
        match self {
            Tiny::Llama => TINY,
            Tiny::LlamaRopeFactors => Shape {
                rope_base: 500_000.0,
                rope_scaling: Some(RopeScaling::Llama3 {
                    factor: 32.0,
                    low_frequency: 1.0,
                    high_frequency: 4.0,
                    original_context: 8192,
                }),
                tied: true,
                ..TINY
            },
            Tiny::Qwen2 => Shape { architecture: Architecture::Qwen2, ..qwen },
            Tiny::Qwen3 => {
                Shape { architecture: Architecture::Qwen3, heads: 8, kv_heads: 4, ..qwen }
            }
            Tiny::Phi3 => phi3,
            Tiny::Phi3RopeFactors => Shape {
                rope_scaling: Some(RopeScaling::LongRope {
                    original_context: 1024,
                    attention_factor: 1.19,
                    short: rising_to(3.0),
                    long: rising_to(64.0),
                }),
                ..phi3
            },
        }
    }
}

/// The same bytes every time.
pub fn write_tiny_of(path: &Path, tiny: Tiny, quant: Quant) -> Result<()> {
    synthetic::write(path, &tiny.shape(), quant, |_| ())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use pocketbench_models::{Quant, gguf};

    use super::*;

    #[test]
    fn every_tiny_model_opens_as_what_it_is_and_never_varies() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for (tiny, quant) in
            Tiny::ALL.into_iter().zip([Quant::F16, Quant::Q8_0, Quant::Q4_0, Quant::Q4KM].repeat(2))
        {
            let [first, second] = [(); 2].map(|()| {
                write_tiny_of(file.path(), tiny, quant).unwrap();
                fs::read(file.path()).unwrap()
            });
            assert!(first == second, "{tiny:?}");
            assert_eq!(gguf::open(file.path()).unwrap().quant(), quant.to_string());
            tiny.shape().check().unwrap();
        }
    }
}
