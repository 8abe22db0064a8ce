use pocketbench_protocol::{Backend, Engine};

/// One way to run a model on a device. Everything else names a route by its place in their list.
#[derive(Clone, Debug, PartialEq)]
pub struct Candidate {
    pub engine: Engine,
    pub backend: Backend,
    /// The share of the layers that are on an accelerator: 0 on the CPU.
    pub offload: f64,
    pub threads: u32,
    /// The cores that it is held to; none if the system chooses.
    pub cpus: Vec<u32>,
}

impl Candidate {
    /// A family shares its kernels and its driver, and so most of its speed and of its faults.
    pub(crate) fn is_family_of(&self, other: &Self) -> bool {
        self.engine == other.engine && self.backend == other.backend
    }
}
