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
