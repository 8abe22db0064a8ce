use pocketbench_results::visible;

use crate::page::{Block, Table};

pub(crate) fn page(blocks: &[Block]) -> String {
    let printed = blocks.iter().map(|block| match block {
        Block::Heading(text) => format!("### {}\n", escape(text)),
        Block::Line(text) => format!("{}\n", escape(text)),
        Block::Title(text) => format!("{}:\n", escape(text)),
        Block::Table(rows) => table(rows),
        Block::Notes(notes) => list(notes),
        Block::Answer(answer, grounds) => format!("**{}**\n\n{}", escape(answer), list(grounds)),
    });
    printed.collect::<Vec<_>>().join("\n")
}

fn list(lines: &[String]) -> String {
    lines.iter().map(|line| format!("- {}\n", escape(line))).collect()
}

/// Cells aren't padded, so that one changed figure is one changed line in a document's history.
fn table(table: &Table) -> String {
    let titles = table.columns.iter().map(|column| escape(&column.title));
    let rules =
        table.columns.iter().map(|column| if column.numeric { "--:" } else { ":--" }.into());
    let rows = table.rows.iter().map(|row| line(row.iter().map(|text| escape(text))));
    [line(titles), line(rules)].into_iter().chain(rows).collect()
}

fn line(cells: impl Iterator<Item = String>) -> String {
    format!("| {} |\n", cells.collect::<Vec<_>>().join(" | "))
}

fn escape(text: &str) -> String {
    let text = visible(text);
    let mut escaped = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        let (before, after) = (&text[..at], &text[at + c.len_utf8()..]);
        let special = match c {
            // Inside a word it can't start emphasis, so `q4_k_m` stays as it is.
            '_' => {
                !(before.ends_with(char::is_alphanumeric)
                    && after.starts_with(char::is_alphanumeric))
            }
            // GitHub makes links of bare addresses.
            ':' => after.starts_with("//"),
            '.' => before.ends_with("www"),
            _ => "\\`*[]|~#$@".contains(c),
        };
        match c {
            // Entities, as not every renderer honours a backslash before HTML.
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            _ if special => escaped.extend(['\\', c]),
            _ => escaped.push(c),
        }
    }
    escaped
}
