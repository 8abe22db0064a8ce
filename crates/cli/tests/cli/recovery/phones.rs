//! A virtual phone from the outside: its files, its processes and its connection.

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use assert_cmd::assert::OutputAssertExt;

use super::background::{eventually, signal};

pub const OUR_FOLDER: &str = "/data/local/tmp/pocketbench";

/// As in `scripts/virtual-phone.sh`.
const FIRST_PORT: usize = 555;
const ADBD: &str = "/system/bin/adbd";

pub struct Phone {
    root: PathBuf,
    port: Cell<usize>,
}

#[derive(Debug)]
pub struct Process {
    pub id: i64,
    pub parent: i64,
    pub command: String,
    root: PathBuf,
}

/// All that are alive in this test's namespace.
pub fn processes() -> Vec<Process> {
    let read = |folder: PathBuf| {
        let status = fs::read_to_string(folder.join("status")).ok()?;
        Some(Process {
            id: folder.file_name()?.to_str()?.parse().ok()?,
            parent: status
                .lines()
                .find_map(|line| line.strip_prefix("PPid:"))?
                .trim()
                .parse()
                .ok()?,
            command: fs::read_to_string(folder.join("cmdline")).ok()?.replace('\0', " "),
            root: fs::read_link(folder.join("root")).ok()?,
        })
    };
    fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| read(entry.path())).collect()
}

/// What the real adb prints, if it succeeds.
pub fn adb(arguments: &str) -> Option<String> {
    let output =
        Command::new(env::var("ADB").unwrap()).args(arguments.split(' ')).output().unwrap();
    output.status.success().then(|| String::from_utf8(output.stdout).unwrap())
}

/// Everything but folders, as paths from `folder`, sorted. Links are not followed.
pub fn files_under(folder: &Path) -> Vec<String> {
    let mut find = Command::new("find");
    let found = find.arg(folder).args(["!", "-type", "d", "-printf", "%P\\0"]).output().unwrap();
    let names = String::from_utf8(found.stdout).unwrap();
    let mut names: Vec<_> = names.split_terminator('\0').map(String::from).collect();
    names.sort();
    names
}

impl Phone {
    pub fn new(number: usize) -> Self {
        let first = PathBuf::from(env::var_os("VIRTUAL_PHONE_ROOT").unwrap());
        let root = first.with_file_name(format!("phone{number}"));
        Self { root, port: Cell::new(FIRST_PORT + number) }
    }

    pub fn serial(&self) -> String {
        format!("127.0.0.1:{}", self.port.get())
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.root.join(path.trim_start_matches('/'))
    }

    /// Empty if there is no such file.
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap_or_default()
    }

    /// A script on the phone never sees half of it.
    pub fn write(&self, path: &str, text: &str) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path("draft"), text).unwrap();
        fs::rename(self.path("draft"), self.path(path)).unwrap();
    }

    pub fn our_files(&self) -> Vec<String> {
        files_under(&self.path(OUR_FOLDER))
    }

    /// All but adbd.
    pub fn processes(&self) -> Vec<Process> {
        let here = processes().into_iter().filter(|process| process.root == self.root);
        here.filter(|process| !process.command.starts_with(ADBD)).collect()
    }

    pub fn is_connected(&self) -> bool {
        adb(&format!("-s {} get-state", self.serial()))
            .is_some_and(|state| state.trim() == "device")
    }

    pub fn connect(&self) {
        let connect = format!("connect {}", self.serial());
        assert!(eventually(|| adb(&connect).is_some() && self.is_connected()));
    }

    pub fn disconnect(&self) {
        adb(&format!("disconnect {}", self.serial())).unwrap();
    }

    pub fn signal_adbd(&self, name: &str) {
        assert!(signal(name, self.adbd().unwrap()));
    }

    /// What adbd started lives on, as on a phone.
    pub fn kill_adbd(&self) {
        self.signal_adbd("KILL");
        assert!(eventually(|| self.adbd().is_none()));
    }

    pub fn start_adbd(&self) {
        let start = r#"PATH=$PATH:/usr/sbin:/sbin
            exec setsid --fork env -i PATH=/system/bin ADBD_PORT="$1" "$(command -v chroot)" "$2" "$3" \
                </dev/null >/dev/null 2>&1"#;
        let mut shell = Command::new("sh");
        shell.args(["-c", start, "sh", &self.port.get().to_string()]).arg(&self.root).arg(ADBD);
        shell.assert().success();
        assert!(eventually(|| self.adbd().is_some()));
    }

    /// Where the next adbd listens.
    pub fn move_to(&self, port: usize) {
        self.port.set(port);
    }

    pub fn port(&self) -> usize {
        self.port.get()
    }

    /// The oldest of that name: a shell has it too, until it has been executed.
    fn adbd(&self) -> Option<i64> {
        let all = processes().into_iter();
        all.filter(|process| process.root == self.root && process.command.starts_with(ADBD))
            .map(|process| process.id)
            .min()
    }
}
