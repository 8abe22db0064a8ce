//! The real adb against the real adbd. Each test starts itself again inside
//! `scripts/virtual-phone.sh`, so it has phones of its own and can't reach anyone's real one.

#![cfg(test)]
#![cfg(target_os = "linux")]

mod backends;
mod building;
mod choosing;
mod pushing;
mod running;

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

use pocketbench_device::{Device, Selector, select};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/virtual-phone.sh");
const SCRATCH: &str = "POCKETBENCH_TEST_SCRATCH";
const FIRST: &str = "127.0.0.1:555";
const SECOND: &str = "127.0.0.1:556";

fn with_phones(count: u32, variables: &[(&str, &str)], test: impl FnOnce()) {
    if env::var_os(SCRATCH).is_some() {
        return test();
    }
    let scratch = tempfile::tempdir().unwrap();
    // A copy runs, because runners are sought, and built, beside the running program.
    let output = Command::new(SCRIPT)
        .args(["sh", "-c", r#"cp "$0" tests && exec env "$@""#])
        .arg(env::current_exe().unwrap())
        .args(variables.iter().map(|(name, value)| format!("{name}={value}")))
        .args(["./tests", "--exact", thread::current().name().unwrap()])
        .current_dir(scratch.path())
        .env(SCRATCH, scratch.path())
        .env("VIRTUAL_PHONES", count.to_string())
        .env_remove("POCKETBENCH_RUNNERS")
        .env_remove("ANDROID_API_LEVEL")
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && said.contains(" 1 passed"), "{said}");
}

fn scratch() -> PathBuf {
    env::var_os(SCRATCH).unwrap().into()
}

fn phone() -> Device {
    select(&Selector::Serial(FIRST.into()), &scratch()).unwrap().remove(0)
}

/// Where a path of the first phone is on this machine.
fn on_phone(path: &str) -> PathBuf {
    format!("{}{path}", env::var("VIRTUAL_PHONE_ROOT").unwrap()).into()
}

fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

/// Makes the first phone say that it is Android.
fn play_android(api_level: u32, abi: &str) {
    let properties = format!(
        "[ro.build.version.sdk]: [{api_level}]\n[ro.product.cpu.abi]: [{abi}]\n\
         [ro.product.manufacturer]: [acme]\n[ro.product.model]: [Slab]\n[ro.serialno]: [ZX9]"
    );
    write(&on_phone("/system/bin/getprop"), &format!("#!/bin/sh\necho '{properties}'"));
}

fn shell(script: &str) {
    assert!(Command::new("sh").args(["-c", script]).status().unwrap().success(), "{script}");
}

#[track_caller]
fn assert_refused<T>(result: anyhow::Result<T>, expected: &[&str]) {
    let message = format!("{:#}", result.err().expect("it was accepted"));
    assert!(!message.contains('\n'), "{message}");
    assert!(expected.iter().all(|part| message.contains(part)), "{message}");
}

#[test]
fn the_virtual_phone_passes_on_the_exit_status_and_leaves_no_files() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(SCRIPT);
    command
        .args(["adb", "shell", "exit 7"])
        .env("TMPDIR", folder.path())
        .env("VIRTUAL_PHONES", "1");
    assert_eq!(command.status().unwrap().code(), Some(7));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[test]
fn the_virtual_phone_hears_a_hang_up_under_nohup() {
    let mut command = Command::new("nohup");
    command
        .args([SCRIPT, "adb", "shell", "sh -c 'kill -HUP $$; echo deaf'; echo ended"])
        .env("VIRTUAL_PHONES", "1");
    assert_eq!(String::from_utf8_lossy(&command.output().unwrap().stdout), "ended\n");
}
