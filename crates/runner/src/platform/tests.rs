//! What every system's probes must do.

use std::io::Write;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, hint, thread};

use pocketbench_protocol::Bytes;

use super::*;

#[test]
fn memory_that_is_held_is_anonymous_and_the_peak_remembers_it() {
    const SIZE: usize = 128 << 20;
    let held = hint::black_box(vec![1_u8; SIZE]);
    let anonymous = memory().anon_bytes.unwrap();
    drop(held);
    assert!(anonymous >= Bytes(SIZE as u64), "{anonymous:?}");
    let peak = memory().peak_rss_bytes.unwrap();
    assert!((SIZE..8 * SIZE).contains(&(peak.0 as usize)), "{peak:?}");
}

#[test]
fn the_cpu_clock_counts_other_threads_and_never_outruns_the_cores() {
    const WORK: Duration = Duration::from_millis(100);
    let (start, before) = (Instant::now(), cpu_time().unwrap());
    let used = move || Duration::from_nanos(cpu_time().unwrap().0 - before.0);
    let spin = move || while used() < WORK && start.elapsed() < 100 * WORK {};
    thread::spawn(spin).join().unwrap();
    let (used, cores) = (used(), thread::available_parallelism().unwrap().get() as u32);
    assert!(WORK <= used && used <= (start.elapsed() + WORK) * cores, "{used:?}");
}

#[test]
fn what_rust_and_c_print_stays_out_of_the_protocol() {
    const CHILD: &str = "POCKETBENCH_TEST_CHILD";
    if env::var_os(CHILD).is_some() {
        let mut protocol = take_stdout().unwrap();
        println!("from Rust");
        // SAFETY: the text is a C string, and a null stream means all of them.
        unsafe {
            libc::puts(c"from C".as_ptr());
            libc::fflush(std::ptr::null_mut());
        }
        protocol.write_all(b"an event\n").unwrap();
        exit_at_once();
    }
    let mut child = Command::new(env::current_exe().unwrap());
    child.args(["--exact", thread::current().name().unwrap(), "--nocapture"]).env(CHILD, "1");
    let output = child.output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(stdout.ends_with("an event\n") && !stdout.contains("from "), "{stdout}");
    assert!(stderr.contains("from Rust") && stderr.contains("from C"), "{stderr}");
    assert_eq!(output.status.code(), Some(1));
}
