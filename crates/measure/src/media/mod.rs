//! Images and recordings as the user names them, and as a runner is given them.

mod format;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use format::Format;
use pocketbench_models::{ModelFile, Projector, Store};
use pocketbench_protocol::{Failure, FailureKind, MediaFacts, MediaKind};
use pocketbench_results::Media;
use sha2::{Digest, Sha256};

use crate::managed::Role;
use crate::setup::{MediaSetup, Setup};
use crate::{Host, PreparedModel};

/// In place of a file's name.
pub const BUILT_IN: &str = "built-in";
const IMAGE: (&str, &[u8]) = ("image.png", include_bytes!("../../../../prompts/image.png"));
const SPEECH: (&str, &[u8]) = ("speech.flac", include_bytes!("../../../../prompts/speech.flac"));

/// Above any photograph, and any recording that fits a context.
const MOST_BYTES: u64 = 256 << 20;

/// A file that has passed the quick checks.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct MediaRequest {
    pub kind: MediaKind,
    /// `None` for the built-in one.
    pub path: Option<PathBuf>,
}

#[derive(Clone)]
pub(crate) struct MediaFile {
    request: MediaRequest,
    pub(crate) file: ModelFile,
}

/// A file, and what one model makes of it.
#[derive(Clone)]
pub(crate) struct Attachment {
    pub(crate) projector: Projector,
    pub(crate) file: ModelFile,
    pub(crate) facts: MediaFacts,
}

impl MediaRequest {
    pub fn new(kind: MediaKind, path: &Path) -> Result<Self> {
        if path == Path::new(BUILT_IN) {
            return Ok(Self { kind, path: None });
        }
        read_completed(kind, path).with_context(|| format!("{kind} {}", path.display()))?;
        Ok(Self { kind, path: Some(std::path::absolute(path)?) })
    }

    pub(crate) fn prepare(&self, store: &Store) -> Result<MediaFile> {
        let keep = |(name, bytes): (&str, &[u8])| {
            let key = format!("media-{}", hex::encode(Sha256::digest(bytes)));
            let folder = store.derive(&key, |folder| Ok(fs::write(folder.join(name), bytes)?))?;
            anyhow::Ok(folder.join(name))
        };
        let path = match &self.path {
            Some(path) => match read_completed(self.kind, path)? {
                Some(bytes) => keep(("completed", &bytes))?,
                None => path.clone(),
            },
            None => keep(if self.kind == MediaKind::Image { IMAGE } else { SPEECH })?,
        };
        Ok(MediaFile {
            request: self.clone(),
            file: ModelFile { sha256: store.sha256(&path)?, path },
        })
    }
}

impl MediaFile {
    pub(crate) fn kind(&self) -> MediaKind {
        self.request.kind
    }

    /// The error is a [`Failure`] if the model is at fault, and not if the file is.
    pub(crate) fn attach(&self, prepared: &PreparedModel, host: &Host) -> Result<Attachment> {
        let (kind, name) = (self.kind(), &prepared.model.name);
        let projector = prepared.projector.clone().ok_or_else(|| {
            Failure::unsupported(format!(
                "{name} has no projector, so it takes no {kind}: name one with --mmproj, or use a \
                 model that has one"
            ))
        })?;
        ensure!(
            projector.takes.contains(&kind),
            Failure::unsupported(format!("{name}'s projector takes no {kind}"))
        );
        let facts = match host.open_media(&prepared.model, &projector, &self.file)? {
            Err(Failure { kind: FailureKind::Failed, message }) => bail!(
                "{kind} {}: {message}",
                self.request.path.as_ref().unwrap_or(&self.file.path).display()
            ),
            facts => facts?,
        };
        Ok(Attachment { projector, file: self.file.clone(), facts })
    }

    /// As a cell records it.
    pub(crate) fn describe(&self, attachment: Option<&Attachment>) -> Media {
        let unopened = MediaFacts { kind: self.kind(), ..MediaFacts::default() };
        Media {
            facts: attachment.map_or(unopened, |attachment| attachment.facts),
            sha256: self.file.sha256.clone(),
            built_in: self.request.path.is_none(),
            projector: attachment.map(|attachment| attachment.projector.info.clone()),
        }
    }
}

impl Attachment {
    /// `locate` gives files' paths on the runner's device. Each is by itself there, so that a projector
    /// is pushed once for any number of files.
    pub(crate) fn add_to(
        &self,
        setup: &mut Setup,
        mut locate: impl FnMut(Role, &[ModelFile]) -> Result<Vec<String>>,
    ) -> Result<()> {
        setup.spec.projector =
            locate(Role::Projector, std::slice::from_ref(&self.projector.file))?.pop();
        let path = locate(Role::Media, std::slice::from_ref(&self.file))?.pop();
        setup.media = path.map(|path| MediaSetup { path, tokens: self.facts.tokens });
        Ok(())
    }
}

/// The file, with its length written in if it lacks that and so can't be used as it is.
fn read_completed(kind: MediaKind, path: &Path) -> Result<Option<Vec<u8>>> {
    let formats = if kind == MediaKind::Image { "PNG or JPEG" } else { "WAV, MP3 or FLAC" };
    let unreadable = |error| anyhow!("{error}: give a {formats} file");
    // Asked first, as opening a pipe would wait for its writer.
    let metadata = fs::metadata(path).map_err(unreadable)?;
    ensure!(metadata.is_file(), "not a file: give a {formats} file");
    ensure!(metadata.len() <= MOST_BYTES, "over {} MiB: use a smaller one", MOST_BYTES >> 20);
    let bytes = fs::read(path).map_err(unreadable)?;
    match Format::of(&bytes) {
        Some(format) if format.kind() == kind => format.complete(&bytes),
        Some(format) => bail!("its contents are {0}: use --{0}", format.kind()),
        None if bytes.is_empty() => bail!("the file is empty"),
        None => bail!("not a {formats} file, whatever its name: convert it to one"),
    }
}
