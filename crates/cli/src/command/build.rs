use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use itertools::Itertools;
use pocketbench_build::{BuildTarget, Builder, BuiltInSource, Destination, Order};
use pocketbench_device::{Device, Selector};
use pocketbench_manifest::Kernels;
use pocketbench_measure::home;
use pocketbench_protocol::{Backend, Engine};

use crate::console;
use crate::exit::Exit;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Engines, separated by commas, or `all`
    #[arg(required = true, value_delimiter = ',', value_parser = Engine::as_spelt)]
    engine: Vec<Engine>,

    /// Backends, separated by commas. Each accelerator has a runner of its own, except that litertlm's cpu runner has gpu too
    #[arg(long, value_delimiter = ',', default_value = "cpu")]
    backend: Vec<Backend>,

    /// What to build for: `host`, a serial number, `adb` for the only attached device, or `all`
    #[arg(long, default_value = "host")]
    device: Selector,

    /// Build with no device attached: `android` (arm64), `x86_64-linux-android`,
    /// `aarch64-unknown-linux-gnu` or `x86_64-unknown-linux-gnu`. Prints each runner's folder
    #[arg(long, conflicts_with = "device", overrides_with = "target")]
    target: Option<BuildTarget>,

    #[command(flatten)]
    kernels: KernelOptions,
    /// The checkout of pocketbench to build from [default: this folder if it is one, or else the
    /// source that is built in]
    #[arg(long, value_name = "FOLDER")]
    checkout: Option<PathBuf>,
}

/// An option for each engine's optional kernels.
struct KernelOptions(Vec<&'static Kernels>);

impl clap::FromArgMatches for KernelOptions {
    fn from_arg_matches(matches: &clap::ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(
            pocketbench_manifest::kernels()
                .filter(|kernels| matches.get_flag(&kernels.name))
                .collect(),
        ))
    }

    fn update_from_arg_matches(&mut self, matches: &clap::ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|chosen| *self = chosen)
    }
}

impl clap::Args for KernelOptions {
    fn augment_args(command: clap::Command) -> clap::Command {
        command.args(pocketbench_manifest::kernels().map(|Kernels { name, help, .. }| {
            clap::Arg::new(name.as_str())
                .long(name.as_str())
                .help(help.as_str())
                .action(clap::ArgAction::SetTrue)
        }))
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}

pub(crate) fn run(args: Args) -> Result<Exit> {
    let devices = match args.target {
        Some(_) => Vec::new(),
        None => pocketbench_device::select(&args.device, &home::find()?)?,
    };
    let builder = builder(&args, &devices)?;
    let all = args.engine.iter().any(Engine::is_all);
    let engines = if all { builder.engines()? } else { args.engine.into_iter().unique().collect() };
    for Kernels { name, .. } in &args.kernels.0 {
        let offers: Vec<_> =
            engines.iter().map(|engine| builder.has_feature(engine, name)).try_collect()?;
        let owners = pocketbench_manifest::all()
            .iter()
            .filter(|(_, own)| own.kernels.iter().any(|kernels| kernels.name == *name));
        ensure!(
            offers.contains(&true),
            "--{name} is for {}: build that, or leave it out",
            owners.map(|(engine, _)| engine).join(" or ")
        );
    }
    let builder = builder.with_kernels(args.kernels.0);
    let mut runners = Vec::new();
    for backend in args.backend.into_iter().unique() {
        let before = runners.len();
        for engine in &engines {
            if !all || backend.is_cpu() || builder.offers(engine, &backend)? {
                runners.push((engine, backend.clone()));
            }
        }
        ensure!(runners.len() > before, "no engine has a {backend} backend");
    }

    // Toolchains are checked first, so that a missing one is said once and not for each engine.
    let destinations =
        devices.iter().map(Destination::Device).chain(args.target.map(Destination::Target));
    destinations.clone().try_for_each(|destination| builder.check(destination))?;
    let orders = runners.iter().cartesian_product(destinations);
    let orders =
        orders.map(|((engine, backend), destination)| Order { engine, backend, destination });
    build_each(&builder, &orders.collect_vec(), args.target.is_some())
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
    let source = BuiltInSource::unpack(&home::find()?)?;
    let for_android = devices.iter().any(Device::is_android)
        || args.target.as_ref().is_some_and(|target| target.triple().ends_with("android"));
    let (engines, backends) = (args.engine.iter(), args.backend.iter());
    source.check_packages(
        for_android,
        engines.map(Engine::as_str).chain(backends.map(Backend::as_str)),
    )?;
    source.builder()
}

/// Errors are repeated at the end, as other compilers' output will have pushed them off the screen.
fn build_each(builder: &Builder, orders: &[Order], prints_folders: bool) -> Result<Exit> {
    let mut failures = Vec::new();
    for (order, built) in orders.iter().zip(builder.build(orders.iter().copied())) {
        match built {
            Ok(folder) if prints_folders => console::print(&folder.display().to_string())?,
            Ok(_) => {}
            Err(error) if orders.len() == 1 => return Err(error),
            Err(error) => failures.push(format!("{} ({error:#})", order.name())),
        }
    }
    let (built, all) = (orders.len() - failures.len(), orders.len());
    ensure!(
        failures.is_empty(),
        "built {built} of {all} runners, but not {}",
        failures.join(" or ")
    );
    Ok(Exit::Done)
}
