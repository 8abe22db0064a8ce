//! Gets each engine's runner onto a device, and hears what it can do there.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use pocketbench_device::{Runner, Stop};
use pocketbench_manifest::known_backends;
use pocketbench_protocol::{Backend, Bytes, Engine, Failure, Hello};
use pocketbench_results::Launch;
use pocketbench_results::kernels::unused_features;

use super::memo::Memo;
use super::preparer::Preparer;
use crate::managed::{Input, Role};
use crate::progress::warn_once;
use crate::{CellSpec, ManagedDevice};

/// A runner that has started.
pub(super) struct Probe {
    pub runner: Runner,
    pub hello: Hello,
    /// Its files.
    pub inputs: Vec<Input>,
    pub bytes: Bytes,
}

/// A device's id, an engine, a backend, and the CPU kernels that were forced.
type ProbeKey = (String, Engine, Backend, Option<String>);

pub(super) struct Probes<'a> {
    preparer: &'a Preparer,
    known: Memo<ProbeKey, Result<Arc<Probe>, Failure>>,
}

impl<'a> Probes<'a> {
    pub(super) fn new(preparer: &'a Preparer) -> Self {
        Self { preparer, known: Memo::default() }
    }

    pub(super) fn of(
        &self,
        cell: &CellSpec,
        device: &mut ManagedDevice,
    ) -> Result<Result<Arc<Probe>, Failure>> {
        let wanted = (
            device.device.profile().id.clone(),
            cell.engine.clone(),
            cell.backend.clone(),
            cell.launch.cpu_variant.clone(),
        );
        self.known
            .get(wanted.clone(), || Stop::apart(self.preparer.probe(wanted, device).map(Arc::new)))
    }

    /// Refuses a backend that is neither well known nor offered by any of these cells' runners.
    pub(super) fn check_backends(
        &self,
        cells: &[CellSpec],
        device: &mut ManagedDevice,
    ) -> Result<()> {
        let (cells, mut offered) =
            (cells.iter().filter(|cell| cell.runners_model().is_some()), Vec::new());
        for cell in cells.clone() {
            offered.extend(
                self.of(cell, device)?
                    .into_iter()
                    .flat_map(|probe| probe.hello.engine.backends.clone()),
            );
        }
        let known = offered.iter().cloned().chain(known_backends()).unique().collect_vec();
        match cells.map(|cell| &cell.backend).find(|backend| !known.contains(backend)) {
            Some(backend) if !offered.is_empty() => {
                bail!("unknown backend '{backend}': choose from {}", known.iter().join(", "))
            }
            _ => Ok(()),
        }
    }
}

pub(super) fn size_of<'a>(paths: impl Iterator<Item = &'a Path>) -> Result<Bytes> {
    let size = |path: &Path| Ok(path.metadata().with_context(|| path.display().to_string())?.len());
    paths.map(size).sum::<Result<_>>().map(Bytes)
}

impl Preparer {
    /// The CPU variants that might be faster than the one that the engine's runner chooses.
    pub fn other_variants(
        &self,
        engine: &Engine,
        device: &mut ManagedDevice,
    ) -> Result<Vec<String>> {
        let key = (device.device.profile().id.clone(), engine.clone(), Backend::cpu(), None);
        let probe = Stop::apart(self.probe(key, device))?;
        Ok(probe.map(|probe| probe.hello.other_variants).unwrap_or_default())
    }

    /// Those that the engine's plain runner names, and those that have a runner of their own.
    pub fn backends_of(&self, engine: &Engine, device: &mut ManagedDevice) -> Result<Vec<Backend>> {
        let (place, cpu) = (device.device, Backend::cpu());
        let files = |backend: &Backend| place.find_runner(engine, backend).ok();
        let (plain, mut backends) = (files(&cpu), Vec::new());
        let id = place.profile().id.clone();
        if plain.is_some() || self.unbuilt.contains_key(&(id.clone(), engine.clone(), cpu.clone()))
        {
            let probe = self.probe((id, engine.clone(), cpu.clone(), None), device);
            // One that can't be built or started becomes a row that says why.
            backends = Stop::apart(probe)?.map_or(vec![cpu], |probe| probe.hello.engine.backends);
        }
        let own = known_backends().into_iter().filter(|backend| files(backend) != plain);
        Ok(backends.into_iter().chain(own).unique().collect())
    }

    /// The error of a runner that can't serve is a [`Failure`].
    fn probe(
        &self,
        (id, engine, backend, cpu_variant): ProbeKey,
        device: &mut ManagedDevice,
    ) -> Result<Probe> {
        if let Some(failure) = self.unbuilt.get(&(id, engine.clone(), backend.clone())) {
            bail!(failure.clone());
        }
        let files = match device.device.find_runner(&engine, &backend) {
            // With no runner at all, a CPU run is a mistake in the set-up. An accelerator is just absent.
            Err(error) if !backend.is_cpu() => bail!(Failure::unsupported(format!("{error:#}"))),
            files => files?,
        };
        // Hashed before it says what it is, so that no rebuild in between goes unseen.
        let hashes: Vec<_> =
            files.paths().map(|path| self.host.store.sha256(path)).try_collect()?;
        let launch = Launch { cpu_variant: cpu_variant.clone(), ..Launch::default() };
        let runner = device.retry(|device, _| device.install_runner(&files))?.with(launch);
        let profile = device.device.profile();
        let hello = device
            .retry(|device, limits| Ok(device.start(&runner, limits.clone())?.hello().clone()));
        // A runner that was built for no device in particular ends at once on a lesser CPU.
        if let Some(manifest) = pocketbench_manifest::of(&engine)
            && hello.is_err()
            && profile.arch.as_deref() == Some("aarch64")
        {
            manifest.admit_arm64(&engine, &profile.cpu_features)?;
        }
        let hello = hello?;
        // A runner that ignores the variant must not give a row that claims it.
        ensure!(
            cpu_variant.is_none() || hello.engine.has_variants(),
            Failure::unsupported(format!(
                "this {engine} runner has no CPU variants to choose from"
            ))
        );
        let unused = unused_features(profile, &hello.engine);
        if backend.is_cpu() && cpu_variant.is_none() && !unused.is_empty() {
            warn_once(format!(
                "{} has {}, which this {} runner's kernels don't use: the device could do better with a \
                 build or an engine that does",
                profile.name,
                unused.join(" and "),
                hello.engine.name
            ));
        }
        let (inputs, bytes) =
            (Input::all(Role::Runner, runner.paths(), &hashes), size_of(files.paths())?);
        Ok(Probe { inputs, bytes, runner, hello })
    }
}
