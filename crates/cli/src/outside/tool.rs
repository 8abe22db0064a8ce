//! The user's copy of a vendor's tool: its files here, and on a device.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use pocketbench_device::Device;
use pocketbench_models::Store;
use pocketbench_peers::{Ask, Tool, Weights};
use pocketbench_protocol::{Backend, Engine, EngineInfo, Failure, Settings};
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use crate::measure::WELL_KNOWN_BACKENDS;
use crate::options::distinct;
use crate::station::{Input, Role};

/// As in `lib/hexagon-v79/unsigned/x.so`.
const DEPTH: usize = 4;
/// Enough of a hash to tell two builds apart.
const BUILD_DIGITS: usize = 12;

pub(crate) struct Found {
    pub(crate) tool: &'static dyn Tool,
    pub(crate) engine: Engine,
    /// As the user named it.
    pub(super) given: PathBuf,
    root: PathBuf,
    /// From the root: the executable, and then the shared libraries.
    files: Vec<PathBuf>,
}

/// On a device.
#[derive(Clone)]
pub(crate) struct Placed {
    pub(crate) tool: &'static dyn Tool,
    pub(crate) folder: String,
    pub(crate) executable: String,
    pub(crate) library_folders: Vec<String>,
    /// Its own files, and then those of the model that it is given.
    pub(crate) inputs: Vec<Input>,
}

impl Found {
    /// Every tool in a folder, or the one that a file is.
    pub(super) fn under(given: &Path) -> Result<Vec<Self>> {
        let path = std::path::absolute(given)?;
        let is_folder =
            path.metadata().map_err(|error| anyhow!("{error}: give the tool's folder"))?.is_dir();
        let root = if is_folder { &path } else { path.parent().context("not a tool")? };
        let walk = WalkDir::new(root).max_depth(if is_folder { DEPTH } else { 1 });
        let paths = walk.sort_by_file_name().into_iter().flatten().map(|it| it.into_path());
        let paths: Vec<_> = paths.filter(|it| it.is_file()).collect();
        let relative = |it: &PathBuf| Some(PathBuf::from(it.strip_prefix(root).ok()?));

        let mut found = Vec::new();
        for &tool in pocketbench_peers::tools() {
            let own = paths.iter().filter(|it| is_program(it, tool) && (is_folder || **it == path));
            let mut files: Vec<_> = own.filter_map(relative).collect();
            if let [one, other, ..] = &files[..] {
                bail!(
                    "it has both {} and {}: give a folder with only the build for this device",
                    one.display(),
                    other.display()
                );
            }
            if !files.is_empty() {
                files.extend(paths.iter().filter(|it| is_library(it)).filter_map(relative));
                let (engine, given, root) = (tool.name().parse()?, given.into(), root.into());
                found.push(Self { tool, engine, given, root, files });
            }
        }
        let programs: Vec<_> = pocketbench_peers::tools().iter().map(|it| it.program()).collect();
        ensure!(!found.is_empty(), "it has none of {}: give a tool's folder", programs.join(", "));
        Ok(found)
    }

    pub(super) fn on_path(tool: &'static dyn Tool) -> Result<Self> {
        let (name, folders) = (tool.program(), env::var_os("PATH").unwrap_or_default());
        let file = format!("{name}{}", env::consts::EXE_SUFFIX);
        let path = env::split_paths(&folders).map(|it| it.join(&file)).find(|it| it.is_file());
        let path = path.with_context(|| {
            format!("{} runs your own copy of {name}: give its folder with --tool", tool.name())
        })?;
        Self::under(&path)?.pop().context("the tool is gone")
    }

    /// Why it can't run these weights so, if it can't.
    pub(crate) fn admit(
        &self,
        weights: Weights,
        backend: &Backend,
        settings: &Settings,
    ) -> Result<(), Failure> {
        let ask = Ask {
            weights,
            model: "",
            scratch: "",
            library_folders: &[String::new()],
            backend,
            threads: 1,
            context: 2,
            settings,
            prompt_tokens: 1,
            gen_tokens: 1,
            prompt: "",
        };
        self.tool.calls(&ask).map(drop)
    }

    /// The CPU, if it can run these weights there.
    pub(crate) fn usual_backend(&self, weights: Weights) -> Option<Backend> {
        let mut backends = WELL_KNOWN_BACKENDS.iter().filter_map(|name| name.parse().ok());
        backends.find(|backend| self.admit(weights, backend, &Settings::default()).is_ok())
    }

    /// Its version is a hash of its files, which is all that can be known before it has run.
    pub(crate) fn describe(&self, store: &Store) -> Result<EngineInfo> {
        let hashes: String = self.hashed(store)?.into_iter().map(|(_, hash)| hash).collect();
        let hash = hex::encode(Sha256::digest(hashes));
        Ok(EngineInfo {
            name: self.engine.clone(),
            version: format!("files {hash:.BUILD_DIGITS$}"),
            backends: Vec::new(),
            formats: Vec::new(),
            kernels: Vec::new(),
            build: Vec::new(),
        })
    }

    pub(crate) fn install(&self, device: &Device, store: &Store) -> Result<Placed> {
        let files = self.hashed(store)?;
        let (folder, paths) = device.install_tree(Some(&self.engine), &self.root, &files)?;
        let (executable, libraries) = paths.split_first().context("the tool has no executable")?;
        let folders = libraries.iter().filter_map(|it| Path::new(it).parent()?.to_str());
        let mut library_folders = distinct(folders.map(String::from));
        library_folders.sort_by_key(String::len);
        let inputs = Input::all(Role::Tool, &paths, files.iter().map(|(_, hash)| hash));
        Ok(Placed {
            tool: self.tool,
            folder,
            executable: executable.clone(),
            library_folders,
            inputs,
        })
    }

    fn hashed(&self, store: &Store) -> Result<Vec<(PathBuf, String)>> {
        self.files.iter().map(|it| Ok((it.clone(), store.sha256(&self.root.join(it))?))).collect()
    }
}

fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

fn is_program(path: &Path, tool: &dyn Tool) -> bool {
    name_of(path).strip_prefix(tool.program()).is_some_and(|rest| ["", ".exe"].contains(&rest))
}

/// A `.cat` file signs a library for Qualcomm's NPU.
fn is_library(path: &Path) -> bool {
    let name = name_of(path).trim_end_matches(|c: char| c == '.' || c.is_ascii_digit());
    [".so", ".dylib", ".dll", ".cat"].iter().any(|ending| name.ends_with(ending))
}
