//! A device for the length of a run: kept from other runs, cooled, watched, and found again when its
//! connection drops. The host only has a [`HostLock`] and the custody of its files.

mod custody;
mod gate;
mod host_lock;
mod idle;
mod observe;

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use custody::Custody;
pub(crate) use custody::{Input, Role};
pub use host_lock::HostLock;
use itertools::Itertools;
use log::warn;
pub(crate) use observe::Clocked;
use observe::Observer;
use pocketbench_device::{Device, Stop, Vitals, Watch, WorkLimits};
use pocketbench_models::Store;
use pocketbench_protocol::Bytes;
use pocketbench_results::{Cell, CellLog, Conditions, Heat};

use crate::{Host, Progress, interrupt};

/// A connection that drops this often with nothing gained in between is being dropped by the work
/// itself, as when a model makes the phone restart.
pub(crate) const MOST_DROPS: u32 = 5;

#[derive(Clone, Copy, Default)]
pub struct WaitLimits {
    /// The longest wait before a case for the device to cool down.
    pub cooldown: Duration,
    /// How many more times to run a case that was throttled or disturbed.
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
    custody: Custody,
    /// The rate at which each choice of cores and threads reads memory, once it has been measured.
    pub(crate) read_rates: BTreeMap<(Vec<u32>, u32), f64>,
}

impl<'a> ManagedDevice<'a> {
    pub fn open(device: &'a Device, host: &Host, waits: WaitLimits) -> Result<Self> {
        let mut observer = device.lease()?.map(Observer::new).transpose()?;
        if let Some(Observer { lease, latest, .. }) = &mut observer
            && latest.power.plugged == Some(false)
            && !lease.keeps_awake()?
        {
            warn!(
                "{} is unplugged and can't be kept awake from here, so it will sleep when its screen \
                 goes off: set the screen to stay on",
                device.profile().name
            );
        }
        let limits = interrupt::limits(host.limits.timeout);
        let custody = Custody::new(Store::new(host.home.clone()));
        Ok(Self { device, waits, limits, observer, custody, read_rates: BTreeMap::new() })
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
            observer.gate.recall(&seen.idle, !seen.hot_start || !seen.throttled);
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

    /// Waits for the device to cool before this `step` of a cell, and says whether it did.
    pub(crate) fn cool(
        &mut self,
        cell: &Cell,
        step: &str,
        progress: &dyn Progress,
    ) -> Result<bool, Stop> {
        let Some(observer) = &mut self.observer else { return Ok(true) };
        let mut first = true;
        let mut cooling = |vitals: &Vitals| {
            progress.step(cell, &cooling(&vitals.heat), std::mem::take(&mut first))
        };
        let cooled = observer
            .cool(self.waits.cooldown, &self.limits, &mut cooling)
            .map_err(Stop::of_cell)?;
        progress.step(cell, step, false);
        Ok(cooled)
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
        cooled: bool,
        case: impl FnOnce() -> Result<Clocked, Stop>,
    ) -> Result<Option<Conditions>, Stop> {
        let Some(observer) = &mut self.observer else { return case().map(|_| None) };
        observer.observe(cooled, &self.limits, case).map(Some)
    }

    /// After a failure: an error if Ctrl-C or the step's limit has come, as then nothing else matters.
    pub(crate) fn check_wanted(&self) -> Result<(), Stop> {
        if interrupt::requested() {
            return Err(Stop::Interrupted);
        }
        if self.limits.is_over_time() { Err(Stop::OverTime) } else { Ok(()) }
    }

    /// After a failure: whether the connection had dropped. If so, it has been made again, or the error
    /// says why not.
    pub(crate) fn reconnect(&mut self) -> Result<bool, Stop> {
        let Some(Observer { lease, .. }) = &mut self.observer else { return Ok(false) };
        if lease.is_connected() {
            return Ok(false);
        }
        let (serial, limit) = (self.device.serial().unwrap_or_default(), self.waits.reconnect);
        warn!("the connection to '{serial}' dropped: waiting up to {} s for it", limit.as_secs());
        interrupt::rearm(&self.limits.interrupted);
        if let Err(error) = lease.reconnect(limit, &self.limits) {
            self.check_wanted()?;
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

fn cooling(heat: &Heat) -> String {
    let sensors =
        [("CPU", heat.cpu_temp_c), ("skin", heat.skin_temp_c), ("battery", heat.battery_temp_c)];
    let degrees = sensors
        .into_iter()
        .filter_map(|(name, celsius)| Some(format!("{name} {:.0} °C", celsius?)));
    let clocks = heat.clock_cap.map(|cap| format!("clocks at {:.0}%", cap * 100.0));
    let status = heat
        .thermal_status
        .filter(|&status| status > 0)
        .map(|status| format!("thermal status {status}"));
    format!("cooling ({})", degrees.chain(clocks).chain(status).join(", "))
}
