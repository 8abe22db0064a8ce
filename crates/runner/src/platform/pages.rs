//! Which pages of mapped files a process reads, on Linux and Android.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use pocketbench_protocol::{Bytes, Failure};

/// From <linux/mman.h>. Kernels before 5.14 refuse it, and have no large folios to need it for.
const MADV_POPULATE_READ: libc::c_int = 22;

#[derive(Debug, Default, PartialEq)]
struct Mapping {
    addresses: Range<usize>,
    path: PathBuf,
    resident_kib: u64,
    /// Pages that were written to, and so are no longer the file's.
    private_kib: u64,
    referenced_kib: u64,
}

/// From now on, only pages that are read again count. No other thread may be writing to a mapping of
/// one of the `weights`.
pub(crate) fn forget_reads(weights: &[&String]) -> Result<()> {
    let weights = weights.iter().map(fs::canonicalize).collect::<Result<Vec<_>, _>>()?;
    for Mapping { addresses, path, private_kib, .. } in mappings()? {
        if private_kib > 0 || !weights.contains(&path) {
            continue;
        }
        // One read marks all of a huge page, and all that is mapped along with a fault. A norm's few
        // bytes would then stand for 2 MiB, so the file is mapped again, whole and in small pages.
        for advice in [libc::MADV_NOHUGEPAGE, libc::MADV_DONTNEED, MADV_POPULATE_READ] {
            // SAFETY: the mapping holds only the file's own pages, so its contents don't change.
            unsafe { libc::madvise(addresses.start as *mut _, addresses.len(), advice) };
        }
    }
    fs::write("/proc/self/clear_refs", "1").context(hidden())
}

pub(crate) fn pages_read() -> Result<Bytes> {
    Ok(read_of(&mappings()?))
}

fn read_of(mappings: &[Mapping]) -> Bytes {
    let own = |it: &Mapping| it.referenced_kib.min(it.resident_kib.saturating_sub(it.private_kib));
    Bytes::from_kib(mappings.iter().map(own).fold(0, u64::saturating_add))
}

fn hidden() -> Failure {
    Failure::unsupported("this system doesn't tell which mapped pages are read")
}

fn mappings() -> Result<Vec<Mapping>> {
    Ok(parse(&String::from_utf8_lossy(&fs::read("/proc/self/smaps").context(hidden())?)))
}

fn parse(smaps: &str) -> Vec<Mapping> {
    let mut mappings: Vec<Mapping> = Vec::new();
    for line in smaps.lines() {
        let Some((head, rest)) = line.split_once(' ') else { continue };
        let kib = || rest.trim_end_matches("kB").trim().parse().unwrap_or(0);
        match (head, mappings.last_mut()) {
            ("Rss:", Some(last)) => last.resident_kib = kib(),
            ("Anonymous:", Some(last)) => last.private_kib = kib(),
            ("Referenced:", Some(last)) => last.referenced_kib = kib(),
            _ => mappings.extend(heading(head, rest)),
        }
    }
    mappings
}

fn heading(range: &str, rest: &str) -> Option<Mapping> {
    let address = |hex| usize::from_str_radix(hex, 16).ok();
    let (start, end) = range.split_once('-')?;
    // After the permissions, the offset, the device and the inode.
    let path = Path::new(rest.splitn(5, ' ').nth(4).unwrap_or_default().trim_start()).into();
    Some(Mapping { addresses: address(start)?..address(end)?, path, ..Mapping::default() })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const SMAPS: &str = "\
1000-9000 r--s 00000000 fe:00 77     /my models/a-1.gguf
Rss:                  32 kB
Referenced:           12 kB
Anonymous:             0 kB
9000-b000 rw-p 00000000 00:00 0
Rss:                   8 kB
Referenced:            8 kB
Anonymous:             8 kB
";

    #[test]
    fn only_a_files_pages_that_were_read_count() {
        let mappings = parse(SMAPS);
        assert_eq!(mappings[0].addresses, 0x1000..0x9000);
        assert_eq!(mappings[0].path, Path::new("/my models/a-1.gguf"));
        assert_eq!((mappings.len(), read_of(&mappings)), (2, Bytes::from_kib(12)));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn no_more_is_read_than_is_resident(at in 0..SMAPS.len(), noise in "[ -~\n]{0,12}") {
            let mappings = parse(&[&SMAPS[..at], &noise, &SMAPS[at..]].concat());
            let resident = mappings.iter().map(|it| it.resident_kib).sum();
            prop_assert!(read_of(&mappings) <= Bytes::from_kib(resident));
        }
    }
}
