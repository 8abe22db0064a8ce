//! Statistics and tables from pocketbench results: records in, text out.
//!
//! [`summarize_row`] turns a cell's raw timings into a row, which is a summary with its details,
//! and [`read_rows`] gets rows back from files. A report is first laid out as a page of plain text
//! and tables, which each format then escapes and prints in its own way. [`row_ratio`]
//! compares two rows, and a [`Report`] ranks those that a [`Filter`] keeps.
//!
//! [`summarize`], [`read`], [`render`] and [`update_document`] do the same without the details.

mod bandwidth;
mod compare;
mod discord;
mod document;
mod encoding;
mod energy;
mod filter;
pub mod html;
mod kernels;
mod memory;
mod metric;
mod page;
mod parallel;
mod ratio;
mod read;
mod recommend;
mod render;
mod repeats;
pub mod stats;
mod summarize;
mod visible;

pub use compare::{
    CellChange, CellState, Change, CompareOptions, Comparison, Finding, GateVerdict, compare,
};
pub use document::{update_document, update_document_rows};
pub use encoding::decode_text;
pub use filter::{Facet, Filter};
pub use kernels::unused_features;
pub use metric::speed;
pub use page::Show;
pub use ratio::{Measure, RowRatio, row_ratio};
pub use read::{Results, Rows, Runs, Stored, read, read_entries, read_rows, read_runs};
pub use recommend::{
    Advice, Licence, Limits, Recommendation, Route, Standing, best_routes, contenders, parse_limit,
    parse_size, recommend,
};
pub use render::report::{Output, Report};
pub use render::{Format, plain_table, render, render_rows};
pub use summarize::{summarize, summarize_row};
