//! Cooling down before a case, and the conditions during it.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use pocketbench_device::{Lease, Reading, Stop, Vitals, Watch, WorkLimits};
use pocketbench_protocol::{Nanos, Trace};
use pocketbench_results::{Conditions, Gauge, Timed};

use super::gate::{Gate, State, Temperature};
use super::idle;
use super::idle::IdleDraw;

/// A reading starts processes on the device, so a long wait asks less and less often.
const SHORTEST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// Beyond this, time that the runner's clock missed is more than a cache's reset or a slow link. It
/// is also a gauge's lag, so readings could fall into the wrong phase.
const MOST_UNCLOCKED: Duration = Duration::from_secs(2);

const STALLED: &str = "the device slept, or its link stalled, during the case: keep its screen on";

/// Often enough for Ctrl-C to feel instant.
const TICK: Duration = Duration::from_millis(50);

/// Ties a runner's clock to ours.
pub(crate) struct Clocked {
    length: Nanos,
    answered: Instant,
}

impl Clocked {
    /// For a trace that has only just arrived.
    pub(crate) fn now(trace: &Trace) -> Self {
        Self {
            length: trace.token_ns.last().copied().unwrap_or_default(),
            answered: Instant::now(),
        }
    }

    /// For work that has no clock of its own, and has only just ended.
    pub(crate) fn since(started: Instant) -> Self {
        Self { length: started.elapsed().into(), answered: Instant::now() }
    }
}

/// A device's sensors, and what they have shown so far.
pub(super) struct Observer {
    pub(super) lease: Lease,
    pub(super) gate: Gate,
    pub(super) latest: Vitals,
    /// Cooling time that no sample has recorded yet.
    waited: Duration,
    idle: IdleDraw,
}

impl Observer {
    pub(super) fn new(mut lease: Lease) -> Result<Self> {
        let latest = lease.vitals()?;
        let gate = Gate::new(&state(&latest));
        let idle = IdleDraw::new(latest.draw.filter(|_| latest.power.plugged == Some(false)));
        Ok(Self { lease, gate, latest, waited: Duration::ZERO, idle })
    }

    /// Whether the device cooled within `limit`. `cooling` hears of each reading that means waiting.
    pub(super) fn cool(
        &mut self,
        limit: Duration,
        limits: &WorkLimits,
        cooling: &mut dyn FnMut(&Vitals),
    ) -> Result<bool> {
        let (start, mut wait) = (Instant::now(), Vec::new());
        loop {
            let waited = if wait.is_empty() { Duration::ZERO } else { start.elapsed() };
            self.latest = self.lease.vitals()?;
            wait.push((waited, state(&self.latest)));
            let verdict = self.gate.judge(&wait, waited >= limit);
            if verdict != Temperature::Cooling || waited >= limit {
                self.waited += waited;
                return Ok(verdict == Temperature::Cool);
            }
            cooling(&self.latest);
            let pause = (waited / 10).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
            rest(pause.min(limit - waited), limits)?;
        }
    }

    /// To be called with no runner on the device: an engine whose threads spin would raise idle, and
    /// so lower its own energy.
    pub(super) fn read_idle_draw(&mut self, limits: &WorkLimits) -> Result<()> {
        self.idle.restart();
        while self.gauge(&self.latest).is_ok() {
            let (rested, readings) =
                self.lease
                    .watch(Watch::HeatAndGauge, &limits.interrupted, || rest(idle::WINDOW, limits));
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
        cooled: bool,
        limits: &WorkLimits,
        case: impl FnOnce() -> Result<Clocked, Stop>,
    ) -> Result<Conditions, Stop> {
        let before = self.latest.clone();
        let what = if self.gauge(&before).is_ok() { Watch::HeatAndGauge } else { Watch::Heat };
        let sent = Instant::now();
        let (result, during) = self.lease.watch(what, &limits.interrupted, case);
        let Clocked { length, answered } = result?;
        let after = self.lease.vitals().unwrap_or_default();

        // The runner clears its cache before it starts its clock, but answers as soon as it stops it.
        let submitted =
            answered.checked_sub(Duration::from_nanos(length.0)).unwrap_or(sent).max(sent);
        let since = |at: Instant| Nanos::from(at.saturating_duration_since(submitted));
        let during = during.iter().map(|Reading { at, vitals, .. }| (since(*at), vitals));
        let mut timeline: Vec<_> = [(Nanos(0), &before)].into_iter().chain(during).collect();

        let stalled = submitted - sent > MOST_UNCLOCKED;
        let gauge = self.gauge(&before).and_then(|_| self.gauge(&after));
        let gauge = gauge
            .and_then(|source| if stalled { Err(STALLED.into()) } else { Ok(source) })
            .map(|source| Gauge {
                source: source.into(),
                idle: self.idle.readings().to_vec(),
                readings: timed(&timeline, |vitals| vitals.draw),
            });
        timeline.push((since(Instant::now()), &after));
        let conditions = Conditions {
            waited_ns: std::mem::take(&mut self.waited).into(),
            hot_start: !cooled,
            throttled: timeline.iter().any(|(_, vitals)| self.gate.is_throttled(&state(vitals))),
            stalled,
            idle: self.gate.idle(),
            heat: timed(&timeline, |vitals| {
                Some(vitals.heat).filter(|heat| *heat != Default::default())
            }),
            before: before.power,
            after: after.power,
            allowed_cpus: self.lease.runners_cpus().unwrap_or_default(),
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

fn state(vitals: &Vitals) -> State {
    let caps = vitals.clocks.iter().filter_map(|clock| {
        let max = clock.max_khz.filter(|&khz| khz > 0)?;
        Some((*clock.cpus.first()?, (clock.cap_khz? as f64 / max as f64).min(1.0)))
    });
    State { heat: vitals.heat, caps: caps.collect() }
}

fn rest(span: Duration, limits: &WorkLimits) -> Result<()> {
    let start = Instant::now();
    while let Some(left) = span.checked_sub(start.elapsed()) {
        limits.check()?;
        thread::sleep(left.min(TICK));
    }
    Ok(())
}
