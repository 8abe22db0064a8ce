//! Answers jobs, one at a time.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::mem::take;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use pocketbench_protocol::{
    Drafting, Drafts, EngineInfo, Event, Failure, FailureKind, Generated, Hello, Job, LoadSpec,
    Loaded, MediaFacts, PROTOCOL_VERSION, Request, Scored, TokenId,
};

use crate::footprint::Watch;
use crate::forcing::Forcing;
use crate::inference::{NO_MEDIA, drive};
use crate::outbox::Outbox;
use crate::timing::Timing;
use crate::{Inference, Probes, bandwidth};

const UNREADABLE: &str = "this runner can't read the job: rebuild it to match pocketbench";
const NOT_LOADED: &str = "no model is loaded";

/// Speaks the protocol on any pair of streams until `jobs` ends. Sends no progress events.
pub fn serve<E: Inference>(
    jobs: impl BufRead,
    events: impl Write,
    probes: Arc<dyn Probes>,
) -> io::Result<()> {
    answer_jobs::<E, _>(jobs, &Outbox::new(events), probes)
}

pub(crate) fn answer_jobs<E: Inference, W: Write>(
    jobs: impl BufRead,
    outbox: &Outbox<W>,
    probes: Arc<dyn Probes>,
) -> io::Result<()> {
    let info = match E::describe() {
        Ok(info) => info,
        Err(error) => return outbox.answer(&failure(&error)),
    };

    let fills_context = cfg!(any(target_os = "linux", target_os = "android"));
    let hello = Hello {
        protocol: PROTOCOL_VERSION,
        engine: info.clone(),
        reads_memory: true,
        fills_context,
    };
    outbox.answer(&Event::Hello(hello))?;

    let mut server =
        Server::<E, W> { info, outbox, probes, loaded: None, media: None, watch: None };
    for line in jobs.lines() {
        let line = line?;
        if !line.trim().is_empty() {
            outbox.begin_job();
            outbox.answer(&server.answer(&line).unwrap_or_else(|error| failure(&error)))?;
        }
    }
    Ok(())
}

fn failure(error: &anyhow::Error) -> Event {
    let kind = error.downcast_ref::<Failure>().map_or(FailureKind::Failed, |failure| failure.kind);
    Event::Error(Failure { kind, message: format!("{error:#}") })
}

struct Server<'a, E, W> {
    info: EngineInfo,
    outbox: &'a Outbox<W>,
    probes: Arc<dyn Probes>,
    loaded: Option<(E, LoadSpec)>,
    /// The file that the engine has open.
    media: Option<MediaFacts>,
    watch: Option<Watch>,
}

impl<E: Inference, W: Write> Server<'_, E, W> {
    fn answer(&mut self, line: &str) -> Result<Event> {
        match serde_json::from_str(line).context(UNREADABLE)? {
            Job::Load(spec) => self.load(spec).map(Event::Loaded),
            Job::Generate(request) => self.generate(&request).map(Event::Generated),
            Job::Score { prompt_ids, forced_ids, media_at } => {
                let request =
                    Request { prompt_ids, gen_tokens: forced_ids.len().try_into()?, media_at };
                self.score(&request, forced_ids).map(Event::Scored)
            }
            Job::OpenMedia { path } => {
                self.media = None;
                let facts = self.engine()?.open_media(&path)?;
                self.media = Some(facts);
                Ok(Event::MediaOpened(facts))
            }
            Job::ReadMemory { threads, bytes } => {
                ensure!(self.loaded.is_none(), "the block would count towards the model's memory");
                bandwidth::measure(threads, bytes, &*self.probes)
            }
            Job::FillContext { ids, tokens, batch } => {
                let (engine, spec) = self.loaded.as_mut().context(NOT_LOADED)?;
                let watch = self.watch.as_mut().context("the load didn't ask to watch memory")?;
                ensure!(
                    tokens <= spec.context,
                    "{tokens} tokens don't fit a context of {}",
                    spec.context
                );
                let tokens: Vec<_> = ids.into_iter().cycle().take(tokens as usize).collect();
                let progress = self.outbox.tokens.clone();
                watch.fill(engine, &tokens, batch as usize, progress).map(Event::ContextFilled)
            }
            job @ (Job::Tokenize { .. } | Job::Detokenize { .. } | Job::Quantize { .. }) => {
                E::assist(&job)
            }
        }
    }

    fn load(&mut self, spec: LoadSpec) -> Result<Loaded> {
        // A second model would inherit the first one's peak memory.
        ensure!(self.loaded.is_none(), "a runner loads one model: start another");
        ensure!(spec.threads > 0 && spec.context > 0, "threads and context must be at least 1");
        let most = Drafting::MOST_TOKENS;
        let drafting = spec.drafting.iter();
        ensure!(
            drafting.clone().all(|drafting| (1..=most).contains(&drafting.tokens)),
            "a draft must have 1 to {most} tokens"
        );
        self.info.offers(&spec.backend)?;
        if let Some(setting) =
            spec.settings.chosen().find(|setting| !E::SETTINGS.contains(&setting.field))
        {
            bail!(Failure::unsupported(format!("this engine has no {} setting", setting.name)));
        }
        ensure!(
            E::SPECULATES || spec.drafting.is_none(),
            Failure::unsupported("this runner can't speculate")
        );
        ensure!(E::TAKES_MEDIA || spec.projector.is_none(), Failure::unsupported(NO_MEDIA));
        let further =
            drafting.flat_map(|drafting| drafting.model.iter().chain(&drafting.companions));
        let further = further.chain(&spec.projector);
        let files: Vec<_> =
            [&spec.model].into_iter().chain(&spec.companions).chain(further).collect();
        for path in &files {
            warm_page_cache(path).with_context(|| format!("can't read {path}"))?;
        }

        self.watch = spec.watch_memory.then(|| Watch::start(self.probes.clone())).transpose()?;

        let opened = self.probes.now();
        let mut engine = E::load(&spec)?;
        let load_ns = self.probes.now().since(opened);

        if let Some(watch) = &mut self.watch {
            watch.end_load(&files)?;
        }
        let loaded = Loaded {
            load_ns,
            placement: engine.placement(),
            projector: spec.projector.is_some(),
            settings: spec.settings.clone(),
            evidence: engine.evidence()?,
            draft_method: engine.draft_method(),
        };
        self.loaded = Some((engine, spec));
        Ok(loaded)
    }

    fn generate(&mut self, request: &Request) -> Result<Generated> {
        let prompt_tokens = self.fit(request)?;
        let timing = Timing::new(prompt_tokens, request.gen_tokens, self.probes.clone());
        let tokens = self.outbox.tokens.clone();
        let engine = self.engine()?;
        let (generated, stages, drafts) =
            drive(engine, request, tokens, timing, |timing, drafts| {
                (timing.result(), timing.stages, drafts)
            })?;
        let drafts = engine.draft_method().map(|_| Drafts {
            tokens_past_end: tokens_past_end(engine, &generated.output_ids),
            ..drafts
        });
        Ok(Generated { drafts, stages: request.media_at.map(|_| stages), ..generated })
    }

    fn score(&mut self, request: &Request, ids: Vec<TokenId>) -> Result<Scored> {
        self.fit(request)?;
        let forcing = Forcing { ids, steps: Vec::new(), gaps: Vec::new() };
        let tokens = self.outbox.tokens.clone();
        drive(self.engine()?, request, tokens, forcing, |forcing, _| Scored {
            steps: take(&mut forcing.steps),
            gaps: take(&mut forcing.gaps),
        })
    }

    /// The prompt's length with its media, if the case fits the context.
    fn fit(&self, request: &Request) -> Result<u32> {
        let (_, spec) = self.loaded.as_ref().context(NOT_LOADED)?;
        let (mut prompt, output) = (request.prompt_ids.len() as u64, u64::from(request.gen_tokens));
        ensure!(prompt > 0 && output > 0, "a case needs at least one token in and one out");
        if let Some(at) = request.media_at {
            ensure!(u64::from(at) < prompt, "a prompt must go on after its media");
            prompt += u64::from(self.media.context("no image or audio file is open")?.tokens);
        }
        ensure!(
            prompt + output <= spec.context.into(),
            "{prompt} tokens in and {output} out don't fit a context of {}",
            spec.context
        );
        Ok(prompt.try_into()?)
    }

    fn engine(&mut self) -> Result<&mut E> {
        Ok(&mut self.loaded.as_mut().context(NOT_LOADED)?.0)
    }
}

fn tokens_past_end(engine: &impl Inference, output: &[TokenId]) -> Option<u32> {
    for (index, &token) in output.iter().enumerate() {
        if engine.ends_sequence(token)? {
            return (output.len() - index - 1).try_into().ok();
        }
    }
    Some(0)
}

/// Reads the file once, so that load time doesn't depend on which cell happened to run first.
/// Pages that are read, not mapped, don't count towards this process's RSS.
fn warm_page_cache(path: &str) -> io::Result<()> {
    let mut file = BufReader::with_capacity(1 << 18, File::open(path)?);
    io::copy(&mut file, &mut io::sink()).map(drop)
}
