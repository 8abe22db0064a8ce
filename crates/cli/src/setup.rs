//! Has a runner load a model, and accepts that only if it did so as it was asked.

use pocketbench_device::Session;
use pocketbench_protocol::{
    Backend, Detailed, Drafting, Event, Evidence, Failure, LoadDetails, LoadSpec, Loaded,
    LoadedDetails, Settings,
};
use serde::Serialize;

use crate::answers::{self, wrong_event};

#[derive(Clone, Serialize)]
pub(crate) struct Setup {
    pub(crate) spec: LoadSpec,
    pub(crate) settings: Settings,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) drafting: Option<Drafting>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) media: Option<MediaSetup>,
    #[serde(skip)]
    pub(crate) watch_memory: bool,
}

/// By the paths on the runner's device.
#[derive(Clone, Serialize)]
pub(crate) struct MediaSetup {
    pub(crate) projector: String,
    pub(crate) path: String,
    /// As many as llama.cpp makes of it on the host.
    pub(crate) tokens: u32,
}

impl Setup {
    /// With the engine's own choice of every setting.
    pub(crate) fn plain(spec: LoadSpec) -> Self {
        Self {
            spec,
            settings: Settings::default(),
            drafting: None,
            media: None,
            watch_memory: false,
        }
    }

    pub(crate) fn is_on_cpu(&self) -> bool {
        self.spec.backend == Backend::cpu()
    }

    pub(crate) fn load(
        &self,
        session: &mut Session,
        waiting: &mut dyn FnMut(),
    ) -> Result<(Loaded, LoadedDetails), Failure> {
        let asked = LoadDetails {
            settings: self.settings.clone(),
            drafting: self.drafting.clone(),
            projector: self.media.as_ref().map(|media| media.projector.clone()),
            watch_memory: self.watch_memory,
        };
        let Detailed { core, mut details } = session.load(&self.spec, &asked, waiting)?;
        let Event::Loaded(loaded) = core else { return Err(wrong_event("load")) };
        self.accept(&loaded.placement.backend, &details)?;
        if let Some(MediaSetup { path, tokens, .. }) = &self.media {
            let found = answers::open_media(session, path, waiting)?.tokens;
            if found != *tokens {
                return Err(Failure::failed(format!(
                    "expected the file to make {tokens} tokens, but the runner made {found}"
                )));
            }
        }
        details.evidence.take_if(|_| self.is_on_cpu());
        Ok((loaded, details))
    }

    fn accept(&self, used: &Backend, details: &LoadedDetails) -> Result<(), Failure> {
        let asked = &self.spec.backend;
        if asked != used {
            return Err(Failure::failed(format!("asked for {asked}, but the engine used {used}")));
        }
        let obeyed = details.settings.chosen();
        if let Some((name, _)) = self.settings.chosen().iter().find(|it| !obeyed.contains(it)) {
            return Err(Failure::unsupported(format!("this runner ignores the {name} setting")));
        }
        if self.drafting.is_some() && details.draft_method.is_none() {
            return Err(Failure::unsupported("this runner can't speculate"));
        }
        if self.media.is_some() && !details.projector {
            return Err(Failure::unsupported("this runner takes no images or audio"));
        }
        accept_place(asked, details.evidence.as_ref())
    }
}

pub(crate) fn accept_place(asked: &Backend, evidence: Option<&Evidence>) -> Result<(), Failure> {
    let Some(evidence) = evidence else { return Ok(()) };
    let (device, on_cpu) = (&evidence.device, *asked == Backend::cpu());
    match evidence.share() {
        Some(share) if share > 0.0 && on_cpu => {
            Err(Failure::failed(format!("asked for cpu, but the engine put work on {device}")))
        }
        Some(0.0) if !on_cpu => Err(Failure::failed(format!(
            "asked for {asked}, but the engine fell back to the CPU: none of the work is on \
                 {device}; try a model in q4_0, which accelerators cover best"
        ))),
        _ => Ok(()),
    }
}

/// Rounds are pooled, so each must have run where the cell's record says.
pub(crate) fn same_place(cell: Option<&Evidence>, round: Option<&Evidence>) -> Result<(), Failure> {
    let place = |evidence: Option<&Evidence>| match evidence.map(|it| (&it.device, it.share())) {
        Some((device, Some(share))) => format!("{:.1}% on {device}", 100.0 * share),
        _ => "unproved".into(),
    };
    let (before, now) = (place(cell), place(round));
    if before == now {
        return Ok(());
    }
    Err(Failure::failed(format!(
        "the work moved between rounds: it was {before}, and is now {now}"
    )))
}
