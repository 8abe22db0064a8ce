use anyhow::{Result, bail, ensure};
use csv::{ReaderBuilder, Trim};

use super::check_count;
use super::fields::{AS_WRITTEN, Fields, MOST_COLUMNS, check_header};

/// The rows, with their lines, under each header that has the column `telling`.
pub(crate) fn csv_rows(text: &str, telling: &str) -> Result<Vec<(usize, Fields)>> {
    let mut rows = Vec::new();
    let mut header: Option<(u8, Vec<String>)> = None;
    let mut first_value = String::new();
    for (number, line) in (1..).zip(text.lines()) {
        if let Some(found) = header_in(line, telling) {
            check_header(&found.1, number)?;
            let names: Vec<_> = found.1.iter().filter(|name| !name.is_empty()).collect();
            let twice = names.iter().enumerate().find(|(at, name)| names[..*at].contains(name));
            if let Some((_, name)) = twice {
                bail!("line {number}: the column {name} is there twice: {AS_WRITTEN}");
            }
            header = Some(found);
            continue;
        }
        let Some((delimiter, names)) = &header else {
            ensure!(
                !is_test(line),
                "line {number}: this is a row of llama-bench's CSV, and its header line is missing, \
                 so there is no telling which column is which: give the CSV from its `build_commit` \
                 line on"
            );
            continue;
        };
        // The tool quotes every value. A spreadsheet doesn't, and nor does a log.
        let delimiters = line.bytes().filter(|byte| byte == delimiter).count();
        let like_the_last = !first_value.is_empty() && line.starts_with(&first_value);
        if !line.starts_with('"') && !like_the_last && delimiters < names.len() / 2 {
            continue;
        }
        let values = split(line, *delimiter);
        // A spreadsheet pads empty rows and notes to the table's width.
        if values.iter().skip(1).all(String::is_empty) && values.len() == names.len() {
            continue;
        }
        ensure!(
            values.len() == names.len(),
            "line {number}: {} values under {} column names, so there is no telling which is \
             which: {AS_WRITTEN}",
            values.len(),
            names.len()
        );
        first_value = values.first().cloned().unwrap_or_default();
        rows.push((number, Fields::of(names, values)));
        check_count(rows.len(), number)?;
    }
    Ok(rows)
}

/// Of a line in lower case. Each of llama-bench's statements lists the columns, as a header does.
pub(crate) fn is_sql(line: &str) -> bool {
    line.contains("insert into") && (line.contains("avg_ts") || line.contains(".gguf"))
}

/// Every version has at least ten settings, then the time of day, then four figures.
fn is_test(line: &str) -> bool {
    let is_time = |value: &str| value.len() == 20 && value.ends_with('Z') && value.contains('T');
    let values = line.split([',', ';', '\t']).map(|value| value.trim_matches(['"', ' ']));
    let figures = values.skip(10).skip_while(|value| !is_time(value)).skip(1).take(4);
    figures.filter(|value| value.parse::<f64>().is_ok()).count() == 4
}

fn header_in(line: &str, telling: &str) -> Option<(u8, Vec<String>)> {
    let line = Some(line.to_lowercase()).filter(|line| line.contains(telling) && !is_sql(line))?;
    let delimiters = [b',', b';', b'\t'].into_iter().filter(|by| line.as_bytes().contains(by));
    delimiters
        .map(|by| (by, split(&line, by)))
        .find(|(_, names)| names.len() > 1 && names.iter().any(|name| name == telling))
}

fn split(line: &str, delimiter: u8) -> Vec<String> {
    let mut builder = ReaderBuilder::new();
    builder.has_headers(false).delimiter(delimiter).trim(Trim::All);
    let record = builder.from_reader(line.as_bytes()).into_records().flatten().next();
    let values = record.iter().flatten().take(MOST_COLUMNS + 1);
    // Quotes that follow a space are not taken off by the reader.
    values.map(|value| value.trim_matches('"').trim().into()).collect()
}
