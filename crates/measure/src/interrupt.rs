//! Ctrl-C. It ends the program at once, except while cells are measured: then the runner is stopped
//! and the table printed first.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use pocketbench_device::WorkLimits;

static DEFERRED: AtomicBool = AtomicBool::new(false);
static REQUESTED: AtomicBool = AtomicBool::new(false);
static FLAGS: Mutex<Vec<Arc<AtomicBool>>> = Mutex::new(Vec::new());

/// For the handler of Ctrl-C. False if the program is to end at once.
pub fn request() -> bool {
    let repeated = REQUESTED.swap(true, Ordering::SeqCst);
    let flags = FLAGS.lock().unwrap_or_else(PoisonError::into_inner);
    flags.iter().for_each(|flag| flag.store(true, Ordering::SeqCst));
    !repeated && DEFERRED.load(Ordering::SeqCst)
}

/// From now on the first Ctrl-C only sets the flags.
pub fn defer() {
    DEFERRED.store(true, Ordering::SeqCst);
}

/// With a new flag that Ctrl-C sets. Its owner may set it too, to stop only its own work.
pub(crate) fn limits(timeout: Duration) -> WorkLimits {
    let mut flags = FLAGS.lock().unwrap_or_else(PoisonError::into_inner);
    let flag = Arc::new(AtomicBool::new(requested()));
    flags.push(flag.clone());
    WorkLimits { timeout, interrupted: flag, deadline: None }
}

pub fn requested() -> bool {
    REQUESTED.load(Ordering::SeqCst)
}

/// Clears a flag that its owner had set, unless Ctrl-C has come.
pub(crate) fn rearm(flag: &AtomicBool) {
    // In this order, a Ctrl-C at any moment leaves the flag set.
    flag.store(false, Ordering::SeqCst);
    flag.fetch_or(requested(), Ordering::SeqCst);
}
