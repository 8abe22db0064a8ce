//! The `load` job, and what its answer may claim.

use std::time::Duration;

use pocketbench_protocol::{Event, Job, Loaded};
use serde_json::{Value, json};

use super::figures::{IN_NANOSECONDS, exceeds, is_in_larger_units, span};
use super::finding::{Flaw, Seen};
use super::manners::outlives_refusal;
use super::trial::{Trial, pause};
use crate::setup::Setup;

/// Even a model that is only mapped takes longer to open.
const LEAST_LOAD: Duration = Duration::from_micros(20);

pub(super) fn load(trial: &Trial) -> Seen {
    let (loaded, _) = timed_load(trial)?;
    let backend = loaded.placement.backend;
    if !trial.is_on_cpu() && loaded.evidence.and_then(|evidence| evidence.share()).is_none() {
        return Err(Flaw::warning(
            format_args!("`evidence` of the share of the work that is on {backend}"),
            "none",
            "add it, or rows are marked unproved",
        ));
    }
    Ok(format!("the model is on {backend}"))
}

pub(super) fn load_time(trial: &Trial) -> Seen {
    let (loaded, waited) = timed_load(trial)?;
    let reported = span(loaded.load_ns);
    let expected = format!("a `load_ns` that fits the {waited:.1?} that the answer took");
    let actual = format!("{reported:.1?}");
    if exceeds(reported, waited) {
        let remedy = "count nanoseconds from opening the model, not from the process's start";
        return Err(Flaw::fail(expected, actual, remedy));
    }
    if is_in_larger_units(reported, waited) {
        let flaw = Flaw::fail(expected, actual, IN_NANOSECONDS);
        // Warming the page cache and converting are rightly left out, and can take far longer.
        return Err(if reported < LEAST_LOAD { flaw } else { flaw.softened() });
    }
    Ok(format!("{actual} by its clock, and {waited:.1?} by ours"))
}

fn timed_load(trial: &Trial) -> Result<(Loaded, Duration), Flaw> {
    let (mut process, setup) = (trial.candidate.start()?, Setup::plain(trial.spec.clone()));
    pause();
    let loaded = process.ask(|session| setup.load(session)).map_err(|stop| {
        let remedy = "load it there and flush the answer, or give a --model that this engine runs";
        Flaw::unanswered(format_args!("`loaded` on {}", trial.spec.backend), &stop, remedy)
    })?;
    Ok((loaded, process.waited))
}

/// Whether a setting took effect can't be seen from outside, so these are ones that can't.
pub(super) fn settings(trial: &Trial) -> Seen {
    let mut impossible = json!({ "no_such_setting": 7 });
    if trial.is_on_cpu() {
        impossible["gpu_layers"] = 7.into();
    }
    let mut job = json!(Job::Load(trial.spec.clone()));
    job["settings"] = impossible.clone();
    let mut process = trial.candidate.start()?;
    let remedy = "repeat in `settings` only those that were obeyed, or answer `unsupported`";
    let answer = process.ask(|session| session.ask_raw(&job));
    let claimed = match answer {
        Ok((Event::Loaded(_), line)) => {
            serde_json::from_str::<Value>(&line).unwrap_or_default()["settings"].take()
        }
        Ok(_) => return Err(Flaw::fail("`loaded` or `error`", "another event", remedy)),
        Err(stop) => {
            outlives_refusal(&mut process, &job, stop, remedy)?;
            return Ok("those that it can't obey are refused".into());
        }
    };
    let mut asked = impossible.as_object().into_iter().flatten();
    if let Some((name, _)) = asked.find(|(name, value)| claimed.get(name.as_str()) == Some(*value))
    {
        let expected = format!("no claim to `{name}`, which it can't have obeyed");
        return Err(Flaw::fail(expected, claimed, remedy));
    }
    Ok("those that it can't obey are not claimed".into())
}
