//! How fast some threads can read memory: the limit on decoding, which reads every weight for a token.

use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use anyhow::{Context, Result, ensure};
use pocketbench_protocol::{Bytes, Event, Nanos};

use crate::Probes;

/// The first may find the cores and the memory bus at their idle clocks.
const PASSES: usize = 12;
/// Threads take pieces as they finish, so that a slow core doesn't hold back a fast one.
const PIECE_WORDS: usize = (1 << 20) / size_of::<u64>();
/// One stream at a time leaves a core's prefetchers partly idle.
const STREAMS: usize = 4;
/// Words read side by side: a cache line.
const LANES: usize = 8;
const MOST_THREADS: u32 = 512;

pub(crate) fn measure(threads: u32, Bytes(bytes): Bytes, probes: &dyn Probes) -> Result<Event> {
    ensure!((1..=MOST_THREADS).contains(&threads), "give 1 to {MOST_THREADS} threads");
    let words = usize::try_from(bytes)? / size_of::<u64>() / PIECE_WORDS * PIECE_WORDS;
    ensure!(words > 0, "give at least 1 MiB to read");
    let mut block = Vec::new();
    block.try_reserve_exact(words).context("there is no memory for the block")?;
    // Pages that were never written, or are all alike, could be one page that stays in the cache.
    block.extend(0..words as u64);

    let pass = |_| {
        let start = probes.now();
        let total = read(black_box(&block), threads)?;
        let time: Nanos = probes.now().since(start);
        let expected = (words as u128 * (words as u128 - 1) / 2) as u64;
        ensure!(total == expected, "the block was not read exactly once");
        Ok(time)
    };
    let pass_ns = (0..PASSES).map(pass).collect::<Result<_>>()?;
    Ok(Event::MemoryRead { bytes: Bytes(size_of_val(&block[..]) as u64), pass_ns })
}

/// The sum of the words.
fn read(block: &[u64], threads: u32) -> Result<u64> {
    let next = AtomicUsize::new(0);
    let work = || {
        let piece = || block.chunks_exact(PIECE_WORDS).nth(next.fetch_add(1, Ordering::Relaxed));
        std::iter::from_fn(piece).map(sum).fold(0, u64::wrapping_add)
    };
    thread::scope(|scope| {
        let others = (1..threads).map(|_| thread::Builder::new().spawn_scoped(scope, work));
        let others = others.collect::<Result<Vec<_>, _>>().context("can't start a thread")?;
        let own = work();
        Ok(others.into_iter().flat_map(|thread| thread.join()).fold(own, u64::wrapping_add))
    })
}

fn sum(piece: &[u64]) -> u64 {
    let (lines, _) = piece.as_chunks::<LANES>();
    let length = lines.len() / STREAMS;
    let streams: [_; STREAMS] = std::array::from_fn(|stream| &lines[stream * length..][..length]);
    let mut lanes = [0_u64; LANES];
    for line in 0..length {
        for stream in streams {
            for (lane, word) in lanes.iter_mut().zip(&stream[line]) {
                *lane = lane.wrapping_add(*word);
            }
        }
    }
    lanes.into_iter().fold(0, u64::wrapping_add)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::probes::SystemProbes;

    #[test]
    fn any_number_of_threads_read_each_whole_piece_once() {
        for threads in [1, 3] {
            let reply = measure(threads, Bytes((5 << 20) + 9), &SystemProbes::new()).unwrap();
            let whole = Bytes(5 << 20);
            assert!(
                matches!(reply, Event::MemoryRead { bytes, pass_ns } if bytes == whole && pass_ns.len() == PASSES)
            );
        }
    }

    #[test]
    fn a_block_that_cannot_be_had_is_an_error() {
        for bytes in [0, u64::MAX] {
            assert!(measure(1, Bytes(bytes), &SystemProbes::new()).is_err());
        }
    }
}
