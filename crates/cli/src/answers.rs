//! Sends a runner the jobs that need a model, and accepts only answers that fit what was asked.

use pocketbench_device::Session;
use pocketbench_protocol::{
    Detailed, Drafts, Event, Failure, Generated, GeneratedDetails, Job, Logits, MediaFacts,
    PromptDetails, Query, Reply, Request, ScoredDetails, TokenId,
};

/// A case as a runner is given it.
#[derive(Clone)]
pub(crate) struct Task {
    pub(crate) request: Request,
    pub(crate) media: Option<Inserted>,
}

/// The runner's open file, `at` so many of the prompt's ids.
#[derive(Clone, Copy)]
pub(crate) struct Inserted {
    pub(crate) at: u32,
    pub(crate) tokens: u32,
}

pub(crate) struct Scored {
    pub(crate) steps: Vec<Logits>,
    pub(crate) gaps: Vec<Option<f32>>,
}

impl Task {
    pub(crate) fn longest(tasks: &[Self]) -> Option<&Self> {
        tasks.iter().max_by_key(|task| task.prompt_tokens())
    }

    /// With the media's.
    pub(crate) fn prompt_tokens(&self) -> u32 {
        let text = u32::try_from(self.request.prompt_ids.len()).unwrap_or(u32::MAX);
        text.saturating_add(self.media.map_or(0, |media| media.tokens))
    }

    /// The same prompt, with no more output than `gen_tokens`.
    pub(crate) fn cut_to(&self, gen_tokens: u32) -> Self {
        let mut task = self.clone();
        task.request.gen_tokens = gen_tokens.min(self.request.gen_tokens);
        task
    }
}

pub(crate) fn generate(
    session: &mut Session,
    task: &Task,
    waiting: &mut dyn FnMut(),
) -> Result<Detailed<Generated, GeneratedDetails>, Failure> {
    let prompt = PromptDetails { media_at: task.media.map(|media| media.at) };
    let answer = session.ask_detailed(&Job::Generate(task.request.clone()), &prompt, waiting)?;
    let Detailed { core: Event::Generated(core), details } = answer else {
        return Err(wrong_event("generate"));
    };
    check(task, &core, &details).map_err(Failure::failed)?;
    Ok(Detailed { core, details })
}

pub(crate) fn score(
    session: &mut Session,
    prompt_ids: &[TokenId],
    media_at: Option<u32>,
    forced_ids: &[TokenId],
    waiting: &mut dyn FnMut(),
) -> Result<Scored, Failure> {
    let job = Job::Score { prompt_ids: prompt_ids.into(), forced_ids: forced_ids.into() };
    let answer = session.ask_detailed(&job, &PromptDetails { media_at }, waiting)?;
    let Detailed { core: Event::Scored { steps }, details: ScoredDetails { gaps } } = answer else {
        return Err(wrong_event("score"));
    };
    let (expected, actual) = (forced_ids.len(), steps.len());
    if expected != actual {
        return Err(Failure::failed(format!(
            "expected {expected} steps, but the runner scored {actual}"
        )));
    }
    Ok(Scored { steps, gaps })
}

pub(crate) fn open_media(
    session: &mut Session,
    path: &str,
    waiting: &mut dyn FnMut(),
) -> Result<MediaFacts, Failure> {
    match session.query(&Query::OpenMedia { path: path.into() }, waiting)? {
        Reply::MediaOpened(facts) => Ok(facts),
        _ => Err(wrong_event("open_media")),
    }
}

/// Sets a runner's or an engine's failure, which is a row, apart from an error that ends the run.
pub(crate) fn failure<T>(result: anyhow::Result<T>) -> anyhow::Result<Result<T, Failure>> {
    result.map(Ok).or_else(|error| error.downcast().map(Err))
}

pub(crate) fn wrong_event(job: &str) -> Failure {
    Failure::failed(format!("the runner answered a {job} job with another job's event"))
}

/// Rates are only comparable if every runner did the same work.
fn check(task: &Task, generated: &Generated, details: &GeneratedDetails) -> Result<(), String> {
    let (request, trace) = (&task.request, &generated.trace);
    let counts = [
        ("prompt tokens", task.prompt_tokens() as usize, trace.prompt_tokens as usize),
        ("generated tokens", request.gen_tokens as usize, generated.output_ids.len()),
        ("token times", request.gen_tokens as usize, trace.token_ns.len()),
    ];
    for (what, expected, actual) in counts {
        if expected != actual {
            return Err(format!("expected {expected} {what}, but the runner reported {actual}"));
        }
    }
    if !std::iter::once(&trace.prefill_ns).chain(&trace.token_ns).is_sorted() {
        return Err("the runner's clock went backwards".into());
    }
    // The first token is the prompt's, so it can't have been drafted.
    if let Some(Drafts { drafted, accepted, .. }) = details.drafts
        && (accepted > drafted || accepted >= request.gen_tokens)
    {
        return Err(format!(
            "the runner reported {accepted} accepted tokens, of {drafted} drafted and {} generated",
            request.gen_tokens
        ));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use pocketbench_protocol::{Memory, Nanos, Trace};

    use super::*;

    fn verdict(prompt_tokens: u32, times: &[u64]) -> Result<(), String> {
        let trace = Trace {
            prompt_tokens,
            prefill_ns: Nanos(10),
            token_ns: times.iter().copied().map(Nanos).collect(),
            prefill_cpu_ns: None,
            decode_cpu_ns: None,
        };
        let generated = Generated { output_ids: vec![7, 7], trace, memory: Memory::default() };
        let request = Request { prompt_ids: vec![1, 2, 3], gen_tokens: 2 };
        check(&Task { request, media: None }, &generated, &GeneratedDetails::default())
    }

    #[test]
    fn only_the_work_that_was_asked_for_is_accepted() {
        assert_eq!(verdict(3, &[10, 20]), Ok(()));
        assert!(verdict(4, &[10, 20]).unwrap_err().contains("expected 3 prompt tokens"));
        assert!(verdict(3, &[10]).unwrap_err().contains("expected 2 token times"));
        assert!(verdict(3, &[9, 20]).unwrap_err().contains("backwards"));
        assert!(verdict(3, &[20, 19]).unwrap_err().contains("backwards"));
    }
}
