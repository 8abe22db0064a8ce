//! All that users and their scripts see of pocketbench, byte for byte. After a change that is meant,
//! run these with `INSTA_UPDATE=always` and read the diff.
#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used, clippy::panic)]

mod folder;
mod plans;
mod reports;
mod runs;

/// Holds `text` against `expected/NAME.snap`.
#[track_caller]
fn pin(name: &str, text: &str) {
    let mut settings = insta::Settings::clone_current();
    settings.set_snapshot_path("expected");
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    settings.bind(|| insta::assert_snapshot!(name, text));
}
