//! The command line, with `~` as the home folder. A shell leaves it after `=`, after a comma and in
//! quotes, and Windows' shells leave it everywhere.

use std::env;
use std::ffi::OsString;

use pocketbench_measure::home;

/// The options whose values are free text, and never a path.
const TEXTS: [&str; 4] = ["--prompt", "--device-name", "--model-name", "--served-model"];

/// From the program's own name on.
pub(crate) fn all() -> Vec<OsString> {
    expanded(env::args_os())
}

fn expanded(words: impl IntoIterator<Item = OsString>) -> Vec<OsString> {
    let mut is_text = false;
    let expand = |word: OsString| {
        let follows_text_option = is_text;
        is_text = !is_text && TEXTS.iter().any(|option| word == *option);
        word.to_str().filter(|_| !follows_text_option).and_then(with_home).unwrap_or(word)
    };
    words.into_iter().map(expand).collect()
}

fn with_home(word: &str) -> Option<OsString> {
    let (mut expanded, values) = match word.split_once('=') {
        Some((option, _)) if TEXTS.contains(&option) => return None,
        Some((option, values)) if option.starts_with("--") => (format!("{option}=").into(), values),
        _ => (OsString::new(), word),
    };
    let values = values.split(',').map(|value| home::expand(value.as_ref()).into_os_string());
    expanded.push(Vec::from_iter(values).join(",".as_ref()));
    Some(expanded)
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use super::*;

    #[test]
    fn a_tilde_that_opens_a_path_is_the_home_folder_and_no_other_is() {
        let home = dirs::home_dir().unwrap().display().to_string();
        let words = |line: &str| Vec::from_iter(line.split(' ').map(OsString::from));
        let line = "--out=~/a=b --model a,~/b,~/c/ --tool=~ ~/d --prompt --prompt ~/e";
        assert_eq!(expanded(words(line)), words(&line.replace('~', &home)));
        let kept = words("--out=./~/a --out ~b a=~/c a,,b/ --prompt ~/d --device-name=~ --out=");
        assert_eq!(expanded(kept.clone()), kept);
    }
}
