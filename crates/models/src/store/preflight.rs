//! Checks that all the models of a run can be had, before the long work on any of them.

use std::path::PathBuf;
use std::thread;

use anyhow::{Result, anyhow, ensure};
use pocketbench_protocol::Bytes;

use super::space::{self, Planned, Probe};
use super::{DERIVED, Store, publish};
use crate::catalog::CatalogEntry;
use crate::hub::{Hub, Outstanding, Refusal};
use crate::projector::ProjectorOrigin;
use crate::source::Origin;
use crate::{ProjectorSource, Quant, Source, convert, synthetic};

impl Store {
    /// Fails unless the hub gives every file that these lack, and there is room for them all.
    pub fn preflight(&self, sources: &[&Source], projectors: &[&ProjectorSource]) -> Result<()> {
        self.preflight_on(sources, projectors, &space::disk)
    }

    /// Checks that there is room to [`derive`](Self::derive) `bytes` more.
    pub fn check_room_to_derive(&self, bytes: Bytes) -> Result<()> {
        let path = self.folder.join(DERIVED);
        space::check(&[Planned { path, bytes: bytes.0, moved_by: space::HOME }], &space::disk)
    }

    pub(super) fn preflight_on(
        &self,
        sources: &[&Source],
        projectors: &[&ProjectorSource],
        probe: Probe,
    ) -> Result<()> {
        // Side by side, so that a dead network is waited for once.
        let plans = thread::scope(|scope| {
            let tasks = sources.iter().map(|source| scope.spawn(|| self.plan(&source.0)));
            let more =
                projectors.iter().map(|source| scope.spawn(|| self.plan_projector(&source.0)));
            Vec::from_iter(tasks.chain(more))
                .into_iter()
                .map(|task| task.join())
                .collect::<Result<Vec<_>, _>>()
        });
        let (mut files, mut refusals) = (Vec::new(), Vec::new());
        for plan in plans.map_err(|_| anyhow!("can't check the models: a check crashed"))? {
            match plan {
                Ok(planned) => files.extend(planned),
                Err(refusal) => refusals.push(refusal),
            }
        }
        let mut faults = explain(refusals);
        faults.extend(space::check(&files, probe).err().map(|error| error.to_string()));
        ensure!(faults.is_empty(), faults.join("; "));
        Ok(())
    }

    fn plan(&self, origin: &Origin) -> Result<Vec<Planned>, Refusal> {
        Ok(match origin {
            Origin::File(_) => Vec::new(),
            Origin::HubFile { repo, file } => downloads(self.hub.outstanding_gguf(repo, file)?),
            Origin::HubRepo { repo, quant } => {
                let file = (self.hub.likely_gguf(repo, quant.as_deref()))
                    .map_err(|cause| Refusal { address: repo.clone(), cause })?;
                downloads(self.hub.outstanding_gguf(repo, &file)?)
            }
            Origin::Catalog(entry, quant) => self.plan_build(&self.hub, entry, *quant).map_err(
                |Refusal { address, cause }| Refusal {
                    address: format!("{address} for {}", entry.name),
                    cause,
                },
            )?,
            Origin::Synthetic { name, shape, quant } => {
                let path = self.synthetic_path(name, shape, *quant);
                Vec::from_iter(to_make(path, synthetic::bytes(shape, *quant)))
            }
        })
    }

    fn plan_projector(&self, origin: &ProjectorOrigin) -> Result<Vec<Planned>, Refusal> {
        Ok(match origin {
            ProjectorOrigin::File(_) => Vec::new(),
            ProjectorOrigin::HubFile { repo, file } => {
                downloads(self.hub.outstanding(repo, &[file])?)
            }
            ProjectorOrigin::Converted(entry) => {
                let Some(made) = to_make(self.projector_path(entry), entry.projector_bytes())
                else {
                    return Ok(Vec::new());
                };
                let original = self.hub.outstanding(&entry.repo, &convert::PROJECTOR_FILES)?;
                downloads(original).into_iter().chain([made]).collect()
            }
            ProjectorOrigin::HubRepo { repo, model } => {
                match self.hub.choose_projector(repo, model) {
                    Ok(Some(file)) => downloads(self.hub.outstanding(repo, &[&file])?),
                    Ok(None) => Vec::new(),
                    Err(cause) => {
                        return Err(Refusal { address: format!("{repo}'s projector"), cause });
                    }
                }
            }
        })
    }

    /// Follows [`build`](Self::build).
    pub(super) fn plan_build(
        &self,
        hub: &Hub,
        entry: &CatalogEntry,
        quant: Quant,
    ) -> Result<Vec<Planned>, Refusal> {
        if let Some(file) = entry.files.get(&quant) {
            return hub.outstanding_gguf(&entry.repo, file).map(downloads);
        }
        if self.path(entry, quant).is_file() {
            return Ok(Vec::new());
        }
        // An original that isn't known to be f16 may be f32, which gives the lower count of weights.
        let (original, weight_bytes) = match entry.unquantised() {
            Some(file) => {
                let is_f16 = entry.files.get(&Quant::F16).is_some_and(|f16| f16 == file);
                (hub.outstanding_gguf(&entry.repo, file)?, if is_f16 { 2 } else { 4 })
            }
            None => match self.path(entry, Quant::F16).metadata() {
                Ok(f16) => (Outstanding { size: f16.len(), blobs: Vec::new() }, 2),
                Err(_) => (hub.outstanding(&entry.repo, &convert::FILES)?, 4),
            },
        };
        let made = self.plan_made(entry, quant, original.size / weight_bytes);
        Ok(downloads(original).into_iter().chain(made).collect())
    }

    /// The count of `weights` serves only an entry that has no shape.
    pub(super) fn plan_made(
        &self,
        entry: &CatalogEntry,
        quant: Quant,
        weights: u64,
    ) -> Vec<Planned> {
        let needs_f16 = entry.unquantised().is_none() && quant != Quant::F16;
        let steps = needs_f16.then_some(Quant::F16).into_iter().chain([quant]);
        let made = steps.filter_map(|quant| {
            let bytes = match &entry.shape {
                Some(shape) => synthetic::bytes(shape, quant),
                None => least_bytes(weights, quant),
            };
            to_make(self.path(entry, quant), bytes)
        });
        made.collect()
    }
}

/// As if every tensor had the smallest type that the quantisation uses.
fn least_bytes(weights: u64, quant: Quant) -> u64 {
    let (elements, bytes) = quant.usual_type().block().unwrap_or((1, 0));
    (weights / elements).saturating_mul(bytes)
}

fn downloads(outstanding: Outstanding) -> Vec<Planned> {
    let planned = |(path, bytes)| Planned { path, bytes, moved_by: space::HUB_CACHE };
    outstanding.blobs.into_iter().map(planned).collect()
}

/// `None` if it exists. What a killed run left of it is cleared first, which frees that room.
fn to_make(path: PathBuf, bytes: u64) -> Option<Planned> {
    let left = publish::partial(&path).metadata().map_or(0, |file| file.len());
    let bytes = bytes.saturating_sub(left);
    (!path.is_file()).then_some(Planned { path, bytes, moved_by: space::HOME })
}

/// Gives each cause once, after all that it holds back.
fn explain(refusals: Vec<Refusal>) -> Vec<String> {
    let mut groups: Vec<(String, Vec<String>)> = Vec::new();
    for Refusal { address, cause } in refusals {
        let cause = format!("{cause:#}");
        match groups.iter_mut().find(|(known, _)| *known == cause) {
            Some((_, addresses)) if addresses.contains(&address) => {}
            Some((_, addresses)) => addresses.push(address),
            None => groups.push((cause, vec![address])),
        }
    }
    let line = |(cause, addresses): (_, Vec<_>)| {
        format!("can't download {}: {cause}", addresses.join(", "))
    };
    groups.into_iter().map(line).collect()
}
