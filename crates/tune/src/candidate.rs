use pocketbench_protocol::{Backend, Engine};

/// One way to run one model. Everything else names a route by its place in their list.
#[derive(Clone, Debug, PartialEq)]
pub struct Candidate {
    /// Its model's place, from 0 for the best. Speed decides only among the routes of one.
    pub rank: usize,
    /// Of its model. Steps are expected to take longer in proportion.
    pub bytes: f64,
    pub engine: Engine,
    pub backend: Backend,
    /// Its threads, and the cores that it is held to.
    pub layout: (u32, Vec<u32>),
    /// Its other settings, in words.
    pub variation: String,
}

impl Candidate {
    /// A family shares its kernels and its driver, and so most of its speed and of its faults.
    pub(crate) fn is_family_of(&self, other: &Self) -> bool {
        (self.rank, &self.engine, &self.backend) == (other.rank, &other.engine, &other.backend)
    }
}
