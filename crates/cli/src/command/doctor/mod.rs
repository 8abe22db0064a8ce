mod findings;
mod report;
mod smoke;
mod state;

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use findings::{Findings, Level};
use itertools::Itertools;
use pocketbench_device::{Device, Selector, runners_on_host};
use pocketbench_measure::{DEFAULT_TIMEOUT, Host, Scrubber, home, interrupt};
use pocketbench_protocol::{Backend, Engine};
use smoke::Smoke;

use super::devices::sheet;
use crate::console;
use crate::exit::Exit;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// `host`, a serial number, `adb` or `all` [default: ANDROID_SERIAL, or else all]
    #[arg(long, overrides_with = "device")]
    device: Option<Selector>,

    /// Also run a tiny synthetic model through each runner, and check its answers
    #[arg(long)]
    smoke: bool,

    /// Where to write the report if --smoke fails [default: pocketbench-report.txt]
    #[arg(long, value_name = "FILE", requires = "smoke")]
    out: Option<PathBuf>,
}

pub(crate) fn run(args: Args) -> Result<Exit> {
    args.out.as_deref().map(report::check).transpose()?;
    let home = home::find()?;
    let named = env::var("ANDROID_SERIAL").ok().filter(|serial| !serial.is_empty());
    let selector = args.device.or(named.map(Selector::Serial)).unwrap_or(Selector::All);

    let mut findings = Findings::default();
    let mut serials = Vec::new();
    let (version, os, arch) = (env!("CARGO_PKG_VERSION"), env::consts::OS, env::consts::ARCH);
    findings.heading(format_args!("pocketbench {version} on {os}, {arch}"))?;
    let reference = reference();
    let can_check_answers = reference.is_ok();
    findings.check(Level::Fault, "reference", reference)?;
    let devices = if selector == Selector::Host {
        vec![Device::host(&home)]
    } else {
        let adb = pocketbench_device::adb_version().and_then(|version| {
            serials = pocketbench_device::serials()?;
            Ok(version)
        });
        let devices = if adb.is_ok() { attached(&selector, &home) } else { Vec::new() };
        findings.check(Level::Fault, "adb", adb)?;
        // What its absence blocks shows as a device with no runner.
        let ndk = pocketbench_build::android_toolchain()
            .map_err(|error| error.context("needed only to build runners for Android"));
        findings.check(Level::Warning, "NDK", ndk)?;
        devices
    };

    let smoke = (args.smoke && can_check_answers).then(Smoke::new).transpose()?;
    let has_none = selector == Selector::All && !devices.iter().any(Result::is_ok);
    for device in devices {
        match device {
            Ok(device) => examine(&device, smoke.as_ref(), &mut findings)?,
            Err(error) => findings.add(Level::Fault, "device", format_args!("{error:#}"))?,
        }
        if interrupt::requested() {
            return Ok(Exit::Interrupted);
        }
    }

    match findings.faults() {
        0 => return findings.heading("Nothing blocks a run.").map(|()| Exit::Done),
        1 => findings.heading("1 fault blocks a run.")?,
        faults => findings.heading(format_args!("{faults} faults block a run."))?,
    }
    if has_none && can_check_answers {
        console::print("A run on this machine needs no phone: check it with --device host.")?;
    }
    if args.smoke {
        if let Selector::Serial(serial) = selector {
            serials.push(serial);
        }
        serials.extend(env::var("ANDROID_SERIAL"));
        let scrubber = Scrubber::new(&home, &[], [].into_iter()).with_serials(serials);
        let path = report::write(args.out, &scrubber.clean(findings.transcript()))?;
        console::print(&format!("A report to attach to a bug is in {}", path.display()))?;
    }
    Ok(Exit::Failed)
}

/// Every run needs it, to tokenize and to check answers, so it is started and not only found.
fn reference() -> Result<String> {
    let session = Host::open(DEFAULT_TIMEOUT)?.start()?;
    Ok(format!("{} {} starts on this machine", session.engine().name, session.engine().version))
}

/// Each chosen device, or what is wrong with it. Those that are not ready come first.
fn attached(selector: &Selector, home: &Path) -> Vec<Result<Device>> {
    let listed = (*selector == Selector::All).then(|| pocketbench_device::list(home));
    let mut devices: Vec<_> = match listed {
        Some(Ok(listed)) if !listed.is_empty() => listed
            .into_iter()
            .map(|(listing, device)| {
                device.ok_or_else(|| anyhow!(listing.problem.unwrap_or_default()))
            })
            .collect(),
        _ => match pocketbench_device::select(selector, home) {
            Ok(devices) => devices.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error)],
        },
    };
    devices.sort_by_key(Result::is_ok);
    devices
}

fn examine(device: &Device, smoke: Option<&Smoke>, findings: &mut Findings) -> Result<()> {
    let (profile, earlier_faults) = (device.profile(), findings.faults());
    findings.heading(format_args!("{} ({})", profile.name, device.serial().unwrap_or("host")))?;
    let inventory = device.inventory();
    let known = inventory.as_ref().ok().and_then(Option::as_ref);
    findings.detail(&console::table(&["fact", "value"], &sheet::rows(profile, known)));

    let architecture = device.check_architecture();
    let has_target = architecture.is_ok();
    let system = architecture.map(|()| profile.os.iter().chain(&profile.arch).join(", "));
    findings.check(Level::Fault, "system", system)?;
    if let Err(error) = device.check_api_level() {
        // Runners that are already here may have been built for a lower level.
        findings.add(Level::Warning, "API level", format_args!("{error:#}"))?;
    }
    let engines = if has_target { runners(device, findings)? } else { Vec::new() };
    if device.serial().is_some() {
        access(device, findings)?;
    }
    match inventory {
        Ok(inventory) => {
            inventory.map_or(Ok(()), |inventory| state::check(&inventory, findings))?
        }
        Err(error) => findings.add(Level::Fault, "device", format_args!("{error:#}"))?,
    }

    let Some(smoke) = smoke else { return Ok(()) };
    if findings.faults() > earlier_faults {
        return findings.add(Level::Warning, "smoke", "not run: mend the faults above first");
    }
    for engine in engines.iter().take_while(|_| !interrupt::requested()) {
        console::note(format_args!("Running {engine}..."));
        smoke.run(device, engine, findings)?;
    }
    Ok(())
}

fn access(device: &Device, findings: &mut Findings) -> Result<()> {
    // The lock is a file in that storage, so it would only repeat the fault.
    if let Err(error) = device.check_storage() {
        return findings.add(Level::Fault, "storage", format_args!("{error:#}"));
    }
    findings.add(Level::Ok, "storage", "/data/local/tmp is writable and executable")?;
    findings.check(Level::Fault, "lock", device.lease().map(|_| "no other run is using it"))
}

/// The engines that have a runner for `device`. One is enough for a run.
fn runners(device: &Device, findings: &mut Findings) -> Result<Vec<Engine>> {
    let (mut found, mut missing) = (Vec::new(), Vec::new());
    for engine in pocketbench_manifest::engines().cloned().chain(runners_on_host()).unique() {
        match device.find_runner(&engine, &Backend::cpu()) {
            Ok(_) => found.push(engine),
            Err(error) => missing.push(error),
        }
    }
    if !found.is_empty() {
        let names: Vec<_> = found.iter().map(Engine::as_str).collect();
        findings.add(Level::Ok, "runners", names.join(", "))?;
    }
    for (index, error) in missing.iter().enumerate() {
        let level = if found.is_empty() && index == 0 { Level::Fault } else { Level::Warning };
        findings.add(level, "runners", format_args!("{error:#}"))?;
    }
    Ok(found)
}
