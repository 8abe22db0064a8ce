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
use pocketbench_device::{Device, Limits, Vitals, Watch, cut_short};
use pocketbench_models::Store;
use pocketbench_protocol::{Bytes, Conditions, Failure};

use crate::cpus::Cpus;
use crate::{console, home, interrupt, options};
use custody::Custody;
pub(crate) use custody::{Input, Role};
pub(crate) use host_lock::HostLock;
pub(crate) use observe::Clocked;
use observe::Observer;

/// A connection that drops this often with nothing gained in between is being dropped by the work
/// itself, as when a model makes the phone restart.
pub(crate) const MOST_DROPS: u32 = 5;

#[derive(Clone, Copy, clap::Args)]
pub(crate) struct Patience {
    /// The longest wait before a case for an adb device to cool down; 0 never waits
    #[arg(long, value_name = "SECONDS", default_value_t = 300, value_parser = options::up_to::<86_400>)]
    cooldown: u32,

    /// How many more times to run a case that was throttled
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = options::up_to::<100>)]
    pub(crate) throttle_repeats: u32,

    /// The longest wait for a device whose connection has dropped
    #[arg(long, value_name = "SECONDS", default_value_t = 120, value_parser = options::up_to::<86_400>)]
    reconnect: u32,
}

pub(crate) struct Station<'a> {
    pub(crate) device: &'a Device,
    pub(crate) patience: Patience,
    /// Its flag is set by Ctrl-C, and also when this device stops answering.
    limits: Limits,
    observer: Option<Observer>,
    custody: Custody,
    /// The rate at which each choice of cores and threads reads memory, once it has been measured.
    pub(crate) read_rates: BTreeMap<(Vec<u32>, u32), f64>,
}

impl<'a> Station<'a> {
    pub(crate) fn open(device: &'a Device, timeout: Duration, patience: Patience) -> Result<Self> {
        let mut observer = device.lease()?.map(Observer::new).transpose()?;
        if let Some(Observer { lease, latest, .. }) = &mut observer
            && latest.power.plugged == Some(false)
            && !lease.keeps_awake()?
        {
            console::warn(format_args!(
                "{} is unplugged and can't be kept awake from here, so it will sleep when its screen \
                 goes off: set the screen to stay on",
                device.profile().name
            ));
        }
        let limits = Limits { timeout, interrupted: interrupt::flag() };
        let custody = Custody::new(Store::new(home::find()?));
        Ok(Self { device, patience, limits, observer, custody, read_rates: BTreeMap::new() })
    }

    pub(crate) fn limits(&self) -> Limits {
        self.limits.clone()
    }

    /// The numbers that each choice of cores has on this device.
    pub(crate) fn cores(&self, choices: &[Cpus]) -> Result<Vec<Vec<u32>>> {
        let clocks = self.observer.as_ref().map_or(&[][..], |observer| &observer.latest.clocks);
        choices.iter().map(|cpus| cpus.on(self.device.profile(), clocks)).collect()
    }

    /// Each choice of cores, with each thread count that is used on it.
    pub(crate) fn layouts(&self, cpus: &[Cpus], threads: &[u32]) -> Result<Vec<(Vec<u32>, u32)>> {
        let mut layouts = Vec::new();
        for cpus in options::distinct(self.cores(cpus)?) {
            let all = self.device.profile().cores;
            let cores = if cpus.is_empty() { all } else { cpus.len().try_into()? };
            let threads = options::threads_on(cores, threads);
            layouts.extend(threads.into_iter().map(|threads| (cpus.clone(), threads)));
        }
        Ok(layouts)
    }

    /// The memory that a runner could have, if it were started now.
    pub(crate) fn available(&mut self) -> Result<Option<Bytes>, Failure> {
        match &mut self.observer {
            Some(observer) => Ok(observer.lease.vitals().map_err(as_failure)?.available_bytes),
            None => Ok(Device::available_on_host()),
        }
    }

    /// Holds the device to the idle state that an earlier sample of this run records.
    pub(crate) fn recall(&mut self, earlier: &Conditions) {
        let reached = !earlier.hot_start || !earlier.throttled;
        self.observer.iter_mut().for_each(|observer| observer.gate.recall(&earlier.idle, reached));
    }

    /// What happened before this doesn't count against the next step of a cell.
    pub(crate) fn begin_step(&mut self) {
        self.custody.begin_step();
    }

    /// Names the files that the step is about to use, and fails if they or the system have changed.
    pub(crate) fn hold(&mut self, inputs: &[Input]) -> Result<(), Failure> {
        let lease = self.observer.as_mut().map(|it| &mut it.lease);
        self.custody.hold(inputs, self.device, lease).map_err(as_failure)
    }

    /// Fails if those files or the system have changed. Otherwise, gives any reason to take the step
    /// again.
    pub(crate) fn audit(&mut self) -> Result<Option<&'static str>, Failure> {
        let lease = self.observer.as_mut().map(|it| &mut it.lease);
        self.custody.audit(self.device, lease).map_err(as_failure)
    }

    /// To be passed before anything that the step has measured is stored.
    pub(crate) fn vouch(&mut self) -> Result<(), Failure> {
        self.audit()?.map_or(Ok(()), |upset| Err(Failure::failed(upset)))
    }

    /// Waits for the device to cool, and says whether it did.
    pub(crate) fn cool(&mut self, cooling: &mut dyn FnMut(&Vitals)) -> Result<bool, Failure> {
        let Some(observer) = &mut self.observer else { return Ok(true) };
        let limit = Duration::from_secs(self.patience.cooldown.into());
        observer.cool(limit, &self.limits, cooling).map_err(as_failure)
    }

    /// Before a round's runner is started.
    pub(crate) fn read_idle_draw(&mut self) -> Result<(), Failure> {
        let Some(observer) = &mut self.observer else { return Ok(()) };
        observer.read_idle_draw(&self.limits).map_err(as_failure)
    }

    /// Does work whose sessions must end if the device stops answering. They take the given limits.
    pub(crate) fn guard<T>(&mut self, work: impl FnOnce(&Limits) -> T) -> T {
        let limits = &self.limits;
        match &mut self.observer {
            Some(it) => it.lease.watch(Watch::Connection, &limits.interrupted, || work(limits)).0,
            None => work(limits),
        }
    }

    /// Runs a case, given whether the device had [`cool`](Self::cool)ed for it.
    pub(crate) fn observe<T>(
        &mut self,
        cooled: bool,
        case: impl FnOnce() -> Result<(T, Clocked), Failure>,
    ) -> Result<(T, Option<Conditions>), Failure> {
        let Some(observer) = &mut self.observer else { return Ok((case()?.0, None)) };
        let (result, conditions) = observer.observe(cooled, &self.limits, case)?;
        Ok((result, Some(conditions)))
    }

    /// After a failure: whether the connection had dropped. If so, it has been made again, or the
    /// error says why not. `dropped` is called before the wait.
    pub(crate) fn mend(&mut self, dropped: impl FnOnce(String)) -> Result<bool> {
        let Some(Observer { lease, .. }) = &mut self.observer else { return Ok(false) };
        if lease.is_connected() {
            return Ok(false);
        }
        let (serial, seconds) = (self.device.serial().unwrap_or_default(), self.patience.reconnect);
        dropped(format!("the connection to '{serial}' dropped: waiting up to {seconds} s for it"));
        interrupt::rearm(&self.limits.interrupted);
        lease.reconnect(Duration::from_secs(seconds.into()), &self.limits.interrupted)?;
        Ok(true)
    }

    /// Does a step of the preparation, and again if it was cut short from outside.
    pub(crate) fn persist<T>(&mut self, step: impl Fn(&Device, &Limits) -> Result<T>) -> Result<T> {
        let device = self.device;
        for _ in 1..MOST_DROPS {
            let result = self.guard(|limits| step(device, limits));
            let Err(error) = &result else { return result };
            if !self.mend(console::warn)? && error.downcast_ref().and_then(cut_short).is_none() {
                return result;
            }
        }
        self.guard(|limits| step(device, limits))
    }
}

fn as_failure(error: anyhow::Error) -> Failure {
    Failure::failed(format!("{error:#}"))
}
