//! What a cell is made of beyond its record, so that `--resume` can prove it the same. This is kept in
//! `POCKETBENCH_HOME`: in results, a hash of the prompts would let anyone test a guess at them.

use pocketbench_results::Facet;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// Each is a hash.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Identity {
    /// The files of the runner or the tool, or the address of the server.
    runner: String,
    prompts: String,
    system: String,
}

impl Identity {
    /// A tool is given only lengths, which the cell's record has, and so has no `prompts`.
    pub(crate) fn new(
        runner: &impl Serialize,
        prompts: Option<&impl Serialize>,
        system: &str,
    ) -> Self {
        Self {
            runner: hash(runner),
            prompts: prompts.map(hash).unwrap_or_default(),
            system: system.into(),
        }
    }

    pub fn differences(&self, other: &Self) -> impl Iterator<Item = &'static str> + use<> {
        let aspects = [
            (Facet::System.name(), self.system != other.system),
            (Facet::Build.name(), self.runner != other.runner),
            ("the text of its prompts", self.prompts != other.prompts),
        ];
        aspects.into_iter().filter_map(|(what, differs)| differs.then_some(what))
    }
}

/// Lists of texts and numbers always have a JSON form.
fn hash(value: &impl Serialize) -> String {
    hex::encode(Sha256::digest(serde_json::to_vec(value).unwrap_or_default()))
}
