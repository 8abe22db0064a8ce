use anyhow::Result;

use crate::console;
use crate::exit::Exit;
use crate::suites::{self, BUILT_IN};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Print this suite's file, to save and change
    name: Option<String>,
}

pub(crate) fn run(args: Args) -> Result<Exit> {
    match args.name {
        Some(name) => console::print(suites::built_in(&name)?)?,
        None => {
            let row = |name: &str| {
                anyhow::Ok(vec![name.into(), super::suite(name.as_ref())?.description])
            };
            let rows = BUILT_IN.iter().map(|(name, _)| row(name)).collect::<Result<Vec<_>>>()?;
            console::print(&console::table(&["suite", "what it measures"], &rows))?;
        }
    }
    Ok(Exit::Done)
}
