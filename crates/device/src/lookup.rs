//! Finds runners on this machine.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use anyhow::{Context, Result, bail};
use pocketbench_protocol::{Backend, Engine};

use crate::platform::{is_executable, program_file};
use crate::target::host_triple;

/// A runner as it lies on this machine.
#[derive(Clone, Debug, PartialEq)]
pub struct RunnerFiles {
    pub(crate) engine: Engine,
    pub(crate) executable: PathBuf,
    /// What must lie beside the executable on the device.
    pub(crate) libraries: Vec<PathBuf>,
}

impl RunnerFiles {
    /// The executable, and then its libraries.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        [&self.executable].into_iter().chain(&self.libraries).map(PathBuf::as_path)
    }

    /// The runner at an absolute path, with what a search that found it there would bring along.
    pub fn at(executable: PathBuf, engine: Engine) -> io::Result<Self> {
        let is_staged = |folder: &&Path| {
            let name = folder.file_name().unwrap_or_default().to_string_lossy();
            name.split('+').next() == Some(engine.as_str())
        };
        let staged = executable.parent().filter(is_staged);
        let mut libraries = staged.map_or_else(|| Ok(listed_libraries(&executable)), files_in)?;
        libraries.retain(|path| *path != executable);
        Ok(Self { engine, executable, libraries })
    }
}

/// The kinds of runner that a device can run.
pub struct RunnerKinds {
    pub host_runner: bool,
    pub triple: Option<String>,
}

/// Every engine that has a runner for this machine, sorted.
pub fn runners_on_host() -> Vec<Engine> {
    let entries = places().into_iter().filter_map(|place| fs::read_dir(place).ok());
    let engines = entries.flatten().flatten().filter_map(|entry| {
        let name = entry.file_name().into_string().ok()?;
        let name = name.strip_suffix(env::consts::EXE_SUFFIX)?;
        let engine: Engine = name.strip_prefix("pocketbench-")?.parse().ok()?;
        (engine.runner_name() == name && is_executable(&entry.path())).then_some(engine)
    });
    engines.collect::<BTreeSet<_>>().into_iter().collect()
}

/// With no runner of its own, a backend is left to the plain one to offer or refuse. The error says
/// how to build what `backend` takes.
pub fn find(engine: &Engine, backend: &Backend, wanted: &RunnerKinds) -> Result<RunnerFiles> {
    let places = places();
    let triple = wanted.host_runner.then(host_triple).or_else(|| wanted.triple.clone());
    if let Some(triple) = triple.filter(|_| !backend.is_cpu()) {
        for place in &places {
            if let Some(files) = find_staged(place, &triple, engine, Some(backend))? {
                return Ok(files);
            }
        }
    }
    if let Some(files) = find_in(&places, engine, wanted)? {
        return Ok(files);
    }
    let name = engine.runner_name();
    let named = named_places().into_iter().map(|place| format!("{}, ", place.display()));
    let looked = format!("{}POCKETBENCH_RUNNERS or PATH", named.collect::<String>());
    match wanted.triple.as_ref().filter(|_| !wanted.host_runner) {
        Some(triple) => bail!(
            "no runners/{triple}/{engine}/{name} in {looked}: \
             build it with `pocketbench build {engine} --backend {backend} --device adb`"
        ),
        None => {
            bail!("no runner {name} in {looked}: build it with `pocketbench build {engine}`")
        }
    }
}

fn find_in(
    places: &[PathBuf],
    engine: &Engine,
    wanted: &RunnerKinds,
) -> Result<Option<RunnerFiles>> {
    let name = program_file(&engine.runner_name());
    let found =
        |executable, libraries| RunnerFiles { engine: engine.clone(), executable, libraries };
    for place in places {
        if wanted.host_runner && is_executable(&place.join(&name)) {
            return Ok(Some(found(place.join(&name), listed_libraries(&place.join(&name)))));
        }
        let Some(triple) = &wanted.triple else { continue };
        if let Some(files) = find_staged(place, triple, engine, None)? {
            return Ok(Some(files));
        }
    }
    Ok(None)
}

fn find_staged(
    place: &Path,
    triple: &str,
    engine: &Engine,
    backend: Option<&Backend>,
) -> Result<Option<RunnerFiles>> {
    let bare = place.join(triple).join(folder_name(engine, backend));
    let name = engine.runner_name();
    let name = if triple == host_triple() { program_file(&name) } else { name };
    for folder in [staged(place, triple, engine, backend), bare] {
        // A zip archive loses the mode, and the push sets it anyway.
        let executable = folder.join(&name);
        if executable.is_file() {
            let files = RunnerFiles::at(executable, engine.clone());
            return files.map(Some).with_context(|| format!("cannot read {}", folder.display()));
        }
    }
    Ok(None)
}

/// Host runners share a folder, so each that has libraries there names them, one a line, in this file.
pub fn library_list(runner: &Path) -> PathBuf {
    runner.with_extension("libraries")
}

/// One that has been deleted is left out: the runner says best how to get it back.
pub fn listed_libraries(runner: &Path) -> Vec<PathBuf> {
    let names = fs::read_to_string(library_list(runner)).unwrap_or_default();
    names.lines().map(|name| runner.with_file_name(name)).filter(|path| path.is_file()).collect()
}

/// The folder, under `place`, of a runner for another target or for an accelerator.
pub fn staged(place: &Path, triple: &str, engine: &Engine, backend: Option<&Backend>) -> PathBuf {
    place.join("runners").join(triple).join(folder_name(engine, backend))
}

fn folder_name(engine: &Engine, backend: Option<&Backend>) -> String {
    backend.map_or_else(|| engine.to_string(), |backend| format!("{engine}+{backend}"))
}

/// The files directly in `folder`, sorted.
pub fn files_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let paths = fs::read_dir(folder)?.map(|entry| entry.map(|entry| entry.path()));
    let mut files = paths.collect::<io::Result<Vec<_>>>()?;
    files.retain(|path| path.is_file());
    files.sort();
    Ok(files)
}

/// The folder of the running program.
pub fn own_folder() -> Option<PathBuf> {
    let program = env::current_exe().ok()?;
    // macOS gives the link that the program was started by.
    dunce::canonicalize(&program).unwrap_or(program).parent().map(Path::to_path_buf)
}

pub fn on_path(program: &str) -> Option<PathBuf> {
    let file = program_file(program);
    folders_of("PATH").into_iter().map(|folder| folder.join(&file)).find(|p| is_executable(p))
}

fn places() -> Vec<PathBuf> {
    [named_places(), folders_of("PATH")].concat()
}

/// The places that an error spells out. PATH is too long for one line.
fn named_places() -> Vec<PathBuf> {
    folders_of("POCKETBENCH_RUNNERS").into_iter().chain(own_folder()).collect()
}

fn folders_of(variable: &str) -> Vec<PathBuf> {
    let list = env::var_os(variable).unwrap_or_default();
    env::split_paths(&list).filter_map(|folder| std::path::absolute(folder).ok()).collect()
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    const TRIPLE: &str = "aarch64-linux-android";

    fn touch(path: &Path, mode: u32) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, "").unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
    }

    #[test]
    fn the_first_place_with_an_executable_wins() {
        let root = tempfile::tempdir().unwrap();
        let places = ["a", "b", "c"].map(|name| root.path().join(name));
        for (place, mode) in places.iter().zip([0o644, 0o755, 0o755]) {
            touch(&place.join("pocketbench-llamacpp"), mode);
        }
        let wanted = RunnerKinds { host_runner: true, triple: None };
        let files = find_in(&places, &"llamacpp".parse().unwrap(), &wanted).unwrap().unwrap();
        assert_eq!(files.executable, places[1].join("pocketbench-llamacpp"));
        assert!(files.libraries.is_empty());
    }

    #[test]
    fn a_phone_gets_its_targets_whole_folder_and_never_the_hosts_runner() {
        for prefix in ["runners", "."] {
            let root = tempfile::tempdir().unwrap();
            let places = [root.path().to_path_buf()];
            let wanted = RunnerKinds { host_runner: false, triple: Some(TRIPLE.into()) };
            touch(&root.path().join("pocketbench-llamacpp"), 0o755);
            assert!(find_in(&places, &"llamacpp".parse().unwrap(), &wanted).unwrap().is_none());

            let folder = root.path().join(prefix).join(TRIPLE).join("llamacpp");
            touch(&folder.join("pocketbench-llamacpp"), 0o644);
            touch(&folder.join("libggml.so"), 0o644);
            let files = find_in(&places, &"llamacpp".parse().unwrap(), &wanted).unwrap().unwrap();
            assert_eq!(files.executable, folder.join("pocketbench-llamacpp"));
            assert_eq!(files.libraries, [folder.join("libggml.so")]);
        }
    }
}
