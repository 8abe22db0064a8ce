//! Plain text, with one prompt a line.

use itertools::Itertools;

use super::{Entry, MOST_CASES, record};

/// Few editors wrap text narrower than this.
const LEAST_WRAPPED_BYTES: usize = 30;
/// A line this long with a blank one after it is more often a paragraph than a request.
const PARAGRAPH_BYTES: usize = 200;

pub(super) fn entries(text: &str, warnings: &mut Vec<String>) -> Vec<Entry> {
    let lines = (1_usize..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
    let lines = lines.take(MOST_CASES + 1).collect_vec();
    let read = format!("read as {} prompts, one a line", lines.len());
    if let [(number, first), _, ..] = lines[..]
        && record::is_prompt_key(&record::fold(first))
    {
        warnings.push(format!(
            "{read}, but line {number} looks like a header: remove it, or end the file's name in .csv"
        ));
    } else if let Some(number) = sign_of_one_text(&lines) {
        warnings.push(format!(
            "{read}, but at line {number} it looks like one text: to have one prompt of it, use \
             --prompt-file instead of --prompts"
        ));
    }
    let entry = |&(number, line): &(usize, &str)| Entry {
        place: format!("line {number}"),
        value: line.trim().into(),
    };
    lines.iter().map(entry).collect()
}

/// The first line that belongs with the next, as in wrapped prose, a document or code.
fn sign_of_one_text(lines: &[(usize, &str)]) -> Option<usize> {
    // Some people type every prompt in lower case, with no full stop.
    let has_capitals = lines.iter().any(|(_, line)| line.starts_with(char::is_uppercase));
    let has_paragraphs = lines.iter().tuple_windows().any(|(own, next)| next.0 > own.0 + 1);
    let belongs = |&(&(number, line), &(later, next)): &(&(usize, &str), &(usize, &str))| {
        let (is_indented, line) = (line.starts_with([' ', '\t']), line.trim());
        let is_adjacent = later == number + 1;
        let ends_sentence = line
            .trim_end_matches(['"', '\'', '”', ')'])
            .ends_with(['.', '?', '!', '。', '？', '！']);
        let goes_on = (has_capitals && next.trim_start().starts_with(char::is_lowercase))
            || line.contains(['。', '，', '、']);
        let is_long = line.len() >= LEAST_WRAPPED_BYTES;
        let is_wrapped = is_long && ((goes_on && !ends_sentence) || has_paragraphs);
        (is_adjacent && is_wrapped)
            || (!is_adjacent && line.len() >= PARAGRAPH_BYTES)
            || (!is_indented && (next.starts_with("  ") || next.starts_with('\t')))
            || line.ends_with([':', ',', '{', '：', '，'])
            || ["# ", "## ", "```"].iter().any(|mark| line.starts_with(mark))
    };
    lines.iter().tuple_windows().find(belongs).map(|(&(number, _), _)| number)
}
