use anyhow::{Result, bail, ensure};
use serde_json::{Deserializer, Value};

use super::fields::AS_WRITTEN;

/// Damaged JSON that has one of these keys is lost results, and not some program's log.
const TELLING: [&str; 7] = [
    "\"build_commit\":",
    "\"avg_ts\":",
    "\"modelSize\":",
    "\"cell_id\":",
    "\"decode_tps\":",
    "\"artifact_type\":",
    "\"token-generation-rate\":",
];

/// A test, or a query in a profile, takes a kilobyte or two. Parsed, JSON can be 100 times larger.
const LARGEST_OBJECT_MIB: usize = 4;

/// Hands `read` each outermost object and its line. An array is read by its elements, as logs come
/// between them.
pub(crate) fn each_object(
    text: &str,
    mut read: impl FnMut(usize, &Value) -> Result<()>,
) -> Result<()> {
    let (mut found, mut rest, mut line) = (false, text, 1);
    let lines_in = |text: &str| text.matches('\n').count();
    loop {
        let (before, from) = rest.split_at(start_of_object(rest).unwrap_or(rest.len()));
        if let Some(at) = telling(before) {
            let line = line + lines_in(&before[..at]);
            bail!(
                "line {line}: this is part of a JSON object whose start is missing: {AS_WRITTEN}"
            );
        }
        line += lines_in(before);
        let within = &from[..from.floor_char_boundary(LARGEST_OBJECT_MIB << 20)];
        let mut values = Deserializer::from_str(within).into_iter();
        let length = match values.next() {
            None => return Ok(()),
            Some(Ok(value)) => {
                read(line, &value)?;
                found = true;
                values.byte_offset()
            }
            Some(Err(error)) => {
                ensure!(
                    !error.is_eof() || within.len() == from.len(),
                    "line {line}: a JSON object of over {LARGEST_OBJECT_MIB} MiB: give only the tool's results"
                );
                let whole_lines = from.split_inclusive('\n').take(error.line().saturating_sub(1));
                let reached = whole_lines.map(str::len).sum::<usize>() + error.column();
                let length = from.floor_char_boundary(reached.saturating_sub(1)).max(1);
                if telling(&from[..length]).is_some() || error.is_eof() && found {
                    let fault = if error.is_eof() { "is cut off" } else { "is damaged here" };
                    bail!(
                        "line {}: the JSON {fault}: {AS_WRITTEN}",
                        line + lines_in(&from[..length])
                    );
                }
                length
            }
        };
        let (passed, after) = from.split_at(length);
        (rest, line) = (after, line + lines_in(passed));
    }
}

fn start_of_object(text: &str) -> Option<usize> {
    let mut braces = text.match_indices('{').map(|(at, _)| at);
    braces.find(|at| text[at + 1..].trim_start().starts_with('"'))
}

fn telling(text: &str) -> Option<usize> {
    TELLING.iter().filter_map(|key| text.find(key)).min()
}
