//! Hides the folders of any path in a message, and keeps only a file's name.
//!
//! A folder's name may hold spaces and brackets, so nothing marks where a path ends. In doubt more is
//! hidden: the console has shown the whole message.

const SEPARATORS: [char; 2] = ['/', '\\'];

/// A name that has none of these may be a folder's. `libc.so.6` counts too.
const FILE_ENDINGS: &str = "bin c cc cl cpp cu data dlc dll dylib exe flac gguf h hpp jinja jpeg jpg \
    json jsonl litertlm log m md mm mnn model mp3 onnx png pte py rs safetensors sh so tflite toml \
    txt wav weight";

/// No path is taken to go on past one of these.
const CLAUSE_ENDS: [&str; 8] = ["\n", "\t", "\"", "`", "|", ": ", "; ", "…"];

/// One of these ends a path's last name, but may be inside the name of a folder above it.
const NAME_ENDS: [&str; 16] = [
    ")",
    "]",
    "'",
    ", ",
    " (",
    " is ",
    " was ",
    " has ",
    " does",
    " did",
    " can",
    " could",
    " not ",
    " failed",
    " on device",
    " with ",
];

pub(super) fn hide(text: &str) -> String {
    let (mut hidden, mut at) = (String::new(), 0);
    while let Some(next) = text[at..].chars().next() {
        let (before, rest) = text.split_at(at);
        let path = (is_absolute(before, rest) || is_relative(before, rest)).then(|| read(rest));
        let length = match path.flatten() {
            Some((length, file)) => {
                hidden.push_str(FOLDER);
                hidden.extend(file.into_iter().flat_map(|file| ["/", file]));
                length
            }
            None => {
                let length =
                    if is_address(rest) { first_word(rest).len() } else { next.len_utf8() };
                hidden.push_str(&rest[..length]);
                length
            }
        };
        at += length;
    }
    hidden
}

/// The length of the path that `text` starts with, and its last name if that is a file's. `None` if it
/// has only a root, as `</s>` has.
fn read(text: &str) -> Option<(usize, Option<&str>)> {
    let clause = clause(text);
    let file = first_file(clause);
    let path = &clause[..file.map_or(clause.len(), |(at, _)| at)];
    let is_hidden = text.starts_with(FOLDER);
    let last = path.rfind(SEPARATORS).filter(|&at| at > 0).or(is_hidden.then_some(0))?;
    let name_end = NAME_ENDS.iter().filter_map(|end| path[last..].find(end)).min();
    Some(match (name_end, file) {
        (Some(end), _) => (last + end, None),
        (None, Some((at, name))) => (at + name.len(), Some(name)),
        (None, None) => (path.trim_end_matches([' ', ',', '.']).len(), None),
    })
}

/// As far as the path that `text` starts with can reach.
fn clause(text: &str) -> &str {
    let is_end = |&at: &usize| {
        let (before, rest) = text.split_at(at);
        let opens_another = before.trim_end_matches(['\'', '(', '[']).ends_with([' ', '='])
            && (is_absolute(before, rest) || is_address(rest) || rest.starts_with("file:"));
        opens_another || CLAUSE_ENDS.iter().any(|end| rest.starts_with(end))
    };
    &text[..text.char_indices().map(|(at, _)| at).find(is_end).unwrap_or(text.len())]
}

/// Its place and its name.
fn first_file(text: &str) -> Option<(usize, &str)> {
    let mut at = 0;
    for piece in text.split_inclusive(|c| !is_in_name(c)) {
        let name = piece.trim_end_matches(|c| !is_in_name(c)).trim_end_matches('.');
        // A backslash before a quote only escapes it.
        let is_folder = piece.ends_with(SEPARATORS) && at + piece.len() < text.len();
        if is_file(name) && !is_folder {
            return Some((at, name));
        }
        at += piece.len();
    }
    None
}

fn is_file(name: &str) -> bool {
    let ending = name.trim_end_matches(|c: char| c == '.' || c.is_ascii_digit());
    let known =
        |ending: &str| FILE_ENDINGS.split(' ').any(|known| known.eq_ignore_ascii_case(ending));
    [name, ending].iter().any(|name| name.rsplit_once('.').is_some_and(|(_, ending)| known(ending)))
}

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || "._-+@~%".contains(c)
}

fn is_absolute(before: &str, rest: &str) -> bool {
    // A folder that is already hidden may have more below it.
    if let Some(after) = rest.strip_prefix(FOLDER) {
        return after.starts_with(|c| SEPARATORS.contains(&c) || is_in_name(c));
    }
    let on_drive =
        matches!(rest.as_bytes(), [letter, b':', b'\\' | b'/', ..] if letter.is_ascii_alphabetic());
    let from_root = ["/", "~/", "./", "../", r"\\", r"\/", r"~\", r".\"]
        .iter()
        .filter_map(|root| rest.strip_prefix(root))
        .any(|after| after.starts_with(|c: char| !c.is_whitespace()));
    (on_drive || from_root) && !before.ends_with(char::is_alphanumeric)
}

/// A word such as `models/a.gguf` or `a/b/c`, but not `tok/s`.
fn is_relative(before: &str, rest: &str) -> bool {
    if before.ends_with(is_in_name) || !rest.starts_with(is_in_name) {
        return false;
    }
    let word = rest.split(|c| !is_in_name(c) && !SEPARATORS.contains(&c)).next().unwrap_or(rest);
    let names_a_file = word.rsplit_once(SEPARATORS).is_some_and(|(_, name)| is_file(name));
    names_a_file || word.matches('/').count() > 1
}

fn is_address(text: &str) -> bool {
    text.starts_with("http://") || text.starts_with("https://")
}

fn first_word(text: &str) -> &str {
    text.split([' ', '\n', '"', '\'', ',']).next().unwrap_or(text)
}

pub(super) const FOLDER: &str = "<folder>";

#[cfg(test)]
mod tests {
    use pocketbench_testkit::{seeded, text_like};
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn only_a_files_name_is_left_of_a_path() {
        for (text, expected) in [
            ("dlopen(/a/Client Work/Project X/q.so.1) failed", "dlopen(<folder>/q.so.1) failed"),
            ("tried file:///a/b/x.so, path:/a/lib", "tried file:<folder>/x.so, path:<folder>"),
            ("'/Bob's (old), new/v1.2 b/x.gguf' at 3 tok/s", "'<folder>/x.gguf' at 3 tok/s"),
            ("in /a/Project X: Input/output error", "in <folder>: Input/output error"),
            ("/a/Project X is empty, as is /b/c.", "<folder> is empty, as is <folder>."),
            ("PATH=/a b/c:/d/e f", "PATH=<folder>"),
            ("/a/x.so:/b c/y.so", "<folder>/x.so:<folder>/y.so"),
            (r#"{"model":"\/a b\/m.gguf","n":1}"#, r#"{"model":"<folder>/m.gguf","n":1}"#),
            (r#"\"/a/m.gguf\" is bad"#, r#"\"<folder>/m.gguf\" is bad"#),
            ("at acme/x.cpp:12: ../a b/c and -I/a/b", "at <folder>/x.cpp:12: <folder>"),
            (r"D:\Program Files (x86)\A\b.dll: no", "<folder>/b.dll: no"),
            ("<folder>-old/a | /a/Project Fal…", "<folder> | <folder>…"),
        ] {
            assert_eq!(hide(text), expected);
        }
    }

    #[test]
    fn other_slashes_stay() {
        let text = "3 tok/s / 2, round 1/3, I/O at https://a.b/c/d.gguf; <folder> is full: </s>";
        assert_eq!(hide(text), text);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn no_folder_is_left_whatever_its_name_and_whatever_surrounds_it(
            before in "[a-y ]{0,6}( |:|=|\\(|'|\"|file://)",
            folders in "(/Z([a-yé(),'-]| Z){0,6}){2,4}",
            after in "(/x\\.so|/Z|/Z Z|/)[)'\":]? [a-y ]{0,9}",
        ) {
            let hidden = hide(&format!("{before}{folders}{after}"));
            prop_assert!(!hidden.contains('Z'), "{}", hidden);
        }

        #[test]
        fn text_with_no_separator_is_unchanged(text in text_like(&["é(/a b/c.so) C:\\d\\é: ./é/f"])) {
            prop_assert!(hide(&text) == text || text.contains(SEPARATORS));
        }
    }
}
