//! Tables, charts, the recommendation and the gate: summaries in, text out.
//!
//! A [`Report`] of the rows that a [`Filter`] keeps is first laid out as a page of plain text and
//! tables, which each [`Format`] then escapes and prints in its own way.

mod bandwidth;
mod compare;
mod document;
mod filter;
mod frontier;
mod html;
mod page;
mod recommend;
mod render;
mod report;

pub use compare::{
    CellChange, CellState, Change, CompareOptions, Comparison, GateVerdict, Judgement, Rename,
    compare,
};
pub use document::update;
pub use filter::{Attribute, Filter};
pub use html::{Chart, Charts};
pub use page::Show;
pub use recommend::{
    Advice, Fit, Licence, Limits, Margin, Miss, Recommendation, Route, SizeUnit, Standing,
    own_doubts, parse_limit, parse_millis, parse_size, recommend,
};
pub use render::terminal::{wrap, wrap_after};
pub use render::{Format, plain_table};
pub use report::Report;
