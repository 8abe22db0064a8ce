//! Jobs that a runner need not know, and their answers. One that doesn't answers with an `error`.

use serde::{Deserialize, Serialize};

use crate::MediaFacts;

/// Sent like a [`Job`](crate::Job), and answered by a [`Reply`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Query {
    /// Untimed, after a `load` with a projector: decode this file, and keep it for later prompts.
    OpenMedia { path: String },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reply {
    MediaOpened(MediaFacts),
}
