//! The memory bandwidth that a cell's decoding is held against.

use pocketbench_device::{Session, Stop};
use pocketbench_protocol::{Bytes, Event, Job};

use crate::answers::wrong_event;

/// Weights below this stay largely in the caches of a phone or a laptop, so memory is not their limit.
pub(crate) const LEAST_WEIGHTS: Bytes = Bytes(32 << 20);
/// Sixteen times that, so that the caches hold little of it.
const BLOCK: Bytes = Bytes(512 << 20);

/// Bytes a second in the best pass, as a limit is what nothing disturbed. `None` if the runner can't
/// tell, or there is too little memory to ask without harm.
pub(super) fn measure(
    mut session: Session,
    threads: u32,
    available: Option<Bytes>,
) -> Result<Option<f64>, Stop> {
    if !session.hello().reads_memory || available.is_some_and(|bytes| bytes.0 < 2 * BLOCK.0) {
        return Ok(None);
    }
    let Event::MemoryRead { bytes, pass_ns } =
        session.ask(&Job::ReadMemory { threads, bytes: BLOCK })?
    else {
        return Err(wrong_event("read_memory"));
    };
    let best = pass_ns.into_iter().min().filter(|time| time.0 > 0 && bytes.0 > 0);
    Ok(best.map(|time| bytes.0 as f64 / time.as_secs()))
}
