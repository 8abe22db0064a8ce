//! The report as one HTML file, and its charts as SVG files.

mod blocks;
mod chart;
mod choices;
mod document;
mod draw;
mod export;
mod template;

pub(crate) use document::page;
pub(crate) use export::charts;
pub use export::{Chart, Charts};
