//! A model with all that goes with it, as the user named them: found, and perhaps not yet downloaded.

use anyhow::{Context, Result};
use pocketbench_models::{ProjectorSource, Source, Store};

use crate::media;
use crate::options::distinct;
use crate::reference::Reference;
use crate::subject::{Named, Subject};

/// In place of a draft model: whatever multi-token prediction the model comes with.
pub(crate) const MTP: &str = "mtp";

pub(crate) struct Wanted {
    pub(crate) named: Named,
    /// `None` is the model's own heads.
    pub(crate) drafters: Vec<Option<Source>>,
    pub(crate) projector: Option<ProjectorSource>,
}

impl Wanted {
    /// Cheap and offline. `media` is `None` if it is to be given none.
    pub(crate) fn resolve(
        store: &Store,
        (name, drafts): (&str, &[&str]),
        media: Option<&media::Options>,
        synthetic: bool,
    ) -> Result<Self> {
        let named = Named::resolve(store, name, synthetic)?;
        let drafter = |&draft: &&str| match named.source() {
            Some(source) if draft.eq_ignore_ascii_case(MTP) => store.assistant_of(source),
            None if draft.eq_ignore_ascii_case(MTP) => Ok(None),
            _ if synthetic => store.resolve_synthetic(draft).map(Some),
            _ => store.resolve(draft).map(Some),
        };
        let drafters = drafts.iter().map(drafter).collect::<Result<Vec<_>>>().context("--draft")?;
        let projector = match (media.map(|media| media.mmproj.as_deref()), named.source()) {
            (Some(Some(name)), Some(_)) => Some(store.resolve_projector(name)?),
            (Some(None), Some(source)) => store.projector_of(source)?,
            _ => None,
        };
        Ok(Self { named, drafters: distinct(drafters), projector })
    }

    /// Checks that all of them can be had, before the long work on any.
    pub(crate) fn preflight<'a>(store: &Store, all: impl Iterator<Item = &'a Self> + Clone) -> Result<()> {
        let sources = distinct(all.clone().flat_map(Self::sources));
        store.preflight_with(&sources, &distinct(all.flat_map(|it| &it.projector)))
    }

    pub(crate) fn sources(&self) -> impl Iterator<Item = &Source> + Clone {
        self.named.source().into_iter().chain(self.drafters.iter().flatten())
    }

    pub(crate) fn prepare(self, store: &Store, reference: &Reference) -> Result<Subject> {
        let mut subject = self.named.prepare(store, reference)?;
        for drafter in self.drafters {
            subject.drafters.push(drafter.map(|it| store.prepare(&it, reference)).transpose()?);
        }
        subject.projector = self.projector.map(|it| store.prepare_projector(&it)).transpose()?.flatten();
        Ok(subject)
    }
}
