//! The GPU behind the `cuda` or `metal` backend.

use std::panic::catch_unwind;

use anyhow::{Result, bail, ensure};
use candle_core::Device;
use pocketbench_protocol::{Backend, Bytes, Evidence, Failure, Share};

/// Those that this build offers.
pub(crate) fn backends() -> Result<Vec<Backend>> {
    let all = [("cpu", true), ("cuda", cfg!(feature = "cuda")), ("metal", cfg!(feature = "metal"))];
    all.into_iter().filter(|(_, built)| *built).map(|(name, _)| Ok(name.parse()?)).collect()
}

pub(crate) struct Gpu {
    pub(crate) device: Device,
    /// CUDA counts the memory of every process.
    used_before: usize,
}

impl Gpu {
    /// `None` for the `cpu` backend. candle's `_if_available` calls would fall back to the CPU.
    pub(crate) fn open(backend: &Backend) -> Result<Option<Self>> {
        let open: fn(usize) -> candle_core::Result<Device> = match backend.as_str() {
            "cpu" => return Ok(None),
            "cuda" => Device::new_cuda,
            "metal" => Device::new_metal,
            other => bail!(Failure::unsupported(format!("mistral.rs has no {other} backend"))),
        };
        // candle panics on a Mac that has no GPU.
        let device = catch_unwind(|| open(0).map_err(|error| error.to_string()));
        let device = device.unwrap_or_else(|_| Err("there is none".into())).map_err(|cause| {
            Failure::unsupported(format!(
                "mistral.rs can't open a {backend} device ({cause}): check the GPU's driver"
            ))
        })?;
        Ok(Some(Self { used_before: name_and_memory(&device)?.1, device }))
    }

    /// `used` is every device that the engine says it put a part of the model on.
    pub(crate) fn evidence(&self, used: &[Device], weights: u64) -> Result<Evidence> {
        ensure!(
            !used.is_empty() && used.iter().all(|device| device.same_device(&self.device)),
            "mistral.rs put the model on {used:?}, not only on the GPU"
        );
        self.device.synchronize()?;
        let (device, bytes) = name_and_memory(&self.device)?;
        Ok(Evidence {
            device,
            weights: Some(Share { on_device: weights, total: weights }),
            memory_bytes: bytes.checked_sub(self.used_before).map(|bytes| Bytes(bytes as u64)),
            ..Evidence::default()
        })
    }
}

/// The driver's name for the device, and the bytes in use on it.
fn name_and_memory(device: &Device) -> Result<(String, usize)> {
    #[cfg(feature = "cuda")]
    if let Device::Cuda(cuda) = device {
        let stream = cuda.cuda_stream();
        let (free, total) = stream.context().mem_get_info()?;
        return Ok((stream.context().name()?, total.saturating_sub(free)));
    }
    #[cfg(feature = "metal")]
    if let Device::Metal(metal) = device {
        use objc2_metal::MTLDevice;
        let gpu = metal.metal_device();
        return Ok((gpu.as_ref().name().to_string(), gpu.current_allocated_size()));
    }
    bail!("{device:?} is not a GPU")
}

#[cfg(all(test, not(any(feature = "cuda", feature = "metal"))))]
mod tests {
    use pocketbench_protocol::FailureKind;

    use super::*;

    #[test]
    fn a_gpu_that_is_absent_is_unsupported_and_never_the_cpu() {
        assert_eq!(backends().unwrap(), [Backend::cpu()]);
        assert!(Gpu::open(&Backend::cpu()).unwrap().is_none());
        for name in ["cuda", "metal", "vulkan"] {
            let error = Gpu::open(&name.parse().unwrap()).err().unwrap();
            let Failure { kind, message } = error.downcast().unwrap();
            assert!(kind == FailureKind::Unsupported && message.contains(name), "{message}");
        }
        let posing = Gpu { device: Device::Cpu, used_before: 0 };
        assert!(posing.evidence(&[Device::Cpu], 1).is_err());
    }
}
