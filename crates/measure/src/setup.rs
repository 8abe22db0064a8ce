//! Has a runner load a model, and accepts that only if it did so as it was asked.

use pocketbench_device::{Session, Stop};
use pocketbench_protocol::{Backend, Event, Evidence, Job, LoadSpec, Loaded, Setting};
use serde::Serialize;

use crate::answers;
use crate::answers::wrong_event;

#[derive(Clone, Serialize)]
pub(crate) struct Setup {
    pub(crate) spec: LoadSpec,
    pub(crate) media: Option<MediaSetup>,
}

/// The file to open after the load, by its path on the runner's device.
#[derive(Clone, Serialize)]
pub(crate) struct MediaSetup {
    pub(crate) path: String,
    /// As many as llama.cpp makes of it on the host.
    pub(crate) tokens: u32,
}

impl Setup {
    pub(crate) fn plain(spec: LoadSpec) -> Self {
        Self { spec, media: None }
    }

    pub(crate) fn load(&self, session: &mut Session) -> Result<Loaded, Stop> {
        let Event::Loaded(mut loaded) = session.ask(&Job::Load(self.spec.clone()))? else {
            return Err(wrong_event("load"));
        };
        self.accept(&loaded)?;
        if let Some(MediaSetup { path, tokens }) = &self.media {
            let found = answers::open_media(session, path)?.tokens;
            if found != *tokens {
                return Err(Stop::failed(format!(
                    "expected the file to make {tokens} tokens, but the runner made {found}"
                )));
            }
        }
        loaded.evidence.take_if(|_| self.spec.backend.is_cpu());
        Ok(loaded)
    }

    fn accept(&self, loaded: &Loaded) -> Result<(), Stop> {
        let (asked, used) = (&self.spec.backend, &loaded.placement.backend);
        if asked != used {
            return Err(Stop::failed(format!("asked for {asked}, but the engine used {used}")));
        }
        let obeyed = loaded.settings.all();
        if let Some(Setting { name, .. }) =
            self.spec.settings.chosen().find(|setting| !obeyed.contains(setting))
        {
            return Err(Stop::unsupported(format!("this runner ignores the {name} setting")));
        }
        if self.spec.drafting.is_some() && loaded.draft_method.is_none() {
            return Err(Stop::unsupported("this runner can't speculate"));
        }
        if self.spec.projector.is_some() && !loaded.projector {
            return Err(Stop::unsupported("this runner takes no images or audio"));
        }
        if self.spec.keeps_cache && !loaded.keeps_cache {
            return Err(Stop::unsupported("this runner keeps no cache between prompts"));
        }
        accept_place(asked, loaded.evidence.as_ref())
    }
}

pub(crate) fn accept_place(asked: &Backend, evidence: Option<&Evidence>) -> Result<(), Stop> {
    let Some(evidence) = evidence else { return Ok(()) };
    let (device, on_cpu) = (&evidence.device, asked.is_cpu());
    match evidence.share() {
        Some(share) if share > 0.0 && on_cpu => {
            Err(Stop::failed(format!("asked for cpu, but the engine put work on {device}")))
        }
        Some(0.0) if !on_cpu => Err(Stop::failed(format!(
            "asked for {asked}, but the engine fell back to the CPU: none of the work is on \
                 {device}; try a model in q4_0, which accelerators cover best"
        ))),
        _ => Ok(()),
    }
}

/// Rounds are pooled, so each must have run where the cell's record says.
pub(crate) fn same_place(cell: Option<&Evidence>, round: Option<&Evidence>) -> Result<(), Stop> {
    let place = |evidence: Option<&Evidence>| match evidence
        .map(|evidence| (&evidence.device, evidence.share()))
    {
        Some((device, Some(share))) => format!("{:.1}% on {device}", 100.0 * share),
        _ => "unproved".into(),
    };
    let (before, now) = (place(cell), place(round));
    if before == now {
        return Ok(());
    }
    Err(Stop::failed(format!("the work moved between rounds: it was {before}, and is now {now}")))
}
