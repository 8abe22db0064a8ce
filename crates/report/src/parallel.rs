//! Shares work that is the same for each item, such as parsing a large file's lines, among cores.

use std::panic::resume_unwind;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

/// With more, reading the file and merging its records take most of the time.
const MOST_THREADS: usize = 4;
/// Small enough that the threads end together.
const SHARES: usize = 64;

static THREADS: LazyLock<usize> = LazyLock::new(|| {
    thread::available_parallelism().map_or(1, |cores| cores.get().min(MOST_THREADS))
});

/// In the order of `items`.
pub(crate) fn map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    map_beside(items, work, || ()).0
}

/// [`map`], which this thread joins once it has done its `own` work.
pub(crate) fn map_beside<T: Sync, R: Send, O>(
    items: &[T],
    work: impl Fn(&T) -> R + Sync,
    own: impl FnOnce() -> O,
) -> (Vec<R>, O) {
    let shares: Vec<&[T]> = items.chunks(items.len().div_ceil(SHARES).max(1)).collect();
    let next = AtomicUsize::new(0);
    let take_shares = || {
        Vec::from_iter(std::iter::from_fn(|| {
            let index = next.fetch_add(1, Ordering::Relaxed);
            Some((index, Vec::from_iter(shares.get(index)?.iter().map(&work))))
        }))
    };
    thread::scope(|scope| {
        // One that can't start leaves its shares to the others.
        let start = |_| thread::Builder::new().spawn_scoped(scope, take_shares).ok();
        let started: Vec<_> = (1..shares.len().min(*THREADS)).filter_map(start).collect();
        let own = own();
        let mut done = take_shares();
        for thread in started {
            done.extend(thread.join().unwrap_or_else(|panic| resume_unwind(panic)));
        }
        done.sort_unstable_by_key(|(index, _)| *index);
        let mut results = Vec::with_capacity(items.len());
        done.into_iter().for_each(|(_, share)| results.extend(share));
        (results, own)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_item_is_done_once_and_in_order_however_they_divide() {
        for count in [0, 1, 2, SHARES - 1, SHARES, SHARES + 1, 1000] {
            let items = Vec::from_iter(0..count);
            assert_eq!(map_beside(&items, |item| *item, || "own"), (items, "own"));
        }
    }
}
