//! Whole lines of a file that may be too large to hold.

use std::io::{BufRead, Read};

use anyhow::{Result, ensure};

/// The summary of 50,000 rounds takes an eighth of this. With no limit, a model that was named by
/// mistake could fill the memory before it was refused.
const LONGEST_LINE_MIB: u64 = 256;
/// Some two thousand lines, which are parsed side by side.
const BATCH_BYTES: usize = 4 << 20;
/// A blank line takes far more memory to track than to hold.
const BATCH_LINES: usize = 1 << 16;

#[derive(Default)]
pub(super) struct Batch {
    bytes: Vec<u8>,
    /// Where each line ends. There are none at the end of the file.
    pub ends: Vec<usize>,
    /// The number of the first line.
    pub first: usize,
}

impl Batch {
    /// It takes over the memory of one that is `spent`.
    pub(super) fn read(file: &mut dyn BufRead, spent: Self, first: usize) -> Result<Self> {
        let Self { mut bytes, mut ends, .. } = spent;
        bytes.clear();
        ends.clear();
        while bytes.len() < BATCH_BYTES && ends.len() < BATCH_LINES {
            let mut line = Read::take(&mut *file, LONGEST_LINE_MIB << 20);
            let length = line.read_until(b'\n', &mut bytes)?;
            if length == 0 {
                break;
            }
            ensure!(
                (length as u64) < LONGEST_LINE_MIB << 20,
                "line {}: over {LONGEST_LINE_MIB} MiB long, which no record is: give a .jsonl file \
                 that `run` wrote",
                first + ends.len()
            );
            ends.push(bytes.len());
        }
        Ok(Self { bytes, ends, first })
    }

    /// Each with its number.
    pub(super) fn lines(&self) -> Vec<(usize, &[u8])> {
        let starts = [&0].into_iter().chain(&self.ends);
        let lines = starts.zip(&self.ends).filter_map(|(&start, &end)| self.bytes.get(start..end));
        (self.first..).zip(lines).collect()
    }
}
