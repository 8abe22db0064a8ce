//! Linux and macOS, where a tool does it.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

/// Each holds off sleep for as long as the command after it runs.
const INHIBITOR: (&str, &[&str]) = if cfg!(target_os = "macos") {
    ("caffeinate", &["-i"])
} else {
    ("systemd-inhibit", &["--what=idle:sleep", "--who=pocketbench", "--why=A benchmark is running"])
};

/// `None` on a machine with no such tool, such as a server, which doesn't sleep either.
pub struct Awake(Option<Child>);

impl Awake {
    pub fn keep() -> Self {
        // `cat` ends with its input, and so with this process, even if that is killed.
        let mut command = Command::new(INHIBITOR.0);
        command.args(INHIBITOR.1).arg("cat").process_group(0).stdin(Stdio::piped());
        Self(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok())
    }
}

impl Drop for Awake {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0 {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}
