//! Asks a device, before a push, which files it has and how much room.

use anyhow::{Result, bail};

use super::{Link, ROOT, quote};
use crate::storage;

#[derive(Debug, PartialEq)]
pub(super) struct Survey {
    /// Of each file, if it is there.
    pub sizes: Vec<Option<u64>>,
    pub free_bytes: Option<u64>,
}

/// Sizes are compared here and not on the device, as mksh's numbers have 32 bits.
pub(super) fn survey(link: &Link, paths: &[String]) -> Result<Survey> {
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
        bail!("its shell gave the unexpected answer {output:?}");
    };
    let free_bytes = storage::from_stat(space).map(|free| free.0);
    Ok(Survey { sizes: sizes.iter().map(|size| size.parse().ok()).collect(), free_bytes })
}

#[cfg(test)]
mod tests {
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
}
