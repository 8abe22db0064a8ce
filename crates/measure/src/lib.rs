//! From what a run asks for to stored results.
//!
//! [`expand`] turns each [`RunSpec`] into [`CellSpec`]s, and does nothing else. A [`Preparer`] builds,
//! downloads and pushes what they need, and makes each a [`ReadyCell`]. A [`Measurement`] takes one
//! step of one cell at a time, whether a runner, a tool or a server does its work: [`measure`] and
//! the tuner only choose the order.

mod answers;
mod awake;
mod cache;
mod check;
pub mod conformance;
mod cpus;
mod declared;
mod estimate;
mod executor;
mod expand;
mod generate;
pub mod home;
mod host;
mod identity;
pub mod interrupt;
mod managed;
mod measurement;
mod media;
mod model;
pub mod numbers;
mod own_format;
mod plan;
mod prepare;
mod progress;
mod prompts;
mod quality;
mod resume;
mod rounds;
mod schedule;
mod scrub;
mod setup;
mod spec;

pub use awake::Awake;
pub use cache::{Cache, CacheKind, Slot};
pub use cpus::{Cpus, default_threads};
pub use declared::Declared;
pub use estimate::rough_seconds;
pub use expand::{Expansion, MOST_CELLS, ModelChoice, RunSpec, expand};
pub use generate::{Answer, generate};
pub use host::{DEFAULT_TIMEOUT, Host};
pub use identity::Identity;
pub use managed::{HostLock, ManagedDevice, WaitLimits};
pub use measurement::{Measurement, Step};
pub use media::{BUILT_IN as BUILT_IN_MEDIA, MediaRequest};
pub use model::{ModelRequest, ModelSource, PreparedModel};
pub use plan::{Plan, ReadyCell, new_run};
pub use prepare::{Counted, Memo, Preparer};
pub use progress::Progress;
pub use prompts::Prompts;
pub use quality::{QualitySpec, QualityText};
pub use resume::{StoredRun, differences};
pub use rounds::{RoundPlan, Rounds};
pub use schedule::{RunEnd, measure};
pub use scrub::Scrubber;
pub use spec::{
    CellSpec, Draft, ModelSpec, Worker, WorkloadSpec, context_for, control_for, projectors_of,
};
