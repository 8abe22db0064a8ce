//! Engines that have no runner. For a vendor's tool: how it is called, which models it takes, and what
//! its output means. For a server: its client. Nothing here starts a process.

mod bundle;
mod filler;
mod found;
mod hosts;
mod import;
mod names;
mod output;
mod rows;
mod scan;
mod server;
mod tool;
mod tool_test;
mod tools;
mod unread;

pub use bundle::{Bundle, BundleKind};
pub use filler::filler;
pub use found::Found;
pub use import::{Imported, import};
pub use rows::{Defaults, summaries};
pub use server::{Address, CLOCK, Prompt, SERVER_BACKEND, SERVER_ENGINE, Server};
pub use tool::{Ask, Call, Reading, Tool, Weights};
pub use tool_test::{TestSetup, ToolTest};
pub use tools::{tool, tools};
