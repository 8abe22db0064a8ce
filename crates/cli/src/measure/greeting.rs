//! Gets each engine's runner onto a device, and hears what it can do there.

use anyhow::{Result, bail};
use pocketbench_device::{Device, Runner};
use pocketbench_protocol::{Backend, Engine, EngineInfo, Failure, HelloDetails, Launch};
use pocketbench_report::unused_features;

use super::Matrix;
use crate::options::product;
use crate::station::{Input, Role, Station};
use crate::{answers, console, limits, options};

/// Asking for one of these where it is absent makes an `unsupported` row. Any other name that no
/// runner offers is taken for a slip.
pub(crate) const WELL_KNOWN_BACKENDS: [&str; 10] =
    ["cpu", "gpu", "npu", "vulkan", "opencl", "hexagon", "cuda", "metal", "qnn", "xnnpack"];

/// An engine's runner for a backend on one device.
pub(super) struct Greeted {
    pub(super) engine: Engine,
    pub(super) backend: Backend,
    pub(super) cpu_variant: Option<String>,
    /// With what it said when it was started.
    pub(super) runner: Result<(Runner, EngineInfo), Failure>,
    /// The runner's files, if it has started.
    pub(super) inputs: Vec<Input>,
    pub(super) fills_context: bool,
}

pub(super) fn greet(matrix: &Matrix, station: &mut Station) -> Result<Vec<Greeted>> {
    let mut runners = Vec::new();
    for (engine, cpu_variant) in product(&matrix.engines, &matrix.cpu_variants) {
        for backend in &matrix.backends {
            let runner = answers::failure(start(matrix, station, engine, backend, cpu_variant))?;
            let (runner, inputs, offers) = match runner {
                Ok((runner, info, inputs, offers)) => (Ok((runner, info)), inputs, offers),
                Err(failure) => (Err(failure), Vec::new(), HelloDetails::default()),
            };
            let (engine, backend, cpu_variant) =
                (engine.clone(), backend.clone(), cpu_variant.clone());
            let fills_context = offers.fills_context;
            runners.push(Greeted { engine, backend, cpu_variant, runner, inputs, fills_context });
        }
    }

    let infos = runners.iter().filter_map(|greeted| Some(&greeted.runner.as_ref().ok()?.1));
    let offered = options::distinct(infos.flat_map(|info| &info.backends).map(Backend::as_str));
    for backend in matrix.backends.iter().map(Backend::as_str) {
        let known = offered.contains(&backend) || WELL_KNOWN_BACKENDS.contains(&backend);
        if !known && !offered.is_empty() {
            let names = options::distinct(offered.into_iter().chain(WELL_KNOWN_BACKENDS));
            bail!("unknown backend '{backend}': choose from {}", names.join(", "));
        }
    }
    Ok(runners)
}

/// The error of a runner that can't serve is a [`Failure`].
fn start(
    matrix: &Matrix,
    station: &mut Station,
    engine: &Engine,
    backend: &Backend,
    cpu_variant: &Option<String>,
) -> Result<(Runner, EngineInfo, Vec<Input>, HelloDetails)> {
    let wanted = (&station.device.profile().id, engine, backend);
    if let Some(it) =
        matrix.unbuilt.iter().find(|it| (&it.device, &it.engine, &it.backend) == wanted)
    {
        bail!(it.failure.clone());
    }
    // With no runner at all, a CPU run is a mistake in the set-up. An accelerator is just absent.
    if *backend != Backend::cpu()
        && let Err(error) = station.device.find_runner_for(engine, backend)
    {
        bail!(Failure::unsupported(format!("{error:#}")));
    }
    let launch = Launch { cpu_variant: cpu_variant.clone(), ..Launch::default() };
    // Hashed before it says what it is, so that no rebuild in between goes unseen.
    let files = station.device.find_runner_for(engine, backend)?;
    let hashes = files.paths().map(|it| matrix.store.sha256(it)).collect::<Result<Vec<_>>>()?;
    let runner = station.persist(|device, _| device.install_runner(&files))?.with(launch);
    let (info, offers) = station.persist(|device, limits| {
        let session = device.start(&runner, limits.clone())?;
        Ok((session.engine().clone(), session.offers().clone()))
    })?;

    // A runner that ignores the variant must not give a row that claims it.
    let has_variants = info.kernels.iter().any(|kernel| kernel.starts_with(Launch::VARIANT_PREFIX));
    if cpu_variant.is_some() && !has_variants {
        bail!(Failure::unsupported(format!(
            "this {engine} runner has no CPU variants to choose from"
        )));
    }
    if *backend == Backend::cpu() {
        if cpu_variant.is_none() {
            warn_if_slow(station.device, &info);
        }
        for subject in &matrix.subjects {
            limits::explain_kernels(engine, &info.kernels, &subject.model);
        }
    }
    let inputs = Input::all(Role::Runner, runner.paths(), &hashes);
    Ok((runner, info, inputs, offers))
}

fn warn_if_slow(device: &Device, info: &EngineInfo) {
    let unused = unused_features(device.profile(), info);
    if !unused.is_empty() {
        console::warn(format_args!(
            "{} has {}, which this {} runner's kernels don't use: the device could do better with \
             a build or an engine that does",
            device.profile().name,
            unused.join(" and "),
            info.name
        ));
    }
}
