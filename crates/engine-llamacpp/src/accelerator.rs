//! The accelerator that this runner was built for. A build has one at most.

use std::ffi::CStr;
use std::ptr::NonNull;

use anyhow::{Result, bail};
use llama_cpp_sys_2 as sys;
use pocketbench_protocol::{Backend, Failure};

use crate::c_string::text;
use crate::{log, modules, vendor};

#[derive(Clone, Copy)]
pub(crate) struct Kind {
    /// Also that of the cargo feature, and of ggml's module.
    pub(crate) name: &'static str,
    registry: &'static CStr,
    /// What it means if ggml starts the backend and finds no device.
    if_none: &'static str,
}

pub(crate) const BUILT_FOR: Option<Kind> = if cfg!(feature = "vulkan") {
    let if_none = "there is no GPU with a Vulkan driver. A software driver is used only if \
                   GGML_VK_VISIBLE_DEVICES names it";
    Some(Kind { name: "vulkan", registry: c"Vulkan", if_none })
} else if cfg!(feature = "opencl") {
    let if_none = "there is no Adreno GPU with OpenCL 2.0: try vulkan";
    Some(Kind { name: "opencl", registry: c"OpenCL", if_none })
} else if cfg!(feature = "hexagon") {
    Some(Kind { name: "hexagon", registry: c"HTP", if_none: "there is no Hexagon NPU" })
} else if cfg!(feature = "cuda") {
    Some(Kind { name: "cuda", registry: c"CUDA", if_none: "there is no NVIDIA GPU that works" })
} else if cfg!(feature = "metal") {
    Some(Kind { name: "metal", registry: c"MTL", if_none: "there is no Metal GPU" })
} else {
    None
};

/// In the names of devices whose drivers compute on the CPU. ggml calls each of them a GPU.
const SOFTWARE: [&str; 5] = ["llvmpipe", "lavapipe", "swiftshader", "basic render", "pocl"];

/// How PoCL starts the names of its CPU devices.
const SOFTWARE_PREFIXES: [&str; 2] = ["cpu-", "pthread-"];

/// The one device that is used.
pub(crate) struct Accelerator {
    pub(crate) backend: Backend,
    device: NonNull<sys::ggml_backend_device>,
}

// SAFETY: a device lives as long as the process, and only the thread that serves jobs uses it.
unsafe impl Send for Accelerator {}
// SAFETY: as above.
unsafe impl Sync for Accelerator {}

impl Kind {
    /// Comes before anything else of ggml's, which starts the backends that are linked in.
    pub(crate) fn open_driver(self) -> Result<()> {
        vendor::open_driver().map_err(|cause| self.absent(&cause).into())
    }

    pub(crate) fn start(self) -> Result<Accelerator> {
        if cfg!(feature = "cpu-variants") {
            modules::load_accelerator(self.name)?;
        }
        // SAFETY: the name is a C string, and a registry's devices live as long as the process.
        let devices: Vec<_> = unsafe {
            let registry = sys::ggml_backend_reg_by_name(self.registry.as_ptr());
            if registry.is_null() {
                let oldest = if self.name == "vulkan" { " of version 1.2 or later" } else { "" };
                bail!(self.absent(&format!("there is no driver{oldest} that starts")));
            }
            (0..sys::ggml_backend_reg_dev_count(registry))
                .filter_map(|index| NonNull::new(sys::ggml_backend_reg_dev_get(registry, index)))
                .collect()
        };
        // As llama.cpp does, a GPU of its own goes before one that is part of the processor.
        let device = devices.into_iter().min_by_key(|device| {
            // SAFETY: the device is alive.
            unsafe {
                sys::ggml_backend_dev_type(device.as_ptr()) != sys::GGML_BACKEND_DEVICE_TYPE_GPU
            }
        });
        let device = device.ok_or_else(|| self.absent(self.if_none))?;
        Ok(Accelerator { backend: self.name.parse()?, device })
    }

    fn absent(self, cause: &str) -> Failure {
        let said = log::take_complaint().map(|words| format!(" (llama.cpp: {words})"));
        let (name, said) = (self.name, said.unwrap_or_default());
        Failure::unsupported(format!("{name} can't be used on this device: {cause}{said}"))
    }
}

impl Accelerator {
    pub(crate) fn as_ptr(&self) -> sys::ggml_backend_dev_t {
        self.device.as_ptr()
    }

    /// The driver's name for it.
    pub(crate) fn description(&self) -> String {
        // SAFETY: the device is alive, and owns the string.
        unsafe { text(sys::ggml_backend_dev_description(self.as_ptr())) }.trim().into()
    }

    pub(crate) fn is_emulated(&self) -> bool {
        is_software(&self.description())
    }

    /// Whether a buffer is in its memory. What it only pins in the host's is computed by the CPU.
    pub(crate) fn holds(&self, buffer: NonNull<sys::ggml_backend_buffer>) -> bool {
        // SAFETY: the device and the buffer are alive.
        unsafe {
            let kind = sys::ggml_backend_buffer_get_type(buffer.as_ptr());
            sys::ggml_backend_buft_get_device(kind) == self.as_ptr()
                && kind != sys::ggml_backend_dev_host_buffer_type(self.as_ptr())
        }
    }

    /// [`Self::holds`], for a buffer that the log names.
    pub(crate) fn holds_named(&self, buffer: &str) -> bool {
        // SAFETY: the device is alive, and owns its type of buffer and that one's name.
        let own = unsafe {
            text(sys::ggml_backend_buft_name(sys::ggml_backend_dev_buffer_type(self.as_ptr())))
        };
        is_kind_of(buffer, &own)
    }

    /// Whether it can write to a KV cache of this type. If it can't, llama.cpp aborts.
    pub(crate) fn can_cache(&self, kind: sys::ggml_type) -> bool {
        const ROW: i64 = 256; // A whole number of blocks of any type.
        const TENSORS: usize = 4;
        // SAFETY: the context has room for the tensors, which have no data and fit the operation.
        unsafe {
            let context = sys::ggml_init(sys::ggml_init_params {
                mem_size: TENSORS * sys::ggml_tensor_overhead(),
                mem_buffer: std::ptr::null_mut(),
                no_alloc: true,
            });
            let vector = |kind, length| sys::ggml_new_tensor_1d(context, kind, length);
            let (row, index) = (vector(sys::GGML_TYPE_F32, ROW), vector(sys::GGML_TYPE_I64, 1));
            let write = sys::ggml_set_rows(context, vector(kind, ROW), row, index);
            let can = sys::ggml_backend_dev_supports_op(self.as_ptr(), write);
            sys::ggml_free(context);
            can
        }
    }
}

fn is_software(description: &str) -> bool {
    let name = description.to_lowercase();
    SOFTWARE.iter().any(|word| name.contains(word))
        || SOFTWARE_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// Metal has several kinds of buffer, named after its usual one.
fn is_kind_of(buffer: &str, own: &str) -> bool {
    buffer.strip_prefix(own).is_some_and(|rest| ["", "_Mapped", "_Private"].contains(&rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn software_drivers_are_told_from_gpus_by_name() {
        for name in [
            "llvmpipe (LLVM 15.0.6, 256 bits)",
            "Goldfish GFXStream (SwiftShader Device (Subzero))",
            "Microsoft Direct3D12 (Microsoft Basic Render Driver)",
            "cpu-haswell-Intel(R) Core(TM) i7",
        ] {
            assert!(is_software(name), "{name}");
        }
        for name in
            ["QUALCOMM Adreno(TM) 830", "Mali-G715", "AMD Radeon (RADV, LLVM 15)", "Hexagon"]
        {
            assert!(!is_software(name), "{name}");
        }
    }

    #[test]
    fn pinned_memory_of_the_host_is_not_the_devices() {
        assert!(is_kind_of("Vulkan0", "Vulkan0") && is_kind_of("MTL0_Mapped", "MTL0"));
        for (buffer, own) in
            [("Vulkan_Host", "Vulkan0"), ("HTP0-HOST", "HTP0"), ("CUDA10", "CUDA1")]
        {
            assert!(!is_kind_of(buffer, own), "{buffer}");
        }
    }
}
