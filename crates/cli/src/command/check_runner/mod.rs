//! The conformance test of the runner protocol. It talks to a runner through the sessions that `run`
//! uses. What would break a run or make a wrong number fails; anything stricter is a warning.

mod candidate;
mod checks;
mod figures;
mod finding;
mod generating;
mod greeting;
mod loading;
mod manners;
mod scoring;
mod trial;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use pocketbench_device::{Device, RunnerFiles, Selector};
use pocketbench_models::synthetic::{Tiny, write_tiny_of};
use pocketbench_models::{Quant, Store};
use pocketbench_protocol::Backend;
use tempfile::TempDir;

use crate::cache::Cache;
use crate::exit::Outcome;
use crate::reference::Reference;
use crate::runners::Installed;
use crate::subject::Named;
use crate::{home, interrupt, options};
use candidate::Candidate;
use finding::Report;
use trial::{CONTEXT, THREADS, Trial};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The runner's executable, on this machine
    path: PathBuf,

    /// A catalog name, a GGUF file, an ONNX folder or hf:owner/repo[/file] [default: a tiny model with random weights]
    #[arg(long)]
    model: Option<String>,

    /// The backend [default: cpu, or the runner's first if it has no cpu]
    #[arg(long)]
    backend: Option<Backend>,

    /// `host`, a serial number, or `adb` for the only attached device
    #[arg(long, default_value = "host")]
    device: Selector,

    /// Give up on a runner that takes this long over one job
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = options::count::<86_400>)]
    timeout: u32,
}

pub(crate) fn run(args: Args) -> Result<Outcome> {
    let shown = args.path.display();
    ensure!(args.path.is_file(), "{shown} is not a file: give the path of a runner's executable");
    let home = home::find()?;
    let devices = pocketbench_device::select(&args.device, &home)?;
    let [device] = devices.as_slice() else {
        bail!("check-runner uses one device: name it instead of `all`");
    };

    let scratch = TempDir::new().context("cannot make a temporary folder: check TMPDIR")?;
    let (store, model) = match args.model.clone() {
        Some(model) => (Store::new(home.clone()), model),
        None => (Store::new(scratch.path().into()), write_model(&scratch)?),
    };
    let host = Device::host(&home)?;
    // Only a catalog model that has yet to be quantised starts it.
    let reference =
        Reference { host: &host, limits: options::default_limits(), cache: Cache::new(&home) };
    let subject = Named::resolve(&store, &model, false)?.prepare(&store, &reference)?;

    let _lease = device.lease()?;
    let engine = greeting::engine_of(&args.path);
    let folder_name = engine.clone().map_or_else(|| "unnamed".parse(), Ok)?;
    let files = RunnerFiles::at(std::path::absolute(&args.path)?, folder_name)
        .with_context(|| format!("cannot read the folder of {shown}"))?;
    let timeout = Duration::from_secs(args.timeout.into());
    let candidate = Candidate::new(device, device.install_runner(&files)?, timeout);

    // A runner that hangs would outlive us.
    interrupt::defer();
    let mut report = Report::default();
    let Some(info) = greeting::greet(&candidate, engine.as_ref(), &mut report)? else {
        return report.finish();
    };
    let backend = args.backend.unwrap_or_else(|| greeting::usual_backend(&info));
    info.offers(&backend).context("--backend")?;
    let model = subject.for_engine(&store, &info, CONTEXT).context("--model")?;
    let spec = Installed::new(device, &model.files)?.load_spec(&backend, THREADS, CONTEXT);
    checks::run(&Trial::new(candidate, spec, model.info.bytes, args.model.is_none()), &mut report)?;
    report.finish()
}

/// All in one quantisation, which is the one that most engines and accelerators have.
fn write_model(folder: &TempDir) -> Result<String> {
    let path = folder.path().join("check-runner.gguf");
    write_tiny_of(&path, Tiny::Llama, Quant::Q4_0Pure)?;
    let text = path.to_str().map(String::from);
    text.with_context(|| format!("{} is not UTF-8: change TMPDIR", path.display()))
}
