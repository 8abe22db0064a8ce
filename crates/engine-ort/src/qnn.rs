//! Qualcomm's plug-in provider, on its backend for the Hexagon NPU (HTP).

use std::env;
use std::ffi::{CString, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use pocketbench_protocol::Failure;

use crate::library;
use crate::library::Library;
use crate::provider::{Provider, Source};
use crate::provider_api::Options;

const NAME: &str = "QNNExecutionProvider";
const PLUG_IN: &str = "libonnxruntime_providers_qnn.so";
const BACKEND: &str = "libQnnHtp.so";
const FOLDER_VARIABLE: &str = "POCKETBENCH_QNN_LIBRARIES";

/// Where the NPU's own loader looks for its half of the backend.
const NPU_PATH_VARIABLE: &str = "ADSP_LIBRARY_PATH";
const SYSTEM_NPU_PATH: &str =
    "/odm/lib/rfsa/adsp;/vendor/lib/rfsa/adsp;/system/lib/rfsa/adsp;/usr/lib/rfsa/adsp;/dsp";

/// Has the plug-in offer a device even where it doesn't recognise the NPU, as on phones whose
/// `ro.soc.manufacturer` is not `QTI`. The backend that computes stays HTP.
const ANY_DEVICE_VARIABLE: &str = "ORT_QNN_ENABLE_CPU_BACKEND";

/// On x86-64 the backend simulates a chip. Left alone it picks one that is too old for float models.
const SIMULATED: bool = cfg!(target_arch = "x86_64");
/// QNN's number for the Snapdragon 8 Elite.
const SIMULATED_CHIP: &str = "69";

pub(crate) fn folder() -> Result<PathBuf> {
    match env::var_os(FOLDER_VARIABLE).filter(|folder| !folder.is_empty()) {
        Some(folder) => Ok(std::path::absolute(folder)?),
        None => library::runner_folder(),
    }
}

pub(crate) fn start(library: &Library, folder: &Path) -> Result<Provider> {
    let api = library.provider_api()?;
    if let Some(file) = [PLUG_IN, BACKEND].into_iter().find(|file| !folder.join(file).is_file()) {
        return Err(Failure::unsupported(format!(
            "QNN's {file} is missing, and is fetched only for arm64 Android: run on a Snapdragon \
             phone, or set {FOLDER_VARIABLE} to a folder that has it"
        ))
        .into());
    }
    let path = npu_path(folder, env::var_os(NPU_PATH_VARIABLE));
    // SAFETY: no session has started its threads, and the heartbeat doesn't read the environment.
    unsafe {
        env::set_var(NPU_PATH_VARIABLE, path);
        env::set_var(ANY_DEVICE_VARIABLE, "1");
    }

    api.register(&library.environment, NAME, &folder.join(PLUG_IN)).map_err(|cause| {
        let version = &library.version;
        Failure::unsupported(format!("ONNX Runtime {version} can't load the QNN plug-in: {cause}"))
    })?;
    // It is the backend's path that decides what computes, so a device of another kind will do.
    let devices = api.devices(&library.environment)?.into_iter();
    let device =
        devices.filter(|device| device.provider == NAME).max_by_key(|device| device.is_npu);
    let device = device.ok_or_else(|| {
        Failure::unsupported("the QNN plug-in finds no Qualcomm NPU here: use a Snapdragon device")
    })?;

    let mut options = vec![
        (c"backend_path", CString::new(folder.join(BACKEND).as_os_str().as_encoded_bytes())?),
        // Otherwise the NPU's clock falls between the short graphs of a step.
        (c"htp_performance_mode", c"burst".into()),
    ];
    if SIMULATED {
        options.push((c"soc_model", CString::new(SIMULATED_CHIP)?));
    }
    Ok(Provider {
        api,
        name: NAME,
        device: match (SIMULATED, device.is_npu) {
            (true, _) => "QNN HTP simulator".into(),
            (false, true) => format!("{} NPU (QNN HTP)", device.vendor),
            (false, false) => "QNN HTP".into(),
        },
        emulated: SIMULATED,
        needs_fixed_shapes: true,
        takes: "it needs every shape to be known, and an NPU with fp16 (Snapdragon 8 Gen 1 or \
                later)",
        source: Source::PlugIn(device),
        options: Options(options),
        session_entries: &[],
        complaints: Arc::default(),
    })
}

/// Ours come first, because the two halves of the backend must be of one version.
fn npu_path(folder: &Path, inherited: Option<OsString>) -> OsString {
    let rest = inherited.filter(|path| !path.is_empty()).unwrap_or_else(|| SYSTEM_NPU_PATH.into());
    [folder.into(), rest].join(";".as_ref())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_npu_looks_beside_the_runner_first_and_its_path_is_split_by_semicolons() {
        let path = |inherited: Option<&str>| npu_path(Path::new("/a b"), inherited.map(Into::into));
        assert_eq!(path(Some("/c;/d")), "/a b;/c;/d");
        assert_eq!(path(Some("")), path(None));
        assert!(path(None).to_str().unwrap().starts_with("/a b;/odm/"));
    }
}
