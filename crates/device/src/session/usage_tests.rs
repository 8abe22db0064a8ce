//! What an ended child used, on any system. The child is this test program, told what to do.

use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, hint, thread};

use pocketbench_protocol::{Bytes, Nanos};

use super::process::{Heard, Process};

const PART: &str = "POCKETBENCH_TEST_PART";
const MIB: usize = 1 << 20;

/// In the parent, a child that runs only the calling test. In that child, `None` after `part`.
fn child_that(part: impl FnOnce()) -> Option<Process> {
    if env::var_os(PART).is_some() {
        part();
        return None;
    }
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", thread::current().name().unwrap(), "--nocapture"]).env(PART, "1");
    Some(Process::spawn(command, None).unwrap())
}

fn hear_out(process: &mut Process) {
    while !matches!(process.listen(Duration::from_millis(10)), Heard::End) {}
}

fn touch(bytes: usize) {
    drop(hint::black_box(vec![1_u8; bytes]));
}

#[test]
fn an_ended_child_gives_its_status_its_cpu_time_and_its_peak() {
    let start = Instant::now();
    let Some(mut process) = child_that(|| {
        touch(512 * MIB);
        std::process::exit(7);
    }) else {
        return;
    };
    hear_out(&mut process);
    assert_eq!(process.status().unwrap().code(), Some(7));
    let usage = process.usage();
    let (cpu, peak) = (usage.cpu.unwrap(), usage.peak_rss.unwrap());
    assert!(cpu > Nanos(0) && cpu < (start.elapsed() * 2).into(), "{cpu:?}");
    assert!((512 * MIB..600 * MIB).contains(&(peak.0 as usize)), "{peak:?}");
}

#[test]
fn a_small_child_is_never_given_its_parents_peak() {
    if env::var_os(PART).is_none() {
        touch(128 * MIB);
    }
    let until_told = || {
        touch(32 * MIB);
        println!("touched");
        std::io::stdin().read_line(&mut String::new()).unwrap();
    };
    for watched in [false, true] {
        let Some(mut process) = child_that(until_told) else { return };
        if watched {
            process.watch_memory();
        }
        let pause = Duration::from_millis(30);
        loop {
            match process.listen(pause) {
                Heard::Line(line) if line.contains("touched") => break,
                heard => assert!(!matches!(heard, Heard::End)),
            }
        }
        thread::sleep(pause);
        process.listen(Duration::ZERO);
        process.send(String::new()).unwrap();
        hear_out(&mut process);

        let own = Bytes(30 * MIB as u64)..Bytes(100 * MIB as u64);
        match process.usage().peak_rss {
            Some(peak) => assert!(own.contains(&peak), "{peak:?}"),
            None => assert!(cfg!(target_os = "linux") && !watched),
        }
    }
}

#[test]
fn a_child_that_we_killed_has_no_status_and_its_output_ends() {
    let Some(mut process) = child_that(|| thread::sleep(Duration::from_secs(600))) else { return };
    process.kill();
    hear_out(&mut process);
    assert_eq!(process.status(), None);
    assert!(process.usage().cpu.is_some());
}
