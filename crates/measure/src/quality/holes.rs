//! Finds the zeros that a broken download or copy leaves in a GGUF. A model may have rows or tensors
//! that are all zeros by design, but a hole takes no notice of where rows end.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::ops::Range;

use anyhow::{Context, Result};
use pocketbench_models::Model;
use pocketbench_models::gguf::{self, Tensor};
use pocketbench_protocol::Bytes;

use crate::{CacheKind, Host};

/// Far longer than any row.
const SHORTEST: usize = 256 << 10;
/// So many bytes at either end of a row may be zero by chance.
const CHANCE: u64 = 8;

/// Its length. A file is searched only once.
pub(super) fn first(host: &Host, model: &Model) -> Result<Option<Bytes>> {
    let slot = host.cache.slot(CacheKind::Checks, &("hole", model.sha256()))?;
    slot.get().map_or_else(|| find(model).inspect(|hole| slot.put(hole)), Ok)
}

fn find(model: &Model) -> Result<Option<Bytes>> {
    let shards = gguf::open_shards(&model.files.first().context("the model has no file")?.path)?;
    for path in shards.paths() {
        let read = || zero_runs(BufReader::with_capacity(SHORTEST, File::open(path)?));
        let runs = read().with_context(|| format!("can't read '{}'", path.display()))?;
        let tensors =
            || shards.tensors().filter(|(own, _)| own == path).filter_map(|(_, own)| rows(own));
        if let Some(hole) = runs.iter().find(|run| tensors().any(|rows| cuts_a_row(run, rows))) {
            return Ok(Some(Bytes(hole.end - hole.start)));
        }
    }
    Ok(None)
}

fn zero_runs(mut file: impl BufRead) -> std::io::Result<Vec<Range<u64>>> {
    let (mut runs, mut start, mut position) = (Vec::new(), 0, 0);
    loop {
        // No run that is long enough lies within one block.
        let block = file.fill_buf()?;
        let length = block.len();
        if let Some(first) = block.iter().position(|&byte| byte != 0).or((length == 0).then_some(0))
        {
            let run = start..position + first as u64;
            runs.extend((run.end - run.start >= SHORTEST as u64).then_some(run));
            start = position + block.iter().rposition(|&byte| byte != 0).unwrap_or(0) as u64 + 1;
        }
        if length == 0 {
            return Ok(runs);
        }
        position += length as u64;
        file.consume(length);
    }
}

/// Where a tensor lies in its file, and the bytes of one row.
fn rows(tensor: &Tensor) -> Option<(Range<u64>, u64)> {
    let count = tensor.spec.elements()?.checked_div(tensor.spec.row_length())?;
    Some((tensor.range()?, tensor.spec.bytes()?.checked_div(count).filter(|&row| row > 0)?))
}

fn cuts_a_row(run: &Range<u64>, (tensor, row): (Range<u64>, u64)) -> bool {
    let is_within = |edge: u64| {
        tensor.contains(&edge)
            && (CHANCE..row.saturating_sub(CHANCE)).contains(&((edge - tensor.start) % row))
    };
    // A matrix that was padded with columns and with rows ends so.
    let is_padding = (tensor.end..tensor.end + row).contains(&run.end);
    is_within(run.start) && !is_padding || is_within(run.end)
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROW: u64 = 1000;

    fn is_hole(zeros: Range<usize>) -> bool {
        let mut file = vec![1_u8; 2_000_000];
        file[zeros].fill(0);
        let runs = zero_runs(BufReader::with_capacity(SHORTEST, &file[..])).unwrap();
        let tensors = [0..1_000_000, 1_000_000..2_000_000];
        runs.iter().any(|run| tensors.iter().any(|tensor| cuts_a_row(run, (tensor.clone(), ROW))))
    }

    #[test]
    fn only_a_long_run_that_cuts_a_row_is_a_hole() {
        assert!(is_hole(4096..600_000) && is_hole(4000..600_100) && is_hole(900_500..2_000_000));
        assert!(!is_hole(4096..200_100), "too short");
        assert!(!is_hole(3998..600_003) && !is_hole(0..1_000_000), "whole rows");
        assert!(!is_hole(600_900..1_000_000), "padding");
    }
}
