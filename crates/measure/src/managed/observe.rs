//! Cooling down before a case, and the conditions during it.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use pocketbench_device::{AllowedCores, Lease, Reading, Stop, Vitals, Watch, WorkLimits};
use pocketbench_manifest::Processor;
use pocketbench_protocol::{Nanos, Trace};
use pocketbench_results::{Conditions, Gauge, Timed};

use super::WaitLimits;
use super::cooling::{Cooling, Delay, Outcome, Subject};
use super::idle::{self, IdleDraw};
use super::state::{Load, State};

/// Beyond this, time that the runner's clock missed is more than a cache's reset or a slow link. It
/// is also a gauge's lag, so readings could fall into the wrong phase.
const MOST_UNCLOCKED: Duration = Duration::from_secs(2);

const STALLED: &str = "the device slept, or its link stalled, during the case: keep its screen on";

/// Often enough for Ctrl-C to feel instant.
const TICK: Duration = Duration::from_millis(50);

/// Ties a runner's clock to ours.
pub(crate) struct Clocked {
    length: Nanos,
    prefill: Nanos,
    /// What the runner spent warming up first.
    lead: Nanos,
    answered: Instant,
}

impl Clocked {
    /// For a trace that has only just arrived.
    pub(crate) fn now(trace: &Trace, lead: Nanos) -> Self {
        Self {
            lead,
            prefill: trace.prefill_ns,
            length: trace.token_ns.last().copied().unwrap_or_default(),
            answered: Instant::now(),
        }
    }

    /// For work that has no clock of its own, and has only just ended.
    pub(crate) fn since(started: Instant) -> Self {
        Self {
            length: started.elapsed().into(),
            prefill: Nanos(0),
            lead: Nanos(0),
            answered: Instant::now(),
        }
    }
}

/// A device's sensors, and what they have shown so far.
pub(super) struct Observer {
    pub(super) lease: Lease,
    pub(super) cooling: Cooling,
    pub(super) latest: Vitals,
    began: Instant,
    /// The cooling time that samples have recorded.
    recorded: Duration,
    /// The cores that the system gave the latest runner, if it chose them itself.
    allowed: Vec<u32>,
    idle: IdleDraw,
}

/// An [`Observer`]'s device, while it waits for one cell.
struct Waiting<'a> {
    lease: &'a mut Lease,
    latest: &'a mut Vitals,
    state: &'a dyn Fn(&Vitals) -> (Duration, State),
    limits: &'a WorkLimits,
    tell: &'a mut dyn FnMut(&Delay),
}

impl Subject for Waiting<'_> {
    fn read(&mut self) -> Result<(Duration, State)> {
        *self.latest = self.lease.vitals()?;
        Ok((self.state)(self.latest))
    }

    fn pause(&mut self, span: Duration, delay: &Delay) -> Result<()> {
        (self.tell)(delay);
        rest(span, self.limits)
    }
}

impl Observer {
    pub(super) fn new(mut lease: Lease, waits: WaitLimits) -> Result<Self> {
        let latest = lease.vitals()?;
        Ok(Self {
            idle: IdleDraw::new(latest.draw.filter(|_| latest.power.plugged == Some(false))),
            cooling: Cooling::new(waits.cooldown, waits.cooldown_budget),
            began: Instant::now(),
            recorded: Duration::ZERO,
            allowed: Vec::new(),
            lease,
            latest,
        })
    }

    /// Also says whether the device is now at rest. `tell` hears of each reading that means waiting.
    pub(super) fn cool(
        &mut self,
        load: &Load,
        ceiling: Option<f64>,
        limits: &WorkLimits,
        tell: &mut dyn FnMut(&Delay),
    ) -> Result<(Outcome, bool)> {
        let Self { lease, cooling, latest, began, allowed, .. } = self;
        let state = &|vitals: &Vitals| (began.elapsed(), State::new(vitals, load, allowed));
        let (outcome, state) =
            cooling.wait(&mut Waiting { lease, latest, state, limits, tell }, ceiling)?;
        Ok((outcome, cooling.gate.is_rested(&state, ceiling)))
    }

    /// To be called with no runner on the device: an engine whose threads spin would raise idle, and
    /// so lower its own energy.
    pub(super) fn read_idle_draw(&mut self, limits: &WorkLimits) -> Result<()> {
        self.idle.restart();
        while self.gauge(&self.latest).is_ok() {
            let what = Watch::Heat { gauge: true, accelerators: false };
            let (rested, readings) =
                self.lease.watch(what, &limits.interrupted, || rest(idle::WINDOW, limits));
            rested?;
            if self
                .idle
                .settles_with(readings.iter().filter_map(|reading| reading.vitals.draw).collect())
            {
                break;
            }
        }
        Ok(())
    }

    /// Runs a case straight after [`cool`](Self::cool). A case that finished is never given up, even if
    /// the connection drops before the last reading.
    pub(super) fn observe(
        &mut self,
        load: &Load,
        cooled: bool,
        limits: &WorkLimits,
        case: impl FnOnce() -> Result<Clocked, Stop>,
    ) -> Result<Conditions, Stop> {
        let before = self.latest.clone();
        let what = Watch::Heat {
            gauge: self.gauge(&before).is_ok(),
            accelerators: load.processor != Processor::Cpu,
        };
        let sent = Instant::now();
        let (result, during) = self.lease.watch(what, &limits.interrupted, case);
        let Clocked { length, prefill, lead, answered } = result?;
        self.cooling.worked += sent.elapsed();
        let after = self.lease.vitals().unwrap_or_default();
        let ended = Instant::now();
        let AllowedCores { cpus, cpuset } = self.lease.runners_cores().unwrap_or_default();
        if load.cpus.is_empty() {
            self.allowed.clone_from(&cpus);
        }
        let state = |vitals: &Vitals| State::new(vitals, load, &self.allowed);
        for (at, vitals) in
            during.iter().map(|read| (read.at, &read.vitals)).chain([(ended, &after)])
        {
            self.cooling.gate.see(at.saturating_duration_since(self.began), &state(vitals));
        }

        // The runner clears its cache before it starts its clock, but answers as soon as it stops it.
        let submitted =
            answered.checked_sub(Duration::from_nanos(length.0)).unwrap_or(sent).max(sent);
        let since = |at: Instant| Nanos::from(at.saturating_duration_since(submitted));
        let during = during.iter().map(|Reading { at, vitals, .. }| (since(*at), vitals));
        let mut timeline: Vec<_> = [(Nanos(0), &before)].into_iter().chain(during).collect();

        let stalled =
            submitted - sent > MOST_UNCLOCKED.saturating_add(Duration::from_nanos(lead.0));
        let gauge = self.gauge(&before).and_then(|_| self.gauge(&after));
        let gauge = gauge
            .and_then(|source| if stalled { Err(STALLED.into()) } else { Ok(source) })
            .map(|source| Gauge {
                source: source.into(),
                idle: self.idle.readings().to_vec(),
                readings: timed(&timeline, |vitals| vitals.draw),
            });
        timeline.push((since(ended), &after));
        let (gate, waited) = (&mut self.cooling.gate, self.cooling.waited);
        let states = Vec::from_iter(timeline.iter().map(|(_, vitals)| state(vitals)));
        gate.see_case(&states);
        let conditions = Conditions {
            waited_ns: (waited - std::mem::replace(&mut self.recorded, waited)).into(),
            hot_start: !cooled,
            throttled: gate
                .was_throttled(&states, timeline.partition_point(|(at, _)| *at <= prefill)),
            stalled,
            idle: gate.idle(&state(&before)),
            heat: timed(&timeline, |vitals| {
                Some(state(vitals).heat).filter(|heat| *heat != Default::default())
            }),
            before: before.power,
            after: after.power,
            allowed_cpus: cpus,
            cpuset,
            no_gauge: gauge.as_ref().err().cloned(),
            gauge: gauge.ok(),
        };
        Ok(conditions)
    }

    /// A battery's gauge gives its net flow, which is the device's use only when nothing feeds it.
    fn gauge(&self, vitals: &Vitals) -> Result<&'static str, String> {
        match vitals.power.plugged {
            Some(false) => self.lease.gauge(),
            Some(true) => Err("the device was plugged in: unplug it, and use wireless adb".into()),
            None => self
                .lease
                .gauge()
                .and(Err("the device didn't say whether it was plugged in".into())),
        }
    }
}

fn timed<T>(timeline: &[(Nanos, &Vitals)], part: impl Fn(&Vitals) -> Option<T>) -> Vec<Timed<T>> {
    timeline
        .iter()
        .filter_map(|&(at_ns, vitals)| Some(Timed { at_ns, value: part(vitals)? }))
        .collect()
}

fn rest(span: Duration, limits: &WorkLimits) -> Result<()> {
    let start = Instant::now();
    while let Some(left) = span.checked_sub(start.elapsed()) {
        limits.check()?;
        thread::sleep(left.min(TICK));
    }
    Ok(())
}
