//! Jobs that a runner need not know, and their answers. One that doesn't answers with an `error`.

use serde::{Deserialize, Serialize};

use crate::{Bytes, MediaFacts, Nanos};

/// Beside `hello`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct HelloDetails {
    /// The runner answers [`Query::ReadMemory`].
    pub reads_memory: bool,
}

/// Sent like a [`Job`](crate::Job), and answered by a [`Reply`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Query {
    /// Untimed, after a `load` with a projector: decode this file, and keep it for later prompts.
    OpenMedia { path: String },
    /// Before any `load`: have `threads` read a block of `bytes` between them, several times over.
    ReadMemory { threads: u32, bytes: Bytes },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reply {
    MediaOpened(MediaFacts),
    /// `bytes` were read in each of the passes.
    MemoryRead {
        bytes: Bytes,
        pass_ns: Vec<Nanos>,
    },
}
