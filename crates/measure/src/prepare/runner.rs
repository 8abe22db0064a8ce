//! A cell that has a runner.

use std::sync::Arc;

use anyhow::Result;
use pocketbench_device::Stop;
use pocketbench_models::{Model, ModelFile};
use pocketbench_protocol::{Bytes, Drafting, Failure, KvType, LoadSpec, ModelFormat, PromptText};
use pocketbench_results::{Bandwidth, Cell, Drafter, MemoryNeed, Quality, Speculation, ToShip};

use super::limits;
use super::memo::Memo;
use super::preparer::Preparer;
use super::probe::{Probes, size_of};
use super::workload::{self, Reading};
use crate::answers::Task;
use crate::check::{AnswerCheck, Text, quantised_cache};
use crate::executor::{LEAST_WEIGHTS, RunnerExecutor, filling};
use crate::host::pairs;
use crate::managed::{Input, Role};
use crate::prompts::plain_text;
use crate::quality::Expectations;
use crate::setup::Setup;
use crate::{
    CellSpec, ManagedDevice, MediaRequest, ModelRequest, Prompts, WorkloadSpec, default_threads,
};

pub(super) struct RunnerCells<'a> {
    preparer: &'a Preparer,
    pub probes: Probes<'a>,
    readings: Memo<(ModelRequest, Option<MediaRequest>, Arc<Prompts>), Arc<Reading>>,
    contexts: Memo<(ModelRequest, WorkloadSpec), (u32, Estimates)>,
    /// By whether the runner takes text.
    tasks: Memo<(ModelRequest, WorkloadSpec, bool), Arc<[Task]>>,
    fillings: Memo<(ModelRequest, u32), PromptText>,
    /// By the formats that an engine reads, and the context.
    converted: Memo<(ModelRequest, Vec<ModelFormat>, u32), Result<Model, Failure>>,
    checks: Memo<CheckKey, Arc<AnswerCheck>>,
    /// What a device must hold for the cells so far, in the groups that are installed together.
    pub files: Vec<Vec<ModelFile>>,
}

/// With whether the model is converted and the runner takes text, and the type of its cache.
type CheckKey = (ModelRequest, WorkloadSpec, [bool; 2], Option<KvType>);

/// From the model's header, where that tells: the memory that it needs, and the weights that one
/// token reads.
type Estimates = (Option<MemoryNeed>, Option<Bytes>);

impl<'a> RunnerCells<'a> {
    pub(super) fn new(preparer: &'a Preparer) -> Self {
        Self {
            preparer,
            probes: Probes::new(preparer),
            readings: Memo::default(),
            contexts: Memo::default(),
            tasks: Memo::default(),
            fillings: Memo::default(),
            converted: Memo::default(),
            checks: Memo::default(),
            files: Vec::new(),
        }
    }

    /// Fills in `cell`. The error of one that can't run is a [`Failure`], and nothing is converted for it.
    pub(super) fn prepare(
        &mut self,
        spec: &CellSpec,
        request: &ModelRequest,
        cell: &mut Cell,
        device: &mut ManagedDevice,
    ) -> Result<RunnerExecutor> {
        let (preparer, asked) = (self.preparer, &spec.workload);
        let (host, prepared, drafter) =
            (&preparer.host, preparer.model(request)?, preparer.companion(spec.drafter())?);
        let (own, work) = (&prepared.model, || (request.clone(), asked.clone()));
        let probe = self.probes.of(spec, device)?;
        let reading = self
            .readings
            .get((request.clone(), asked.media.clone(), asked.prompts.clone()), || {
                preparer.read(&prepared, asked).map(Arc::new)
            })?;

        cell.workload = workload::cases(&reading.lengths, asked);
        let (context, (need, weights_per_token)) = self.contexts.get(work(), || {
            let context = workload::context(&own.name, own.trained_context, &cell.workload, asked)?;
            Ok((context, (prepared.memory_need(context), own.weights_per_token().ok())))
        })?;
        (cell.context, cell.media) = (Some(context), reading.media.clone());
        cell.runner = probe.as_ref().ok().map(|probe| probe.hello.engine.clone());
        cell.speculation = spec.draft.as_ref().map(|draft| Speculation {
            drafter: drafter.clone().map(|Model { name, quant, info, .. }| Drafter {
                model: name,
                quant,
                weights: info,
            }),
            draft_tokens: draft.tokens,
            sized_prompts: matches!(*asked.prompts, Prompts::Sized(_)),
            ..Speculation::default()
        });
        cell.memory_need = need.map(|own| {
            whole_need(
                own,
                drafter.as_ref().and_then(|drafter| drafter.memory_need(context).ok()),
                cell,
            )
        });
        name_model(cell, own);

        limits::admit(spec, own, cell.runner.as_ref().map_or(&[], |runner| &runner.kernels))?;
        let probe = probe?;
        let info = &probe.hello.engine;
        // An accelerator has a runner of its own, so the plain one's refusal isn't the whole story.
        info.offers(&spec.backend).map_err(|failure| {
            Failure::unsupported(format!(
                "{failure}: if the engine has it, `pocketbench build {} --backend {}` makes a runner that does",
                info.name, spec.backend
            ))
        })?;
        let (prompts, attachment) = reading.tokens.as_ref().map_err(Failure::clone)?;
        let as_text = info.takes_text;
        let tasks_at = |depth| {
            self.tasks.get(
                (request.clone(), WorkloadSpec { depth, ..asked.clone() }, as_text),
                || {
                    let earlier = plain_text(&prepared, host, depth)?;
                    let prompts = prompts.iter().map(|prompt| prompt.after(&earlier));
                    let mut tasks = Vec::from_iter(
                        prompts.map(|prompt| prompt.task(attachment.as_ref(), asked.gen_tokens)),
                    );
                    if as_text {
                        let requests = tasks.iter_mut().map(|task| &mut task.request);
                        asked.prompts.spell(requests, depth > 0, &prepared, host)?;
                    }
                    Ok(tasks.into())
                },
            )
        };
        let convert = |context| {
            self.converted.get((request.clone(), info.formats.clone(), context), || {
                host.check_unchanged(&own.files)?;
                Stop::apart(prepared.for_engine(&host.store, info, context))
            })
        };
        let model = convert(context)??;
        let tasks = tasks_at(asked.depth)?;
        cell.screening = preparer.screening(spec, request)?;
        // Its window may need another conversion than the cases' context.
        let test = match preparer.quality_test(spec, request, &reading, as_text)? {
            Some(Ok(test)) => Some(convert(test.context())?.map(|model| (test, model))),
            other => other.and_then(Result::err).map(Err),
        };

        let (is_converted, cache) =
            (model.info.format != own.info.format, quantised_cache(&spec.settings));
        let check = || {
            if as_text {
                return AnswerCheck::of_text(host.clone(), &prepared, context, &tasks)
                    .map(Arc::new);
            }
            // Rounding weights can cost as much as a fault does, so the reference has the rounded ones too.
            let rounded = if is_converted {
                pocketbench_onnx::requantised_gguf(&host.store, own)?
            } else {
                None
            };
            let text = Text::new(&prepared, host, &tasks, attachment.as_ref())?;
            AnswerCheck::new(
                host.clone(),
                rounded.unwrap_or_else(|| own.clone()),
                context,
                text,
                cache,
            )
            .map(Arc::new)
        };
        let check = spec
            .checks_answers
            .then(|| {
                self.checks
                    .get((request.clone(), asked.clone(), [is_converted, as_text], cache), check)
            })
            .transpose()?;
        name_model(cell, &model);

        let carried = drafter.iter().chain([&model]).flat_map(|model| &model.files);
        let carried = carried.chain(attachment.iter().map(|attachment| &attachment.projector.file));
        let model_bytes = size_of(carried.map(|file| file.path.as_path()))?;
        cell.to_ship = Some(ToShip { library_bytes: probe.bytes, model_bytes });

        let (place, mut inputs) = (device.device, probe.inputs.clone());
        let mut locate = |role, files: &[ModelFile]| {
            let paths = place.locate_model(&pairs(files))?;
            inputs.extend(Input::all(role, &paths, files.iter().map(|file| &file.sha256)));
            self.files
                .extend((!self.files.iter().any(|known| known == files)).then(|| files.to_vec()));
            anyhow::Ok(paths)
        };
        let threads = spec.threads.unwrap_or(default_threads(place.cores()));
        let mut setup = Setup::plain(LoadSpec::new(
            &locate(Role::Model, &model.files)?,
            spec.backend.clone(),
            threads,
            context,
        ));
        setup.spec.settings = spec.settings.clone();
        if probe.hello.keeps_files {
            let key = (model.sha256(), Input::hashes(&probe.inputs, Role::Runner), &spec.backend);
            setup.spec.cache_folder =
                Some(host.cache.engine_folder(&key, place, &setup.spec.model)?);
        }
        let quality = match test {
            Some(Ok((test, tested))) => {
                let files = match tested.files == model.files {
                    true => setup.spec.files().into_iter().cloned().collect(),
                    false => locate(Role::Model, &tested.files)?,
                };
                let load = LoadSpec::new(&files, spec.backend.clone(), threads, test.context());
                let LoadSpec { settings, cache_folder, .. } = setup.spec.clone();
                Some((test, Setup::plain(LoadSpec { settings, cache_folder, ..load })))
            }
            Some(Err(failure)) => {
                cell.quality = Some(Quality::lacking(&failure.message));
                None
            }
            None => None,
        };
        setup.spec.keeps_cache = tasks.iter().any(|task| task.request.cached_tokens > 0);
        if let Some(draft) = &spec.draft {
            let mut files = drafter
                .map_or(Ok(Vec::new()), |drafter| locate(Role::Drafter, &drafter.files))?
                .into_iter();
            setup.spec.drafting = Some(Drafting {
                model: files.next(),
                companions: files.collect(),
                tokens: draft.tokens,
            });
        }
        attachment.iter().try_for_each(|attachment| attachment.add_to(&mut setup, &mut locate))?;

        let filling =
            || self.fillings.get((request.clone(), context), || filling(&prepared, host, context));
        Ok(RunnerExecutor {
            filling: (as_text && probe.hello.fills_context).then(filling).transpose()?,
            runner: probe.runner.with(spec.launch.clone()),
            fills_context: probe.hello.fills_context,
            traffic: weights_per_token.and_then(|weights| traffic(cell, weights)),
            setup,
            tasks,
            check,
            quality,
            expectations: Expectations::new(host, &prepared, prompts, &tasks_at(0)?),
            inputs,
            model_files: model.files.clone(),
        })
    }
}

pub(super) fn name_model(cell: &mut Cell, model: &Model) {
    let quant = Some(model.quant.clone()).filter(|quant| !quant.is_empty());
    (cell.model, cell.quant, cell.weights) = (model.name.clone(), quant, model.info.clone());
}

/// With the cell's drafter and projector, and its type of cache.
fn whole_need(own: MemoryNeed, drafter: Option<MemoryNeed>, cell: &Cell) -> MemoryNeed {
    let both = |part: fn(&MemoryNeed) -> Bytes| {
        part(&own).0.saturating_add(part(&drafter.unwrap_or_default()).0)
    };
    let projector = cell.projector().map_or(0, |projector| projector.bytes.0);
    // A model's own estimate is for an f16 cache.
    let cache = both(|need| need.kv_cache_bytes);
    let blocks = cache / KvType::F16.block_bytes();
    MemoryNeed {
        weights_bytes: Bytes(both(|need| need.weights_bytes).saturating_add(projector)),
        repack_bytes: Bytes(both(|need| need.repack_bytes)),
        kv_cache_bytes: Bytes(
            cell.settings.kv_type.map_or(cache, |kind| blocks.saturating_mul(kind.block_bytes())),
        ),
    }
}

/// What a decode step reads. `None` where memory's rate is not the limit, or not the one that the
/// CPU's threads see.
fn traffic(cell: &Cell, weights_bytes: Bytes) -> Option<Bandwidth> {
    let applies =
        cell.backend.is_cpu() && cell.speculation.is_none() && weights_bytes >= LEAST_WEIGHTS;
    let kv_bytes_per_token =
        Bytes(cell.memory_need?.kv_cache_bytes.0.checked_div(cell.context?.into())?);
    applies.then(|| Bandwidth { weights_bytes, kv_bytes_per_token, ..Bandwidth::default() })
}
