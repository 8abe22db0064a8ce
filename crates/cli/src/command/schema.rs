use anyhow::Result;

use crate::console;
use crate::exit::Exit;

pub(crate) fn run() -> Result<Exit> {
    console::print(&format!("{:#}", pocketbench_results::json_schema()))?;
    Ok(Exit::Done)
}
