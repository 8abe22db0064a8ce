//! What a runner does with jobs that it doesn't know or can't do, and with the end of its input.

use std::time::{Duration, Instant};

use pocketbench_protocol::{Event, Failure, Job, LoadSpec, Request};
use serde_json::{Value, json};

use super::candidate::Process;
use super::finding::{Finding, Flaw};
use super::trial::{Trial, prompt};

/// How a session refuses a job once its runner is gone, whatever ended it.
const GONE: &str = "the runner has ended";
/// How long a session that is dropped waits for its runner before it kills it.
const GRACE: Duration = Duration::from_secs(2);

pub(super) fn unknown_fields(trial: &Trial) -> Finding {
    let mut process = trial.candidate.start()?;
    let extra = json!({ "added_later": { "values": [1, "two", null] } });
    let request = Request { prompt_ids: prompt(0, 4), gen_tokens: 2 };
    for job in [Job::Load(trial.spec.clone()), Job::Generate(request)] {
        send(&mut process, (&job, &extra)).map_err(|failure| {
            let remedy = "ignore fields that you don't know: later releases add some";
            Flaw::unanswered("the usual answer to a job with one more field", &failure, remedy)
        })?;
    }
    Ok("they are ignored".into())
}

/// Only llama.cpp's runner knows `tokenize`, and that one can't do it without a model.
pub(super) fn unknown_job(trial: &Trial) -> Finding {
    let job = Job::Tokenize { model: absent(trial), texts: vec!["a".into()] };
    let remedy = "answer any job that you don't know with an `error`, and read the next";
    refusal(trial, &job, remedy, |_| Flaw::fail("an `error`", "another event", remedy))
}

pub(super) fn unknown_backend(trial: &Trial) -> Finding {
    let remedy =
        "answer a backend that `hello` doesn't list with an `error`, and read the next job";
    let Ok(backend) = "no-such-backend".parse() else {
        return Err(Flaw::Skipped("the backend's name can't be sent".into()));
    };
    let spec = LoadSpec { backend, ..trial.spec.clone() };
    refusal(trial, &Job::Load(spec.clone()), remedy, |event| match event {
        // `run` sees a fallback that is owned up to.
        Event::Loaded(loaded) if loaded.placement.backend != spec.backend => {
            let actual = format!("a fallback to {}", loaded.placement.backend);
            Flaw::warning("an `error`", actual, remedy)
        }
        _ => Flaw::fail(
            "an `error`",
            format_args!("a claim to have loaded on {}", spec.backend),
            "refuse it, and have `placement` say where the weights really went",
        ),
    })
}

pub(super) fn missing_model(trial: &Trial) -> Finding {
    let job = Job::Load(LoadSpec { model: absent(trial), ..trial.spec.clone() });
    let remedy = "open the file that `model` names; if that fails, answer `error` and read on";
    refusal(trial, &job, remedy, |_| Flaw::fail("an `error`", "a loaded model", remedy))
}

pub(super) fn exit(trial: &Trial) -> Finding {
    let lingers = |process: Process| {
        let start = Instant::now();
        drop(process);
        start.elapsed() >= GRACE
    };
    if !lingers(trial.loaded()?) {
        return Ok("it exits when its input ends".into());
    }
    let flaw = Flaw::fail(
        format_args!("an exit within {GRACE:?} of the end of its input"),
        "a runner that had to be killed",
        "exit when standard input ends, whatever threads are running",
    );
    // It may only be slow to free the model.
    Err(if lingers(trial.candidate.start()?) { flaw } else { flaw.softened() })
}

/// A session gives an `error` event and a runner's end alike, so the job is sent twice more: the
/// second shows whether the first of them was answered.
pub(super) fn outlives_refusal(
    process: &mut Process,
    job: (&Job, &Value),
    mut failure: Failure,
    remedy: &str,
) -> Result<(), Flaw> {
    for expected in ["an `error` event", "an answer to the job after an `error`"] {
        match send(process, job) {
            Ok(_) => break,
            Err(next) if next.message == GONE => {
                return Err(Flaw::unanswered(expected, &failure, remedy));
            }
            Err(next) => failure = next,
        }
    }
    Ok(())
}

fn refusal(trial: &Trial, job: &Job, remedy: &str, accepted: impl Fn(Event) -> Flaw) -> Finding {
    let (mut process, job) = (trial.candidate.start()?, (job, &json!({})));
    match send(&mut process, job) {
        Ok(event) => Err(accepted(event)),
        Err(failure) => outlives_refusal(&mut process, job, failure, remedy)
            .map(|()| "it answers with an `error`, and lives on".into()),
    }
}

fn send(process: &mut Process, (job, extra): (&Job, &Value)) -> Result<Event, Failure> {
    process.ask(|session| Ok(session.ask_detailed::<Value>(job, extra, &mut || ())?.core))
}

/// Nothing lies under a file, and the name keeps the model's extension.
fn absent(trial: &Trial) -> String {
    let model = &trial.spec.model;
    format!("{model}/absent.{}", model.rsplit('.').next().unwrap_or_default())
}
