//! Having a device to oneself, for as long as a run lasts.

mod lock;
mod watch;

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use lock::{ANSWER_LIMIT, AWAKE_FILE};
use pocketbench_protocol::Bytes;
use pocketbench_results::PowerState;
pub use watch::{Reading, Watch};

use crate::adb::{Link, PID_FILE, ROOT, SCRATCH, Shell, Transport, our_patterns, seal};
use crate::identity::random_name;
use crate::vitals::{Depth, Sensors, Vitals, parse_cpu_list};
use crate::{Device, WorkLimits, probe};

/// Flash that has gigabytes to free can take minutes.
const CLEAN_LIMIT: Duration = Duration::from_secs(300);

const RECONNECT_PAUSE: Duration = Duration::from_millis(250);

/// Dropping it frees the device, and kills any runner that is left there.
pub struct Lease {
    device: Device,
    link: Link,
    token: String,
    shell: Shell,
    sensors: Sensors,
    /// The last that was read. Where sysfs is denied, only a full reading has one.
    voltage: i64,
}

/// What is not told is empty.
#[derive(Debug, Default, PartialEq)]
pub struct AllowedCores {
    pub cpus: Vec<u32>,
    pub cpuset: Option<String>,
}

impl AllowedCores {
    fn parse(text: &str) -> Self {
        let value = |key| text.lines().find_map(|line| line.strip_prefix(key)).map(str::trim);
        // Android's are such as `/top-app`. A deeper one is a Linux device's, and may name its user.
        let is_plain = |name: &&str| name.rfind('/') == Some(0);
        Self {
            cpus: value("Cpus_allowed_list:").and_then(parse_cpu_list).unwrap_or_default(),
            cpuset: value("cpuset:").filter(is_plain).map(String::from),
        }
    }
}

impl Device {
    /// Takes the device for this process alone, or fails if another has it. `None` for this
    /// machine, which isn't watched.
    pub fn lease(&self) -> Result<Option<Lease>> {
        self.link().map(|link| Lease::take(self, link)).transpose()
    }
}

impl Lease {
    fn take(device: &Device, link: &Link) -> Result<Self> {
        let token = random_name()?;
        let mut shell = lock::take(link, &token)?;
        let survey = shell.run(&Sensors::survey_script(), ANSWER_LIMIT);
        let survey =
            survey.with_context(|| format!("cannot find the sensors of '{}'", link.serial()))?;
        let mut sensors = Sensors::from_survey(&survey);
        link.warn_of(sensors.note_hangs(&survey));
        Ok(Self { device: device.clone(), link: link.clone(), token, shell, sensors, voltage: 0 })
    }

    /// A full reading. It starts processes on the device, so it is not for a timed span.
    pub fn vitals(&mut self) -> Result<Vitals> {
        self.read(Depth::Full)
    }

    /// Where the battery's current is read, or why it can't be.
    pub fn gauge(&self) -> Result<&'static str, String> {
        self.sensors.gauge()
    }

    /// Whether nothing keeps the device from suspending when its screen goes off. Before Android 16, a
    /// shell can take no wake lock, and only a cable to this machine does that.
    pub fn may_sleep(&mut self, power: &PowerState) -> Result<bool> {
        let is_loose =
            power.plugged == Some(false) || self.link.is_wireless() && power.screen_on.is_some();
        Ok(is_loose && !self.run("echo \"$awake\"", ANSWER_LIMIT)?.contains("yes"))
    }

    /// Where the system has put the running runner.
    pub fn runners_cores(&mut self) -> Result<AllowedCores> {
        let script = format!(
            "{{ read -r runner <{ROOT}/{PID_FILE} && grep Cpus_allowed_list \"/proc/$runner/status\" && \
             read -r cpuset <\"/proc/$runner/cpuset\" && echo \"cpuset:$cpuset\"; }} 2>/dev/null"
        );
        Ok(AllowedCores::parse(&self.run(&script, ANSWER_LIMIT)?))
    }

    /// Frees the device, until [`reconnect`](Self::reconnect) takes it again.
    pub fn let_go(&mut self) {
        self.shell.close();
    }

    /// What [`Device::system_build`] would be now. Like the next, it is not for a timed span.
    pub fn system_build(&mut self) -> Result<String> {
        probe::system_build(&self.run(&format!("({})", probe::BUILD_SCRIPT), ANSWER_LIMIT)?)
    }

    /// For each installed file (path on the device, SHA-256), whether it is still as it was pushed.
    pub fn intact(&mut self, files: &[(&str, &str)]) -> Result<Vec<bool>> {
        seal::intact(files, |script| self.run(script, ANSWER_LIMIT))
    }

    /// False if the connection has dropped at any time since it was made, even if it is back.
    pub fn is_connected(&mut self) -> bool {
        self.shell.run(":", ANSWER_LIMIT).is_ok()
    }

    /// Waits up to `limit` for the device to come back, under any serial, and takes it again.
    pub fn reconnect(&mut self, limit: Duration, limits: &WorkLimits) -> Result<()> {
        let (start, mut strangers) = (Instant::now(), Vec::new());
        loop {
            let found =
                self.find(&mut strangers).and_then(|()| lock::take(&self.link, &self.token));
            match found {
                Ok(shell) => {
                    self.shell = shell;
                    self.link.set_lost(false);
                    return Ok(());
                }
                Err(error) if start.elapsed() >= limit || limits.check().is_err() => {
                    let (serial, waited) = (self.link.serial(), start.elapsed().as_secs());
                    bail!(
                        "the connection to device '{serial}' was lost, and after {waited} s {error:#}"
                    );
                }
                Err(_) => thread::sleep(RECONNECT_PAUSE),
            }
        }
    }

    /// Removes all that pocketbench has put on the device, and returns its size.
    pub fn clean(mut self) -> Result<Bytes> {
        let (folders, links) = our_patterns();
        let script = format!(
            "du -sk {folders} 2>/dev/null; \
             rm -rf {folders} {links} {ROOT}/{SCRATCH} {ROOT}/{PID_FILE} {ROOT}/{AWAKE_FILE} {ROOT}/lock && echo removed; \
             rmdir {ROOT}/runners {ROOT}/models {ROOT}/index {ROOT} 2>/dev/null"
        );
        let answer = self.run(&script, CLEAN_LIMIT)?;
        if !answer.lines().any(|line| line.trim() == "removed") {
            let cause = answer.trim().lines().last().unwrap_or_default();
            bail!("cannot clean {ROOT} on device '{}': {cause}", self.link.serial());
        }
        let sizes = answer.lines().filter_map(|line| line.split_whitespace().next()?.parse().ok());
        Ok(Bytes::from_kib(sizes.fold(0, u64::saturating_add)))
    }

    /// Points the link at the device. `strangers` are other devices, which may be at work
    /// themselves, and so are asked only once.
    fn find(&self, strangers: &mut Vec<Transport>) -> Result<()> {
        if !self.link.is_reachable() {
            self.link.redial();
        }
        let mut links = self.link.neighbours()?;
        links.sort_by_key(|link| !link.is_like(&self.link));
        for link in links {
            if strangers.contains(&link.route()) || !link.is_reachable() {
                continue;
            }
            if self.device.is_behind(&link)? {
                self.link.follow(&link);
                return Ok(());
            }
            strangers.push(link.route());
        }
        bail!("adb still can't reach it: check the cable or the network")
    }

    fn read(&mut self, depth: Depth) -> Result<Vitals> {
        let output = self.run(&self.sensors.script(depth), ANSWER_LIMIT)?;
        self.link.warn_of(self.sensors.note_hangs(&output));
        let mut vitals = self.sensors.parse(&output);
        match &mut vitals.draw {
            Some(draw) if draw.voltage == 0 => draw.voltage = self.voltage,
            Some(draw) => self.voltage = draw.voltage,
            None => {}
        }
        Ok(vitals)
    }

    fn run(&mut self, script: &str, limit: Duration) -> Result<String> {
        self.shell.run(script, limit).context("the connection to the device was lost")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cpuset_is_kept_only_if_it_is_one_plain_name() {
        let read = |name| AllowedCores::parse(&format!("Cpus_allowed_list:\t0-2\ncpuset:{name}\n"));
        let background = AllowedCores { cpus: vec![0, 1, 2], cpuset: Some("/background".into()) };
        assert_eq!(read("/background"), background);
        assert_eq!(read("/user.slice/user-1000.slice").cpuset, None);
        assert_eq!(AllowedCores::parse(""), AllowedCores::default());
    }
}
