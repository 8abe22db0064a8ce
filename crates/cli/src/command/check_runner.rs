use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use pocketbench_device::Selector;
use pocketbench_measure::conformance::{
    Flaw, {self},
};
use pocketbench_measure::{Host, interrupt, numbers};
use pocketbench_protocol::Backend;

use crate::{Exit, console, options};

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
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = numbers::count::<86_400>)]
    timeout: u32,
}

pub(crate) fn run(args: Args) -> Result<Exit> {
    ensure!(
        args.path.is_file(),
        "{} is not a file: give the path of a runner's executable",
        args.path.display()
    );
    let host = Host::open(options::seconds(args.timeout))?;
    let [device] = &pocketbench_device::select(&args.device, &host.home)?[..] else {
        bail!("check-runner uses one device: name it instead of `all`");
    };

    let [mut passed, mut failed, mut warned, mut skipped] = [0; 4];
    conformance::check(
        &host,
        device,
        &args.path,
        args.model.as_deref(),
        args.backend,
        &mut |name, seen| {
            let (count, word, text) = match seen {
                Ok(text) => (&mut passed, "pass", text),
                Err(Flaw::Fail(text)) => (&mut failed, "FAIL", text),
                Err(Flaw::Warning(text)) => (&mut warned, "warning", text),
                Err(Flaw::Skipped(text)) => (&mut skipped, "skipped", text),
            };
            *count += 1;
            // The runner supplies much of the text.
            console::print(&format!("{word:<7}  {name:<15}  {}", console::plain(text)))
        },
    )?;
    if interrupt::requested() {
        return Ok(Exit::Interrupted);
    }
    console::note(format_args!(
        "{passed} passed, {failed} failed, {warned} warned, {skipped} skipped. The protocol is in \
         docs/runner-protocol.md"
    ));
    Ok(if failed == 0 { Exit::Done } else { Exit::Failed })
}
