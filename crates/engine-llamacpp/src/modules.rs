//! The modules that lie beside the runner, in a build with `cpu-variants`.

#![allow(clippy::print_stderr, reason = "the host reads a runner's stderr for as long as it lives")]

use std::ffi::{CStr, CString, c_void};
use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use llama_cpp_sys_2 as sys;

use crate::variant::Variant;
use crate::{c_string, log, variant};

const PREFIX: &str = "libggml-cpu-";
const SUFFIX: &str = ".so";

/// Registers one module as the CPU backend, and returns its variant's name and its rivals'. ggml's own search
/// can't be told which to take, and doesn't say which it took.
pub(crate) fn load(forced: Option<&str>) -> Result<(String, Vec<String>)> {
    let runner = env::current_exe().context("can't tell which folder the runner is in")?;
    let path_of = |name: &str| {
        CString::new(
            runner.with_file_name(format!("{PREFIX}{name}{SUFFIX}")).as_os_str().as_encoded_bytes(),
        )
    };
    let mut variants = Vec::new();
    for name in names_in(runner.parent().unwrap_or(Path::new("/")))? {
        let (score, has_sve) = examine(&path_of(&name)?);
        variants.push(Variant { name, score, has_sve });
    }
    let chosen = variant::choose(&variants, forced, cfg!(feature = "kleidiai"))?;
    let path = path_of(chosen)?;
    // SAFETY: the path is a C string, and no other thread uses ggml yet.
    let registry = unsafe { sys::ggml_backend_load(path.as_ptr()) };
    ensure!(!registry.is_null(), log::failure(&format!("load the CPU variant {chosen}")));
    Ok((chosen.into(), variant::rivals(&variants, chosen, cfg!(feature = "kleidiai"))))
}

/// If the backend doesn't start, it is left unregistered and the log has the cause.
pub(crate) fn load_accelerator(name: &str) -> Result<()> {
    let runner = env::current_exe().context("can't tell which folder the runner is in")?;
    let path = runner.with_file_name(format!("libggml-{name}{SUFFIX}"));
    ensure!(path.is_file(), "no libggml-{name} module is beside the runner: build it again");
    let path = CString::new(path.as_os_str().as_encoded_bytes())?;
    // SAFETY: the path is a C string, and no other thread uses ggml yet.
    unsafe { sys::ggml_backend_load(path.as_ptr()) };
    Ok(())
}

fn names_in(folder: &Path) -> Result<Vec<String>> {
    let entries = fs::read_dir(folder).context("can't list the runner's folder")?;
    let name = |file: &str| Some(file.strip_prefix(PREFIX)?.strip_suffix(SUFFIX)?.to_owned());
    let mut names: Vec<_> =
        entries.flatten().filter_map(|entry| name(entry.file_name().to_str()?)).collect();
    names.sort();
    Ok(names)
}

/// Asks the module itself for its score, by a test that is compiled for the oldest CPU, and if it can
/// run here, whether it has SVE.
#[cfg(unix)]
fn examine(path: &CStr) -> (i32, bool) {
    // SAFETY: ggml's modules are made to be opened on any CPU, asked these with this signature, and
    // closed. Nothing of the module is kept.
    unsafe {
        let module = libc::dlopen(path.as_ptr(), libc::RTLD_NOW | libc::RTLD_LOCAL);
        if module.is_null() {
            // An older system may lack something that only the newest variants need.
            eprintln!("{}", c_string::text(libc::dlerror()));
            return (0, false);
        }
        let ask = |name: &CStr| {
            type Question = Option<unsafe extern "C" fn() -> i32>;
            std::mem::transmute::<*mut c_void, Question>(libc::dlsym(module, name.as_ptr()))
                .map_or(0, |ask| ask())
        };
        let score = ask(c"ggml_backend_score");
        let has_sve = score > 0 && ask(c"ggml_cpu_has_sve") != 0;
        libc::dlclose(module);
        (score, has_sve)
    }
}

/// Modules are built only for Linux and Android, so none can run here.
#[cfg(not(unix))]
fn examine(_: &CStr) -> (i32, bool) {
    (0, false)
}
