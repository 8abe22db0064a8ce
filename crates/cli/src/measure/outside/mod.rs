//! Cells that no runner times. They take turns with all others, behind the same gate.

mod plan;
mod served;
mod steps;
mod tool;

pub(super) use plan::cells;
pub(crate) use served::BACKEND as SERVER_BACKEND;
pub(super) use steps::OutsideWork;
pub(crate) use tool::Bundled;
