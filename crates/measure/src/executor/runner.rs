//! The answer check and the rounds of a cell that has a runner.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use pocketbench_device::{Contention, Runner, Session, Stop};
use pocketbench_models::ModelFile;
use pocketbench_protocol::{Failure, FailureKind, Generated, Loaded, PromptText, TokenId};
use pocketbench_results::{Bandwidth, Cell, Check, Fidelity, Round, Sample, Verdict};
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::contract::Begun;
use super::{bandwidth, lead_in, working_set};
use crate::answers::Task;
use crate::check::{AnswerCheck, fidelity, unchecked};
use crate::executor::Executor;
use crate::executor::contract::{NO_CASE, WARMUP_TOKENS};
use crate::managed::{Clocked, Input, Role};
use crate::progress::warn_of;
use crate::quality::{Expectations, QualityTest};
use crate::setup::Setup;
use crate::{Identity, ManagedDevice, Progress, Slot, answers, control_for, setup};

/// Threads spin for each other at every layer, so a loss of 4% slowed llama.cpp by a quarter. An idle
/// machine takes under 1%.
const DISTURBING_SHARE: f64 = 0.03;

/// Less is a time slice or two of the system's own work, or a tick of its coarse count of stolen time.
const DISTURBING_TIME: Duration = Duration::from_millis(30);

/// Enough for a speed to within a tenth.
const GLANCE_TOKENS: u32 = 12;

pub(crate) struct RunnerExecutor {
    pub runner: Runner,
    pub setup: Setup,
    /// One for each case.
    pub tasks: Arc<[Task]>,
    /// `None` if the answer check is off.
    pub check: Option<Arc<AnswerCheck>>,
    /// With the load that has room for its text.
    pub quality: Option<(Arc<QualityTest>, Setup)>,
    pub expectations: Option<Expectations>,
    pub inputs: Vec<Input>,
    pub model_files: Vec<ModelFile>,
    /// What a decode step reads, if the rate of reading is to be measured beside it.
    pub traffic: Option<Bandwidth>,
    /// The runner can show its working set.
    pub fills_context: bool,
    /// What it is given for that, if it takes text.
    pub filling: Option<PromptText>,
}

impl Executor for RunnerExecutor {
    fn inputs(&self) -> &[Input] {
        &self.inputs
    }

    fn model_files(&self) -> &[ModelFile] {
        &self.model_files
    }

    fn identity(&self, system: &str) -> Identity {
        let prompts = Vec::from_iter(self.tasks.iter().map(|task| &task.request.prompt_ids));
        let runner = Input::hashes(&self.inputs, Role::Runner);
        let test = self.quality.as_ref().map(|(test, _)| test.identity());
        match (test, self.expectations.as_ref().map(Expectations::patterns)) {
            (None, None) => Identity::new(&runner, Some(&prompts), system),
            yardsticks => Identity::new(&runner, Some(&(prompts, yardsticks)), system),
        }
    }

    fn check(
        &self,
        cell: &mut Cell,
        device: &mut ManagedDevice,
        progress: &dyn Progress,
    ) -> Result<Check, Stop> {
        if cell.cold && cell.first_start.is_none() {
            progress.step(cell, "first start", true);
            cell.first_start = self.start_cold(true, cell, device)?;
        }
        cell.bandwidth = self.bandwidth(cell, device, progress)?;
        let mut check = self.examine(cell, device, progress)?;
        if self.check.is_some() && cell.speculation.is_some() && check.verdict != Verdict::Wrong {
            progress.step(cell, "comparison with plain decoding", true);
            let found = self.compare_with_plain(device)?;
            cell.speculation.iter_mut().for_each(|speculation| speculation.fidelity = found);
            check = found.into_iter().fold(check, fidelity::judge);
        }
        if check.verdict != Verdict::Wrong {
            if self.fills_context {
                self.fill_context(cell, device, progress)?;
            }
            self.measure_quality(cell, device, progress)?;
        }
        Ok(check)
    }

    /// The most new tokens that a case has, with none cached. The first try is the second's warm-up.
    fn glance(&self, cell: &Cell, device: &mut ManagedDevice) -> Result<Option<Sample>, Stop> {
        let widest = self.tasks.iter().max_by_key(|task| task.prompt_tokens());
        let mut task = widest.ok_or(Failure::failed(NO_CASE))?.cut_to(GLANCE_TOKENS);
        task.request = task.request.only_new();
        let busy_cores = self.busy_cores(cell, device);
        self.in_process(device, |mut session| {
            self.setup.load(&mut session)?;
            answers::generate(&mut session, &task.cut_to(WARMUP_TOKENS))?;
            let contention = session.contention();
            let Generated { trace, memory, paging, .. } = answers::generate(&mut session, &task)?;
            let disturbed = disturbance(contention, busy_cores);
            Ok(Some(Sample { trace, memory, paging, disturbed, ..Sample::default() }))
        })
    }

    /// A fresh runner process loads the model and warms up.
    fn begin_round<'a, 'd: 'a>(
        &'a self,
        cell: &'a Cell,
        round: u32,
        device: &mut ManagedDevice<'d>,
        cool: &dyn Fn(&mut ManagedDevice) -> Result<bool, Stop>,
    ) -> Result<Begun<'a>, Stop> {
        let mut cold_start = None;
        if cell.cold {
            cool(device)?;
            cold_start = self.start_cold(false, cell, device)?;
        }
        // The load is timed too.
        cool(device)?;
        device.read_idle_draw()?;
        let available_bytes = device.available()?;
        let (mut session, record, warmup) = self.in_process(device, |mut session| {
            let Loaded { load_ns, placement, evidence, .. } = self.setup.load(&mut session)?;
            setup::same_place(cell.evidence.as_ref(), evidence.as_ref())?;
            let warmup = answers::generate(&mut session, &self.warmup()?)?.trace;
            let warmup_ns = warmup.token_ns.last().copied().unwrap_or_default();
            Ok((
                session,
                Round { key: cell.key.clone(), round, load_ns, warmup_ns, placement, cold_start },
                warmup,
            ))
        })?;

        // On the host, nothing comes between one case and the next.
        let longest = Task::longest(&self.tasks).filter(|_| device.device.serial().is_some());
        let lead_in = longest.map(|task| lead_in::requests(task, &warmup)).unwrap_or_default();
        let busy_cores = self.busy_cores(cell, device);
        let run = move |index: usize, sample: &mut Sample| {
            let (task, contention) = (&self.tasks[index], session.contention());
            let (lead, generated) =
                answers::generate_after(&mut session, lead_in::before(task, &lead_in), task)?;
            sample.disturbed = disturbance(contention, busy_cores);
            sample.output_hash = hash(&answers::output(&generated));
            let Generated { trace, memory, paging, drafts, stages, .. } = generated;
            let clocked = Clocked::now(&trace, lead);
            if let Some(tokens) = control_for(task.request.gen_tokens, cell.speculation.is_some()) {
                sample.control = Some(answers::generate(&mut session, &task.cut_to(tokens))?.trace);
            }
            (sample.trace, sample.memory, sample.paging) = (trace, memory, paging);
            (sample.drafts, sample.stages) = (drafts, stages);
            Ok(clocked)
        };
        Ok(Begun { record: Some(record), available_bytes, run: Box::new(run) })
    }
}

impl RunnerExecutor {
    /// Each step has a process of its own, so that none can raise a round's peak memory or slow it.
    pub(super) fn in_process<T>(
        &self,
        managed: &mut ManagedDevice,
        work: impl FnOnce(Session) -> Result<T, Stop>,
    ) -> Result<T, Stop> {
        let device = managed.device;
        managed.guard(|limits| work(device.start(&self.runner, limits.clone())?))
    }

    /// As many as its threads can have.
    fn busy_cores(&self, cell: &Cell, device: &ManagedDevice) -> u32 {
        let held_to = u32::try_from(cell.launch.cpus.len()).ok().filter(|&cores| cores > 0);
        self.setup.spec.threads.min(held_to.unwrap_or(device.device.cores()))
    }

    pub(super) fn slot(
        &self,
        what: impl Serialize,
        device: &ManagedDevice,
    ) -> Result<Option<Slot>> {
        let runner = device.device.fingerprint(&self.runner);
        self.check.as_ref().map_or(Ok(None), |check| check.slot(what, runner, &self.setup))
    }

    /// One rate serves all the cells that have the same cores and threads, so that their shares compare.
    fn bandwidth(
        &self,
        cell: &Cell,
        device: &mut ManagedDevice,
        progress: &dyn Progress,
    ) -> Result<Option<Bandwidth>, Stop> {
        let Some(traffic) = self.traffic else { return Ok(None) };
        let layout @ (_, threads) = &(cell.launch.cpus.clone(), self.setup.spec.threads);
        if !device.read_rates.contains_key(layout) {
            device.cool(cell, "memory bandwidth", None, progress)?;
            let available = device.available()?;
            match self
                .in_process(device, |session| bandwidth::measure(session, *threads, available))
            {
                Ok(rate) => device.read_rates.extend(rate.map(|rate| (layout.clone(), rate))),
                // The cell is worth having without it, and its own steps will meet any lasting fault.
                Err(stop) => warn_of(cell, format_args!("no memory bandwidth: {stop}")),
            }
        }
        Ok(device
            .read_rates
            .get(layout)
            .map(|&rate| Bandwidth { read_bytes_per_s: rate, ..traffic }))
    }

    fn examine(
        &self,
        cell: &mut Cell,
        device: &mut ManagedDevice,
        progress: &dyn Progress,
    ) -> Result<Check, Stop> {
        let skipped = unchecked("--no-check was given");
        // An accelerator must still show its evidence, and a drafter its method.
        if self.check.is_none() && cell.backend.is_cpu() && cell.speculation.is_none() {
            return Ok(skipped);
        }
        let slot = self.slot("check", device)?;
        if let Some(check) = slot.as_ref().and_then(Slot::get) {
            cell.check_reused = true;
            return Ok(check);
        }
        progress.step(
            cell,
            if self.check.is_some() { "answer check" } else { "placement check" },
            true,
        );
        let mut setup = self.setup.clone();
        setup.spec.context =
            self.check.as_ref().map_or(setup.spec.context, |check| check.context());
        let check = self.in_process(device, |mut session| {
            let loaded = setup.load(&mut session)?;
            cell.evidence = loaded.evidence;
            cell.speculation
                .iter_mut()
                .for_each(|speculation| speculation.method = loaded.draft_method);
            self.check
                .as_ref()
                .map_or(Ok(skipped), |check| check.run(session, loaded.placement.deviations))
        })?;
        if let (Some(slot), Verdict::Agrees | Verdict::Deviation) = (slot, check.verdict) {
            slot.put(&check);
        }
        Ok(check)
    }

    /// Whether speculation generates what plain decoding does.
    fn compare_with_plain(&self, device: &mut ManagedDevice) -> Result<Option<Fidelity>, Stop> {
        let mut plain = self.setup.clone();
        plain.spec.drafting = None;
        let loaded = |setup: &Setup, mut session| setup.load(&mut session).map(|_| session);
        let outputs = self.in_process(device, |session| {
            fidelity::outputs(loaded(&self.setup, session)?, &self.tasks)
        });
        let found = outputs.and_then(|outputs| {
            self.in_process(device, |session| {
                fidelity::compare(loaded(&plain, session)?, &self.tasks, &outputs)
            })
        });
        // An outside runner may have no logits to give.
        Ok(unless_unsupported(found)?.flatten())
    }

    /// Finds the working set. A cell that fails here couldn't serve its context in an app either.
    fn fill_context(
        &self,
        cell: &mut Cell,
        device: &mut ManagedDevice,
        progress: &dyn Progress,
    ) -> Result<(), Stop> {
        let warmup = self.warmup()?;
        let slot = self.slot(("working set", warmup.tokens_in()), device)?;
        cell.short_of_memory = false;
        cell.working_set_bytes = slot.as_ref().and_then(Slot::get);
        if cell.working_set_bytes.is_some() {
            return Ok(());
        }
        progress.step(cell, "working set", true);
        let measured = self.in_process(device, |session| {
            working_set::measure(session, &self.setup, &warmup, self.filling.clone())
        });
        // If it is the cell that the runner can't do, its first round says so.
        let Some(found) = unless_unsupported(measured)? else { return Ok(()) };
        cell.short_of_memory = found.is_none();
        cell.working_set_bytes = found;
        if let (Some(slot), Some(bytes)) = (slot, found) {
            slot.put(&bytes);
        }
        Ok(())
    }

    /// The longest prompt, so that no timed case is the first to touch the engine's buffers.
    fn warmup(&self) -> Result<Task, Failure> {
        let longest = Task::longest(&self.tasks).ok_or(Failure::failed(NO_CASE))?;
        // With room for a whole draft, so that a batch of that size has been checked too.
        let draft = self.setup.spec.drafting.as_ref().map_or(0, |drafting| drafting.tokens);
        Ok(longest.cut_to(WARMUP_TOKENS + draft))
    }
}

/// The share of its cores' time that a runner has lost since `before`, if that spoils a sample.
fn disturbance(before: Option<Contention>, busy_cores: u32) -> Option<f64> {
    let lost = before?.lost(busy_cores)?;
    (lost.share > DISTURBING_SHARE && lost.time > DISTURBING_TIME).then_some(lost.share)
}

fn unless_unsupported<T>(result: Result<T, Stop>) -> Result<Option<T>, Stop> {
    match result {
        Err(Stop::Failed(Failure { kind: FailureKind::Unsupported, .. })) => Ok(None),
        other => other.map(Some),
    }
}

fn hash(ids: &[TokenId]) -> String {
    let bytes: Vec<u8> = ids.iter().flat_map(|id| id.to_le_bytes()).collect();
    hex::encode(&Sha256::digest(bytes)[..8])
}
