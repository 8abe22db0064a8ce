use anyhow::{Context, Result, bail, ensure};
use pocketbench_device::Device;
use pocketbench_models::{DEFAULT_MODEL, Store};
use pocketbench_protocol::{Backend, Engine};
use serde_json::json;

use crate::cache::Cache;
use crate::exit::Outcome;
use crate::measure::context_for;
use crate::options::{self, Target};
use crate::prompts::Prompts;
use crate::reference::Reference;
use crate::runners::{self, Installed, Runners};
use crate::setup::Setup;
use crate::wanted::Wanted;
use crate::{answers, console, home, limits, media};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The user's message, which is put in the model's chat template
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    prompt: String,

    /// The engine [default: llamacpp, or ort for an ONNX model]
    #[arg(long, value_parser = options::engine)]
    engine: Option<Engine>,

    /// The backend
    #[arg(long, default_value = "cpu")]
    backend: Backend,

    /// A catalog name, a GGUF file, an ONNX folder or hf:owner/repo[/file]
    #[arg(long, default_value = DEFAULT_MODEL)]
    model: String,

    #[command(flatten)]
    target: Target,

    /// Threads [default: 4, or the core count if that is lower]
    #[arg(long, value_name = "N", value_parser = options::threads)]
    threads: Option<u32>,

    /// Tokens to generate; the text stops early at an end-of-sequence token, and the ids go on
    #[arg(long, value_name = "N", default_value = options::DEFAULT_GEN_TOKENS, value_parser = options::tokens)]
    gen_tokens: u32,

    /// Context size in tokens [default: just enough]
    #[arg(long, value_name = "N", value_parser = options::tokens)]
    context: Option<u32>,

    /// Print one object with prompt_ids, output_ids and text
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    media: media::Options,
}

pub(crate) fn run(args: Args) -> Result<Outcome> {
    let home = home::find()?;
    let store = Store::new(home.clone());
    let inputs = args.media.inputs()?;
    ensure!(inputs.len() <= 1, "generate takes one image or recording");
    let options = inputs.first().map(|_| &args.media);
    let wanted = Wanted::resolve(&store, (&args.model, &[]), options, false)?;
    let devices = pocketbench_device::select(&args.target.device, &home)?;
    let engine = args.engine.map_or_else(|| wanted.named.usual_engine(), Ok)?;
    let runners = Runners::new(None, &home)?;
    let engines = runners.resolve(&[engine], &devices)?;
    let ([device], [engine]) = (devices.as_slice(), engines.as_slice()) else {
        bail!("generate uses one engine on one device: name them instead of `all`");
    };

    let _lease = device.lease()?;
    let host = Device::host(&home)?;
    let backends = std::slice::from_ref(&args.backend);
    if let Some(unbuilt) = runners.build(&engines, backends, &host, &devices)?.pop() {
        bail!(unbuilt.failure);
    }
    let reference =
        Reference { host: &host, limits: args.target.limits(), cache: Cache::new(&home) };
    let subject = wanted.prepare(&store, &reference)?;
    let attachment =
        inputs.first().map(|input| input.prepare(&store)?.attach(&subject, &reference));
    let attachment = attachment.transpose()?;
    let prompt =
        Prompts::single(&args.prompt).tokenize(&subject, &reference, attachment.is_some())?.pop();
    let task =
        prompt.context("the runner returned no tokens")?.task(attachment.as_ref(), args.gen_tokens);
    let context = context_for(&subject.model, task.prompt_tokens(), args.gen_tokens, args.context)?;
    let threads = options::threads_on(device.profile().cores, args.threads.as_slice())[0];

    limits::explain(engine, &args.backend, &subject.model);
    limits::admit(engine, &args.backend, &subject.model)?;
    let runner = runners::install(device, engine, &args.backend)?;
    let info = device.start(&runner, args.target.limits())?.engine().clone();
    runners::offered(&info, &args.backend)?;
    let model = subject.for_engine(&store, &info, context)?;
    let spec = Installed::new(device, &model.files)?.load_spec(&args.backend, threads, context);
    let media = attachment.map(|it| it.install(device)).transpose()?;
    let mut session = device.start(&runner, args.target.limits())?;
    let (_, loaded) = Setup { media, ..Setup::plain(spec) }.load(&mut session, &mut || ())?;
    if let Some(evidence) = loaded.evidence {
        let share =
            evidence.share().map_or("an unknown share".into(), |it| format!("{:.0}%", 100.0 * it));
        let emulated = if evidence.emulated { ", which is emulated on the CPU" } else { "" };
        console::note(format_args!("Running {share} of the work on {}{emulated}", evidence.device));
    }
    let output_ids = answers::generate(&mut session, &task, &mut || ())?.core.output_ids;
    drop(session);

    let text = subject.detokenize(&reference, &output_ids)?;
    if args.json {
        let answer = json!({ "prompt_ids": task.request.prompt_ids, "output_ids": output_ids, "text": text });
        console::print(&answer.to_string())?;
    } else {
        // A model can write anything, a terminal's escape sequences included.
        let unsafe_to_print = |c: char| c.is_control() && c != '\n' && c != '\t';
        console::print(&text.replace(unsafe_to_print, "\u{fffd}"))?;
    }
    Ok(Outcome::Done)
}
