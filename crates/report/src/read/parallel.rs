//! Parsing is most of the time that a large file takes, and each line's is its own.

use std::panic::resume_unwind;
use std::thread;

/// With more, reading the file and merging its records take most of the time.
const MOST_THREADS: usize = 4;
/// Fewer lines are parsed in about the time that a thread takes to start.
const LEAST_SHARE: usize = 64;

/// In the order of `items`.
pub(super) fn map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let threads = thread::available_parallelism().map_or(1, |cores| cores.get().min(MOST_THREADS));
    let mut shares = items.chunks(items.len().div_ceil(threads).max(LEAST_SHARE));
    let work = &|share: &[T]| share.iter().map(&work).collect::<Vec<R>>();
    thread::scope(|scope| {
        let own = shares.next().unwrap_or_default();
        let start =
            |share| (share, thread::Builder::new().spawn_scoped(scope, move || work(share)));
        let started: Vec<_> = shares.map(start).collect();
        let mut results = work(own);
        for (share, thread) in started {
            results.extend(match thread {
                Ok(thread) => thread.join().unwrap_or_else(|panic| resume_unwind(panic)),
                Err(_) => work(share),
            });
        }
        results
    })
}
