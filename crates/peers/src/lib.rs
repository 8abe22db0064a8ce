//! Vendors' benchmark tools: how each is called, which models it takes, and what its output means.
//! Nothing here starts a process.

mod bundle;
mod tool;

pub use bundle::{Bundle, BundleKind};
pub use tool::{Ask, Call, Reading, Tool, Weights, tool, tools};
