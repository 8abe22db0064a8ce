//! Invented rows, summarised from rounds that ran at chosen speeds.

use pocketbench_protocol::*;
use pocketbench_report::summarize_row;

use crate::records::*;

/// One case. Each round has a decode speed, and prefills ten times as fast.
pub fn measured(engine: &str, speeds: &[f64]) -> Row {
    let mut cell = cell();
    cell.workload.truncate(1);
    cell.planned_rounds = speeds.len() as u32;
    cell.check = Some(Check { verdict: Verdict::Agrees, agreement: None, reason: None });
    cell.weights.parameters = Some(100_000_000);
    cell.engine = engine.parse().unwrap();
    let samples = (1..).zip(speeds).map(|(round, speed)| {
        let mut trace = trace(100, 1, 1);
        trace.prefill_ns = Nanos((1e10 / speed) as u64);
        let time = |token: u64| Nanos(trace.prefill_ns.0 + token * (1e9 / speed) as u64);
        trace.token_ns = (0..3).map(time).collect();
        sample(round, "a", trace, 500).into()
    });
    let rounds: Vec<_> = (1..=cell.planned_rounds).map(|number| round(number, 100)).collect();
    summarize_row(&cell.into(), &rounds, &samples.collect::<Vec<_>>(), None)
}

/// Three rounds, within 1% of `speed`.
pub fn steady(engine: &str, speed: f64) -> Row {
    measured(engine, &[speed * 0.99, speed, speed * 1.01])
}

pub fn with(mut row: Row, change: impl FnOnce(&mut Row)) -> Row {
    change(&mut row);
    row
}

pub fn failed(row: Row) -> Row {
    let cell = CellEntry { core: row.core.cell, details: row.details.cell };
    let failure = Failure { kind: FailureKind::Failed, message: "out of memory".into() };
    summarize_row(&cell, &[], &[], Some(&failure))
}

/// As the cells of one run, unless they have another already.
pub fn run_of(run: &str, rows: impl IntoIterator<Item = Row>) -> Vec<Row> {
    let numbered = (1..).zip(rows).map(|(cell, mut row)| {
        let own = &mut row.core.cell.key;
        own.cell = cell;
        if own.run == key().run {
            own.run = run.into();
        }
        row
    });
    numbered.collect()
}
