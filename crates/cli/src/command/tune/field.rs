//! From `tune`'s options to its models and routes.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use itertools::{Itertools, iproduct};
use pocketbench_device::Clock;
use pocketbench_measure::{
    CellSpec, ManagedDevice, ModelRequest, ModelSource, ModelSpec, PreparedModel, Preparer,
    Prompts, WorkloadSpec,
};
use pocketbench_models::Store;
use pocketbench_protocol::{Backend, Engine, Settings};
use pocketbench_tune::{Goal, Offer, Route, Shortlist, Space, cases};

use super::Args;

/// A device's cores, and their clocks.
type Cores = (u32, Vec<Clock>);

/// A cell on the reference engine for each model and quantisation.
pub(super) fn models(args: &Args, store: &Store) -> Result<Vec<CellSpec>> {
    let usual = || Prompts::of_lengths(cases::prompt_tokens(args.goal));
    let prompts = Arc::new(args.workload.prompts()?.map_or_else(usual, Ok)?);
    let (depth, context) = args.workload.only_setting()?;
    let gen_tokens = args.gen_tokens.unwrap_or(cases::GEN_TOKENS);
    let workload = WorkloadSpec { gen_tokens, context, depth, media: None, prompts };
    let wants_quality = args.weights.wants_quality(args.limits.limits().max_kl.is_some());
    let cell = |source: ModelSource| {
        ensure!(
            source.gguf().is_some(),
            "tune chooses among the quantisations and engines of a GGUF or a checkpoint: compare an \
             ONNX export's or a bundle's settings with `pocketbench run`"
        );
        let quality = wants_quality.then(|| args.weights.quality_of(&source, store)).transpose()?;
        let (engine, model) =
            (pocketbench_manifest::reference().clone(), ModelRequest::text_only(source));
        let plain = CellSpec::new(engine, Backend::cpu(), ModelSpec::Ours(model), workload.clone());
        Ok(CellSpec { quality, ignores_memory: args.ignore_memory, ..plain })
    };
    args.weights.sources(&args.model_names(), store)?.into_iter().map(cell).collect()
}

/// As it is, or converted. An outside runner may.
pub(super) fn takes_gguf(engine: &Engine) -> bool {
    pocketbench_manifest::own_format(engine).is_none()
}

/// Each model on each engine, with each type of cache that would be tried.
pub(super) fn outline(models: &[CellSpec], engines: &[Engine]) -> Vec<CellSpec> {
    let cells = iproduct!(models, engines).flat_map(|(model, engine)| {
        let caches = Offer::settings_of(engine).into_iter().filter(|own| own.kv_type.is_some());
        let all = [Settings::default()].into_iter().chain(caches);
        all.map(|settings| CellSpec { engine: engine.clone(), settings, ..model.clone() })
    });
    cells.collect()
}

/// Refuses a device that can't serve the goal.
pub(super) fn cores(device: &mut ManagedDevice, goal: Goal) -> Result<Cores> {
    let inventory = device.retry(|device, _| device.inventory())?;
    if goal == Goal::Energy {
        cases::require_gauge(inventory.as_ref())?;
    }
    Ok((device.device.cores(), inventory.map(|seen| seen.vitals.clocks).unwrap_or_default()))
}

/// Speeds are compared only within one model, so each may have its own length.
pub(super) fn lengthen_for_energy(
    args: &Args,
    models: &mut [CellSpec],
    preparer: &Preparer,
) -> Result<()> {
    for spec in models.iter_mut().filter(|_| args.goal == Goal::Energy && args.gen_tokens.is_none())
    {
        let WorkloadSpec { prompts, context, .. } = &spec.workload;
        let longest =
            prompts.likely_lengths().into_iter().max().unwrap_or(0) + spec.workload.most_cached();
        let room = context
            .map_or(u32::MAX, |tokens| tokens.saturating_sub(longest))
            .max(cases::GEN_TOKENS);
        spec.workload.gen_tokens =
            cases::gen_tokens_for_energy(&prepared(spec, preparer)?.model, longest).min(room);
    }
    Ok(())
}

/// `cores` are those of the `devices`.
pub(super) fn routes(
    args: &Args,
    mut engines: Vec<Engine>,
    shortlist: &Shortlist,
    cores: &[Cores],
    preparer: &Preparer,
    devices: &mut [ManagedDevice],
) -> Result<Vec<Route>> {
    if args.engine.iter().any(Engine::is_all) {
        // A phone may have a runner that was never built for this machine.
        engines
            .extend(pocketbench_manifest::engines().filter(|engine| takes_gguf(engine)).cloned());
    }
    pocketbench_manifest::sort(&mut engines);
    engines.dedup();
    let offers = Offer::all(&engines, preparer, devices)?;
    ensure!(
        !offers.is_empty(),
        "none of those engines has a runner for this device: build one with `pocketbench build ENGINE \
         --device DEVICE`"
    );
    let models = shortlist.kept.iter().map(|(spec, found)| {
        let space = Space::new(cores, &prepared(spec, preparer)?.model);
        anyhow::Ok((space.specs(spec, &offers), found))
    });
    Route::prepare(models.try_collect()?, preparer, devices)
}

fn prepared(spec: &CellSpec, preparer: &Preparer) -> Result<Arc<PreparedModel>> {
    preparer.model(spec.model.ours().context("tune takes only models of its own")?)
}
