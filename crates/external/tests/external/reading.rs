use pocketbench_external::{ToolTest, import};
use pocketbench_protocol::KvType;
use pocketbench_results::Reported;
use serde_json::json;

use crate::outputs::*;

pub fn found(text: &str) -> Vec<ToolTest> {
    import(text).unwrap().tests
}

pub fn rates(text: &str) -> Vec<(Option<f64>, Option<f64>)> {
    found(text).iter().map(|test| (test.figures.prefill_tps, test.figures.decode_tps)).collect()
}

pub fn options(test: &ToolTest) -> String {
    let all = test.setup.options.iter().map(|(name, value)| format!("{name}={value}"));
    all.collect::<Vec<_>>().join(" ")
}

#[track_caller]
pub fn refused(text: &str, words: &str) {
    let message = format!("{:#}", import(text).unwrap_err());
    assert!(message.contains(words), "{message}");
}

#[test]
fn logs_may_come_between_the_elements_of_an_array() {
    let (prompt, generation) = (llama(64, 0, 200.5), llama(0, 8, 20.5));
    let text = format!("[\nload: {{\"a\" b}} {{%\n{prompt:#}free: done\n,\n{generation:#}\n]\n");
    let [one] = &found(&text)[..] else { panic!() };
    assert_eq!((one.prompt_tokens, one.gen_tokens), (64, 8));
    assert_eq!(rates(&text), [(Some(200.5), Some(20.5))]);
    let setup = &one.setup;
    assert_eq!(
        [&setup.model, &setup.quant, &setup.architecture].map(Option::as_deref),
        ["tiny", "q4_k_m", "qwen3"].map(Some)
    );
    assert_eq!([&setup.version, &setup.cpu].map(Option::as_deref), [Some("b7000 (abc1234)"), None]);
    assert_eq!(options(one), "depth=0");
}

#[test]
fn only_the_single_halves_of_one_setup_are_joined() {
    let other = with(llama(0, 8, 4.0), json!({ "poll": 0 }));
    let text =
        format!("{}\n{}\n{}\n{other}", llama(64, 0, 1.0), llama(32, 0, 2.0), llama(0, 8, 3.0));
    let expected = [(Some(1.0), None), (Some(2.0), None), (None, Some(3.0)), (None, Some(4.0))];
    assert_eq!(rates(&text), expected);
    assert_eq!(rates(&format!("{}{other}", llama(64, 0, 1.0))).len(), 2);
}

#[test]
fn the_backend_is_the_one_that_was_used_and_not_those_that_were_built() {
    for (changes, backend) in [
        (json!({ "backends": "BLAS" }), "cpu"),
        (json!({ "backends": "Vulkan" }), "cpu"),
        (json!({ "backends": "Vulkan", "gpu_info": "G" }), "vulkan"),
        (json!({ "backends": "CUDA", "gpu_info": "G", "n_gpu_layers": 0 }), "cpu"),
        (json!({ "backends": "MTL,BLAS", "gpu_info": "G", "devices": "none" }), "cpu"),
        (json!({ "backends": "OpenCL,HTP", "gpu_info": "G", "devices": "HTP0/HTP1" }), "hexagon"),
    ] {
        let text = with(llama(64, 0, 1.0), changes).to_string();
        assert_eq!(found(&text)[0].setup.backend.as_deref(), Some(backend), "{text}");
    }
}

#[test]
fn a_remote_devices_address_becomes_a_number_that_keeps_servers_apart() {
    let old = json!({
        "backends": "CUDA,RPC", "gpu_info": "G, RPC[ada.lan:50052]",
        "devices": "CUDA0/RPC[ada.lan:50052]/RPC[[fe80::1]:50052]",
    });
    let new = json!({
        "backends": "RPC", "gpu_info": "10.0.0.7:50052", "devices": "RPC0",
        "tensor_buft_overrides": "blk.[0-3]=RPC0[10.0.0.7:50052];exps=RPC1[ada.la",
    });
    let all = found(&format!("{}{}", with(llama(64, 0, 1.0), old), with(llama(64, 0, 1.0), new)));
    assert_eq!(
        [&all[0].setup.gpu, &all[1].setup.gpu].map(Option::as_deref),
        ["G, RPC[server 1]", "RPC[server 3]"].map(Some)
    );
    assert_eq!(options(&all[0]), "devices=CUDA0/RPC[server 1]/RPC[server 2]");
    assert_eq!(
        options(&all[1]),
        "devices=RPC0 tensor_buft_overrides=blk.[0-3]=RPC0[server 3];exps=RPC1[server 4"
    );

    let table = "| model | dev | test | t/s |\n\
                 | m | RPC[a:1] | pp64 | 9.0 ± 0 |\n\
                 | m | RPC[b:1] | tg8 | 3.0 ± 0 |\n";
    let expected = ["devices=RPC[server 1]", "depth=0 devices=RPC[server 2]"];
    assert_eq!(found(table).iter().map(options).collect::<Vec<_>>(), expected);
}

#[test]
fn old_columns_become_our_settings() {
    let text = format!("device 0: a, b\n{LLAMA_CSV}done, at last\n");
    assert_eq!(rates(&text), [(Some(200.5), Some(20.5))]);
    let setup = found(&text).remove(0).setup;
    assert_eq!(
        [&setup.backend, &setup.model, &setup.quant].map(Option::as_deref),
        ["cuda", "a, b", "q8_0"].map(Some)
    );
    let settings = setup.settings;
    assert_eq!((settings.gpu_layers, settings.batch), (Some(10), Some(256)));
    assert_eq!(settings.kv_type, Some(KvType::F32));
}

#[test]
fn a_spreadsheets_numbers_are_the_same_settings() {
    let saved = with(llama(64, 0, 1.0), json!({ "poll": 50.0, "n_threads": 2.0, "main_gpu": 0.0 }));
    assert_eq!(found(&saved.to_string()), found(&llama(64, 0, 1.0).to_string()));
}

#[test]
fn non_breaking_spaces_are_spaces() {
    assert_eq!(found(&LLAMA_TABLE.replace(' ', "\u{a0}")), found(LLAMA_TABLE));
}

#[test]
fn a_table_keeps_its_depth_and_a_combined_rate_is_no_speed() {
    assert_eq!(rates(LLAMA_TABLE), [(Some(300.25), Some(30.75)), (None, None)]);
    let all = found(LLAMA_TABLE);
    assert_eq!(all.iter().map(options).collect::<Vec<_>>(), ["depth=32", "combined_tps=99"]);
    let setup = &all[0].setup;
    assert_eq!(
        [&setup.backend, &setup.model, &setup.version].map(Option::as_deref),
        ["vulkan", "llama 1B", "b7000 (abc1234)"].map(Some)
    );
    assert_eq!(
        (setup.threads, setup.bytes, setup.parameters),
        (None, Some(3 << 29), Some(1_240_000_000))
    );
}

#[test]
fn mnns_json_is_read_unless_it_mixes_settings() {
    let prefill = json!({ "type": "prefill", "prompt_len": 64, "tps": 90.5 });
    let decode = json!({ "type": "decode", "generate_len": 8, "tps": 9.5, "loading_time": 0.25 });
    let text = mnn_json(json!([prefill, decode]));
    assert_eq!(rates(&text), [(Some(90.5), Some(9.5))]);
    let one = found(&text).remove(0);
    assert_eq!(
        (one.setup.threads, one.setup.bytes, one.figures.load_ms),
        (None, Some(1 << 29), Some(250.0))
    );
    assert_eq!(options(&one), "depth=0 precision=high");
    refused(&mnn_json(json!([prefill, prefill])), "only the first");
}

#[test]
fn geniex_gives_its_means_and_the_lengths_that_ran() {
    let text = geniex("qairt", "/home/ada/qwen/tokenizer.json", "NPU");
    assert_eq!(rates(&text), [(Some(2560.0), Some(31.5))]);
    let one = found(&text).remove(0);
    assert_eq!(
        (one.prompt_tokens, one.gen_tokens, one.setup.model.as_deref()),
        (128, 5, Some("qwen"))
    );
}

#[test]
fn geniexs_table_gives_its_medians_and_a_dash_is_nothing() {
    assert_eq!(rates(GENIEX_TABLE), [(Some(910.5), Some(22.5)), (Some(1400.0), None)]);
    let [gguf, bundle] = &found(GENIEX_TABLE)[..] else { panic!() };
    assert_eq!((gguf.prompt_tokens, gguf.gen_tokens, gguf.figures.ttft_ms), (96, 24, Some(105.4)));
    let setup = &gguf.setup;
    assert_eq!((setup.engine, setup.bytes), ("geniex", Some(1 << 29)));
    assert_eq!([&setup.backend, &setup.model].map(Option::as_deref), ["gpu", "slab"].map(Some));
    assert_eq!((setup.settings.gpu_layers, options(gguf)), (Some(12), "plugin=llama_cpp".into()));
    let setup = &bundle.setup;
    assert_eq!((setup.backend.as_deref(), &setup.model, setup.bytes), (Some("npu"), &None, None));
    assert_eq!(options(bundle), "media_ms=40.5 plugin=qairt");

    let scorecard = "| Model | Backend | Device | Ctx | ngl | Test | TTFT (ms) | Prefill (tok/s) | Decode (tok/s) |\n\
                     | slab | llama_cpp | cpu | 1024 | - | pp9+tg4 | - | 70.0 | 7.0 |\n";
    assert_eq!(rates(scorecard), [(Some(70.0), Some(7.0))]);
    assert_eq!(found(scorecard)[0].setup.context, Some(1024));
    refused(&GENIEX_TABLE.replace("1400.0", "0.0"), "line 4: this result of geniex-bench's has no");
}

#[test]
fn each_test_has_its_own_build_and_is_joined_to_no_other() {
    let table = |test: &str, footer: &str| {
        format!("| model | test | t/s |\n|-|-|-|\n| m | {test} | 5.0 ± 0 |\n\n{footer}\n")
    };
    let versions =
        |text: &str| Vec::from_iter(found(text).into_iter().map(|test| test.setup.version));
    let (old, new) = (Some("b7000 (abc1234)".into()), Some("b7001 (def5678)".into()));
    let tables = [
        table("pp64", "build: abc1234 (7000)"),
        table("tg8", ""),
        table("tg8", "> `build: def5678 (7001)`"),
        table("tg4", ""),
    ];
    assert_eq!(versions(&tables.concat()), [old.clone(), None, new.clone(), None]);

    let later = with(llama(0, 8, 2.0), json!({ "build_commit": "def5678", "build_number": 7001 }));
    assert_eq!(versions(&format!("{}{later}", llama(64, 0, 1.0))), [old, new]);
    let two = LLAMA_CSV.replacen("abc", "def", 1);
    assert_eq!(versions(&two), ["def", "abc"].map(|commit| Some(commit.into())));
}

#[test]
fn genies_units_are_read_and_never_assumed() {
    for (ttft, unit) in [(100_000.0, "us"), (100.0, "ms")] {
        let figures = found(&genie(ttft, unit))[0].figures;
        assert_eq!((figures.ttft_ms, figures.load_ms), (Some(100.0), Some(1500.0)));
    }
    refused(&genie(1.0, "ticks"), "unknown unit");
}

#[test]
fn llama_benchs_load_modes_are_different_settings() {
    let mmap = |mode| {
        let text = with(llama(64, 0, 1.0), json!({ "load_mode": mode })).to_string();
        found(&text)[0].setup.settings.mmap
    };
    assert_eq!(["auto", "mmap", "none"].map(mmap), [None, Some(true), Some(false)]);
}

#[test]
fn each_run_of_llama_main_has_only_what_its_own_log_tells() {
    let log = "I 00:00:00.1 executorch:main.cpp:1] Resetting threadpool with num threads = 6
I 00:00:00.2 executorch:runner.cpp:1] Creating LLaMa runner: model_path=/home/ada/q, 1.pte, tokenizer_path=t.json
I 00:00:00.3 executorch:helper.cpp:1] Metadata: get_max_context_len = 2048\n";
    let imported = import(&[log, &executorch(10), &executorch(5)].concat()).unwrap();
    assert_eq!(imported.warnings, [""; 0]);
    let [logged, bare] = &imported.tests[..] else { panic!() };
    let told = |test: &ToolTest| (test.setup.model.clone(), test.setup.threads, test.setup.context);
    assert_eq!(
        [logged, bare].map(told),
        [(Some("q, 1".into()), Some(6), Some(2048)), (None, None, None)]
    );
    assert_eq!((logged.prompt_tokens, logged.gen_tokens), (60, 11));
    let Reported { prefill_tps, decode_tps, ttft_ms, load_ms, .. } = logged.figures;
    assert_eq!([prefill_tps, decode_tps, ttft_ms, load_ms], [500.0, 20.0, 120.0, 300.0].map(Some));

    let whole = executorch(10);
    refused(&whole[..whole.len() - 9], "line 2: these are not all of llama_main's figures");
    refused(&whole.replace("1120", "1000").replace("1620", "1000"), "saw no time pass");
}

#[test]
fn litert_lms_durations_are_read_in_any_unit_and_behind_any_prefix() {
    for (prefill, decode) in [("250ms", "1m4s"), ("0.25s", "64s"), ("250000us", "0h1m4000000000ns")]
    {
        let block = litert_block("1500.25", prefill, decode);
        let logcat =
            block.lines().flat_map(|line| ["01-02 03:04:05.6 7 8 I native  : ", line, "\n"]);
        for text in [logcat.collect(), block.clone()] {
            let [one] = &found(&text)[..] else { panic!() };
            let Reported { prefill_tps, decode_tps, ttft_ms, load_ms, .. } = one.figures;
            let expected = [512.0, 0.5, 2250.0, 1500.25].map(Some);
            assert_eq!([prefill_tps, decode_tps, ttft_ms, load_ms], expected, "{text}");
            assert_eq!((one.prompt_tokens, one.gen_tokens), (128, 32));
        }
    }
}

#[test]
fn litert_lms_iterations_are_one_row_and_its_settings_end_with_their_launch() {
    let iterations = ["4s", "1s", "2s"].map(|decode| litert_block("9.50", "1s", decode)).concat();
    let medians = "Aggregated BenchmarkInfo (median of 3 iterations):\n    Decode Turn 1:\n";
    let text = [LITERT_SETTINGS, &iterations, medians, &litert_block("8.50", "2s", "8s")].concat();
    assert_eq!(rates(&text), [(Some(128.0), Some(16.0)), (Some(64.0), Some(4.0))]);
    let [first, second] = &found(&text)[..] else { panic!() };
    let setup = &first.setup;
    assert_eq!([&setup.backend, &setup.model].map(Option::as_deref), ["cpu", "tiny_q4"].map(Some));
    assert_eq!((setup.threads, setup.context), (Some(3), Some(640)));
    assert_eq!(options(first), "enable_speculative_decoding=true");
    assert_eq!((&second.setup.backend, &second.setup.model), (&None, &None));

    let four = LITERT_SETTINGS.replace("candidates: 1", "candidates: 4");
    let one = found(&(four + &litert_block("9.50", "1s", "1s"))).remove(0);
    assert_eq!((one.gen_tokens, one.figures.decode_tps), (8, Some(8.0)));
}

#[test]
fn a_damaged_block_of_litert_lms_is_refused() {
    let block = litert_block("9.50", "1s", "250ms");
    let (start, end) = block.split_at(block.find("  Decode Turns").unwrap());
    refused(start, "line 1: this BenchmarkInfo is cut off");
    refused(&[start, &block].concat(), "line 1: this BenchmarkInfo is cut off");
    refused(end, "line 2: this is part of a BenchmarkInfo");
    refused(&block[..block.find("0ms duration").unwrap()], "is damaged");
    refused(&block.replace("250ms", "250"), "is damaged");
    refused(&block.replace("Prefill Turn 1", ""), "has no prefill");
}

#[test]
fn damage_is_refused_with_its_line() {
    let whole = llama(64, 0, 1.0).to_string();
    refused(&format!("{whole}\n{}", &whole[..9]), "line 2: the JSON is cut off");
    refused(&format!("{whole}\n{}", &whole[1..]), "line 2: this is part");
    refused(&llama(64, 0, -1.0).to_string(), "line 1: avg_ts is -1");
    refused(&LLAMA_CSV.replace("\"4\",", ""), "line 2: 10 values under 11");
    refused(&LLAMA_CSV.replace("20.5", "20,5"), "line 3: avg_ts is \"20,5\"");
    refused(&LLAMA_TABLE.replace("300.25", "1,300.25"), "line 7: t/s");
    refused(&LLAMA_TABLE[..LLAMA_TABLE.find("0.75").unwrap()], "line 9: the row is cut off");
    refused(&LLAMA_TABLE.replace("1.24 B", "-1.24 B"), "line 7: params is \"-1.24 B\"");
    refused(&LLAMA_TABLE.replace("1.50 GiB", "inf GiB"), "line 7: size is \"inf GiB\"");
    refused("| model | test | t/s | t/s |\n| m | tg8 | 9 | 3 |", "line 1: the table has 2 speeds");
    refused("hello", "no results found");
}
