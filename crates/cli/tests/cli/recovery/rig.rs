//! A bench with dressed phones attached. Each test starts itself again inside
//! `scripts/virtual-phone.sh`, so every process and adb server that it can see is its own.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs, thread};

use assert_cmd::assert::{Assert, OutputAssertExt};

use super::background::Background;
use super::phones::Phone;
use crate::fake_sensors::FakeSensors;
use crate::fixture::{Fixture, checkout};

const INSIDE: &str = "POCKETBENCH_TEST_INSIDE";

/// For each cell, two rounds of two cases. The fifth token tells a case from a warm-up.
pub const WORK: &str = "--threads 1 --rounds 2 --prompt-tokens 16,20 --gen-tokens 5";

/// A name that does harm, or falls apart, wherever it is taken for more than text.
pub const ODD_NAME: &str = "it's a \"módel\" 模型 $(reboot) `reboot`;*";

/// Android's ways to change a setting or the phone's state. Here they only log the call.
const SWITCHES: [&str; 7] = ["settings", "setprop", "svc", "input", "am", "stop", "reboot"];

pub struct Rig {
    pub fixture: Fixture,
    pub phones: Vec<Phone>,
    /// The results file, from the bench's folder.
    pub out: String,
    /// Added to pocketbench's environment.
    pub variables: Vec<(&'static str, String)>,
}

pub fn with_phones(count: usize, test: impl FnOnce(&mut Rig)) {
    if env::var_os(INSIDE).is_some() {
        return test(&mut Rig::new(count));
    }
    // It is also the home, where an adb server that is started again keeps its key.
    let scratch = tempfile::tempdir().unwrap();
    let output = Command::new(checkout().join("scripts/virtual-phone.sh"))
        .arg(env::current_exe().unwrap())
        .args(["--include-ignored", "--exact", thread::current().name().unwrap()])
        .envs([INSIDE, "HOME", "ANDROID_USER_HOME", "TMPDIR"].map(|name| (name, scratch.path())))
        .env("VIRTUAL_PHONES", count.to_string())
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && said.contains(" 1 passed"), "{said}");
}

impl Rig {
    fn new(count: usize) -> Self {
        let fixture = Fixture::new();
        let sensors = FakeSensors::new(&fixture);
        for name in SWITCHES {
            sensors.program(name, &format!("#!/bin/sh\necho \"{name} $*\" >>/sensors/calls"));
        }
        sensors.file("toy/cases", "").set("calls", "");
        let phones: Vec<_> = (0..count).map(Phone::new).collect();
        for (number, phone) in phones.iter().enumerate() {
            sensors.set("properties", &format!("[ro.serialno]: [SLAB{number}]"));
            let mut copy = fixture.command("cp");
            copy.args(["-RP", "--remove-destination", "sensors/."]).arg(phone.path("/"));
            copy.assert().success();
            phone.write("/toy/cases", "");
        }
        fs::create_dir(fixture.path("disk")).unwrap();
        Self { fixture, phones, out: "disk/out.jsonl".into(), variables: Vec::new() }
    }

    pub fn phone(&self) -> &Phone {
        &self.phones[0]
    }

    pub fn out_path(&self) -> PathBuf {
        self.fixture.path(&self.out)
    }

    pub fn pocketbench(&self, arguments: &str) -> Command {
        let mut command = self.fixture.pocketbench(arguments);
        command.envs(self.variables.iter().cloned());
        command
    }

    /// `run` into [`out`](Self::out). What `options` leaves open is the toy engine doing [`WORK`]
    /// with the tiny model on the only phone. Only the toy goes unchecked.
    pub fn command(&self, options: &str) -> Command {
        let usual = format!("--device adb --model tiny.gguf --engine toy {WORK}");
        let usual: Vec<_> = usual.split(' ').collect();
        let left =
            usual.chunks(2).filter(|option| !options.split(' ').any(|word| word == option[0]));
        let mut command = self.pocketbench("run");
        command.args(left.flatten()).args(["--out", &self.out]);
        if !options.contains("--engine") || options.contains("toy") {
            command.arg("--no-check");
        }
        command.args(options.split_whitespace());
        command
    }

    pub fn start(&self, options: &str) -> Background {
        Background::start(self.command(options))
    }

    pub fn run(&self, options: &str) -> Assert {
        self.start(options).finish()
    }

    /// `--resume` with no other options than the file.
    pub fn resume(&self) -> Assert {
        self.pocketbench("run --resume --out").arg(&self.out).assert()
    }

    /// Runs the command that `stderr` gives for finishing a run, as a user would paste it.
    pub fn follow_hint(&self, stderr: &str) -> Assert {
        let (_, hint) =
            stderr.split_once("To finish this run: ").unwrap_or_else(|| panic!("{stderr}"));
        let mut shell = self.fixture.command("sh");
        shell.args(["-c", &format!("exec {}", hint.lines().next().unwrap())]);
        shell.envs(self.variables.iter().cloned()).assert()
    }

    /// From now on pocketbench's adb is a script that logs each call in `adb.log`, does `before`,
    /// and then becomes the real one, which is `$adb`. The first phone's files are under `$phone`.
    pub fn wrap_adb(&mut self, before: &str) {
        let (adb, folder) = (env::var("ADB").unwrap(), self.fixture.path(""));
        let script = format!(
            "#!/bin/sh\nadb='{adb}' phone=$VIRTUAL_PHONE_ROOT bench='{}'\n\
             printf '%s\\n' \"$*\" >>\"$bench/adb.log\"\n{before}\nexec \"$adb\" \"$@\"\n",
            folder.display()
        );
        let path = self.fixture.path("adb");
        fs::write(&path, script).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        self.variables.push(("ADB", path.to_str().unwrap().into()));
    }

    /// Makes the first push of a model stall once its bytes flow, by having it land in a pipe that
    /// nobody empties. That counts as one of the phone's pauses.
    pub fn stall_first_push(&mut self) {
        self.wrap_adb(
            r#"case "$3 $4" in push*.gguf) if [ ! -e "$phone/toy/pauses" ]; then
    mkfifo "$phone$5"
    (exec <"$phone$5"; head -c 1; printf x >>"$phone/toy/pauses"; exec sleep 600) >/dev/null 2>&1 &
fi ;; esac"#,
        );
    }

    /// A shell script in the bench's folder, which must succeed.
    pub fn shell(&self, script: &str) {
        self.fixture.command("sh").args(["-ec", script]).assert().success();
    }
}
