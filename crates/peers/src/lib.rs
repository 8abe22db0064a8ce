//! Vendors' benchmark tools: how each is called, which models it takes, and what its output means.
//! Nothing here starts a process.

mod bundle;
mod finding;
mod hosts;
mod import;
mod output;
mod scan;
mod tool;
mod tools;

pub use bundle::{Bundle, BundleKind};
pub use finding::{Finding, Setup};
pub use import::{Imported, import};
pub use tool::{Ask, Call, Reading, Tool, Weights, tool, tools};
