use anyhow::Result;
use clap_complete::Shell;

use crate::console;
use crate::exit::Exit;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(value_enum, ignore_case = true)]
    shell: Shell,
}

pub(crate) fn run(args: &Args, mut command: clap::Command) -> Result<Exit> {
    // Straight to standard output, it would panic when the reader has gone.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "pocketbench", &mut script);
    console::print(&String::from_utf8_lossy(&script))?;
    Ok(Exit::Done)
}
