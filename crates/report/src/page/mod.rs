//! What a report says, in unescaped text that belongs to no format.

mod block;
mod conditions;
pub(crate) mod devices;
mod external;
pub(crate) mod figures;
pub(crate) mod grouping;
pub(crate) mod labels;
mod mark;
pub(crate) mod marks;
pub(crate) mod media;
pub(crate) mod median_note;
pub(crate) mod medians;
pub(crate) mod notes;
mod once;
mod placement;
mod precision;
pub(crate) mod prefill;
mod resources;
pub(crate) mod section;
pub(crate) mod settings;
mod speculation;
mod tables;
pub(crate) mod wording;

pub(crate) use block::{Block, Column, Subject, Table};
pub use tables::Show;
pub(crate) use tables::{across_devices, lay_out, of_devices};
