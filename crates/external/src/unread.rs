//! Output that is known and not read, so that its owner is told what to give instead.

use crate::scan::{cells, is_header, is_sql};

struct Kind {
    /// Of a line in lower case.
    is_in: fn(&str) -> bool,
    name: &'static str,
    remedy: &'static str,
    /// Tools print it beside the results that are read, so nothing is lost with it.
    is_log: bool,
}

const USE_LLAMA_BENCH: &str = "run llama-bench with `-o json`, and `-d` or `-gp` for a depth";
const USE_GENIEX_JSON: &str = "run it with `--output-json FILE`";

const KINDS: [Kind; 8] = [
    Kind {
        is_in: is_sql,
        name: "llama-bench's SQL",
        remedy: "run it with `-o json`, or export the database's table with `sqlite3 -json`",
        is_log: false,
    },
    Kind {
        is_in: |line| has_rates_by_depth(line) && has_batches(line),
        name: "llama-batched-bench's output",
        remedy: USE_LLAMA_BENCH,
        is_log: false,
    },
    Kind {
        is_in: |line| has_rates_by_depth(line) && !has_batches(line),
        name: "llama-sweep-bench's output",
        remedy: USE_LLAMA_BENCH,
        is_log: false,
    },
    Kind {
        is_in: is_other_header,
        name: "a table with other columns than a tool's own, such as a comparison",
        remedy: "give the output of each run as the tool wrote it",
        is_log: false,
    },
    Kind {
        is_in: is_header_without_bars,
        name: "a table that has lost the `|` between its columns",
        remedy: "give its Markdown, and not a copy of the page that shows it",
        is_log: false,
    },
    Kind {
        is_in: |line| line.contains("| ok |") && names_plugin(line),
        name: "an early geniex-bench's row with no header",
        remedy: USE_GENIEX_JSON,
        is_log: false,
    },
    Kind {
        is_in: |line| line.contains("tps decode=") && names_plugin(line),
        name: "geniex-bench's log",
        remedy: USE_GENIEX_JSON,
        is_log: true,
    },
    Kind {
        is_in: |line| line.contains("eval time =") && line.contains("tokens per second"),
        name: "the log of a llama.cpp program",
        remedy: "run llama-bench with `-o json`",
        is_log: true,
    },
];

pub(crate) struct Unread {
    pub message: String,
    pub is_log: bool,
}

/// The first line of each kind, logs last.
pub(crate) fn unread(text: &str) -> Vec<Unread> {
    let text = text.to_lowercase();
    let find = |Kind { is_in, name, remedy, is_log }| {
        let line = text.lines().position(is_in)? + 1;
        let message = format!("line {line}: this is {name}, which is not read: {remedy}");
        Some(Unread { message, is_log })
    };
    KINDS.into_iter().filter_map(find).collect()
}

fn has_rates_by_depth(line: &str) -> bool {
    line.contains("s_tg t/s") || line.contains("\"speed_tg\"")
}

fn has_batches(line: &str) -> bool {
    line.contains(" b |") || line.contains("\"pl\"")
}

fn names_plugin(line: &str) -> bool {
    line.contains("llama_cpp") || line.contains("qairt")
}

fn is_other_header(line: &str) -> bool {
    let has_speed = ["t/s", "tok/s", "decode"].iter().any(|word| line.contains(word));
    has_speed && line.contains('|') && {
        let cells = cells(line.trim());
        cells.iter().any(|cell| cell == "test") && !is_header(&cells)
    }
}

fn is_header_without_bars(line: &str) -> bool {
    let has = |name| line.split([' ', '\t', ',', ';', '"']).any(|word| word == name);
    !line.contains('|') && ["t/s", "model", "test"].into_iter().all(has)
}
