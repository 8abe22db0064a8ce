//! A device for the length of a run: kept from other runs, cooled, watched, and found again when its
//! connection drops. The host only has a [`HostLock`] and the custody of its files.

mod cooling;
mod custody;
mod gate;
#[cfg(test)]
mod gate_tests;
mod host_lock;
mod idle;
mod observe;
mod repeat;
#[cfg(test)]
mod simulation;
mod state;
mod wait;

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use cooling::{Delay, Outcome};
use custody::Custody;
pub(crate) use custody::{Input, Role};
pub use host_lock::HostLock;
use log::warn;
pub(crate) use observe::Clocked;
use observe::Observer;
use pocketbench_device::{Device, Stop, Watch, WorkLimits};
use pocketbench_models::Store;
use pocketbench_protocol::Bytes;
use pocketbench_results::{Cell, CellLog, Conditions};
pub(crate) use repeat::Repeat;
use state::Load;

use crate::progress::warn_once;
use crate::{Host, Progress, interrupt};

/// A connection that drops this often with nothing gained in between is being dropped by the work
/// itself, as when a model makes the phone restart.
pub(crate) const MOST_DROPS: u32 = 5;

/// A shorter wait is worth no line of its own.
const NOTABLE_WAIT: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Default)]
pub struct WaitLimits {
    /// The longest wait before a case for the device to cool down.
    pub cooldown: Duration,
    /// For all those waits together. `None` lets it grow with the work.
    pub cooldown_budget: Option<Duration>,
    /// The most times to run a spoilt case again.
    pub throttle_repeats: u32,
    /// The longest wait for a device whose connection has dropped.
    pub reconnect: Duration,
}

pub struct ManagedDevice<'a> {
    pub device: &'a Device,
    pub waits: WaitLimits,
    /// Its flag is set by Ctrl-C, and also when this device stops answering.
    pub(crate) limits: WorkLimits,
    observer: Option<Observer>,
    hold: Hold,
    custody: Custody,
    /// The rate at which each choice of cores and threads reads memory, once it has been measured.
    pub(crate) read_rates: BTreeMap<(Vec<u32>, u32), f64>,
}

#[derive(Clone, Copy, PartialEq)]
enum Hold {
    Held,
    LetGo,
    /// It was waited for in vain.
    Lost,
}

impl<'a> ManagedDevice<'a> {
    pub fn open(device: &'a Device, host: &Host, waits: WaitLimits) -> Result<Self> {
        let mut observer = device.lease()?.map(|lease| Observer::new(lease, waits)).transpose()?;
        if let Some(Observer { lease, latest, .. }) = &mut observer
            && lease.may_sleep(&latest.power)?
        {
            warn!(
                "{} can't be kept awake from here, and may sleep when its screen goes off: raise its \
                 screen timeout, or attach it to this machine by USB",
                device.profile().name
            );
        }
        let limits = interrupt::limits(host.limits.timeout);
        let custody = Custody::new(Store::new(host.home.clone()));
        let (hold, read_rates) = (Hold::Held, BTreeMap::new());
        Ok(Self { device, waits, limits, observer, hold, custody, read_rates })
    }

    /// Frees the device while this machine is busy by itself, until [`reconnect`](Self::reconnect).
    pub fn let_go(&mut self) {
        if let Some(observer) = &mut self.observer {
            observer.lease.let_go();
            self.hold = Hold::LetGo;
        }
    }

    pub(crate) fn is_lost(&self) -> bool {
        self.hold == Hold::Lost
    }

    /// The memory that a runner could have, if it were started now.
    pub(crate) fn available(&mut self) -> Result<Option<Bytes>, Stop> {
        match &mut self.observer {
            Some(observer) => Ok(observer.lease.vitals().map_err(Stop::of_cell)?.available_bytes),
            None => Ok(Device::available_on_host()),
        }
    }

    /// Holds the device to the idle state that a cell's earlier samples record.
    pub fn recall(&mut self, earlier: &CellLog) {
        let Some(observer) = &mut self.observer else { return };
        for seen in earlier.samples().flat_map(|sample| &sample.conditions) {
            observer.cooling.gate.recall(&seen.idle, !seen.hot_start);
        }
    }

    /// What happened before this doesn't count against the next step of a cell.
    pub(crate) fn begin_step(&mut self) {
        self.custody.begin_step();
    }

    /// Names the files that the step is about to use, and fails if they or the system have changed.
    pub(crate) fn hold(&mut self, inputs: &[Input]) -> Result<(), Stop> {
        let lease = self.observer.as_mut().map(|observer| &mut observer.lease);
        self.custody.hold(inputs, self.device, lease).map_err(Stop::of_cell)
    }

    /// Fails if those files or the system have changed. Otherwise, gives any reason to take the step
    /// again.
    pub(crate) fn audit(&mut self) -> Result<Option<&'static str>, Stop> {
        let lease = self.observer.as_mut().map(|observer| &mut observer.lease);
        self.custody.audit(self.device, lease).map_err(Stop::of_cell)
    }

    /// To be passed before anything that the step has measured is stored.
    pub(crate) fn vouch(&mut self) -> Result<(), Stop> {
        self.audit()?.map_or(Ok(()), |upset| Err(Stop::failed(upset)))
    }

    /// Learns what the device is like at rest, if nothing has yet. To be called before any work heats it.
    pub(crate) fn settle(&mut self, cell: &Cell, progress: &dyn Progress) -> Result<(), Stop> {
        if self.observer.as_ref().is_some_and(|observer| observer.cooling.gate.is_new()) {
            self.cool(cell, "getting ready", None, progress)?;
        }
        Ok(())
    }

    /// Waits for the device to cool before this `step` of a cell, and says whether it did. Its body
    /// is to be under `ceiling` too, if it can get there.
    pub(crate) fn cool(
        &mut self,
        cell: &Cell,
        step: &str,
        ceiling: Option<f64>,
        progress: &dyn Progress,
    ) -> Result<bool, Stop> {
        let Some(observer) = &mut self.observer else { return Ok(true) };
        let mut told = false;
        let mut tell = |Delay { obstacle, so_far, most_left }: &Delay| {
            let is_news = *so_far >= NOTABLE_WAIT && !std::mem::replace(&mut told, true);
            let seconds = most_left.as_secs_f64().ceil();
            progress.step(cell, &format!("cooling ({obstacle}, {seconds} s at most)"), is_news);
        };
        let cooled = observer.cool(&Load::of(cell), ceiling, &self.limits, &mut tell);
        let ((outcome, is_rested), name) =
            (cooled.map_err(Stop::of_cell)?, &self.device.profile().name);
        match outcome {
            Outcome::GaveUp if is_rested => warn_once(format!(
                "{name} doesn't improve with waiting, so this is taken for its state at rest, and \
                 rows are marked if that has a cap"
            )),
            Outcome::GaveUp => warn_once(format!(
                "{name} stays hot, or well below the clocks that it had, and waiting doesn't help, so \
                 its samples are marked: for clean ones, unplug it, close its apps and run again"
            )),
            Outcome::OutOfBudget => warn_once(format!(
                "{name} has used up its time for cooling, so cases may start hot, and are marked if \
                 they do: to wait longer, raise --cooldown-budget"
            )),
            Outcome::Ready | Outcome::OutOfTime => {}
        }
        progress.step(cell, step, false);
        Ok(is_rested)
    }

    /// Before a round's runner is started.
    pub(crate) fn read_idle_draw(&mut self) -> Result<(), Stop> {
        let Some(observer) = &mut self.observer else { return Ok(()) };
        observer.read_idle_draw(&self.limits).map_err(Stop::of_cell)
    }

    /// Does work whose sessions must end if the device stops answering. They take the given limits.
    pub(crate) fn guard<T>(&mut self, work: impl FnOnce(&WorkLimits) -> T) -> T {
        let limits = &self.limits;
        match &mut self.observer {
            Some(observer) => {
                observer.lease.watch(Watch::Connection, &limits.interrupted, || work(limits)).0
            }
            None => work(limits),
        }
    }

    /// Runs a case, given whether the device had [`cool`](Self::cool)ed for it.
    pub(crate) fn observe(
        &mut self,
        cell: &Cell,
        cooled: bool,
        case: impl FnOnce() -> Result<Clocked, Stop>,
    ) -> Result<Option<Conditions>, Stop> {
        let Some(observer) = &mut self.observer else { return case().map(|_| None) };
        observer.observe(&Load::of(cell), cooled, &self.limits, case).map(Some)
    }

    /// After a failure: an error if Ctrl-C or the step's limit has come, as then nothing else matters.
    pub(crate) fn check_wanted(&self) -> Result<(), Stop> {
        if interrupt::requested() {
            return Err(Stop::Interrupted);
        }
        if self.limits.is_over_time() { Err(Stop::OverTime) } else { Ok(()) }
    }

    /// Whether the connection had dropped, or the device had been let go. If so, it is held again, or
    /// the error says why not.
    pub fn reconnect(&mut self) -> Result<bool, Stop> {
        let Some(Observer { lease, .. }) = &mut self.observer else { return Ok(false) };
        if lease.is_connected() {
            return Ok(false);
        }
        let (serial, limit) = (self.device.serial().unwrap_or_default(), self.waits.reconnect);
        if std::mem::replace(&mut self.hold, Hold::Held) != Hold::LetGo {
            warn!(
                "the connection to '{serial}' dropped: waiting up to {} s for it",
                limit.as_secs()
            );
        }
        interrupt::rearm(&self.limits.interrupted);
        if let Err(error) = lease.reconnect(limit, &self.limits) {
            self.check_wanted()?;
            self.hold = Hold::Lost;
            return Err(Stop::Fatal(error));
        }
        Ok(true)
    }

    /// Does a step of the preparation, and again if it was cut short from outside.
    pub fn retry<T>(&mut self, step: impl Fn(&Device, &WorkLimits) -> Result<T>) -> Result<T> {
        let device = self.device;
        for _ in 1..MOST_DROPS {
            let result = self.guard(|limits| step(device, limits));
            let Err(error) = &result else { return result };
            if !self.reconnect()?
                && !matches!(error.downcast_ref(), Some(Stop::Killed(_) | Stop::Disconnected(_)))
            {
                return result;
            }
        }
        self.guard(|limits| step(device, limits))
    }
}
