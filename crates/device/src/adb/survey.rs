//! Asks a device, before a push, which files it has and how much room.

use anyhow::{Result, bail};

use super::Link;
use super::places::{PATHS_PER_CALL, ROOT, quote};
use crate::session::lines::shorten;
use crate::storage;

/// Enough of a bad answer to recognise it by.
const QUOTED_CHARS: usize = 200;

#[derive(Debug, Default, PartialEq)]
pub(super) struct Survey {
    /// Of each file, if it is there.
    pub sizes: Vec<Option<u64>>,
    pub free_bytes: Option<u64>,
}

pub(super) fn survey(link: &Link, paths: &[String]) -> Result<Survey> {
    let mut whole = Survey::default();
    for paths in paths.chunks(PATHS_PER_CALL) {
        let part = ask(link, paths)?;
        whole.sizes.extend(part.sizes);
        whole.free_bytes = part.free_bytes;
    }
    Ok(whole)
}

/// Sizes are compared here and not on the device, as mksh's numbers have 32 bits.
fn ask(link: &Link, paths: &[String]) -> Result<Survey> {
    let words = paths.iter().map(|path| quote(path)).collect::<Result<Vec<_>>>()?.join(" ");
    let output = link.shell(&format!(
        "mkdir -p {ROOT} && cd {ROOT} || exit 1; \
         for path in {words}; do stat -L -c %s \"$path\" 2>/dev/null || echo absent; done; \
         stat -f -c '%b %a %S' . 2>/dev/null || echo unknown"
    ))?;
    parse_survey(&output, paths.len())
}

fn parse_survey(output: &str, files: usize) -> Result<Survey> {
    let lines: Vec<_> = output.lines().map(str::trim).collect();
    let Some((space, sizes)) = lines.split_last().filter(|(_, sizes)| sizes.len() == files) else {
        bail!("its shell gave the unexpected answer {:?}", shorten(output, QUOTED_CHARS));
    };
    let free_bytes = storage::from_stat(space).map(|free| free.0);
    Ok(Survey { sizes: sizes.iter().map(|size| size.parse().ok()).collect(), free_bytes })
}

#[cfg(test)]
mod tests {
    use pocketbench_testkit::{damaged, seeded};
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_survey_holds_sizes_beyond_32_bits_and_the_free_space() {
        let survey = parse_survey("5000000000\r\nabsent\r\n900 25 4096\r\n", 2).unwrap();
        let sizes = vec![Some(5_000_000_000), None];
        assert_eq!(survey, Survey { sizes, free_bytes: Some(102_400) });
    }

    #[test]
    fn free_space_that_is_not_reported_is_not_zero() {
        assert_eq!(parse_survey("0 0 4096\n", 0).unwrap().free_bytes, None);
        assert_eq!(parse_survey("unknown\n", 0).unwrap().free_bytes, None);
        assert!(parse_survey("", 1).is_err());
    }

    #[test]
    #[cfg(unix)]
    fn more_files_than_one_script_can_name_are_all_surveyed_in_order() {
        let folder = tempfile::tempdir().unwrap();
        let adb = folder.path().join("adb");
        // It gives each file's number as its size.
        let script = r#"#!/bin/sh
            echo "$5" | grep -o 'file[0-9]*' | tr -d a-z; echo 9 2 512"#;
        // A file that this process had open for writing could be busy in another test's child.
        let write = r#"printf '%s\n' "$1" >"$0" && chmod +x "$0""#;
        let mut sh = std::process::Command::new("sh");
        assert!(sh.args(["-c", write]).arg(&adb).arg(script).status().unwrap().success());

        let paths: Vec<_> = (0..700).map(|n| format!("{}/file{n}", "x".repeat(100))).collect();
        let expected = Survey { sizes: (0..700).map(Some).collect(), free_bytes: Some(1024) };
        assert_eq!(survey(&Link::through(&adb), &paths).unwrap(), expected);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_damaged_survey_has_a_size_for_each_file_or_a_short_error(
            output in damaged("5000000000\nabsent\n900 25 4096\n"),
        ) {
            match parse_survey(&output, 2) {
                Ok(survey) => prop_assert_eq!(survey.sizes.len(), 2),
                Err(error) => prop_assert!(!error.to_string().contains(char::is_control)),
            }
        }
    }
}
