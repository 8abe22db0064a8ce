//! The quantisations that a model can be prepared in.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::gguf::TensorType;

/// What other quantisations can be made from, in order of preference: phones lack fast bf16 kernels.
pub(crate) const FULL_PRECISIONS: [&str; 3] = ["f16", "bf16", "f32"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(try_from = "String")]
pub enum Quant {
    F16,
    Q8_0,
    Q6K,
    Q5KM,
    Q5KS,
    Q5_1,
    Q5_0,
    Q4KM,
    Q4KS,
    Q4_1,
    Q4_0,
    /// Every matrix in Q4_0, the output too, which an ordinary `Q4_0` file keeps in more bits.
    Q4_0Pure,
    Iq4Nl,
    Iq4Xs,
    Q3KL,
    Q3KM,
    Q3KS,
    Q2K,
}

/// Makes a GGUF of any [`Quant`] from an f16, bf16 or f32 one, which may be the first shard of several.
pub trait Quantizer {
    /// Writes `target`, a temporary name that the store checks and renames afterwards.
    fn quantize(&self, source: &Path, target: &Path, quant: Quant) -> Result<()>;
}

impl Quant {
    pub const ALL: [Quant; 18] = {
        use Quant::*;
        [
            F16, Q8_0, Q6K, Q5KM, Q5KS, Q5_1, Q5_0, Q4KM, Q4KS, Q4_1, Q4_0, Q4_0Pure, Iq4Nl, Iq4Xs,
            Q3KL, Q3KM, Q3KS, Q2K,
        ]
    };

    /// What the bare name of a checkpoint means.
    pub(crate) const USUAL: Quant = Quant::Q4KM;

    pub(crate) fn name(self) -> &'static str {
        self.facts().0
    }

    /// The type of most of its matrices, and the smallest that it uses.
    pub(crate) fn usual_type(self) -> TensorType {
        self.facts().1
    }

    fn facts(self) -> (&'static str, TensorType) {
        match self {
            Quant::F16 => ("f16", TensorType::F16),
            Quant::Q8_0 => ("q8_0", TensorType::Q8_0),
            Quant::Q6K => ("q6_k", TensorType::Q6_K),
            Quant::Q5KM => ("q5_k_m", TensorType::Q5_K),
            Quant::Q5KS => ("q5_k_s", TensorType::Q5_K),
            Quant::Q5_1 => ("q5_1", TensorType::Q5_1),
            Quant::Q5_0 => ("q5_0", TensorType::Q5_0),
            Quant::Q4KM => ("q4_k_m", TensorType::Q4_K),
            Quant::Q4KS => ("q4_k_s", TensorType::Q4_K),
            Quant::Q4_1 => ("q4_1", TensorType::Q4_1),
            Quant::Q4_0 => ("q4_0", TensorType::Q4_0),
            Quant::Q4_0Pure => ("q4_0-pure", TensorType::Q4_0),
            Quant::Iq4Nl => ("iq4_nl", TensorType::IQ4_NL),
            Quant::Iq4Xs => ("iq4_xs", TensorType::IQ4_XS),
            Quant::Q3KL => ("q3_k_l", TensorType::Q3_K),
            Quant::Q3KM => ("q3_k_m", TensorType::Q3_K),
            Quant::Q3KS => ("q3_k_s", TensorType::Q3_K),
            Quant::Q2K => ("q2_k", TensorType::Q2_K),
        }
    }

    pub(crate) fn list(quants: &[Quant]) -> String {
        quants.iter().map(|quant| quant.name()).collect::<Vec<_>>().join(", ")
    }
}

/// Of a quantisation as a GGUF's header or name gives it, which may be none of ours.
pub(crate) fn is_full_precision(quant: &str) -> bool {
    FULL_PRECISIONS.contains(&quant)
}

impl fmt::Display for Quant {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

impl FromStr for Quant {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        Quant::ALL.into_iter().find(|quant| quant.name().eq_ignore_ascii_case(text)).with_context(
            || {
                format!(
                    "unknown quantisation '{}': use one of {}",
                    text.escape_debug(),
                    Quant::list(&Quant::ALL)
                )
            },
        )
    }
}

impl TryFrom<String> for Quant {
    type Error = anyhow::Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}
