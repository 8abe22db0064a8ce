//! A pocketbench that goes on while a test waits for it to get somewhere, and then meddles.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use assert_cmd::assert::Assert;
use tempfile::NamedTempFile;

/// Only a hang reaches this, even on a crowded machine.
const LIMIT: Duration = Duration::from_secs(240);
const POLL: Duration = Duration::from_millis(20);

pub struct Background {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

/// Whether `condition` comes true.
pub fn eventually(mut condition: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !condition() {
        if start.elapsed() > LIMIT {
            return false;
        }
        thread::sleep(POLL);
    }
    true
}

/// Whether there was such a process, or for a negative number such a group.
pub fn signal(name: &str, target: i64) -> bool {
    let kill = format!("kill -{name} {target}");
    Command::new("sh").args(["-c", &kill]).stderr(Stdio::null()).status().unwrap().success()
}

impl Background {
    pub fn start(mut command: Command) -> Self {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        command.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        Self { child: command.process_group(0).spawn().unwrap(), stdout, stderr }
    }

    pub fn id(&self) -> i64 {
        self.child.id().into()
    }

    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stderr).unwrap()).into_owned()
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Fails if the run ends first.
    #[track_caller]
    pub fn wait_for(&mut self, mut condition: impl FnMut() -> bool) {
        let mut met = false;
        eventually(|| {
            met = condition();
            met || self.has_ended()
        });
        assert!(met, "the run never got there:\n{}", self.stderr());
    }

    #[track_caller]
    pub fn wait_to_say(&mut self, words: &str) {
        let path = self.stderr.path().to_owned();
        self.wait_for(|| String::from_utf8_lossy(&fs::read(&path).unwrap()).contains(words));
    }

    /// As a terminal does it, to the whole group.
    #[track_caller]
    pub fn ctrl_c(self) -> Assert {
        assert!(signal("INT", -self.id()));
        self.finish().code(130)
    }

    #[track_caller]
    pub fn kill(self) -> Assert {
        assert!(signal("KILL", self.id()));
        self.finish().interrupted()
    }

    #[track_caller]
    pub fn finish(mut self) -> Assert {
        assert!(eventually(|| self.has_ended()), "the run never ended:\n{}", self.stderr());
        let [stdout, stderr] = [&self.stdout, &self.stderr].map(|file| fs::read(file).unwrap());
        Assert::new(Output { status: self.child.wait().unwrap(), stdout, stderr })
    }
}
