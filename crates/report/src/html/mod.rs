//! The report as one HTML file, and its charts as SVG files.

mod chart;
mod document;
mod draw;
mod export;
mod template;

pub(crate) use document::page;
pub use export::Chart;
pub(crate) use export::charts;
