mod json;
pub(super) mod sheet;

use anyhow::Result;
use pocketbench_device::{Device, Inventory};
use pocketbench_measure::home;

use crate::console;
use crate::exit::Exit;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Print an array with one object for each device
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args) -> Result<Exit> {
    let devices: Vec<_> = pocketbench_device::list(&home::find()?)?
        .into_iter()
        .map(|(listing, device)| (listing, device.as_ref().and_then(inventory)))
        .collect();
    if args.json {
        let entries = devices
            .iter()
            .map(|(listing, inventory)| json::DeviceJson::new(listing, inventory.as_ref()));
        console::print(&serde_json::to_string_pretty(&entries.collect::<Vec<_>>())?)?;
    } else if devices.is_empty() {
        console::note("No device is attached: plug a phone in and turn on USB debugging.");
    } else {
        let tables = devices.iter().map(|(listing, inventory)| {
            let mut rows = vec![vec!["state".into(), listing.state.to_string()]];
            if listing.selector != listing.serial {
                rows.push(vec!["--device".into(), listing.selector.clone()]);
            }
            rows.extend(
                listing.profile.iter().flat_map(|profile| sheet::rows(profile, inventory.as_ref())),
            );
            console::table(&["serial", &listing.serial], &rows)
        });
        console::print(&tables.collect::<Vec<_>>().join("\n"))?;
        devices.iter().filter_map(|(listing, _)| listing.problem.as_ref()).for_each(console::warn);
    }
    Ok(Exit::Done)
}

/// One phone that stops answering must not hide the others.
fn inventory(device: &Device) -> Option<Inventory> {
    device.inventory().inspect_err(|error| console::warn(format_args!("{error:#}"))).ok()?
}
