//! One set of options: a whole run, or one part of a suite.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use pocketbench_device::Device;
use pocketbench_models::{Model, Store};
use pocketbench_peers::{Bundle, Weights};
use pocketbench_protocol::Engine;

use super::Args;
use crate::console;
use crate::measure::{Bundled, Matrix};
use crate::media::Input;
use crate::options::distinct;
use crate::outside::{self, Found, OPENAI, Outside};
use crate::prompts::Prompts;
use crate::reference::Reference;
use crate::runners::{Runners, Unbuilt};
use crate::subject::Subject;
use crate::wanted::Wanted;

/// Options that have passed the quick checks.
pub(super) struct Part<'a> {
    pub(super) args: &'a Args,
    pub(super) models: Vec<Wanted>,
    pub(super) bundles: Vec<Bundle>,
    /// Empty until its [`engines`](Self::engines) are chosen.
    pub(super) outside: Outside,
    /// `None` for those that suit the workload.
    pub(super) prompts: Option<Prompts>,
    pub(super) media: Vec<Input>,
}

impl<'a> Part<'a> {
    pub(super) fn new(args: &'a Args, store: &Store) -> Result<Self> {
        let (media, drafts) = (args.media.inputs()?, args.draft_names());
        let options = (!media.is_empty()).then_some(&args.media);
        let resolve = |name| Wanted::resolve(store, (name, &drafts), options, args.synthetic);
        // A folder that happens to have a catalog model's name must not hide that model.
        let (bundles, models): (Vec<_>, Vec<_>) =
            args.model_names().into_iter().partition(|name| {
                !args.synthetic && Bundle::claims(Path::new(name)) && store.resolve(name).is_err()
            });
        let models = models.into_iter().map(resolve).collect::<Result<_>>()?;
        let bundles = bundles.into_iter().map(|name| Bundle::open(Path::new(name)));
        let bundles = distinct(bundles.collect::<Result<Vec<_>>>()?);
        ensure!(
            media.is_empty() || args.prompt_tokens.is_empty(),
            "an image or a recording sets the prompt's length: leave out --prompt-tokens"
        );
        ensure!(
            args.draft_tokens.is_empty() || !drafts.is_empty(),
            "--draft-tokens has nothing to draft with: add --draft"
        );
        let prompts = match &args.prompts {
            Some(path) => Some(Prompts::read(path)?),
            None if args.prompt_tokens.is_empty() => None,
            None => Some(Prompts::of_lengths(&args.prompt_tokens)?),
        };
        Ok(Self { args, models, bundles, outside: Outside::default(), prompts, media })
    }

    /// Gives those that have runners, and keeps the rest.
    pub(super) fn engines(&mut self, runners: &Runners, devices: &[Device]) -> Result<Vec<Engine>> {
        let args = self.args;
        let mut asked = match &args.engine[..] {
            [] => self.usual_engines()?,
            named => distinct(named.to_vec()),
        };
        let has_runner = |engine: &Engine| runners.has(engine, devices);
        self.outside = args.outside.choose(&mut asked, has_runner, &args.served_names())?;
        ensure!(
            devices.len() < 2 || self.outside.server.iter().all(|it| it.address.is_local()),
            "that --url is one device's: name it with --device, or use localhost for each one's own"
        );
        let own = ["backend", "threads", "context", "cpus"].into_iter();
        for name in own.filter(|it| self.outside.server.is_some() && args.given.has(it)) {
            console::warn(format_args!(
                "--{name} doesn't reach a server: set it as you start that"
            ));
        }
        let needs_runner = !(self.media.is_empty() && args.draft_names().is_empty())
            || args.cpu_variants() != [None];
        ensure!(
            !needs_runner || (self.outside.is_empty() && self.bundles.is_empty()),
            "a tool or a server takes no --draft, --image, --audio or --cpu-variant: run it apart"
        );
        let reads_gguf = |found: &Found| found.usual_backend(Weights::Gguf).is_some();
        ensure!(
            !args.model.is_empty() || self.outside.tools.iter().all(reads_gguf),
            "this tool reads only its own bundles: give one's folder with --model"
        );
        // A misspelt name would otherwise get the usual rounds, with nothing said.
        let own_rounds = args.rounds.engines().filter(|it| !outside::is_engine(it)).cloned();
        runners.resolve(&own_rounds.collect::<Vec<_>>(), devices).context("rounds")?;
        runners.resolve(&asked, devices)
    }

    /// For each model a given tool that reads it, or else the engine of its format.
    fn usual_engines(&self) -> Result<Vec<Engine>> {
        let (tools, mut engines) = (self.args.outside.tools()?, Vec::new());
        let mut add = |weights: Option<Weights>, usual: Engine| {
            let reads = |found: &&Found| weights.and_then(|it| found.usual_backend(it)).is_some();
            let readers: Vec<_> = tools.iter().filter(reads).map(|it| it.engine.clone()).collect();
            engines.extend(if readers.is_empty() { vec![usual] } else { readers });
        };
        for Wanted { named, .. } in &self.models {
            add(named.source().map(|_| Weights::Gguf), named.usual_engine()?);
        }
        for bundle in &self.bundles {
            let usual = bundle.kind.engines().first().context("no tool reads the bundle")?;
            add(Some(Weights::Bundle(bundle)), usual.parse()?);
        }
        engines.extend(self.args.outside.url.as_ref().map(|_| OPENAI.parse()).transpose()?);
        Ok(distinct(engines))
    }

    /// Downloads and converts what is missing.
    pub(super) fn prepare<'m>(
        self,
        (engines, unbuilt): (Vec<Engine>, Vec<Unbuilt>),
        store: &'m Store,
        reference: &'m Reference<'m>,
    ) -> Result<Matrix<'m>> {
        let Self { args, models, bundles, outside, prompts, media } = self;
        // Each model once, however many of its names were given.
        let mut subjects: Vec<Subject> = Vec::new();
        for wanted in models {
            let subject = wanted.prepare(store, reference)?;
            let Model { name, info, .. } = &subject.model;
            if !subjects.iter().any(|other| other.model.name == *name && other.model.info == *info)
            {
                subjects.push(subject);
            }
        }
        Ok(Matrix {
            engines,
            outside,
            bundles: bundles
                .into_iter()
                .map(|it| Bundled::new(it, store))
                .collect::<Result<_>>()?,
            engines_given: !args.engine.is_empty(),
            backends_given: args.given.has("backend"),
            cpu_variants: args.cpu_variants(),
            backends: args.backends(),
            unbuilt,
            settings: args.axes.combinations(),
            subjects,
            cpus: args.cpus.clone(),
            threads: distinct(args.threads.clone()),
            gen_tokens: distinct(args.gen_tokens.clone()),
            contexts: distinct(args.context.clone()),
            prompts,
            media: media.iter().map(|input| input.prepare(store)).collect::<Result<_>>()?,
            draft_tokens: args.draft_lengths(),
            rounds: args.rounds.clone(),
            precision: args.precision,
            ignore_memory: args.ignore_memory,
            checks_answers: !args.no_check,
            store,
            reference,
        })
    }
}
