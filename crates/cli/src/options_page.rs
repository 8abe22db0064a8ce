//! Writes docs/options.md from the commands' own help, so that the two can't differ.

use std::fs;

use clap::{Arg, CommandFactory};
use itertools::Itertools;

use crate::Command;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/options.md");
const OPENING: &str = "# Commands and options

<!-- Generated from `--help`: run `POCKETBENCH_WRITE_DOCS=1 cargo test --release options_page`. -->

Every command takes `--help`. [Reference](reference.md) has the variables, exit codes and limits.
";

fn section(command: &clap::Command, parent: &str) -> String {
    let name = format!("{parent} {}", command.get_name());
    let about = command.get_about().into_iter().chain(command.get_after_help()).join(". ");
    let mut text = format!("\n## {}\n\n{}.\n", name.trim(), about.trim_end_matches('.'));
    let own = command.get_arguments().filter(|option| option.get_id() != "help");
    for (heading, options) in &own.chunk_by(|option| option.get_help_heading()) {
        text += &format!("\n| {} | |\n|---|---|\n", heading.unwrap_or("Option"));
        text.extend(options.map(row));
    }
    let inner = command.get_subcommands().filter(|inner| inner.get_name() != "help");
    text + &inner.map(|inner| section(inner, &name)).join("")
}

fn row(option: &Arg) -> String {
    let mut help = option.get_help().map(ToString::to_string).unwrap_or_default();
    if option.get_action().takes_values() {
        let values = option.get_possible_values().iter().map(|value| value.get_name()).join(", ");
        let default = option.get_default_values().iter().map(|value| value.display()).join(",");
        for (label, text) in [("one of", values), ("default", default)] {
            help.extend((!text.is_empty()).then(|| format!(" [{label}: {text}]")));
        }
    }
    let cells = [format!("`{option}`"), help.trim().into()].map(|cell| cell.replace('|', "\\|"));
    format!("| {} |\n", cells.join(" | "))
}

#[test]
fn the_page_is_what_the_help_says() {
    let mut all = Command::command();
    all.build();
    let commands = all.get_subcommands().filter(|command| command.get_name() != "help");
    let page = OPENING.to_owned() + &commands.map(|command| section(command, "")).join("");
    if std::env::var_os("POCKETBENCH_WRITE_DOCS").is_some() {
        fs::write(PAGE, &page).unwrap();
    }
    let stored = fs::read_to_string(PAGE).unwrap();
    assert!(
        stored.lines().eq(page.lines()),
        "docs/options.md is stale: its first comment has the command"
    );
}
