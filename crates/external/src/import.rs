//! Output that people already have, of any tool and in any format.

use std::collections::HashMap;

use anyhow::{Result, bail};

use crate::hosts::Hosts;
use crate::tool_test::DEPTH;
use crate::unread::unread;
use crate::{ToolTest, output};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Imported {
    /// At least one, in the order of the file.
    pub tests: Vec<ToolTest>,
    pub warnings: Vec<String>,
}

type Reader = fn(&str) -> Result<Vec<ToolTest>>;
/// The fullest first.
const FORMATS: [(&str, Reader); 5] = [
    ("PyTorchObserver lines", output::from_executorch),
    ("BenchmarkInfo blocks", output::from_litert_lm),
    ("JSON", output::from_json),
    ("CSV", output::from_csv),
    ("table", output::from_tables),
];

/// An error names its line, if it has one.
pub fn import(text: &str) -> Result<Imported> {
    // Web pages and chats make spaces non-breaking.
    let text = text.replace("\r\n", "\n").replace('\r', "\n").replace('\u{a0}', " ");
    let read = FORMATS.iter().map(|(name, read)| (name, read(&text)));
    let mut present = read.filter(|(_, found)| !found.as_ref().is_ok_and(Vec::is_empty));
    let unread = unread(&text);
    let Some((format, tests)) = present.next() else {
        if let Some(known) = unread.first() {
            bail!("{}", known.message);
        }
        bail!(
            "no results found: give llama-bench's JSON, JSONL, CSV or Markdown, the table or JSON \
             of MNN's llm_bench, geniex-bench's JSON or Markdown, Genie's profile, the output of \
             ExecuTorch's llama_main, or the log of LiteRT-LM's --benchmark"
        );
    };
    // A tool can print the same tests in two formats at once.
    let left_out = |(other, _)| {
        format!("read its {format} and not its {other}: if that has other tests, import it apart")
    };
    let (mut tests, mut hosts) = (tests?, Hosts::default());
    tests.iter_mut().for_each(|test| hosts.hide(&mut test.setup));
    let lost = unread.into_iter().filter(|known| !known.is_log).map(|known| known.message);
    Ok(Imported { tests: pair(tests), warnings: present.map(left_out).chain(lost).collect() })
}

/// Joins the prompt test and the generation test of each setup that has just one of each.
fn pair(mut tests: Vec<ToolTest>) -> Vec<ToolTest> {
    let mut halves: HashMap<String, (Vec<usize>, Vec<usize>)> = HashMap::new();
    for (index, test) in tests.iter_mut().enumerate() {
        // Only a whole query has this, though it may have generated nothing.
        if test.figures.ttft_ms.is_some() {
            continue;
        }
        let (prompts, generations) = halves.entry(format!("{:?}", test.setup)).or_default();
        match (test.figures.prefill_tps, test.figures.decode_tps) {
            (Some(_), None) if test.gen_tokens == 0 => prompts.push(index),
            (None, Some(_)) if test.prompt_tokens == 0 => {
                // Ours decode after the prompt, so even the default must show.
                test.setup.options.entry(DEPTH.into()).or_insert_with(|| "0".into());
                generations.push(index);
            }
            _ => {}
        }
    }
    let mut tests: Vec<_> = tests.into_iter().map(Some).collect();
    for (prompts, generations) in halves.values() {
        if let ([prompt], [generation]) = (&prompts[..], &generations[..])
            && let Some(ToolTest { prompt_tokens, figures, .. }) = tests[*prompt].take()
            && let Some(whole) = &mut tests[*generation]
        {
            whole.prompt_tokens = prompt_tokens;
            whole.figures.prompt_tokens = figures.prompt_tokens;
            whole.figures.prefill_tps = figures.prefill_tps;
        }
    }
    tests.into_iter().flatten().collect()
}
