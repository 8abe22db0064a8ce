//! Finds and starts ONNX Runtime's shared library. Any other use of `ort` panics until it has.

use std::cell::RefCell;
use std::env::{self, consts};
use std::ffi::CStr;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use ort::LoadDynamicError;
use ort::environment::Environment;
use pocketbench_protocol::Failure;

use crate::provider_api::{self, ProviderApi};

const PATH_VARIABLE: &str = "ORT_DYLIB_PATH";
const FETCH: &str = if cfg!(target_os = "android") {
    "run `pocketbench build ort --target android`, which fetches it"
} else {
    "run `pocketbench build ort`, which fetches it"
};

#[derive(Clone)]
pub(crate) struct Library {
    pub(crate) environment: Environment,
    pub(crate) version: String,
    provider_api: Option<ProviderApi>,
}

thread_local! {
    /// `ort` allows one environment in the life of a process, and one thread answers all jobs.
    static STARTED: RefCell<Option<Library>> = const { RefCell::new(None) };
}

pub(crate) fn start() -> Result<Library> {
    if let Some(library) = STARTED.with_borrow(Clone::clone) {
        return Ok(library);
    }
    let (path, remedy) = match env::var_os(PATH_VARIABLE).filter(|path| !path.is_empty()) {
        Some(path) => (
            std::path::absolute(path)?,
            format!("correct {PATH_VARIABLE}, or unset it and {FETCH}"),
        ),
        None => (
            runner_folder()?.join(format!(
                "{}onnxruntime{}",
                consts::DLL_PREFIX,
                consts::DLL_SUFFIX
            )),
            format!("{FETCH}, or set {PATH_VARIABLE} to your own"),
        ),
    };
    let library = Library::open(&path).map_err(|cause| {
        anyhow!("can't use {} as ONNX Runtime ({cause:#}): {remedy}", path.display())
    })?;
    STARTED.set(Some(library.clone()));
    Ok(library)
}

/// Releases the environment, which must go before the library's own exit handlers run.
pub(crate) fn stop() {
    STARTED.take();
}

pub(crate) fn runner_folder() -> Result<PathBuf> {
    let runner = env::current_exe().and_then(|runner| runner.canonicalize());
    let mut folder = runner.context("can't tell which folder the runner is in")?;
    folder.pop();
    Ok(folder)
}

impl Library {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        ensure!(path.is_file(), "there is no such file");
        ensure!(!is_cut_short(path)?, "the file is incomplete");
        let builder = ort::init_from(path).map_err(|error| match error {
            LoadDynamicError::Dlopen { error, .. } => error.into(),
            LoadDynamicError::BadVersion { version_str, .. } => {
                anyhow!("version {version_str} is too old, 1.{} is needed", ort::MINOR_VERSION)
            }
            _ => anyhow!("it is some other library"),
        })?;
        let (version, provider_api) = inspect(path)?;
        Ok(Self { environment: builder.with_telemetry(false).build()?, version, provider_api })
    }

    pub(crate) fn provider_api(&self) -> Result<ProviderApi, Failure> {
        self.provider_api.ok_or_else(|| {
            Failure::unsupported(format!(
                "ONNX Runtime {} can't tell where a model runs: use 1.{} or later",
                self.version,
                provider_api::VERSION
            ))
        })
    }

    /// The rest of what it reports may hold paths, and results are made to be shared.
    pub(crate) fn build_facts(&self) -> Vec<String> {
        let wanted = |fact: &&str| fact.starts_with("git-commit") || fact.starts_with("build type");
        ort::info().split(", ").filter(wanted).map(|fact| format!("ONNX Runtime {fact}")).collect()
    }
}

/// The system's loader maps a truncated library, and the process dies on reading past its end.
fn is_cut_short(path: &Path) -> Result<bool> {
    let mut file = File::open(path)?;
    let mut header = [0; 48];
    let is_elf = file.read_exact(&mut header).is_ok() && header.starts_with(b"\x7fELF\x02\x01");
    // These bytes give the offset of the section table, which linkers put last.
    let sections = header.last_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes));
    Ok(is_elf && sections > file.metadata()?.len())
}

/// `ort` reads the version, but keeps it to itself. Its handle keeps the library loaded.
fn inspect(path: &Path) -> Result<(String, Option<ProviderApi>)> {
    type GetApiBase = unsafe extern "C" fn() -> *const ort::sys::OrtApiBase;
    // SAFETY: `ort` has already loaded this library, and made these calls with this signature.
    unsafe {
        let library = libloading::Library::new(path)?;
        let base = library.get::<GetApiBase>(b"OrtGetApiBase")?();
        ensure!(!((*base).GetApi)(ort::MINOR_VERSION).is_null(), "it lacks the C API");
        let version = CStr::from_ptr(((*base).GetVersionString)()).to_string_lossy().into_owned();
        // A runtime that is asked for a version which it lacks prints a complaint.
        let minor = version.split('.').nth(1).and_then(|minor| minor.parse().ok());
        let newer = (minor >= Some(provider_api::VERSION)).then(|| ProviderApi::new(&*base));
        Ok((version, newer.flatten()))
    }
}
