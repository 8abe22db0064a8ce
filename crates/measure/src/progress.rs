//! What a measurement tells whoever is watching it. Warnings go through `log`.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::sync::Mutex;

use pocketbench_results::{Cell, CellLog};

pub trait Progress: Sync {
    /// A cell is at this step. If that is no news, it is worth no line of its own.
    fn step(&self, cell: &Cell, step: &str, is_news: bool);

    /// A cell has a new record. Work that took no time must not count towards the pace.
    fn recorded(&self, log: &CellLog, took_time: bool);
}

pub(crate) fn warn_of(cell: &Cell, message: impl Display) {
    log::warn!("{}: {message}", cell.label());
}

/// For what many cells can meet.
pub(crate) fn warn_once(message: String) {
    static GIVEN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if GIVEN.lock().is_ok_and(|mut given| given.insert(message.clone())) {
        log::warn!("{message}");
    }
}
