use anyhow::Result;

use crate::console;
use crate::exit::Outcome;

pub(crate) fn run() -> Result<Outcome> {
    console::print(&format!("{:#}", pocketbench_protocol::json_schema()))?;
    Ok(Outcome::Done)
}
