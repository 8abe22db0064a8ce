use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Backend, Bytes, Engine, ModelFormat, Nanos, TokenId};

/// Raised only for a change that an older runner could not follow.
pub const PROTOCOL_VERSION: u32 = 1;

/// One line from a runner to the host.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    /// The first line, sent unasked.
    Hello {
        protocol: u32,
        engine: EngineInfo,
    },
    /// Optional, about once a second while a job runs, so that the host can tell slow from hung.
    /// Both figures count from the runner's start.
    Progress {
        tokens: u64,
        cpu_ns: Option<Nanos>,
    },
    Loaded(Loaded),
    Generated(Generated),
    Scored {
        steps: Vec<Logits>,
    },
    Tokenized {
        ids: Vec<Vec<TokenId>>,
    },
    Detokenized {
        text: String,
    },
    Quantized,
    Error(Failure),
}

/// What a runner is and can do, in its own words.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
pub struct EngineInfo {
    pub name: Engine,
    /// The engine's version, not the runner's.
    pub version: String,
    pub backends: Vec<Backend>,
    pub formats: Vec<ModelFormat>,
    /// The instruction sets and kernel families that the engine's CPU code uses.
    #[serde(default)]
    pub kernels: Vec<String>,
    /// The target, compiler and flags that the runner was built with.
    #[serde(default)]
    pub build: Vec<String>,
}

impl EngineInfo {
    pub fn offers(&self, backend: &Backend) -> Result<(), Failure> {
        if self.backends.contains(backend) {
            return Ok(());
        }
        let known: Vec<_> = self.backends.iter().map(Backend::as_str).collect();
        let (name, known) = (&self.name, known.join(", "));
        Err(Failure::unsupported(format!(
            "this {name} runner has no {backend} backend, only {known}"
        )))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Loaded {
    /// From opening the model, in a warm page cache, until it is ready for a prompt.
    pub load_ns: Nanos,
    pub placement: Placement,
}

/// Where the weights really went.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
pub struct Placement {
    pub backend: Backend,
    /// Empty if the engine doesn't tell.
    #[serde(default)]
    pub buffers: Vec<Buffer>,
    /// Parts of this model that the engine is known to leave out or change, each in a few words.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub deviations: Vec<String>,
}

/// A block of weights, under the engine's own name for its kind of memory.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
pub struct Buffer {
    pub name: String,
    pub bytes: Bytes,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Generated {
    pub output_ids: Vec<TokenId>,
    pub trace: Trace,
    /// Read after the last token.
    #[serde(default)]
    pub memory: Memory,
}

/// One step's logits, thinned so that a large vocabulary still makes a short line.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Logits {
    pub vocabulary: u32,
    /// The id of the largest logit; `None` if any is NaN or plus infinity.
    pub top: Option<TokenId>,
    /// Every [`stride`](Self::stride)th logit, from the first; `None` where it isn't finite.
    pub sample: Vec<Option<f32>>,
}

impl Logits {
    /// Keeps one to two thousand values, which estimate an error's size to within a few percent.
    pub fn stride(vocabulary: usize) -> usize {
        (vocabulary / 1024).max(1)
    }
}

/// The raw timings of one case. Times count from the moment that the prompt was submitted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
pub struct Trace {
    pub prompt_tokens: u32,
    /// When the logits of the prompt's last position were ready.
    pub prefill_ns: Nanos,
    /// When each generated token was chosen.
    pub token_ns: Vec<Nanos>,
    /// The process's CPU time, on all threads, up to the first token.
    pub prefill_cpu_ns: Option<Nanos>,
    /// The same, from the first token to the last.
    pub decode_cpu_ns: Option<Nanos>,
}

/// The runner's own memory. A figure that its platform doesn't give is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
pub struct Memory {
    /// The high-water mark since the runner started.
    pub peak_rss_bytes: Option<Bytes>,
    pub anon_bytes: Option<Bytes>,
    pub file_bytes: Option<Bytes>,
    pub swap_bytes: Option<Bytes>,
}

/// Why a job has no answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    /// The engine can't do this, by design.
    Unsupported,
    /// It should have worked.
    Failed,
    /// It ran, and its answers are broken. Only the host decides this.
    WrongOutput,
}

impl Failure {
    pub fn unsupported(message: impl Into<String>) -> Self {
        Self { kind: FailureKind::Unsupported, message: message.into() }
    }

    pub fn failed(message: impl Into<String>) -> Self {
        Self { kind: FailureKind::Failed, message: message.into() }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}
