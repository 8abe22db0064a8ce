//! Answers jobs, one at a time.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::mem::take;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use pocketbench_protocol::{
    Detailed, Drafting, Drafts, EngineInfo, Event, Failure, FailureKind, GeneratedDetails,
    HelloDetails, Job, LoadDetails, LoadSpec, Loaded, LoadedDetails, MediaFacts, PROTOCOL_VERSION,
    PromptDetails, Query, Reply, Request, ScoredDetails, TokenId,
};
use serde::de::DeserializeOwned;

use crate::driver::drive;
use crate::footprint::Watch;
use crate::forcing::Forcing;
use crate::outbox::{Answer, Outbox};
use crate::timing::Timing;
use crate::{Inference, Probes, bandwidth, platform};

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
    let core = Event::Hello { protocol: PROTOCOL_VERSION, engine: info.clone() };
    let fills_context = cfg!(any(target_os = "linux", target_os = "android"));
    let details = HelloDetails { reads_memory: true, fills_context };
    outbox.answer(&Answer::Hello(Detailed { core, details }))?;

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

fn failure(error: &anyhow::Error) -> Answer {
    let kind = error.downcast_ref::<Failure>().map_or(FailureKind::Failed, |failure| failure.kind);
    Event::Error(Failure { kind, message: format!("{error:#}") }).into()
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
    fn answer(&mut self, line: &str) -> Result<Answer> {
        let job = match read(line) {
            Ok(job) => job,
            Err(error) => return self.reply(read(line).or(Err(error))?).map(Answer::Reply),
        };
        match job {
            Job::Load(spec) => self.load(spec, read(line)?),
            Job::Generate(request) => self.generate(&request, read(line)?),
            Job::Score { prompt_ids, forced_ids } => {
                let request = Request { prompt_ids, gen_tokens: forced_ids.len().try_into()? };
                self.score(&request, read(line)?, forced_ids)
            }
            other => E::assist(&other).map(Answer::from),
        }
    }

    fn reply(&mut self, query: Query) -> Result<Reply> {
        match query {
            Query::OpenMedia { path } => {
                self.media = None;
                let facts = self.engine()?.open_media(&path)?;
                self.media = Some(facts);
                Ok(Reply::MediaOpened(facts))
            }
            Query::ReadMemory { threads, bytes } => {
                ensure!(self.loaded.is_none(), "the block would count towards the model's memory");
                bandwidth::measure(threads, bytes, &*self.probes)
            }
            Query::FillContext { ids, tokens, batch } => {
                let (engine, spec) = self.loaded.as_mut().context(NOT_LOADED)?;
                let watch = self.watch.as_mut().context("the load didn't ask to watch memory")?;
                ensure!(
                    tokens <= spec.context,
                    "{tokens} tokens don't fit a context of {}",
                    spec.context
                );
                let tokens: Vec<_> = ids.into_iter().cycle().take(tokens as usize).collect();
                let progress = self.outbox.tokens.clone();
                watch.fill(engine, &tokens, batch as usize, progress).map(Reply::ContextFilled)
            }
            _ => bail!(UNREADABLE),
        }
    }

    fn load(&mut self, spec: LoadSpec, details: LoadDetails) -> Result<Answer> {
        // A second model would inherit the first one's peak memory.
        ensure!(self.loaded.is_none(), "a runner loads one model: start another");
        ensure!(spec.threads > 0 && spec.context > 0, "threads and context must be at least 1");
        let most = Drafting::MOST_TOKENS;
        let drafting = details.drafting.iter();
        ensure!(
            drafting.clone().all(|it| (1..=most).contains(&it.tokens)),
            "a draft must have 1 to {most} tokens"
        );
        self.info.offers(&spec.backend)?;
        let further = drafting.flat_map(|it| it.model.iter().chain(&it.companions));
        let further = further.chain(&details.projector);
        let files: Vec<_> =
            [&spec.model].into_iter().chain(&spec.companions).chain(further).collect();
        for path in &files {
            warm_page_cache(path).with_context(|| format!("can't read {path}"))?;
        }

        self.watch = details.watch_memory.then(|| Watch::start(self.probes.clone())).transpose()?;

        let opened = self.probes.now();
        let mut engine = E::load_detailed(&spec, &details)?;
        let load_ns = self.probes.now().since(opened);

        if details.watch_memory {
            platform::forget_reads(&files)?;
        }
        let core = Event::Loaded(Loaded { load_ns, placement: engine.placement() });
        let details = LoadedDetails {
            projector: details.projector.is_some(),
            settings: details.settings,
            evidence: engine.evidence()?,
            draft_method: engine.draft_method(),
        };
        self.loaded = Some((engine, spec));
        Ok(Answer::Loaded(Detailed { core, details }))
    }

    fn generate(&mut self, request: &Request, prompt: PromptDetails) -> Result<Answer> {
        let prompt_tokens = self.fit(request, prompt)?;
        let timing = Timing::new(prompt_tokens, request.gen_tokens, self.probes.clone());
        let tokens = self.outbox.tokens.clone();
        let engine = self.engine()?;
        let (generated, stages, drafts) =
            drive(engine, (request, prompt), tokens, timing, |timing, drafts| {
                (timing.result(), timing.stages, drafts)
            })?;
        let drafts = engine.draft_method().map(|_| Drafts {
            tokens_past_end: tokens_past_end(engine, &generated.output_ids),
            ..drafts
        });
        let details = GeneratedDetails { drafts, stages: prompt.media_at.map(|_| stages) };
        Ok(Answer::Generated(Detailed { core: Event::Generated(generated), details }))
    }

    fn score(
        &mut self,
        request: &Request,
        prompt: PromptDetails,
        ids: Vec<TokenId>,
    ) -> Result<Answer> {
        self.fit(request, prompt)?;
        let forcing = Forcing { ids, steps: Vec::new(), gaps: Vec::new() };
        let tokens = self.outbox.tokens.clone();
        drive(self.engine()?, (request, prompt), tokens, forcing, |forcing, _| {
            let core = Event::Scored { steps: take(&mut forcing.steps) };
            Answer::Scored(Detailed {
                core,
                details: ScoredDetails { gaps: take(&mut forcing.gaps) },
            })
        })
    }

    /// The prompt's length with its media, if the case fits the context.
    fn fit(&self, request: &Request, PromptDetails { media_at }: PromptDetails) -> Result<u32> {
        let (_, spec) = self.loaded.as_ref().context(NOT_LOADED)?;
        let (mut prompt, output) = (request.prompt_ids.len() as u64, u64::from(request.gen_tokens));
        ensure!(prompt > 0 && output > 0, "a case needs at least one token in and one out");
        if let Some(at) = media_at {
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

fn read<T: DeserializeOwned>(line: &str) -> Result<T> {
    serde_json::from_str(line).context(UNREADABLE)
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
    loop {
        match file.fill_buf()?.len() {
            0 => return Ok(()),
            read => file.consume(read),
        }
    }
}
