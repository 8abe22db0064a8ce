//! llama.cpp's own `llama-bench`.

use anyhow::{Result, ensure};
use pocketbench_protocol::{Evidence, Failure, Settings};

use super::asking::{Flags, only_test};
use crate::tool_test::DEPTH;
use crate::{Ask, Call, Reading, Tool, Weights, output};

/// With a device named, a build that lacks it stops, where it would else fall back to the CPU. And
/// only `none` keeps a prompt off the GPU, as `-ngl 0` doesn't. Metal's device has changed its name.
const DEVICES: [(&str, &str); 6] = [
    ("cpu", "none"),
    ("vulkan", "Vulkan0"),
    ("opencl", "GPUOpenCL"),
    ("hexagon", "HTP0"),
    ("cuda", "CUDA0"),
    ("metal", "auto"),
];
const ALL_LAYERS: u32 = 999;
const USUAL_CALL_TOKENS: u32 = 2048;
const SOFTWARE_DRIVERS: [&str; 3] = ["llvmpipe", "swiftshader", "lavapipe"];

pub(crate) struct LlamaBench;

impl Tool for LlamaBench {
    fn name(&self) -> &'static str {
        crate::names::LLAMA_BENCH
    }

    fn program(&self) -> &'static str {
        "llama-bench"
    }

    fn clock(&self) -> &'static str {
        "it times the forward passes alone, on random tokens and with no sampling, and tests \
         prefill and decode apart"
    }

    fn calls(&self, ask: &Ask) -> Result<Vec<Call>, Failure> {
        if !matches!(ask.weights, Weights::Gguf) {
            return Err(ask.wrong_model(self, "a GGUF"));
        }
        let settings = ["gpu_layers", "batch", "flash_attention", "kv_type", "mmap"];
        ask.within(self.name(), &DEVICES.map(|(backend, _)| backend), &settings)?;
        if ask.model.contains(',') {
            let cause = "llama-bench cuts a model's path at a comma: rename the file or its folder";
            return Err(Failure::unsupported(cause));
        }
        let device = DEVICES.iter().find(|(backend, _)| *backend == ask.backend.as_str());
        let Settings { gpu_layers, batch, flash_attention, kv_type, mmap, .. } = *ask.settings;
        let on_cpu = ask.backend.is_cpu();
        let call = |prompt: u32, generated: u32, depth: u32| {
            let flags = Flags::default()
                .with("-m", ask.model)
                .with("-p", prompt)
                .with("-n", generated)
                .with("-d", depth)
                .with_some("-t", ask.threads)
                .with_some("-dev", device.map(|(_, device)| device))
                .with("-ngl", if on_cpu { 0 } else { gpu_layers.unwrap_or(ALL_LAYERS) })
                .with_some("-ub", batch)
                .with_some("-b", batch.filter(|tokens| *tokens > USUAL_CALL_TOKENS))
                .with_some("-fa", flash_attention.map(u8::from))
                .with_some("-ctk", kv_type)
                .with_some("-ctv", kv_type)
                // On is the default of every version, and newer ones are dropping the flag.
                .with_some("-mmp", mmap.filter(|on| !on).map(u8::from))
                .with("-r", 1)
                .with("-o", "json");
            let variables = (ask.backend.as_str() == "hexagon").then(|| ask.dsp_path());
            Call { arguments: flags.0, variables: Vec::from_iter(variables), ..Call::default() }
        };
        // One call would run the prompt at that depth too.
        let decode = (ask.gen_tokens > 1).then(|| call(0, ask.gen_tokens, ask.prompt_tokens));
        Ok([call(ask.prompt_tokens, 0, 0)].into_iter().chain(decode).collect())
    }

    fn read(&self, ask: &Ask, reports: &[String]) -> Result<Reading> {
        let prefill = only_test(self, reports.first(), output::from_json)?;
        ask.ran_on(&prefill.setup)?;
        let mut figures = prefill.figures;
        if ask.gen_tokens > 1 {
            let decode = only_test(self, reports.get(1), output::from_json)?;
            ask.ran_on(&decode.setup)?;
            ensure!(
                decode.setup.options.get(DEPTH) == Some(&ask.prompt_tokens.to_string()),
                "llama-bench did not decode after {} tokens",
                ask.prompt_tokens
            );
            (figures.gen_tokens, figures.decode_tps) =
                (decode.figures.gen_tokens, decode.figures.decode_tps);
        }
        let evidence = prefill.setup.gpu.filter(|_| !ask.backend.is_cpu()).and_then(|device| {
            let emulated = SOFTWARE_DRIVERS.iter().any(|name| device.to_lowercase().contains(name));
            // It lists every GPU, and not which one it used.
            (emulated || !device.contains(", ")).then(|| Evidence {
                device,
                emulated,
                ..Evidence::default()
            })
        });
        Ok(Reading {
            figures: ask.complete(self, figures)?,
            version: prefill.setup.version,
            evidence,
        })
    }
}
