//! Tells whether a pushed file is still what was pushed, without reading it: hashing gigabytes would
//! heat the phone.
//!
//! A seal lists the stamps that a content's copies had when they arrived. A stamp holds the time of the
//! inode's last change, which no write, rename or `touch` can leave as it was.

use anyhow::{Context, Result};

use super::places::{PATHS_PER_CALL, ROOT, quote};
use crate::identity::hash_parts;

/// Times are printed in the local zone, which travels with the phone.
const STAT: &str = "TZ=UTC0 stat -L -c";
const STAMP: &str = "%s %i %y %z";
const DIVIDER: &str = "@@ stamps\n";

/// The command that seals the file at a quoted `path`, as having these contents.
pub(super) fn command(path: &str, sha256: &str) -> String {
    let key = key(sha256);
    format!("{STAT} '{key} {STAMP}' {path} >>{ROOT}/index/{key}")
}

/// For each (path, SHA-256), whether that file is there under the seal of those contents. `run` runs
/// a script on the device.
pub(crate) fn intact(
    files: &[(&str, &str)],
    mut run: impl FnMut(&str) -> Result<String>,
) -> Result<Vec<bool>> {
    let mut intact = Vec::new();
    for files in files.chunks(PATHS_PER_CALL) {
        let seals = files.iter().map(|(_, sha256)| format!("{ROOT}/index/{}", key(sha256)));
        let paths = files.iter().map(|(path, _)| quote(path)).collect::<Result<Vec<_>>>()?;
        let (seals, paths) = (seals.collect::<Vec<_>>().join(" "), paths.join(" "));
        let output = run(&format!(
            "{{ cat {seals}; echo {}; {STAT} '{STAMP} %n' {paths}; true; }} 2>/dev/null",
            DIVIDER.trim_end()
        ))?;
        intact.extend(parse(&output, files)?);
    }
    Ok(intact)
}

/// It has the form of the index's other names, so `clean` knows it for ours.
fn key(sha256: &str) -> String {
    hash_parts([b"seal", sha256.as_bytes()])
}

/// A path may hold a line break, so stamps are searched for and not split.
fn parse(output: &str, files: &[(&str, &str)]) -> Result<Vec<bool>> {
    let (seals, stamps) = output.split_once(DIVIDER).context("its shell's answer was cut short")?;
    let is_intact = |(path, sha256): &(&str, &str)| {
        let start = format!("{} ", key(sha256));
        let mut sealed = seals.lines().filter_map(|line| line.strip_prefix(&start));
        sealed.any(|stamp| stamps.contains(&format!("{stamp} {path}\n")))
    };
    Ok(files.iter().map(is_intact).collect())
}

#[cfg(test)]
mod tests {
    use pocketbench_testkit::{damaged, seeded};
    use proptest::prelude::*;

    use super::*;

    const FILES: [(&str, &str); 4] = [("/a\nb", "1"), ("/c", "1"), ("/d", "2"), ("/gone", "1")];

    fn answer() -> String {
        let one = key("1");
        format!("{one} 5 7 old\n{one} 5 8 old\n{DIVIDER}5 7 old /a\nb\n5 8 new /c\n5 8 old /d\n")
    }

    #[test]
    fn a_file_is_intact_only_with_a_stamp_that_its_own_contents_were_sealed_with() {
        assert_eq!(parse(&answer(), &FILES).unwrap(), [true, false, false, false]);
        assert!(parse("", &FILES).is_err());
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_damaged_answer_vouches_for_no_file_that_it_does_not_name(output in damaged(&answer())) {
            for (intact, (path, _)) in parse(&output, &FILES).into_iter().flatten().zip(FILES) {
                prop_assert!(!intact || output.contains(path));
            }
        }
    }
}
