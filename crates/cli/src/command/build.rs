use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use pocketbench_device::{BuildTarget, Builder, Device, Selector};
use pocketbench_protocol::{Backend, Engine};

use crate::exit::Outcome;
use crate::source::{self, Source};
use crate::{console, home, options};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Engines, separated by commas, or `all`
    #[arg(required = true, value_delimiter = ',', value_parser = options::engine)]
    engine: Vec<Engine>,

    /// Backends, separated by commas. Each accelerator has a runner of its own
    #[arg(long, value_delimiter = ',', default_value = "cpu")]
    backend: Vec<Backend>,

    /// What to build for: `host`, a serial number, `adb` for the only attached device, or `all`
    #[arg(long, default_value = "host")]
    device: Selector,

    /// Build with no device attached: `android` (arm64), `x86_64-linux-android` or
    /// `aarch64-unknown-linux-gnu`. Prints each runner's folder
    #[arg(long, conflicts_with = "device", overrides_with = "target")]
    target: Option<BuildTarget>,

    /// Add Arm's KleidiAI kernels to llama.cpp, for an arm64 phone or board
    #[arg(long)]
    kleidiai: bool,

    /// The checkout of pocketbench to build from [default: this folder if it is one, or else the
    /// source that is built in]
    #[arg(long, value_name = "FOLDER")]
    checkout: Option<PathBuf>,
}

pub(crate) fn run(args: Args) -> Result<Outcome> {
    let devices = match args.target {
        Some(_) => Vec::new(),
        None => pocketbench_device::select(&args.device, &home::find()?)?,
    };
    let mut builder = builder(&args, &devices)?;
    let all = args.engine.iter().any(options::is_all);
    let engines = if all { builder.engines()? } else { options::distinct(args.engine) };
    if args.kleidiai {
        let offers: Result<Vec<_>> = engines.iter().map(|it| builder.offers_kleidiai(it)).collect();
        ensure!(offers?.contains(&true), "--kleidiai is for llamacpp: build that, or leave it out");
        builder = builder.with_kleidiai();
    }

    let mut runners = Vec::new();
    for backend in options::distinct(args.backend) {
        let before = runners.len();
        for engine in &engines {
            if !all || backend == Backend::cpu() || builder.offers(engine, &backend)? {
                runners.push((engine, backend.clone()));
            }
        }
        ensure!(runners.len() > before, "no engine has a {backend} backend");
    }

    // Toolchains are checked first, so that a missing one is said once and not for each engine.
    if let Some(target) = &args.target {
        builder.check_for(target)?;
        return build_each(&runners, |engine, backend| {
            console::print(
                &builder.build_backend_for(engine, backend, target)?.display().to_string(),
            )
        });
    }
    devices.iter().try_for_each(|device| builder.check(device))?;
    build_each(&runners, |engine, backend| {
        devices.iter().try_for_each(|it| builder.build_backend(engine, backend, it))
    })
}

fn builder(args: &Args, devices: &[Device]) -> Result<Builder> {
    if let Some(checkout) = &args.checkout {
        return Builder::new(checkout);
    }
    // Any other Cargo workspace may have a `crates` folder too.
    if let Ok(here) = Builder::new(Path::new("."))
        && here.engines().is_ok_and(|engines| !engines.is_empty())
    {
        return Ok(here);
    }
    let source = Source::unpack(&home::find()?)?;
    let for_android = devices.iter().any(source::is_android)
        || args.target.as_ref().is_some_and(|target| target.triple().ends_with("android"));
    let (engines, backends) = (args.engine.iter(), args.backend.iter());
    source.check_packages(
        for_android,
        engines.map(Engine::as_str).chain(backends.map(Backend::as_str)),
    )?;
    source.announce();
    source.builder()
}

/// An engine that fails doesn't stop the others. Its error is repeated at the end, as their
/// compilers' output will have pushed it off the screen.
fn build_each(
    runners: &[(&Engine, Backend)],
    build: impl Fn(&Engine, &Backend) -> Result<()>,
) -> Result<Outcome> {
    if let [(engine, backend)] = runners {
        return build(engine, backend).map(|()| Outcome::Done);
    }
    let mut failures = Vec::new();
    for (engine, backend) in runners {
        if let Err(error) = build(engine, backend) {
            let plain = *backend == Backend::cpu();
            let name = if plain { engine.to_string() } else { format!("{engine}+{backend}") };
            console::warn(format_args!("{name} was not built: {error:#}"));
            failures.push(format!("{name} ({error:#})"));
        }
    }
    if !failures.is_empty() {
        let built = runners.len() - failures.len();
        bail!("built {built} of {} runners, but not {}", runners.len(), failures.join(" or "));
    }
    Ok(Outcome::Done)
}
