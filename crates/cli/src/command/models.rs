use anyhow::Result;
use pocketbench_measure::{DEFAULT_TIMEOUT, Host, ModelRequest, ModelSource};
use pocketbench_models::{Listing, ProjectorSource, Quant, Source, Store};

use crate::console;
use crate::exit::Exit;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show the catalog, and what is ready to run, as `models` alone does
    List,
    /// Download and convert a model, with its projector and assistant, and print the path of its file
    Prepare {
        /// A catalog name such as smollm2-135m:q8_0, hf:owner/repo[/file], a checkpoint's folder or a GGUF, with any :QUANT
        model: String,

        /// Make random weights in the catalog model's shapes
        #[arg(long)]
        synthetic: bool,
    },
}

pub(crate) fn run(args: Args) -> Result<Exit> {
    let host = Host::open(DEFAULT_TIMEOUT)?;
    match args.action.unwrap_or(Action::List) {
        Action::List => list(&host.store)?,
        Action::Prepare { model, synthetic } => prepare(&host, &model, synthetic)?,
    }
    Ok(Exit::Done)
}

fn prepare(host: &Host, name: &str, synthetic: bool) -> Result<()> {
    let store = &host.store;
    let named = ModelSource::resolve(store, name, synthetic)?;
    let (mut projector, mut assistant) = (None, None);
    if let Some(source) = named.gguf() {
        projector = store.projector_of(source).unwrap_or_else(without_projector);
        assistant = store.assistant_of(source)?;
        let sources: Vec<&Source> = [source].into_iter().chain(&assistant).collect();
        let certain: Vec<_> = projector.iter().filter(|source| source.is_certain()).collect();
        store.preflight(&sources, &certain)?;
    }
    let model = ModelRequest::text_only(named).prepare(host)?.model;
    if let Some(source) = projector {
        prepare_projector(store, &source)?;
    }
    if let Some(source) = assistant {
        for file in store.prepare(&source, host)?.files {
            console::note(format_args!("Assistant: {}", file.path.display()));
        }
    }
    if let Some(file) = model.files.first() {
        console::print(&file.path.display().to_string())?;
    }
    Ok(())
}

fn prepare_projector(store: &Store, source: &ProjectorSource) -> Result<()> {
    let projector = match store.prepare_projector(source) {
        Err(error) if !source.is_certain() => without_projector(error),
        prepared => prepared?,
    };
    if let Some(projector) = projector {
        console::note(format_args!("Projector: {}", projector.file.path.display()));
    }
    Ok(())
}

/// Text needs no projector, so one that was only looked for doesn't hold the model back.
fn without_projector<T>(error: anyhow::Error) -> Option<T> {
    console::warn(format_args!("{error:#}; no projector was prepared"));
    None
}

fn list(store: &Store) -> Result<()> {
    let rows: Vec<_> = store.catalog()?.into_iter().map(row).collect();
    let header = [
        "model",
        "size",
        "quants",
        "ready",
        "licence",
        "commercial",
        "source",
        "takes",
        "drafts with",
    ];
    console::print(&console::table(&header, &rows))?;
    console::note(format_args!("'all' is {}.", join(&Quant::ALL)));
    console::note(
        "A licence that allows commercial use can still set conditions, as Llama's does.",
    );
    Ok(())
}

fn join(quants: &[Quant]) -> String {
    quants.iter().map(Quant::to_string).collect::<Vec<_>>().join(" ")
}

fn row(model: Listing) -> Vec<String> {
    let size = model.parameters.map_or("-".into(), |count| format!("{:.2}B", count as f64 / 1e9));
    let commercial = model.commercial_use.map_or("-", |allowed| if allowed { "yes" } else { "no" });
    let quants = if model.quants == Quant::ALL { "all".into() } else { join(&model.quants) };
    let ready = join(&model.prepared);
    let takes = model.takes.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ");
    let drafts = model.drafts_with.map(|method| method.to_string()).unwrap_or_default();
    vec![
        model.name,
        size,
        quants,
        ready,
        model.licence,
        commercial.into(),
        model.source,
        takes,
        drafts,
    ]
}
