//! Invented long, speculating and media cells, whose figures can be worked out by hand.

use pocketbench_protocol::*;
use pocketbench_report::summarize_row;

use crate::records::*;

/// The first token comes at 101 ms. Each stretch is a number of gaps and their length in ms.
pub fn paced(stretches: &[(usize, f64)]) -> Trace {
    let mut token_ns = vec![ms(101)];
    for &(gaps, millis) in stretches {
        for _ in 0..gaps {
            token_ns.push(Nanos(token_ns.last().unwrap().0 + (millis * 1e6).round() as u64));
        }
    }
    Trace { token_ns, ..trace(100, 100, 10) }
}

pub fn entry(trace: Trace, details: SampleDetails) -> SampleEntry {
    SampleEntry { core: sample(1, "a", trace, 100), details }
}

/// A cell of one case, with a round for each sample.
pub fn row_of(details: CellDetails, mut samples: Vec<SampleEntry>) -> Row {
    let mut cell = Cell { planned_rounds: samples.len() as u32, ..cell() };
    cell.workload.truncate(1);
    cell.workload[0].gen_tokens = samples[0].trace.token_ns.len() as u32;
    (1..).zip(&mut samples).for_each(|(round, sample)| sample.core.round = round);
    let rounds: Vec<_> = (1..=cell.planned_rounds).map(|number| round(number, 100)).collect();
    summarize_row(&CellEntry { core: cell, details }, &rounds, &samples, None)
}

/// 256 tokens and a control of 64, with these gaps in ms.
pub fn long(start: f64, end: f64, control: f64) -> SampleEntry {
    let details = SampleDetails { control: Some(paced(&[(63, control)])), ..Default::default() };
    entry(paced(&[(127, start), (128, end)]), details)
}

/// Each reading is its time in ms, the CPU's temperature and the clock cap.
pub fn heated(mut sample: SampleEntry, readings: &[(u64, f64, f64)]) -> SampleEntry {
    let heat = readings.iter().map(|&(at, temp, cap)| Timed {
        at_ns: ms(at),
        value: Heat { cpu_temp_c: Some(temp), clock_cap: Some(cap), ..Default::default() },
    });
    sample.details.conditions = Some(Conditions { heat: heat.collect(), ..Default::default() });
    sample
}

pub fn speculating() -> CellDetails {
    let speculation =
        Speculation { draft_tokens: 3, method: Some(DraftMethod::MtpHeads), ..Default::default() };
    CellDetails { speculation: Some(speculation), ..Default::default() }
}

pub fn drafted(trace: Trace, drafted: u32, accepted: u32, past_end: u32) -> SampleEntry {
    let drafts = Drafts { drafted, accepted, tokens_past_end: Some(past_end) };
    entry(trace, SampleDetails { drafts: Some(drafts), ..Default::default() })
}

pub fn with_image() -> CellDetails {
    let facts =
        MediaFacts { tokens: 64, width: Some(768), height: Some(512), ..Default::default() };
    let media = Media { facts, sha256: "1".repeat(64), ..Default::default() };
    CellDetails { media: Some(media), ..Default::default() }
}

/// Times in ms. Preprocessing keeps one core busy, the encoder three, and the whole prefill two.
pub fn staged(preprocess: u64, encoder: u64, prefill: u64) -> SampleEntry {
    let span = |wall, cores| Span { wall_ns: ms(wall), cpu_ns: Some(ms(wall * cores)) };
    let stages = Stages { preprocess: span(preprocess, 1), encoder: span(encoder, 3) };
    entry(trace(100, prefill, 10), SampleDetails { stages: Some(stages), ..Default::default() })
}
