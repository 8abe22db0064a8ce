//! Has a runner say how likely it finds a text.

use anyhow::Result;
use pocketbench_device::{Session, Stop};
use pocketbench_models::Model;
use pocketbench_protocol::{Event, Failure, FailureKind, Job, Prediction};

use super::text::{Window, Windows};
use crate::answers::wrong_event;
use crate::setup::Setup;
use crate::{CacheKind, Host};

/// The tokens whose probabilities are wanted, besides the text's own.
#[derive(Clone, Copy)]
pub(super) enum Asked<'a> {
    /// Those that the reference drew. With no steps, none.
    DrawnBy(&'a [Prediction]),
    Draw,
}

/// One for each token that is scored.
pub(super) fn of(
    session: &mut Session,
    windows: &Windows,
    asked: Asked,
) -> Result<Vec<Prediction>, Stop> {
    let mut all = Vec::new();
    let (expected, draw) = match asked {
        Asked::DrawnBy(expected) => (expected, false),
        Asked::Draw => (&[][..], true),
    };
    for Window { ids, given } in &windows.0 {
        let count = ids.len() - given;
        let expected = expected.iter().skip(all.len()).take(count);
        let asked = Vec::from_iter(expected.map(|step| step.drawn.clone()));
        let wanted = Vec::from_iter(asked.iter().map(Vec::len));
        let Event::Predicted { steps } =
            session.ask(&Job::Predict { ids: ids.clone(), given: *given as u32, asked, draw })?
        else {
            return Err(wrong_event("predict"));
        };
        let is_whole = steps.iter().zip(wanted).all(|(step, wanted)| step.asked.len() == wanted);
        if steps.len() != count || !is_whole {
            return Err(Stop::failed("the runner left out probabilities that it was asked for"));
        }
        if steps.iter().any(|step| step.top.is_none()) {
            let message = "some logits of the text for quality are NaN or infinite".into();
            return Err(Failure { kind: FailureKind::WrongOutput, message }.into());
        }
        all.extend(steps);
    }
    Ok(all)
}

/// llama.cpp's, computed once and kept. `announce` is called if they have to be computed.
pub(super) fn on_host(
    host: &Host,
    model: &Model,
    windows: &Windows,
    asked: Asked,
    announce: impl FnOnce(),
) -> Result<Vec<Prediction>> {
    let mut session = host.start()?;
    let key =
        ("predictions", session.engine(), model.sha256(), windows, matches!(asked, Asked::Draw));
    let slot = host.cache.slot(CacheKind::Logits, &key)?;
    if let Some(steps) = slot.get() {
        return Ok(steps);
    }
    announce();
    load_on_host(host, model, windows, &mut session)?;
    Ok(of(&mut session, windows, asked).inspect(|steps| slot.put(steps))?)
}

pub(super) fn load_on_host(
    host: &Host,
    model: &Model,
    windows: &Windows,
    session: &mut Session,
) -> Result<()> {
    let mut setup = Setup::plain(host.load_spec(model, host.device.cores(), windows.context())?);
    setup.spec.predicts_in_batches = true;
    Ok(setup.load(session).map(drop)?)
}
