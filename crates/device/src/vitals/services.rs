//! Asks Android's services, any of which can hang while the device and its connection are well.

use std::time::{Duration, Instant};

use crate::sections::Sections;

/// Goes before a command. `dumpsys power` takes up to two seconds on a busy phone, and `dumpsys`'s own
/// limit doesn't cover its wait for the service. The exit status shows only a kill: toybox 0.8.9 often
/// gives 127 for a command that ended well.
pub(crate) const TIME_LIMITED: &str = "timeout -s KILL 5";

/// Each try at a service that is still stuck costs that limit.
const LEFT_ALONE: Duration = Duration::from_secs(300);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Service {
    command: &'static str,
    /// What a run goes without.
    gives: &'static str,
}

pub(super) const THERMAL: Service =
    Service { command: "dumpsys thermalservice", gives: "its temperatures and thermal status" };
pub(super) const BATTERY: Service =
    Service { command: "dumpsys battery", gives: "the battery's state, and energy" };
pub(super) const POWER: Service =
    Service { command: "dumpsys power", gives: "the state of the screen and of power save" };
pub(super) const CURRENT: Service =
    Service { command: "cmd battery get -f current_now", gives: "energy" };

/// Those that have hung, and when each last did.
#[derive(Clone, Debug, Default)]
pub(super) struct Services(Vec<(Service, Instant)>);

impl Services {
    /// Script for a shell that has its own output on descriptor 3, as this may go into a pipe. A hang
    /// leaves a section that is named after the command.
    pub(super) fn ask(&self, service: Service) -> String {
        let Service { command, .. } = service;
        if self.0.iter().any(|(stuck, at)| *stuck == service && at.elapsed() < LEFT_ALONE) {
            return ":".into();
        }
        format!(
            "{{ {TIME_LIMITED} {command}; case $? in 124 | 136 | 137) echo; echo '@@ {command}' ;; esac >&3; }}"
        )
    }

    /// Takes in a script's output, and says what is lost with each service that hung for the first time.
    pub(super) fn note(&mut self, output: &Sections) -> Vec<String> {
        let mut news = Vec::new();
        for service @ Service { command, gives } in [THERMAL, BATTERY, POWER, CURRENT] {
            if output.has(command) {
                let known = self.0.extract_if(.., |(stuck, _)| *stuck == service).count() > 0;
                self.0.push((service, Instant::now()));
                news.extend((!known).then(|| {
                    format!("`{command}` hangs, so readings go without {gives} until it answers")
                }));
            }
        }
        news
    }
}
