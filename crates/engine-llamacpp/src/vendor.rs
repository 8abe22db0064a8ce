//! What the accelerators' drivers need of the process.

use std::env;
use std::ffi::{CString, c_void};
use std::ptr::NonNull;

use crate::c_string::text;

/// Tried by full path, if Android's linker doesn't search them. On LD_LIBRARY_PATH, the vendor's
/// copies of other libraries would replace the system's.
const VENDOR_FOLDERS: [&str; 3] = ["/vendor/lib64/", "/odm/lib64/", "/system_ext/lib64/"];

/// The library through which the backend reaches its driver, where a device may lack it.
const DRIVER: Option<&str> = if cfg!(feature = "opencl") {
    Some("libOpenCL.so")
} else if cfg!(feature = "hexagon") {
    Some("libcdsprpc.so")
} else if cfg!(all(feature = "vulkan", target_os = "linux")) {
    Some(VULKAN_LOADER)
} else {
    None
};

pub(crate) const VULKAN_LOADER: &str = "libvulkan.so.1";

/// # Safety
/// No other thread has started.
pub(crate) unsafe fn set_variables() {
    // SAFETY: the caller's promise.
    let set = |name: &str, value: &std::ffi::OsStr| unsafe { env::set_var(name, value) };
    // On Apple silicon the bindings always compile Metal in, and ggml would start its device.
    if cfg!(all(target_os = "macos", not(feature = "metal"))) {
        set("GGML_METAL_DEVICES", "0".as_ref());
    }
    let runner = env::current_exe().unwrap_or_default();
    let Some(folder) = runner.parent() else { return };
    if cfg!(feature = "hexagon") {
        set("ADSP_LIBRARY_PATH", folder.as_os_str());
    }
    // Compiled kernels stay with the runner, where `pocketbench clean` removes them.
    if cfg!(feature = "opencl") {
        set("GGML_OPENCL_KERNEL_CACHE_DIR", folder.join("kernels").as_os_str());
    }
}

/// The library stays open, so whatever asks for it by name then gets it. The error is the cause.
pub(crate) fn open_driver() -> Result<(), String> {
    let Some(name) = DRIVER else { return Ok(()) };
    let Err(cause) = open(name) else { return Ok(()) };
    let in_vendors = |folder: &&str| open(&format!("{folder}{name}")).is_ok();
    if cfg!(target_os = "android") && VENDOR_FOLDERS.iter().any(in_vendors) {
        return Ok(());
    }
    Err(format!("{name} is missing or won't load ({cause})"))
}

#[cfg(unix)]
pub(crate) fn open(name: &str) -> Result<NonNull<c_void>, String> {
    let name = CString::new(name).map_err(|error| error.to_string())?;
    // SAFETY: the name is a C string, and so is the error, which is copied at once.
    unsafe {
        NonNull::new(libc::dlopen(name.as_ptr(), libc::RTLD_NOW))
            .ok_or_else(|| text(libc::dlerror()))
    }
}

#[cfg(not(unix))]
pub(crate) fn open(_: &str) -> Result<NonNull<c_void>, String> {
    Err("it is a library of Linux and Android".into())
}
