//! The command that starts a runner.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use pocketbench_protocol::CPU_VARIANT_VARIABLE;
use pocketbench_results::Launch;

use crate::adb::{Link, PID_FILE, ROOT, quote};
use crate::lookup;

pub(crate) fn command(link: Option<&Link>, executable: &Path, launch: &Launch) -> Result<Command> {
    match link {
        Some(link) => link.shell_command(&script(executable, launch)?),
        None => on_host(executable, launch),
    }
}

fn on_host(executable: &Path, launch: &Launch) -> Result<Command> {
    let mut command = Command::new(executable);
    if let Some(mask) = mask(&launch.cpus) {
        ensure!(
            !cfg!(windows) && lookup::on_path("taskset").is_some(),
            "this machine has no `taskset` to hold a runner to its cores: leave out --cpus"
        );
        command = Command::new("taskset");
        command.arg(mask).arg(executable);
    }
    // Inherited, it would force kernels on a row that doesn't say so.
    command.env_remove(CPU_VARIANT_VARIABLE);
    command.envs(launch.cpu_variant.iter().map(|name| (CPU_VARIANT_VARIABLE, name)));
    Ok(command)
}

/// How the script of a runner or a tool begins: it prints its process id, and leaves that for the
/// lease. adbd starts it with an `oom_score_adj` of -950, at which every app would die before it.
pub(crate) fn prelude() -> String {
    format!(
        "echo $$; echo $$ 2>/dev/null >{ROOT}/{PID_FILE}; \
         echo 1000 2>/dev/null >/proc/self/oom_score_adj"
    )
}

/// Without `exec`, the SIGHUP that adbd sends when the connection drops would reach only the shell.
fn script(executable: &Path, launch: &Launch) -> Result<String> {
    // The path is only ever cut: joining to it would add a backslash on Windows.
    let word = |path: Option<&Path>| {
        quote(path.and_then(Path::to_str).context("the runner is not on this device")?)
    };
    let (folder, program) = (word(executable.parent())?, word(Some(executable))?);
    let mut variables = format!("LD_LIBRARY_PATH={folder} HOME={folder}");
    if let Some(name) = &launch.cpu_variant {
        variables += &format!(" {}={}", CPU_VARIANT_VARIABLE, quote(name)?);
    }
    let (prelude, taskset) = (prelude(), taskset(&launch.cpus));
    Ok(format!("{prelude}; cd {folder} && export {variables} && exec {taskset}{program}"))
}

/// What goes before a command to hold it to these cores.
pub(crate) fn taskset(cpus: &[u32]) -> String {
    mask(cpus).map(|mask| format!("taskset {mask} ")).unwrap_or_default()
}

/// In hexadecimal with no prefix, which is the one form that every `taskset` takes.
fn mask(cpus: &[u32]) -> Option<String> {
    let digit = |place: u32| {
        let bits =
            cpus.iter().filter(|&cpu| cpu / 4 == place).fold(0, |bits, cpu| bits | 1 << (cpu % 4));
        format!("{bits:x}")
    };
    Some((0..=cpus.iter().max()? / 4).rev().map(digit).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mask_has_one_bit_for_each_core() {
        assert_eq!(mask(&[4, 5, 6, 7]).as_deref(), Some("f0"));
        assert_eq!(mask(&[0, 8, 9]).as_deref(), Some("301"));
        assert_eq!(mask(&[64]).as_deref(), Some("10000000000000000"));
        assert_eq!(mask(&[]), None);
    }
}
