//! One plan through a hundred random faults. `POCKETBENCH_SOAK_SEED` chooses another sequence.

use std::io::Write;
use std::time::Duration;
use std::{env, fs, thread};

use fastrand::Rng;

use super::background::{Background, signal};
use super::phones::{Process, adb, processes};
use super::rig::{Rig, with_phones};
use crate::fixture::stderr;

const FAULTS: usize = 100;
const CELLS: usize = 4;
const CASES: usize = 3;

/// So that the run outlasts its faults on any machine, a toy waits for leave to do each case.
const WAIT_FOR_LEAVE: &str = "until read -r last </toy/last; [ $n -le $last ]; do sleep 0.02; done";

/// The cases that may begin after a fault: enough for one to finish, if two are lost to faults.
const CASES_PER_FAULT: usize = 3;

/// More samples than fit in the rest of a page of a full disk.
const CASES_TO_FILL_A_PAGE: usize = 8;

/// About as long as those cases and a change of runner take, so that a fault can fall on any step.
const LONGEST_DELAY_MS: u64 = 500;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Disconnect,
    RestartServer,
    RestartAdbd,
    KillRunner,
    KillClient,
    CtrlC,
    KillHost,
    TearLine,
    FillDisk,
}

const KINDS: [Fault; 9] = [
    Fault::Disconnect,
    Fault::RestartServer,
    Fault::RestartAdbd,
    Fault::KillRunner,
    Fault::KillClient,
    Fault::CtrlC,
    Fault::KillHost,
    Fault::TearLine,
    Fault::FillDisk,
];

fn allow(rig: &Rig, cases: usize) {
    rig.phone().write("/toy/last", &format!("{}\n", rig.phone().cases_begun() + cases));
}

fn kill_one(run: &mut Background, rng: &mut Rng, candidates: impl Fn() -> Vec<Process>) {
    run.wait_for(|| rng.choice(candidates()).is_some_and(|process| signal("KILL", process.id)));
}

/// Returns once the fault has struck: with the run, unless that has ended by it.
fn inject(rig: &Rig, mut run: Background, fault: Fault, rng: &mut Rng) -> Option<Background> {
    let phone = rig.phone();
    match fault {
        Fault::Disconnect => run.wait_for(|| {
            phone.is_connected() && adb(&format!("disconnect {}", phone.serial())).is_some()
        }),
        Fault::RestartServer => {
            run.wait_for(|| phone.is_connected() && adb("kill-server").is_some())
        }
        Fault::RestartAdbd => {
            phone.kill_adbd();
            phone.start_adbd();
        }
        Fault::KillRunner => kill_one(&mut run, rng, || {
            let mut toys = phone.processes();
            toys.retain(|process| process.command.starts_with("/bin/sh /data/local/tmp/"));
            // A child of the runner has the same name until it has been executed.
            toys.into_iter().min_by_key(|process| process.id).into_iter().collect()
        }),
        Fault::KillClient => {
            let host = run.id();
            kill_one(&mut run, rng, || {
                let children = processes().into_iter().filter(|process| process.parent == host);
                children.filter(|process| process.command.contains(" shell ")).collect()
            });
        }
        Fault::CtrlC => {
            run.ctrl_c();
            return None;
        }
        Fault::KillHost => {
            run.kill();
            return None;
        }
        Fault::TearLine => {
            run.kill();
            let stored = rig.stored();
            let line = stored.lines().last().unwrap().as_bytes();
            let mut file = fs::File::options().append(true).open(rig.out_path()).unwrap();
            file.set_len(stored.len() as u64).unwrap();
            file.write_all(&line[..rng.usize(1..line.len())]).unwrap();
            return None;
        }
        Fault::FillDisk => {
            rig.fill_disk();
            allow(rig, CASES_TO_FILL_A_PAGE);
            assert!(stderr(&run.finish().code(1)).contains("No space left"));
            rig.free_disk();
            return None;
        }
    }
    Some(run)
}

#[test]
#[ignore = "it takes minutes"]
fn a_hundred_random_faults_lose_nothing() {
    with_phones(1, |rig| {
        let seed = env::var("POCKETBENCH_SOAK_SEED").map_or(1, |seed| seed.parse().unwrap());
        let mut rng = Rng::with_seed(seed);
        let mut faults: Vec<_> = KINDS.into_iter().cycle().take(FAULTS).collect();
        rng.shuffle(&mut faults);
        // Timing decides how many numbers `rng` gives from here on, so the delays are drawn first.
        let delays: Vec<_> = faults.iter().map(|_| rng.u64(..LONGEST_DELAY_MS)).collect();

        let fills = faults.iter().filter(|&&fault| fault == Fault::FillDisk).count();
        let most_cases = (FAULTS + 1) * CASES_PER_FAULT + fills * CASES_TO_FILL_A_PAGE;
        let rounds = most_cases / (CELLS * CASES) + 1;
        let options = format!(
            "--engine toy,toy2 --context 64,128 --prompt-tokens 16,20,24 --rounds {rounds} \
             --seed {seed} --resume"
        );
        rig.add_toy(WAIT_FOR_LEAVE);
        rig.add_toy_named("toy2", WAIT_FOR_LEAVE);
        rig.mount_disk();

        let (mut going, mut before, mut injected) = (None, String::new(), 0);
        for (fault, delay) in faults.into_iter().zip(delays) {
            let samples = rig.count("sample");
            allow(rig, CASES_PER_FAULT);
            let mut run = going.take().unwrap_or_else(|| rig.start(&options));
            run.wait_for(|| rig.count("sample") > samples);
            thread::sleep(Duration::from_millis(delay));

            let stored = rig.stored();
            assert!(stored.starts_with(&before));
            before = stored;
            println!("seed {seed}, fault {injected}: {fault:?} after {} samples", samples + 1);
            assert!(!run.has_ended() && rig.count("summary") < CELLS, "{}", run.stderr());
            going = inject(rig, run, fault, &mut rng);
            injected += 1;
            if going.is_none() {
                rig.phone().assert_left_alone();
                // Ctrl-C may have come while the run was making the connection again.
                rig.phone().connect();
            }
        }
        assert!(injected == FAULTS && rig.count("summary") < CELLS);

        allow(rig, rounds * CELLS * CASES);
        going.unwrap_or_else(|| rig.start(&options)).finish().success();
        rig.assert_survived(&before, CELLS);
        let restarts = rig.restarts();
        assert!(
            ["killed", "disconnected", "resumed"].iter().all(|restart| restarts.contains(restart))
        );
    });
}
