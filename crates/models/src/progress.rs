//! Progress on stderr: a bar on a terminal, and otherwise one plain line a step.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Often enough to look alive, seldom enough to cost nothing.
const SPINNER_TICK: Duration = Duration::from_millis(120);

/// A step that works through `total` bytes. The bar is cleared when dropped.
pub(crate) fn bytes(step: String, total: u64) -> ProgressBar {
    start(ProgressBar::new(total), "{msg} {wide_bar} {bytes}/{total_bytes}, {eta} left", step)
}

/// A step of unknown length.
pub fn waiting(step: String) -> ProgressBar {
    let bar = start(ProgressBar::new_spinner(), "{msg} {spinner} {elapsed}", step);
    if !bar.is_hidden() {
        bar.enable_steady_tick(SPINNER_TICK);
    }
    bar
}

fn start(bar: ProgressBar, template: &str, step: String) -> ProgressBar {
    if bar.is_hidden() {
        log::info!("{step}");
    }
    if let Ok(style) = ProgressStyle::with_template(template) {
        bar.set_style(style);
    }
    bar.with_message(step).with_finish(ProgressFinish::AndClear)
}
