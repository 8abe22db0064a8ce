//! Output and bundles that no tool wrote.

use std::fs;

use pocketbench_external::{Bundle, import};
use pocketbench_testkit::{damaged_bytes, pte};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::json;

use crate::bundles;
use crate::outputs::*;
use crate::reading::{found, options, refused};

const HEADER: &str = "| model | test | t/s |\n";
const ROW: &str = "| m | tg8 | 1.5 ± 0 |\n";

#[test]
fn a_megabyte_of_one_opening_is_no_result() {
    for piece in ["[", "{", "{ ", "{\"a\":", "{\"a\":[", "{\"", "\"", "|", ",", "avg_ts", "\r"] {
        refused(&piece.repeat((1 << 20) / piece.len()), "no results found");
    }
}

#[test]
fn what_is_beyond_a_limit_is_refused_with_its_line() {
    let long = "a".repeat(4097);
    refused(
        &format!("\n{{\"a\":\"{}\"}}", long.repeat(1024)),
        "line 2: a JSON object of over 4 MiB",
    );
    refused(&format!("| model | test | t/s {}\n", "|".repeat(300)), "line 1: over 256 columns");
    refused(&format!("avg_ts{}\n", ",".repeat(300)), "line 1: over 256 columns");
    refused(&format!("avg_ts,{long}\n"), "4096 bytes of their names");
    refused(
        &mnn_json(json!([])).replace("tiny", &long),
        "line 1: the model's name and its settings",
    );
    refused(&format!("{HEADER}{}", ROW.repeat(20_001)), "line 20002: over 20000 tests");
    assert_eq!(found(&format!("{HEADER}{ROW}build: {long} (7000)"))[0].setup.version, None);
}

#[test]
fn a_configuration_that_is_too_large_or_too_deep_is_refused() {
    let folder = bundles::mnn();
    for (text, words) in
        [(" ".repeat(1 << 20) + "{}", "over 1 MiB"), ("[".repeat(1 << 20), "recursion limit")]
    {
        fs::write(folder.path().join("config.json"), text).unwrap();
        let fault = bundles::fault(folder.path());
        assert!(fault.contains(words), "{fault}");
    }
}

#[cfg(unix)]
#[test]
fn links_to_a_bundles_own_folder_are_not_followed_without_end() {
    let folder = bundles::mnn();
    for link in 0..100 {
        std::os::unix::fs::symlink(".", folder.path().join(link.to_string())).unwrap();
    }
    assert!(bundles::fault(folder.path()).contains("over 10000 files and folders"));
}

/// Up to three stretches, each replaced with a piece of syntax or an extreme number.
fn edits() -> impl Strategy<Value = Vec<(Index, usize, String)>> {
    let numbers = select(&["-1", "0", "4294967296", "1e308", "NaN", "null", "[]", "../"][..]);
    let put = prop_oneof!["[\\[\\]{}\"|,:\n0é±-]{0,4}", numbers.prop_map(String::from)];
    prop::collection::vec((any::<Index>(), 0..20_usize, put), 1..4)
}

fn edited(text: &str, edits: &[(Index, usize, String)]) -> String {
    let mut text: Vec<char> = text.chars().collect();
    for (at, cut, put) in edits {
        let at = at.index(text.len() + 1);
        text.splice(at..(at + cut).min(text.len()), put.chars());
    }
    String::from_iter(text)
}

fn outputs() -> Vec<String> {
    let remote = json!({ "gpu_info": "a.lan:1", "devices": "RPC[a.lan:1]/RPC[[::1]:2]" });
    let test =
        json!({ "prompt_len": 64, "generate_len": 8, "prefill_tps": 9.5, "decode_tps": 1.5 });
    vec![
        with(llama(64, 0, 1.5), remote).to_string(),
        LLAMA_CSV.into(),
        LLAMA_TABLE.into(),
        IK_TABLE.into(),
        ik("tg8@pp64", 64, 8, 1.5).to_string(),
        csv(&[ik("pp64+tg8", 64, 8, 1.5), ik("tg8@pp64", 64, 8, 2.0)]),
        LLAMAFILE_TABLE.into(),
        GENIEX_TABLE.into(),
        mnn_table("CPU", "9.50"),
        mnn_json(json!([test])),
        geniex("qairt", "m", "NPU"),
        genie(1.0, "ms"),
        executorch(7),
        [LITERT_SETTINGS, &litert_block("9.50", "1.5s", "1m2s")].concat(),
    ]
}

fn gives_figures_or_says_why_not(text: &str) -> bool {
    match import(text) {
        Ok(imported) => imported.tests.iter().map(|test| test.figures).all(|found| {
            let figures = [found.prefill_tps, found.decode_tps, found.ttft_ms, found.load_ms];
            figures.into_iter().flatten().all(|figure| figure.is_finite() && figure > 0.0)
        }),
        Err(error) => {
            ["line ", "no results"].iter().any(|start| error.to_string().starts_with(start))
        }
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn edits_anywhere_give_figures_or_an_error(text in select(outputs()), edits in edits()) {
        prop_assert!(gives_figures_or_says_why_not(&edited(&text, &edits)));
    }

    #[test]
    fn any_text_gives_figures_or_an_error(
        start in select(&["", "{\"avg_ts\":", "n_prompt,n_gen,avg_ts\n", HEADER][..]),
        text in "(\\PC|[\\[{}\"|,:\r\n0-9]|pp|tg|@|build: ){0,60}",
    ) {
        let text = [start, &text].concat();
        prop_assert!(gives_figures_or_says_why_not(&text));
    }

    #[test]
    fn generating_after_a_prompt_is_decode_at_that_depth_in_every_format(
        prompt in 1..=u32::MAX, generated in 1..=u32::MAX, quarters in 1..4000_u32,
    ) {
        let (name, rate) = (format!("tg{generated}@pp{prompt}"), f64::from(quarters) / 4.0);
        let object = ik(&name, prompt, generated, rate);
        for text in [object.to_string(), csv(&[object]), format!("{HEADER}| m | {name} | {rate} |")] {
            let test = found(&text).remove(0);
            prop_assert_eq!((test.figures.prefill_tps, test.figures.decode_tps), (None, Some(rate)));
            prop_assert_eq!((test.prompt_tokens, test.gen_tokens), (0, generated));
            prop_assert_eq!(options(&test), format!("depth={prompt}"));
        }
    }

    #[test]
    fn a_damaged_program_is_read_or_refused_by_name(
        bytes in damaged_bytes(pte(&["VulkanBackend"], &[("get_max_context_len", 512)])),
    ) {
        let folder = bundles::executorch(&[]);
        fs::write(folder.path().join("tiny.pte"), bytes).unwrap();
        match Bundle::open(folder.path()) {
            Ok(bundle) => prop_assert_ne!(bundle.context, Some(0)),
            Err(error) => prop_assert!(error.to_string().ends_with("an ExecuTorch program")),
        }
    }

    #[test]
    fn an_edited_bundle_has_only_its_own_files_or_is_refused_by_name(
        name in select(&["config.json", "llm_config.json", "export_args.json", "genie_config.json"][..]),
        edits in edits(),
        other in prop::option::weighted(0.2, any::<Vec<u8>>()),
    ) {
        let folder = if name.starts_with("genie") { bundles::ai_hub() } else { bundles::mnn() };
        let path = folder.path().join(name);
        let text = edited(&fs::read_to_string(&path).unwrap(), &edits);
        fs::write(path, other.unwrap_or(text.into())).unwrap();
        match Bundle::open(folder.path()) {
            Ok(bundle) => {
                prop_assert!(bundle.files.contains(&bundle.entry) && bundle.context != Some(0));
                prop_assert!(bundle.files.iter().all(|file| file.is_relative() && folder.path().join(file).is_file()));
            }
            Err(error) => prop_assert!(error.to_string().starts_with(folder.path().to_str().unwrap())),
        }
    }
}
