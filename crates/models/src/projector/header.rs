//! What a projector's header says of it.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use pocketbench_protocol::MediaKind;

use crate::gguf::{self, Header, Metadata, Value, key};

const ENCODERS: [(MediaKind, &str); 2] =
    [(MediaKind::Image, "vision"), (MediaKind::Audio, "audio")];

/// The converters of LLaVA, MobileVLM, MiniCPM-V and GLM-Edge put another size in `projection_dim`.
const WIDTH_IS_NOT_STATED: [&str; 6] = ["mlp", "mlp_norm", "ldp", "ldpv2", "resampler", "adapter"];

pub(crate) struct ProjectorHeader {
    pub takes: Vec<MediaKind>,
    /// Of the embeddings that it makes, which must be the model's.
    pub width: Option<u64>,
    pub parameters: Option<u64>,
    pub quant: String,
    pub synthetic: bool,
}

impl ProjectorHeader {
    pub fn open(path: &Path) -> Result<ProjectorHeader> {
        let read = || {
            ensure!(path.exists(), "no such file: check the path, or use hf:owner/repo/file.gguf");
            ProjectorHeader::of(&gguf::read_file(path)?).context(
                "a GGUF with no image or audio encoder: give the model's projector, whose name \
                 usually holds 'mmproj'",
            )
        };
        read().with_context(|| format!("projector '{}'", path.display()))
    }

    /// `None` if it is not a projector's.
    pub fn of(header: &Header) -> Option<ProjectorHeader> {
        let metadata = &header.metadata;
        let is_set = |key: &str| metadata.get(key) == Some(&Value::Bool(true));
        let (takes, encoders): (Vec<_>, Vec<_>) = ENCODERS
            .into_iter()
            .filter(|(_, encoder)| is_set(&format!("clip.has_{encoder}_encoder")))
            .unzip();
        (!takes.is_empty() && !header.tensors.is_empty()).then(|| ProjectorHeader {
            takes,
            width: encoders.into_iter().find_map(|encoder| width(metadata, encoder)),
            parameters: header.parameters(),
            quant: header.quant(),
            synthetic: is_set(key::SYNTHETIC),
        })
    }
}

fn width(metadata: &Metadata, encoder: &str) -> Option<u64> {
    let kind = (metadata.text("clip.projector_type"))
        .or_else(|| metadata.text(&format!("clip.{encoder}.projector_type")))?;
    let width = metadata.number(&format!("clip.{encoder}.projection_dim"))?;
    (width > 0 && !WIDTH_IS_NOT_STATED.contains(&kind)).then_some(width)
}
