//! Ctrl-C. It ends the program at once, except while cells are measured: then the runner is stopped
//! and the table printed first.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};

use crate::exit::Outcome;

static DEFERRED: AtomicBool = AtomicBool::new(false);
static REQUESTED: AtomicBool = AtomicBool::new(false);
static FLAGS: Mutex<Vec<Arc<AtomicBool>>> = Mutex::new(Vec::new());

pub(crate) fn install() -> Result<()> {
    ctrlc::set_handler(|| {
        let repeated = REQUESTED.swap(true, Ordering::SeqCst);
        if repeated || !DEFERRED.load(Ordering::SeqCst) {
            std::process::exit(Outcome::Interrupted as i32);
        }
        let flags = FLAGS.lock().unwrap_or_else(PoisonError::into_inner);
        flags.iter().for_each(|flag| flag.store(true, Ordering::SeqCst));
    })
    .context("can't listen for Ctrl-C")
}

/// From now on the first Ctrl-C only sets the flags.
pub(crate) fn defer() {
    DEFERRED.store(true, Ordering::SeqCst);
}

/// A new flag that Ctrl-C sets. Its owner may set it too, to stop only its own work.
pub(crate) fn flag() -> Arc<AtomicBool> {
    let mut flags = FLAGS.lock().unwrap_or_else(PoisonError::into_inner);
    let flag = Arc::new(AtomicBool::new(requested()));
    flags.push(flag.clone());
    flag
}

pub(crate) fn requested() -> bool {
    REQUESTED.load(Ordering::SeqCst)
}

/// Clears a [`flag`] that its owner had set, unless Ctrl-C has come.
pub(crate) fn rearm(flag: &AtomicBool) {
    // In this order, a Ctrl-C at any moment leaves the flag set.
    flag.store(false, Ordering::SeqCst);
    flag.fetch_or(requested(), Ordering::SeqCst);
}
