//! An image or a recording in the prompt.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Nanos, is_default};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "json-schema", schemars(transform = crate::open_set))]
#[serde(rename_all = "snake_case")]
pub enum MediaKind {
    #[default]
    Image,
    Audio,
    /// One that this release doesn't know.
    #[serde(other)]
    Other,
}

impl fmt::Display for MediaKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// What an engine makes of a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct MediaFacts {
    pub kind: MediaKind,
    /// All that it adds to the prompt, with the marker tokens that the model puts around it.
    pub tokens: u32,
    /// Of the file, before any resizing.
    #[serde(skip_serializing_if = "is_default")]
    pub width: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub height: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub seconds: Option<f64>,
}

/// The time before the first token that was not the decoder's. Its share is the rest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Stages {
    /// Resizing and normalising pixels, or making a spectrogram. Reading the file is not timed.
    pub preprocess: Span,
    pub encoder: Span,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Span {
    pub wall_ns: Nanos,
    /// The process's CPU time, on all threads.
    pub cpu_ns: Option<Nanos>,
}
