use std::path::Path;

use anyhow::Result;
use pocketbench_device::Selector;
use pocketbench_measure::{Cache, home};
use pocketbench_models::Store;

use crate::console;
use crate::exit::Exit;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A serial number, `adb` for the only attached device, `all` attached devices, or `host` for
    /// the prepared models and caches on this machine
    #[arg(long, default_value = "adb")]
    device: Selector,
}

pub(crate) fn run(args: Args) -> Result<Exit> {
    let home = home::find()?;
    for device in pocketbench_device::select(&args.device, &home)? {
        match device.lease()? {
            Some(lease) => {
                let (size, serial) = (lease.clean()?.as_mib(), device.serial().unwrap_or_default());
                console::note(format_args!("Removed {size:.1} MiB from '{serial}'"));
            }
            None => clean_home(&home)?,
        }
    }
    Ok(Exit::Done)
}

/// Downloads stay, as other programs share the hub's cache, and so does the salt that device ids rest on.
fn clean_home(home: &Path) -> Result<()> {
    Cache::new(home).clean()?;
    Store::new(home.into()).clean()?;
    console::note(format_args!("Removed the prepared models and caches in {}", home.display()));
    Ok(())
}
