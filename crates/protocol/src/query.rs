//! Jobs that a runner need not know, and their answers. One that doesn't answers with an `error`.

use serde::{Deserialize, Serialize};

use crate::{Bytes, MediaFacts, Nanos, TokenId};

/// Beside `hello`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct HelloDetails {
    /// The runner answers [`Query::ReadMemory`].
    pub reads_memory: bool,
    /// It obeys `watch_memory` beside a `load`, and then answers [`Query::FillContext`].
    pub fills_context: bool,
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
    /// Untimed, after a `load` with `watch_memory`: from an empty cache, take in `tokens` tokens,
    /// `batch` at a time and the last few singly. `ids` are repeated to make them.
    FillContext { ids: Vec<TokenId>, tokens: u32, batch: u32 },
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
    ContextFilled(Footprint),
}

/// What a runner needed of memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Footprint {
    /// The most that couldn't be evicted, from the start of the load until now.
    pub peak_held_bytes: Bytes,
    /// The same, while the context was being filled.
    pub filling_held_bytes: Bytes,
    /// The same, until half of the tokens were in.
    pub halfway_held_bytes: Bytes,
    /// The pages of mapped files that have been read since the load ended.
    pub mapped_bytes: Bytes,
}
