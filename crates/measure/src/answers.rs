//! Sends a runner the jobs that need a model, and accepts only answers that fit what was asked.

use itertools::Itertools;
use pocketbench_device::{Session, Stop};
use pocketbench_protocol::{
    Drafts, Event, Generated, Job, MediaFacts, Nanos, Request, Scored, TokenId,
};

/// A case as a runner is given it.
#[derive(Clone)]
pub(crate) struct Task {
    pub(crate) request: Request,
    /// What the runner's open file adds to the prompt.
    pub(crate) media_tokens: u32,
}

impl Task {
    pub(crate) fn longest(tasks: &[Self]) -> Option<&Self> {
        tasks.iter().max_by_key(|task| task.tokens_in())
    }

    /// Those that are read while the clock runs.
    pub(crate) fn prompt_tokens(&self) -> u32 {
        self.tokens_in() - self.request.cached_tokens
    }

    /// With the media's, and those that are cached.
    pub(crate) fn tokens_in(&self) -> u32 {
        let text = u32::try_from(self.request.prompt_ids.len()).unwrap_or(u32::MAX);
        text.saturating_add(self.media_tokens)
    }

    /// The same prompt, with no more output than `gen_tokens`.
    pub(crate) fn cut_to(&self, gen_tokens: u32) -> Self {
        let mut task = self.clone();
        task.request.gen_tokens = gen_tokens.min(self.request.gen_tokens);
        task
    }
}

pub(crate) fn generate(session: &mut Session, task: &Task) -> Result<Generated, Stop> {
    generate_after(session, &[], task).map(|(_, generated)| generated)
}

/// Straight after the `untimed` requests. Also returns how long those and its cached tokens took.
pub(crate) fn generate_after(
    session: &mut Session,
    untimed: &[Request],
    task: &Task,
) -> Result<(Nanos, Generated), Stop> {
    let jobs = untimed.iter().chain([&task.request]).cloned().map(Job::Generate).collect_vec();
    let answers = session.ask_in_a_row(&jobs)?.into_iter().map(|event| match event {
        Event::Generated(generated) => Ok(generated),
        _ => Err(wrong_event("generate")),
    });
    let mut answers: Vec<_> = answers.try_collect()?;
    let generated = answers.pop().ok_or_else(|| wrong_event("generate"))?;
    check(task, &generated).map_err(Stop::failed)?;
    let ends = answers.iter().filter_map(|answer| answer.trace.token_ns.last());
    let lead = ends.fold(generated.caching_ns.0, |sum, end| end.0.saturating_add(sum));
    Ok((Nanos(lead), generated))
}

pub(crate) fn score(
    session: &mut Session,
    prompt: &Request,
    forced_ids: &[TokenId],
) -> Result<Scored, Stop> {
    let Request { prompt_ids, media_at, cached_tokens, .. } = prompt.clone();
    let job = Job::Score { prompt_ids, forced_ids: forced_ids.into(), media_at, cached_tokens };
    let Event::Scored(scored) = session.ask(&job)? else { return Err(wrong_event("score")) };
    let (expected, actual) = (forced_ids.len(), scored.steps.len());
    if expected != actual {
        return Err(Stop::failed(format!(
            "expected {expected} steps, but the runner scored {actual}"
        )));
    }
    Ok(scored)
}

pub(crate) fn open_media(session: &mut Session, path: &str) -> Result<MediaFacts, Stop> {
    match session.ask(&Job::OpenMedia { path: path.into() })? {
        Event::MediaOpened(facts) => Ok(facts),
        _ => Err(wrong_event("open_media")),
    }
}

pub(crate) fn wrong_event(job: &str) -> Stop {
    Stop::failed(format!("the runner answered a {job} job with another job's event"))
}

/// Rates are only comparable if every runner did the same work.
fn check(task: &Task, generated: &Generated) -> Result<(), String> {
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
    if let Some(Drafts { drafted, accepted, .. }) = generated.drafts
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
    use pocketbench_protocol::{Memory, Trace};

    use super::*;

    fn verdict(prompt_tokens: u32, times: &[u64]) -> Result<(), String> {
        let trace = Trace {
            prompt_tokens,
            prefill_ns: Nanos(10),
            token_ns: times.iter().copied().map(Nanos).collect(),
            prefill_cpu_ns: None,
            decode_cpu_ns: None,
        };
        let generated = Generated {
            output_ids: vec![7, 7],
            trace,
            memory: Memory::default(),
            paging: Default::default(),
            drafts: None,
            stages: None,
            caching_ns: Nanos(0),
        };
        let request = Request::new(vec![1, 2, 3], 2);
        check(&Task { request, media_tokens: 0 }, &generated)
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
