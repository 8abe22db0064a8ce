//! Which runner to build, and for where.

use std::fmt;

use anyhow::Result;
use pocketbench_device::Device;
use pocketbench_device::lookup::{self, RunnerKinds};
use pocketbench_protocol::{Backend, Engine};

use crate::BuildTarget;

#[derive(Clone, Copy)]
pub struct Order<'a> {
    pub engine: &'a Engine,
    pub backend: &'a Backend,
    pub destination: Destination<'a>,
}

#[derive(Clone, Copy)]
pub enum Destination<'a> {
    Device(&'a Device),
    Target(BuildTarget),
}

impl<'a> Order<'a> {
    pub(crate) fn accelerator(&self) -> Option<&'a Backend> {
        Some(self.backend).filter(|backend| !backend.is_cpu())
    }

    /// No such runner can be found. With none of its own, an accelerator is given the plain one.
    pub(crate) fn is_lacking(&self) -> bool {
        let find = |backend: &Backend| {
            lookup::find(self.engine, backend, &self.destination.kinds().ok()?).ok()
        };
        let found = find(self.backend);
        found.is_none() || self.accelerator().is_some() && found == find(&Backend::cpu())
    }

    /// Such as `llamacpp+vulkan`.
    pub fn name(&self) -> String {
        let Self { engine, .. } = self;
        self.accelerator().map_or(engine.to_string(), |backend| format!("{engine}+{backend}"))
    }
}

impl Destination<'_> {
    pub(crate) fn kinds(self) -> Result<RunnerKinds> {
        match self {
            Self::Device(device) => device.wanted(),
            Self::Target(target) => {
                Ok(RunnerKinds { host_runner: false, triple: Some(target.triple().into()) })
            }
        }
    }

    /// `None` where this machine's own runners will do.
    pub(crate) fn cross_triple(self) -> Result<Option<String>> {
        let RunnerKinds { host_runner, triple } = self.kinds()?;
        Ok(triple.filter(|_| !host_runner))
    }
}

impl fmt::Display for Order<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let triple = self.destination.cross_triple().ok().flatten();
        write!(f, "{} for {}", self.name(), triple.as_deref().unwrap_or("this machine"))
    }
}
