//! The report as one HTML file, and its charts as SVG files.

mod chart;
mod document;
mod draw;
mod export;
mod template;

pub(crate) use document::page;
pub(crate) use export::charts_of;
pub use export::{Chart, charts};
