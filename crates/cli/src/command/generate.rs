use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use pocketbench_build::Runners;
use pocketbench_measure::{
    Answer, CellSpec, ManagedDevice, ModelSource, ModelSpec, Preparer, Prompts, WaitLimits,
    WorkloadSpec, numbers,
};
use pocketbench_models::DEFAULT_MODEL;
use pocketbench_protocol::{Backend, Engine};
use serde_json::json;

use crate::exit::Exit;
use crate::options::Target;
use crate::{console, media, options};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The user's message, which is put in the model's chat template
    #[arg(
        long,
        value_name = "TEXT",
        allow_hyphen_values = true,
        required_unless_present_any = ["prompts", "prompt_file"]
    )]
    prompt: Option<String>,

    /// Answer each of these instead, as `run` reads them
    #[arg(long, value_name = "FILE", conflicts_with = "prompt")]
    prompts: Option<PathBuf>,

    /// Answer these text files instead, which are one prompt each
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with_all = ["prompt", "prompts"])]
    prompt_file: Vec<PathBuf>,

    /// The system prompt, for each prompt that has none of its own
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    system: Option<String>,

    /// The engine [default: that of the model's format]
    #[arg(long, value_parser = Engine::as_spelt)]
    engine: Option<Engine>,

    /// The backend
    #[arg(long, default_value = "cpu")]
    backend: Backend,

    /// A catalog name, a GGUF or .litertlm file, a checkpoint or ONNX folder, or hf:owner/repo[/file]
    #[arg(long, default_value = DEFAULT_MODEL)]
    model: String,

    #[command(flatten)]
    target: Target,

    /// Threads [default: 4, or the core count if that is lower]
    #[arg(long, value_name = "N", value_parser = numbers::threads)]
    threads: Option<u32>,

    /// Tokens to generate; the text stops early at an end-of-sequence token, and the ids go on
    #[arg(long, value_name = "N", default_value = options::DEFAULT_GEN_TOKENS, value_parser = numbers::tokens)]
    gen_tokens: u32,

    /// Context size in tokens [default: just enough]
    #[arg(long, value_name = "N", value_parser = numbers::tokens)]
    context: Option<u32>,

    /// Print one object a prompt, with prompt_ids, output_ids and text
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    media: media::Options,
}

pub(crate) fn run(args: Args) -> Result<Exit> {
    let prompts = match (&args.prompt, &args.prompts) {
        (Some(text), _) => Prompts::single(text),
        (_, Some(path)) => Prompts::read(path, false)?,
        _ => Prompts::read_whole(&args.prompt_file, false)?,
    };
    let prompts = Arc::new(args.system.iter().fold(prompts, |own, text| own.with_system(text)));
    let (host, devices) = args.target.open()?;
    let mut inputs = args.media.inputs()?;
    ensure!(inputs.len() <= 1, "generate takes one image or recording");
    let request =
        args.media.request(ModelSource::resolve(&host.store, &args.model, false)?, &host.store)?;
    let runners = Runners::new(None, &host.home)?;
    let engine = args.engine.map_or_else(|| request.source.usual_engine().cloned(), Ok)?;
    let engines = runners.resolve(&[engine], &devices)?;
    let ([device], [engine]) = (devices.as_slice(), engines.as_slice()) else {
        bail!("generate uses one engine on one device: name them instead of `all`");
    };

    let workload = WorkloadSpec {
        gen_tokens: args.gen_tokens,
        context: args.context,
        depth: 0,
        media: inputs.pop(),
        prompts,
    };
    let spec = CellSpec {
        threads: args.threads,
        checks_answers: false,
        ..CellSpec::new(engine.clone(), args.backend, ModelSpec::Ours(request), workload)
    };
    let preparer = Preparer::new(host.clone(), &runners, &devices, &[vec![spec.clone()]])?;
    let mut managed = ManagedDevice::open(device, &host, WaitLimits::default())?;
    let answers = pocketbench_measure::generate(&preparer, &spec, &mut managed)?;

    let has_titles = args.prompts.is_some() || args.prompt_file.len() > 1;
    let names = spec.workload.prompts.chats().into_iter().map(|(name, _)| name);
    for (name, Answer { prompt_ids, output_ids, text }) in names.zip(answers) {
        if args.json {
            let answer =
                json!({ "prompt_ids": prompt_ids, "output_ids": output_ids, "text": text });
            console::print(&answer.to_string())?;
            continue;
        }
        // A model can write anything, a terminal's escape sequences included.
        let unsafe_to_print = |c: char| c.is_control() && c != '\n' && c != '\t';
        let title = has_titles.then(|| format!("--- {name}\n"));
        console::print(&(title.unwrap_or_default() + &text.replace(unsafe_to_print, "\u{fffd}")))?;
    }
    Ok(Exit::Done)
}
