//! The options that put an image or a recording in the prompt.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use itertools::Itertools;
use pocketbench_measure::{BUILT_IN_MEDIA, MediaRequest, ModelRequest, ModelSource};
use pocketbench_models::Store;
use pocketbench_protocol::MediaKind;

#[derive(clap::Args)]
#[group(id = "media")]
#[command(next_help_heading = "Image and audio input (llama.cpp)")]
pub(crate) struct Options {
    /// Put a PNG or JPEG in the prompt; with no file, the built-in 768x768 picture
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = BUILT_IN_MEDIA)]
    image: Vec<PathBuf>,

    /// Put a WAV, MP3 or FLAC in the prompt; with no file, the built-in synthetic speech
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = BUILT_IN_MEDIA)]
    audio: Vec<PathBuf>,

    /// The model's projector: a GGUF file or hf:owner/repo/file [default: the one beside the model]
    #[arg(long, value_name = "FILE")]
    mmproj: Option<String>,
}

impl Options {
    /// The model, with a projector if it is to be given media.
    pub(crate) fn request(&self, source: ModelSource, store: &Store) -> Result<ModelRequest> {
        if self.image.is_empty() && self.audio.is_empty() {
            return Ok(ModelRequest::text_only(source));
        }
        ModelRequest::with_projector(source, store, self.mmproj.as_deref())
    }

    pub(crate) fn inputs(&self) -> Result<Vec<MediaRequest>> {
        let images = self.image.iter().map(|path| MediaRequest::new(MediaKind::Image, path));
        let sounds = self.audio.iter().map(|path| MediaRequest::new(MediaKind::Audio, path));
        let inputs = images.chain(sounds).process_results(|all| all.unique().collect_vec())?;
        ensure!(
            self.mmproj.is_none() || !inputs.is_empty(),
            "--mmproj has nothing to encode: add --image or --audio"
        );
        Ok(inputs)
    }
}
