//! llama.cpp's global state, and what it says about its own build.

use std::ffi::{CStr, c_void};
use std::ptr::NonNull;
use std::sync::OnceLock;

use anyhow::{Context, Result, bail, ensure};
use llama_cpp_2::llama_backend::LlamaBackend;
use llama_cpp_sys_2 as sys;
use pocketbench_protocol::{Backend, CPU_VARIANT_VARIABLE, EngineInfo, Failure, FailureKind};

use crate::accelerator::{Accelerator, BUILT_FOR, Kind};
use crate::c_string::text;

/// Proof that llama.cpp has started and has a CPU backend, and the accelerator that it was built for.
pub(crate) struct Library {
    pub(crate) backend: LlamaBackend,
    pub(crate) accelerator: Option<Accelerator>,
    /// The CPU module in use, in a build that has several.
    variant: Option<String>,
    pub(crate) other_variants: Vec<String>,
}

pub(crate) fn start() -> Result<&'static Library> {
    static LIBRARY: OnceLock<Result<Library>> = OnceLock::new();
    LIBRARY.get_or_init(Library::new).as_ref().map_err(|error| {
        let kind =
            error.downcast_ref::<Failure>().map_or(FailureKind::Failed, |failure| failure.kind);
        Failure { kind, message: format!("{error:#}") }.into()
    })
}

impl Library {
    fn new() -> Result<Self> {
        crate::log::capture();
        BUILT_FOR.map(Kind::open_driver).transpose()?;
        let forced = std::env::var_os(CPU_VARIANT_VARIABLE).unwrap_or_default();
        let forced = forced.to_string_lossy();
        let variant = match Some(forced.trim()).filter(|name| !name.is_empty()) {
            forced if cfg!(feature = "cpu-variants") => Some(crate::modules::load(forced)?),
            None => None,
            Some(forced) => bail!(Failure::unsupported(format!(
                "this runner was built for one CPU, so it has no CPU variant '{forced}': only \
                 runners for other devices, and the portable archive's, have variants"
            ))),
        };
        let accelerator = BUILT_FOR.map(Kind::start).transpose()?;
        let (variant, other_variants) = variant.unzip();
        let other_variants = other_variants.unwrap_or_default();
        let library = Self { backend: LlamaBackend::init()?, accelerator, variant, other_variants };
        library.cpu_registry().context("llama.cpp has no CPU backend: build the runner again")?;
        ensure!(
            !cfg!(feature = "kleidiai")
                || library.kernels().iter().any(|kernel| kernel == "kleidiai"),
            "KleidiAI was asked for, and is not in this runner's CPU modules: build it again with \
             `pocketbench build llamacpp --kleidiai`"
        );
        Ok(library)
    }

    /// A runner with an accelerator doesn't offer the CPU, as it has started the driver.
    pub(crate) fn offered(&self) -> Backend {
        self.accelerator.as_ref().map_or_else(Backend::cpu, |device| device.backend.clone())
    }

    pub(crate) fn version(&self) -> String {
        // SAFETY: the call returns a static string.
        format!("llama.cpp {}", unsafe { text(sys::llama_version()) })
    }

    /// The variant, if there is one, and the features of the CPU backend that is in use.
    pub(crate) fn kernels(&self) -> Vec<String> {
        let variant =
            self.variant.iter().map(|name| format!("{}{name}", EngineInfo::VARIANT_PREFIX));
        let mut kernels: Vec<_> = variant.collect();
        // SAFETY: ggml documents this name as a `ggml_backend_get_features_t`, which returns a static
        // array of static strings that ends at a null name.
        unsafe {
            let address = self.cpu_function(c"ggml_backend_get_features");
            let features: sys::ggml_backend_get_features_t = std::mem::transmute(address);
            let (Some(features), Some(registry)) = (features, self.cpu_registry()) else {
                return kernels;
            };
            let mut feature = features(registry.as_ptr());
            while !feature.is_null() && !(*feature).name.is_null() {
                let (name, value) = (text((*feature).name).to_lowercase(), text((*feature).value));
                kernels.push(if value == "1" { name } else { format!("{name}={value}") });
                feature = feature.add(1);
            }
        }
        kernels
    }

    /// A function of the CPU backend, or null. These can't be linked when the backend is a module.
    pub(crate) fn cpu_function(&self, name: &CStr) -> *mut c_void {
        self.cpu_registry().map_or(std::ptr::null_mut(), |registry| {
            // SAFETY: a registry lives as long as the process.
            unsafe { sys::ggml_backend_reg_get_proc_address(registry.as_ptr(), name.as_ptr()) }
        })
    }

    fn cpu_registry(&self) -> Option<NonNull<sys::ggml_backend_reg>> {
        // SAFETY: the backends are registered, and the device is checked before it is used.
        unsafe {
            let cpu = sys::ggml_backend_dev_by_type(sys::GGML_BACKEND_DEVICE_TYPE_CPU);
            NonNull::new(sys::ggml_backend_dev_backend_reg(NonNull::new(cpu)?.as_ptr()))
        }
    }
}
