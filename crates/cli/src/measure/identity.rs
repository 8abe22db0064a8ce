//! What a cell is made of beyond its record, so that `--resume` can prove it the same. This is kept in
//! `POCKETBENCH_HOME`: in results, a hash of the prompts would let anyone test a guess at them.

use anyhow::{Result, ensure};
use pocketbench_device::Device;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Variants;
use super::outside::OutsideWork;
use super::plan::{PlannedCell, Work};
use super::resume::those_that_differ;
use crate::station::Role;

/// Each is a hash.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Identity {
    /// The files of the runner or the tool, or the address of the server.
    runner: String,
    prompts: String,
    system: String,
}

impl Identity {
    pub(super) fn differences(&self, other: &Self) -> Vec<&'static str> {
        those_that_differ(&[
            ("system version", self.system != other.system),
            ("the runner's build", self.runner != other.runner),
            ("the text of its prompts", self.prompts != other.prompts),
        ])
    }
}

impl PlannedCell<'_> {
    /// On a device with this build of its `system`. `None` for a cell that is known to fail.
    pub(super) fn identity(&self, system: &str) -> Option<Identity> {
        let work = self.work.as_ref().ok()?;
        let programs = work.inputs().iter();
        let programs = programs.filter(|it| matches!(it.role, Role::Runner | Role::Tool));
        let files = hash(&Vec::from_iter(programs.map(|it| &it.sha256)))?;
        let (runner, prompts) = match work {
            Work::Runner(work) => {
                let ids = work.tokens.tasks.iter().map(|task| &task.request.prompt_ids);
                (files, hash(&Vec::from_iter(ids))?)
            }
            // A tool is given only lengths, which the cell's record has.
            Work::Outside(OutsideWork::Tool { .. }) => (files, String::new()),
            Work::Outside(OutsideWork::Server(served)) => {
                (hash(&served.server.address.of(""))?, hash(&served.prompts)?)
            }
        };
        Some(Identity { runner, prompts, system: system.into() })
    }
}

impl Variants<'_> {
    pub(crate) fn identities(&self, device: &Device) -> Vec<Option<Identity>> {
        self.0.iter().map(|cell| cell.identity(device.system_build())).collect()
    }

    /// Refuses if they have changed since they had the `earlier` identities.
    pub(crate) fn check_same(&self, earlier: &[Option<Identity>], device: &Device) -> Result<()> {
        for pair in earlier.iter().zip(self.identities(device)) {
            let differences = match pair {
                (Some(then), Some(now)) => then.differences(&now),
                (then, now) => {
                    those_that_differ(&[("what can run", then.is_some() != now.is_some())])
                }
            };
            ensure!(differences.is_empty(), "it differs in {}", differences.join(" and "));
        }
        Ok(())
    }
}

fn hash(value: &impl Serialize) -> Option<String> {
    Some(hex::encode(Sha256::digest(serde_json::to_vec(value).ok()?)))
}
