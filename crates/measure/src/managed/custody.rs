//! Makes sure that a step measured what its cell says: the same files, on the same system, with no
//! break in the middle. A file is read again only if its stamp has changed.

use std::collections::HashMap;
use std::fmt;
use std::path::Path;

use anyhow::{Result, ensure};
use pocketbench_device::{Device, Lease, suspensions};
use pocketbench_models::{Store, stamp};

/// A file that a cell's figures rest on.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Input {
    pub(crate) role: Role,
    /// On the device.
    pub(crate) path: String,
    pub(crate) sha256: String,
}

/// A failure names a file by this, as results hold no paths.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Role {
    Runner,
    Tool,
    Model,
    Drafter,
    Projector,
    Media,
}

pub(super) struct Custody {
    store: Store,
    /// Of this machine's files, when each last had the right contents.
    stamps: HashMap<Input, String>,
    /// The present step's.
    held: Vec<Input>,
    /// When the step began.
    suspensions: u64,
    /// One of the step's files has a new stamp over the right contents.
    touched: bool,
}

impl Input {
    /// The hashes of those that have this role.
    pub(crate) fn hashes(inputs: &[Self], role: Role) -> Vec<&String> {
        inputs.iter().filter(|input| input.role == role).map(|input| &input.sha256).collect()
    }

    /// `paths` are on the device, in the order of their `hashes`.
    pub(crate) fn all<'a>(
        role: Role,
        paths: &[String],
        hashes: impl IntoIterator<Item = &'a String>,
    ) -> Vec<Self> {
        let files = paths.iter().cloned().zip(hashes.into_iter().cloned());
        files.map(|(path, sha256)| Self { role, path, sha256 }).collect()
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Runner => "the runner or one of its libraries",
            Self::Tool => "the tool or one of its libraries",
            Self::Model => "the model's file",
            Self::Drafter => "the drafter's file",
            Self::Projector => "the projector's file",
            Self::Media => "the image or recording",
        })
    }
}

impl Custody {
    pub(super) fn new(store: Store) -> Self {
        Self { store, stamps: HashMap::new(), held: Vec::new(), suspensions: 0, touched: false }
    }

    pub(super) fn begin_step(&mut self) {
        (self.held, self.suspensions, self.touched) = (Vec::new(), suspensions(), false);
    }

    /// Before the step opens any of its `inputs`, so that no earlier touch counts against it.
    pub(super) fn hold(
        &mut self,
        inputs: &[Input],
        device: &Device,
        lease: Option<&mut Lease>,
    ) -> Result<()> {
        self.held = inputs.to_vec();
        let audit = self.audit(device, lease);
        self.touched = false;
        audit.map(drop)
    }

    /// An error if the cell can't go on. Otherwise, what has spoilt the step so far, if anything has:
    /// it can then be taken again.
    pub(super) fn audit(
        &mut self,
        device: &Device,
        lease: Option<&mut Lease>,
    ) -> Result<Option<&'static str>> {
        let (system, intact, place) = match lease {
            Some(lease) => {
                let files =
                    self.held.iter().map(|input| (input.path.as_str(), input.sha256.as_str()));
                (lease.system_build()?, lease.intact(&Vec::from_iter(files))?, " on the device")
            }
            None => (Device::system_build_on_host(), self.intact_on_host(), ""),
        };
        ensure!(
            system == device.system_build(),
            "the device's system was updated during the run: start a new run"
        );
        for (Input { role, .. }, intact) in self.held.iter().zip(intact) {
            ensure!(
                intact,
                "{role} was changed or removed{place} during the run: start a new run, and leave \
                 its files alone until it ends"
            );
        }
        // Another file may have stood in its place for a while.
        let touched = self.touched.then_some("one of its files was touched");
        Ok(touched.or((suspensions() != self.suspensions).then_some("the run was suspended")))
    }

    fn intact_on_host(&mut self) -> Vec<bool> {
        let is_intact = |input: &Input| {
            let path = Path::new(&input.path);
            let Ok(now) = path.metadata().map(|metadata| stamp(&metadata)) else { return false };
            if self.stamps.get(input) == Some(&now) {
                return true;
            }
            let same = self.store.sha256(path).is_ok_and(|hash| hash == input.sha256);
            if same {
                self.stamps.insert(input.clone(), now);
                self.touched = true;
            }
            same
        };
        self.held.iter().map(is_intact).collect()
    }
}
