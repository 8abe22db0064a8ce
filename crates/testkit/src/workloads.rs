//! Invented long, speculating and media cells, whose figures can be worked out by hand.

use pocketbench_protocol::*;
use pocketbench_results::*;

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

pub fn traced(trace: Trace) -> Sample {
    sample(1, "a", trace, 100)
}

/// A cell of one case, with a round for each sample.
pub fn row_of(cell: Cell, mut samples: Vec<Sample>) -> Summary {
    let mut cell = Cell { planned_rounds: samples.len() as u32, ..cell };
    cell.workload.truncate(1);
    cell.workload[0].gen_tokens = samples[0].trace.token_ns.len() as u32;
    (1..).zip(&mut samples).for_each(|(round, sample)| sample.round = round);
    let rounds: Vec<_> = (1..=cell.planned_rounds).map(|number| round(number, 100)).collect();
    summarize(&cell, &rounds, &samples, None)
}

/// 256 tokens and a control of 64, with these gaps in ms.
pub fn long(start: f64, end: f64, control: f64) -> Sample {
    Sample { control: Some(paced(&[(63, control)])), ..traced(paced(&[(127, start), (128, end)])) }
}

/// Each reading is its time in ms, the CPU's temperature and the clock cap.
pub fn heated(mut sample: Sample, readings: &[(u64, f64, f64)]) -> Sample {
    let heat = readings.iter().map(|&(at, temp, cap)| Timed {
        at_ns: ms(at),
        value: Heat { cpu_temp_c: Some(temp), clock_cap: Some(cap), ..Default::default() },
    });
    sample.conditions = Some(Conditions { heat: heat.collect(), ..Default::default() });
    sample
}

pub fn speculating() -> Cell {
    let speculation =
        Speculation { draft_tokens: 3, method: Some(DraftMethod::MtpHeads), ..Default::default() };
    Cell { speculation: Some(speculation), ..cell() }
}

pub fn drafted(trace: Trace, drafted: u32, accepted: u32, past_end: u32) -> Sample {
    let drafts = Drafts { drafted, accepted, tokens_past_end: Some(past_end) };
    Sample { drafts: Some(drafts), ..traced(trace) }
}

pub fn with_image() -> Cell {
    let facts =
        MediaFacts { tokens: 64, width: Some(768), height: Some(512), ..Default::default() };
    let media = Media { facts, sha256: "1".repeat(64), ..Default::default() };
    Cell { media: Some(media), ..cell() }
}

/// Times in ms. Preprocessing keeps one core busy, the encoder three, and the whole prefill two.
pub fn staged(preprocess: u64, encoder: u64, prefill: u64) -> Sample {
    let span = |wall, cores| Span { wall_ns: ms(wall), cpu_ns: Some(ms(wall * cores)) };
    let stages = Stages { preprocess: span(preprocess, 1), encoder: span(encoder, 3) };
    Sample { stages: Some(stages), ..traced(trace(100, prefill, 10)) }
}
