//! One set of options: a whole run, or one part of a suite.

use anyhow::{Context, Result, ensure};
use pocketbench_device::Device;
use pocketbench_models::{Model, Store};
use pocketbench_protocol::Engine;

use super::Args;
use crate::check::Examiner;
use crate::measure::Matrix;
use crate::media::Input;
use crate::options::distinct;
use crate::prompts::Prompts;
use crate::reference::Reference;
use crate::runners::{Runners, Unbuilt};
use crate::subject::Subject;
use crate::wanted::Wanted;

/// Options that have passed the quick checks.
pub(super) struct Part<'a> {
    pub(super) args: &'a Args,
    pub(super) models: Vec<Wanted>,
    /// `None` for those that suit the workload.
    pub(super) prompts: Option<Prompts>,
    pub(super) media: Vec<Input>,
}

impl<'a> Part<'a> {
    pub(super) fn new(args: &'a Args, store: &Store) -> Result<Self> {
        let (media, drafts) = (args.media.inputs()?, args.draft_names());
        let options = (!media.is_empty()).then_some(&args.media);
        let resolve = |name| Wanted::resolve(store, (name, &drafts), options, args.synthetic);
        let models = args.model_names().into_iter().map(resolve).collect::<Result<_>>()?;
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
            None => Some(Prompts::of_lengths(&distinct(args.prompt_tokens.clone()))),
        };
        Ok(Self { args, models, prompts, media })
    }

    pub(super) fn engines(&self, runners: &Runners, devices: &[Device]) -> Result<Vec<Engine>> {
        let usual =
            self.models.iter().map(|it| it.named.usual_engine()).collect::<Result<Vec<_>>>()?;
        let asked = if self.args.engine.is_empty() { &usual } else { &self.args.engine };
        // A misspelt name would otherwise get the usual rounds, with nothing said.
        let own_rounds: Vec<_> = self.args.rounds.engines().cloned().collect();
        runners.resolve(&own_rounds, devices).context("rounds")?;
        runners.resolve(asked, devices)
    }

    /// Downloads and converts what is missing.
    pub(super) fn prepare<'m>(
        self,
        (engines, unbuilt): (Vec<Engine>, Vec<Unbuilt>),
        store: &'m Store,
        examiner: &'m Examiner<'m>,
        reference: &'m Reference<'m>,
    ) -> Result<Matrix<'m>> {
        let Self { args, models, prompts, media } = self;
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
            examiner: (!args.no_check).then_some(examiner),
            store,
            reference,
        })
    }
}
