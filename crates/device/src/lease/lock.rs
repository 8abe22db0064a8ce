//! The lock that keeps two runs off one device, from any number of machines.
//!
//! A shell on the device holds it with `flock`, so it can't outlive its run: when the host dies or the
//! connection drops, the shell kills the runner and ends, and the kernel frees the lock. For
//! the same span it keeps the phone from suspending, where Android lets a shell do that.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use crate::adb::{Link, PID_FILE, ROOT, Shell, our_patterns, quote};
use crate::vitals::TIME_LIMITED;

/// Time for the shell of a run that has just ended to let go.
const PATIENCE: Duration = Duration::from_secs(2);
/// Under [`ROOT`], while we hold a wake lock. Android counts those, and keeps ours even if our shell is
/// killed outright, so the next one must know to give it back.
pub(super) const AWAKE_FILE: &str = "awake";

const RETRY: Duration = Duration::from_millis(100);

/// `token` marks the lock as this run's, so that it can take it back from its own earlier shell: a
/// device doesn't always notice that a wireless connection has gone.
pub(super) fn take(link: &Link, token: &str) -> Result<Shell> {
    let serial = link.serial();
    let mut shell = Shell::open(link)?;
    let start = Instant::now();
    loop {
        let answer = shell.run(&script(token), ANSWER_LIMIT);
        let answer = answer.with_context(|| format!("cannot use {ROOT} on device '{serial}'"))?;
        let mut words = answer.split_whitespace();
        match (words.next(), words.next().and_then(|pid| pid.parse::<u32>().ok())) {
            (Some("taken"), _) => return Ok(shell),
            (Some("busy"), _) if start.elapsed() < PATIENCE => thread::sleep(RETRY),
            (Some("busy"), holder) => {
                // An idle mksh puts off any signal that it traps.
                let [option, name] = link.options();
                let name = quote(&name)?;
                let remedy = holder.map(|pid| {
                    format!("; if none is running, `adb {option} {name} shell kill -9 {pid}`")
                });
                bail!(
                    "device '{serial}' is in use by another pocketbench, and two runs would spoil \
                     each other's figures: wait for it to end{}",
                    remedy.unwrap_or_default()
                );
            }
            _ => bail!(
                "cannot lock {ROOT} on device '{serial}': {}",
                answer.trim().replace('\n', "; ")
            ),
        }
    }
}

/// A process id can be used again, so a runner or a tool is known by its folder too. Writing the token may
/// fail: a full disk must not keep `clean` out.
fn script(token: &str) -> String {
    let (folders, _) = our_patterns();
    format!(
        r#"stop_runner() {{
    read -r runner <{ROOT}/{PID_FILE} || return 0
    case $(readlink "/proc/$runner/cwd") in {ROOT}/runners/* | {ROOT}/models/*) kill -9 "-$runner" "$runner" ;; esac
}}
wake_lock() {{
    [ -n "$({TIME_LIMITED} sh -c "cmd power set-wakelock $1 PARTIAL_WAKE_LOCK >/dev/null 2>&1 && echo ok")" ]
}}
let_sleep() {{
    [ -n "$awake" ] || [ -e {ROOT}/{AWAKE_FILE} ] || return 0
    wake_lock release; rm -f {ROOT}/{AWAKE_FILE}
}}
mkdir -p {ROOT} && exec 9>>{ROOT}/lock && if flock -n 0 <&9; then
    echo taken
    trap '{{ stop_runner; let_sleep; }} </dev/null 2>/dev/null' EXIT
    trap 'exit 1' HUP PIPE TERM
    {{ echo "{token} $$" >{ROOT}/lock; stop_runner; let_sleep; }} 2>/dev/null
    {{ wake_lock acquire && awake=yes && true >{ROOT}/{AWAKE_FILE}; }} 2>/dev/null
    for folder in {folders}; do
        for part in "$folder"/.part-*; do [ ! -e "$part" ] || rm -f "$part"; done
    done 2>/dev/null
else
    read -r owner holder <{ROOT}/lock
    echo "busy $holder"
    [ "$owner" != {token} ] || kill -9 "$holder"
fi"#
    )
}

/// A reading asks up to four services, and each may hang until its own limit.
pub(super) const ANSWER_LIMIT: Duration = Duration::from_secs(35);
