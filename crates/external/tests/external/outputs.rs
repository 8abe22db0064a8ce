use itertools::Itertools;
use serde_json::{Value, json};

pub fn llama(prompt: u32, generated: u32, rate: f64) -> Value {
    json!({
        "build_commit": "abc1234", "build_number": 7000, "cpu_info": "CPU", "gpu_info": "",
        "backends": "CPU", "model_filename": "C:\\Users\\ada\\tiny.gguf",
        "model_type": "qwen3 0.6B Q4_K - Medium", "model_size": 4000, "n_batch": 2048,
        "n_ubatch": 512, "n_threads": 2, "n_gpu_layers": 99, "devices": "auto", "poll": 50,
        "n_prompt": prompt, "n_gen": generated, "n_depth": 0, "avg_ts": rate,
    })
}

pub fn with(mut object: Value, changes: Value) -> Value {
    object.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    object
}

pub const LLAMA_CSV: &str = "\
build_commit,cuda,model_filename,model_type,n_batch,n_threads,f16_kv,n_gpu_layers,n_prompt,n_gen,avg_ts
\"abc\",\"1\",\"m/a, b.gguf\",\"llama 3B mostly Q8_0\",\"256\",\"4\",\"0\",\"10\",\"64\",\"0\",\"200.5\"
\"abc\",\"1\",\"m/a, b.gguf\",\"llama 3B mostly Q8_0\",\"256\",\"4\",\"0\",\"10\",\"0\",\"8\",\"20.5\"
";

pub const LLAMA_TABLE: &str = "\
ggml_vulkan: 0 = Some GPU | uma: 1 | fp16: 1
| model | size | params | backend | ngl | fa | test | t/s |
| ----- | ---: | -----: | ------- | --: | -: | ---: | --: |
| ID | Device |
| -- | ------ |
|  0 | first  |
| llama 1B Q4_0 | 1.50 GiB | 1.24 B | Vulkan,RPC | 99 | 1 | pp64 @ d32 | 300.25 ± 1.00 |
warning: something
| llama 1B Q4_0 | 1.50 GiB | 1.24 B | Vulkan,RPC | 99 | 1 | tg8 @ d32 | 30.75 ± 0.10 |
| llama 1B Q4_0 | 1.50 GiB | 1.24 B | Vulkan,RPC | 99 | 1 | pp64+tg8 | 99.00 ± 0.10 |

build: abc1234 (7000)
";

/// As ik_llama.cpp writes it, with its default settings.
pub fn ik(test: &str, prompt: u32, generated: u32, rate: f64) -> Value {
    json!({
        "build_commit": "fed4321", "build_number": 4100, "cuda": false, "metal": false, "rpc": "0",
        "gpu_blas": false, "cpu_info": "", "gpu_info": "", "model_filename": "m/slab.gguf",
        "model_type": "llama 1B IQ4_KS_R4 - 4.25 bpw", "n_ubatch": 512, "n_threads": 3,
        "n_gpu_layers": 999, "mla_attn": 3, "ser": "-1,0", "reuse": true, "repack": false,
        "fused_moe": true, "cuda_params": "", "override_tensor": "",
        "n_prompt": prompt, "n_gen": generated, "avg_ts": rate, "test": test,
    })
}

/// Of objects that have the same keys, quoted as llama-bench does.
pub fn csv(objects: &[Value]) -> String {
    let quoted = |value: &Value| match value {
        Value::String(_) => value.to_string(),
        Value::Bool(on) => format!("\"{}\"", u8::from(*on)),
        _ => format!("\"{value}\""),
    };
    let rows =
        objects.iter().map(|object| object.as_object().unwrap().values().map(quoted).join(","));
    let header = objects[0].as_object().unwrap().keys().join(",");
    [header].into_iter().chain(rows).join("\n")
}

pub const IK_TABLE: &str = "\
| model | backend | ngl | mla | cuda | ot | rtr | fmoe | test | t/s |
| ----- | ------- | --: | --: | ---- | -- | --: | ---: | ---: | --: |
============ Repacked 9 tensors
| llama 1B IQ4_K - 4.5 bpw | CUDA | 999 | 0 | fusion=1 | (up|down)=CPU | 1 | 1 | tg16@pp256 | 14.25 ± 0.10 |

build: fed4321 (4100)
";

pub const LLAMAFILE_TABLE: &str = "\
| cpu_info | model_filename | size | n_batch | test | t/s |
| -------: | -------------: | ---: | ------: | ---: | --: |
| Acme Z9 (+fp16) | slab.Q8_0 | 1.50 GiB | 64 | pp64 | 80.25 |
| Acme Z9 (+fp16) | slab.Q8_0 | 1.50 GiB | 64 | tg8 | 8.50 |
";

pub const GENIEX_TABLE: &str = "\
| Model | Size | Backend | Device | ngl | Test | TTFT (ms) | Media enc (ms) | Prefill (tok/s) | Decode (tok/s) |
|---|--:|---|---|--:|---|--:|--:|--:|--:|
| slab | 512.0 MiB | llama_cpp | gpu | 12 | pp96+tg24 | 105.4 ± 1.0 | - | 910.5 ± 2.0 | 22.5 ± 0.1 |
| cell | 700 B | qairt | npu | - | pp128+tg1 | 131.9 ± 1.0 | 40.5 | 1400.0 ± 9.0 | 9000.0 ± 0.0 |
";

pub fn mnn_table(backend: &str, decode: &str) -> String {
    format!(
        "| model | modelSize | backend | threads | precision | llm_demo | speed(tok/s) |\n\
         | ----- | --------: | ------- | ------: | --------- | -------- | ------------ |\n\
         | . | 72.00 MiB | {backend} | 2 | Low | prompt=64<br>decode=8 | 90.50 ± 0.00<br>{decode} ± 0.00 |\n"
    )
}

pub fn mnn_json(results: Value) -> String {
    let header = json!({
        "model": "tiny", "modelSize": 0.5, "backend": "OPENCL", "threads": 68, "useMmap": false,
        "precision": 1, "memory": 2, "power": 0, "quantKv": 0, "flashAttention": 1,
    });
    with(header, json!({ "results": results })).to_string()
}

pub fn geniex(plugin: &str, path: &str, device_id: &str) -> String {
    let spread = |mean: f64| json!({ "median": mean + 1.0, "mean": mean });
    let object = json!({
        "schema_version": "4", "cell_id": "cell", "plugin": plugin, "device": "npu",
        "device_id": device_id, "model_path": path, "model_size_bytes": 5000, "qairt_version": "2.40",
        "params": { "n_prompt": 64, "n_gen": 8, "n_ctx": 0, "n_threads": 2, "n_gpu_layers": -1 },
        "agg": {
            "ttft_ms": spread(50.0), "prefill_tps": spread(2560.0), "decode_tps": spread(31.5),
            "prompt_tokens": { "median": 128.0 }, "gen_tokens": { "median": 5.0 },
        },
    });
    format!("{object:#}")
}

pub fn genie(ttft: f64, unit: &str) -> String {
    let of = |value: Value, unit: &str| json!({ "value": value, "unit": unit });
    let events = json!([
        { "type": "GenieDialog_create", "init-time": of(json!(1_500_000), "us") },
        {
            "type": "GenieDialog_query",
            "num-prompt-tokens": of(json!(70), ""),
            "prompt-processing-rate": of(json!(700.0), "toks/sec"),
            "time-to-first-token": of(json!(ttft), unit),
            "num-generated-tokens": of(json!(6), ""),
            "token-generation-rate": of(json!(25.5), "toks/sec"),
        },
    ]);
    let header = json!({ "artifact_type": "GENIE_PROFILE" });
    format!("{:#}", json!({ "header": header, "components": [{ "events": events }] }))
}

/// A prompt of 60 tokens takes 120 ms, and what follows the first token 500 ms.
pub fn executorch(generated: u32) -> String {
    let at = |ms: u64| 1_800_000_000_000 + ms;
    let stats = json!({
        "prompt_tokens": 60, "generated_tokens": generated,
        "model_load_start_ms": at(0), "model_load_end_ms": at(300),
        "inference_start_ms": at(1000), "prompt_eval_end_ms": at(1120), "first_token_ms": at(1120),
        "inference_end_ms": at(1620), "SCALING_FACTOR_UNITS_PER_SECOND": 1000,
    });
    format!("Once upon a time {{\"name\": [\nPyTorchObserver {stats}\n")
}

pub const LITERT_SETTINGS: &str = "\
I0000 00:00:1.5 77 litert_lm_lib.cc:9] executor_settings: backend: CPU
backend_config:
number_of_threads: 3

max_tokens: 640
activation_data_type: Not set
model_assets: model_path: /home/ada/tiny_q4.litertlm
num_output_candidates: 1
enable_speculative_decoding: true
I0000 00:00:1.5 77 litert_lm_lib.cc:9] vision_executor_settings: backend: GPU
activation_data_type: FLOAT32
";

/// The durations are of 128 tokens in and 32 out.
pub fn litert_block(load_ms: &str, prefill: &str, decode: &str) -> String {
    format!(
        "I0000 00:00:2.5 77 litert_lm_lib.cc:4] BenchmarkInfo:
  Init Phases (2):
    - Init Executor: 1.00 ms
    - Init Total: {load_ms} ms
-----
  Time to first token: 9.99 s
-----
  Prefill Turns (Total 2 turns):
    Prefill Turn 1: Processed 128 tokens in {prefill} duration.
      Prefill Speed: 9.99 tokens/sec.
    Prefill Turn 2: Processed 2 tokens in 80.5ms duration.
      Prefill Speed: 24.84 tokens/sec.
-----
  Decode Turns (Total 1 turns):
    Decode Turn 1: Processed 32 tokens in {decode} duration.
      Decode Speed: 9.99 tokens/sec.
-----
"
    )
}
