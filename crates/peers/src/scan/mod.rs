//! Finds JSON, CSV and Markdown tables among the log lines of a terminal.

mod csv;
mod fields;
mod json;
mod table;

pub(crate) use self::csv::csv_rows;
pub(crate) use fields::Fields;
pub(crate) use json::objects;
pub(crate) use table::{Label, table_rows};
