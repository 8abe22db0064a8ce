//! Has a runner load a model, and accepts that only if it did so as it was asked.

use pocketbench_device::Session;
use pocketbench_protocol::{
    Backend, Event, Evidence, Failure, LoadDetails, LoadSpec, Loaded, LoadedDetails, Settings,
};
use serde::Serialize;

use crate::answers::wrong_event;

#[derive(Clone, Serialize)]
pub(crate) struct Setup {
    pub(crate) spec: LoadSpec,
    pub(crate) settings: Settings,
}

impl Setup {
    /// With the engine's own choice of every setting.
    pub(crate) fn plain(spec: LoadSpec) -> Self {
        Self { spec, settings: Settings::default() }
    }

    pub(crate) fn is_on_cpu(&self) -> bool {
        self.spec.backend == Backend::cpu()
    }

    pub(crate) fn load(
        &self,
        session: &mut Session,
        waiting: &mut dyn FnMut(),
    ) -> Result<(Loaded, Option<Evidence>), Failure> {
        let asked = LoadDetails { settings: self.settings.clone(), ..LoadDetails::default() };
        let answer = session.load(&self.spec, &asked, waiting)?;
        let Event::Loaded(loaded) = answer.core else { return Err(wrong_event("load")) };
        self.accept(&loaded.placement.backend, &answer.details)?;
        Ok((loaded, answer.details.evidence.filter(|_| !self.is_on_cpu())))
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
        let Some(evidence) = &details.evidence else { return Ok(()) };
        let device = &evidence.device;
        match evidence.share() {
            Some(share) if share > 0.0 && self.is_on_cpu() => {
                Err(Failure::failed(format!("asked for cpu, but the engine put work on {device}")))
            }
            Some(0.0) if !self.is_on_cpu() => Err(Failure::failed(format!(
                "asked for {asked}, but the engine fell back to the CPU: none of the work is on \
                 {device}; try a model in q4_0, which accelerators cover best"
            ))),
            _ => Ok(()),
        }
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
