//! A program that speaks no protocol, such as a vendor's benchmark: run to its end, and measured from
//! outside.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs, io};

use anyhow::{Context, Result};
use pocketbench_protocol::{Bytes, Span};
use pocketbench_results::Launch;
use tempfile::TempDir;

use super::process::{Heard, Process};
use super::{TICK, WorkLimits};
use crate::adb::{Link, ROOT, SCRATCH, quote};
use crate::suspension::Stopwatch;
use crate::{Stop, launch};

/// Far more than any tool's report, with its log around it.
const MOST_BYTES: u64 = 16 << 20;
/// In the scratch folder: what `time` measured.
const USAGE_FILE: &str = "pocketbench-usage";

/// Paths are those of the device.
#[derive(Clone, Debug, Default)]
pub struct Program {
    pub executable: String,
    pub arguments: Vec<String>,
    pub variables: Vec<(String, String)>,
    pub library_folders: Vec<String>,
    /// Where it starts: its own installed folder, or a model's.
    pub folder: String,
    /// Empty if the system chooses.
    pub cpus: Vec<u32>,
    /// Names and contents of files that it finds in the scratch folder.
    pub inputs: Vec<(String, String)>,
    /// The file there that it leaves. `None` for its standard output.
    pub report: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Finished {
    pub report: String,
    /// Like the peak, `None` on a device with no toybox to measure it.
    pub span: Option<Span>,
    pub peak_rss_bytes: Option<Bytes>,
}

/// A folder on a device for the files of one case, in which programs are run.
pub struct Scratch {
    link: Option<Link>,
    /// Over adb, inputs only pass through it.
    local: TempDir,
    path: String,
}

impl Scratch {
    pub(crate) fn new(link: Option<&Link>) -> Result<Self> {
        let local = TempDir::new().context("cannot make a temporary folder")?;
        let path = match link {
            Some(link) => {
                let path = format!("{ROOT}/{SCRATCH}");
                link.shell(&format!("rm -rf {path} && mkdir -p {path}"))?;
                path
            }
            None => local.path().to_str().context("the temporary folder is not UTF-8")?.into(),
        };
        Ok(Self { link: link.cloned(), local, path })
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    /// The timeout is for the whole run.
    pub fn run(&self, program: &Program, limits: &WorkLimits) -> Result<Finished, Stop> {
        let command = self.prepare(program).map_err(Stop::of_cell)?;
        let started = Instant::now();
        let mut process = Process::spawn(command, self.link.clone())?;
        if self.link.is_none() {
            process.watch_memory();
        }
        let output = wait_for_end(&mut process, limits)?;
        let wall_ns = started.elapsed().into();
        let failure = process.explain_end("the tool");
        if !process.status().is_some_and(|status| status.success()) {
            return Err(failure);
        }
        let report = match &program.report {
            Some(name) => self.read(name).map_err(|error| {
                match error.downcast_ref().map(io::Error::kind) {
                    Some(io::ErrorKind::FileTooLarge) => {
                        Stop::failed(format!("cannot read the tool's {name}: {error}"))
                    }
                    // Its last words say why it left none.
                    _ => failure,
                }
            })?,
            None => output,
        };
        let (span, peak_rss_bytes) = match self.link {
            Some(_) => parse_usage(&self.read(USAGE_FILE).map_err(Stop::of_cell)?),
            None => (Some(Span { wall_ns, cpu_ns: process.usage().cpu }), process.usage().peak_rss),
        };
        Ok(Finished { report, span, peak_rss_bytes })
    }

    fn prepare(&self, program: &Program) -> Result<Command> {
        for (name, contents) in &program.inputs {
            let local = self.local.path().join(name);
            fs::write(&local, contents).with_context(|| format!("cannot write {name}"))?;
            if let Some(link) = &self.link {
                link.push(&local, &format!("{}/{name}", self.path), contents.len() as u64)?;
            }
        }
        match &self.link {
            Some(link) => link.shell_command(&script(program, &self.path)?),
            None => on_host(program),
        }
    }

    fn read(&self, name: &str) -> Result<String> {
        let path = format!("{}/{name}", self.path);
        if let Some(link) = &self.link {
            let text = link.shell(&format!("head -c {} {}", MOST_BYTES + 1, quote(&path)?))?;
            pocketbench_files::check_size(text.len() as u64, MOST_BYTES)?;
            return Ok(text);
        }
        Ok(String::from_utf8_lossy(&pocketbench_files::read_file(Path::new(&path), MOST_BYTES)?)
            .into())
    }
}

fn on_host(program: &Program) -> Result<Command> {
    let launch = Launch { cpus: program.cpus.clone(), ..Launch::default() };
    let mut command = launch::command(None, Path::new(&program.executable), &launch)?;
    let variable = match env::consts::OS {
        "macos" => "DYLD_LIBRARY_PATH",
        "windows" => "PATH",
        _ => "LD_LIBRARY_PATH",
    };
    let inherited = env::var_os(variable).filter(|list| !list.is_empty());
    let own = program.library_folders.iter().map(Into::into);
    let folders = own.chain(inherited.iter().flat_map(env::split_paths));
    command.env(variable, env::join_paths(folders).context("cannot name the tool's folders")?);
    command.args(&program.arguments).envs(program.variables.clone()).current_dir(&program.folder);
    Ok(command)
}

/// The inner shell keeps the program's errors apart from `time`'s figures, and turns a signal into a
/// status that can be told from an exit. A dropped connection hangs up on the first process alone,
/// which must live on for the lease to find its group by.
fn script(program: &Program, scratch: &str) -> Result<String> {
    let libraries = ("LD_LIBRARY_PATH".into(), program.library_folders.join(":"));
    let variables = [libraries, ("HOME".into(), scratch.into())];
    let variables = variables.iter().chain(&program.variables);
    let words = variables
        .map(|(name, value)| quote(&format!("{name}={value}")))
        .chain([quote("--")])
        .chain([&program.executable].into_iter().chain(&program.arguments).map(|word| quote(word)));
    let (words, folder) = (words.collect::<Result<Vec<_>>>()?.join(" "), quote(&program.folder)?);
    let (prelude, taskset) = (launch::prelude(), launch::taskset(&program.cpus));
    // `env` would take a path that holds a `=` for one more variable.
    let export = r#"while [ "$1" != -- ]; do export "$1"; shift; done; shift"#;
    Ok(format!(
        "{prelude}; trap '' HUP; cd {folder} || exit 1; \
         timer=; ! toybox time -v true 2>/dev/null || timer='toybox time -v'; \
         exec {taskset}$timer sh -c '{export}; \"$@\" 2>&3 3>&-; exit $?' sh {words} \
         </dev/null 3>&2 2>{scratch}/{USAGE_FILE}"
    ))
}

/// Gives its standard output.
fn wait_for_end(process: &mut Process, limits: &WorkLimits) -> Result<String, Stop> {
    let (mut waited, mut output) = (Stopwatch::start(), String::new());
    loop {
        limits.check().inspect_err(|_| process.kill())?;
        match process.listen(TICK) {
            Heard::End => return Ok(output),
            Heard::Nothing => {}
            Heard::Line(line) => output += &line,
        }
        if output.len() as u64 > MOST_BYTES {
            return Err(Stop::failed(
                process.abandon(&format!("it printed over {} MiB", MOST_BYTES >> 20)),
            ));
        }
        if waited.elapsed() >= limits.timeout {
            return Err(Stop::failed(process.abandon(&format!(
                "it hung, or is too slow (no result in {} s), and was killed: raise --timeout",
                limits.timeout.as_secs()
            ))));
        }
    }
}

/// From `toybox time -v`.
fn parse_usage(text: &str) -> (Option<Span>, Option<Bytes>) {
    let field = |name| text.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
    let seconds = |name| Duration::try_from_secs_f64(field(name)?.parse().ok()?).ok();
    let cpu = seconds("User time (s):").zip(seconds("System time (s):"));
    let cpu_ns = cpu.map(|(user, system)| user.saturating_add(system).into());
    let span = seconds("Real time (s):").map(|wall| Span { wall_ns: wall.into(), cpu_ns });
    (span, field("Max RSS (KiB):").and_then(|kib| kib.parse().ok()).map(Bytes::from_kib))
}

#[cfg(test)]
mod tests {
    use pocketbench_protocol::Nanos;
    use pocketbench_testkit::{damaged, seeded};
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn usage_is_read_in_seconds_and_kib_and_what_is_absent_stays_absent() {
        let text = "Killed\nReal time (s): 2.500000\r\nSystem time (s): 0.250000\n\
                    User time (s): 4.000000\nMax RSS (KiB): 2048\nMajor faults: 0\n";
        let span = Span { wall_ns: Nanos(2_500_000_000), cpu_ns: Some(Nanos(4_250_000_000)) };
        assert_eq!(parse_usage(text), (Some(span), Some(Bytes(2 << 20))));
        assert_eq!(parse_usage("Real time (s): -1\nMax RSS (KiB): lots"), (None, None));
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_tool_on_a_device_is_the_first_to_die_when_memory_runs_out() {
        let scratch = TempDir::new().unwrap();
        let folder = scratch.path().to_str().unwrap();
        let program = Program {
            executable: "cat".into(),
            arguments: vec!["/proc/self/oom_score_adj".into()],
            folder: folder.into(),
            ..Program::default()
        };
        let script = script(&program, folder).unwrap();
        let output = Command::new("mksh").args(["-c", &script]).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout).lines().nth(1), Some("1000"));
    }

    #[test]
    #[cfg(unix)]
    fn a_report_that_is_too_large_is_refused_for_that() {
        let scratch = Scratch::new(None).unwrap();
        fs::File::create(scratch.local.path().join("out")).unwrap().set_len(17 << 20).unwrap();
        let program = Program {
            executable: "true".into(),
            folder: scratch.path().into(),
            report: Some("out".into()),
            ..Program::default()
        };
        let limits = WorkLimits {
            timeout: Duration::from_secs(60),
            interrupted: Default::default(),
            deadline: None,
        };
        let failure = scratch.run(&program, &limits).unwrap_err();
        assert_eq!(failure.to_string(), "cannot read the tool's out: it is over 16 MiB");
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn damaged_usage_gives_no_figure_without_its_line(text in damaged(
            "Real time (s): 2.5\nUser time (s): 4.0\nSystem time (s): 0.25\nMax RSS (KiB): 2048\n"
        )) {
            let (span, peak) = parse_usage(&text);
            prop_assert!(span.is_none() || text.contains("Real time (s):"));
            prop_assert!(peak.is_none() || text.contains("Max RSS (KiB):"));
        }
    }
}
