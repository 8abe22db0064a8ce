//! Memory on Linux and Android.

use pocketbench_protocol::{Bytes, Memory};

/// `ru_maxrss` survives `exec`, so it could be the peak of whatever started us.
pub(crate) fn memory() -> Memory {
    parse_status(&status())
}

/// The resident pages of mapped files. Those of a file in a tmpfs are counted apart.
pub(crate) fn mapped() -> Option<Bytes> {
    let status = status();
    Some(Bytes(field(&status, "RssFile")?.0 + field(&status, "RssShmem")?.0))
}

fn status() -> String {
    String::from_utf8_lossy(&std::fs::read("/proc/self/status").unwrap_or_default()).into()
}

fn field(status: &str, name: &str) -> Option<Bytes> {
    let value = status.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))?;
    value.trim().strip_suffix("kB")?.trim().parse().ok().map(Bytes::from_kib)
}

fn parse_status(status: &str) -> Memory {
    Memory {
        peak_rss_bytes: field(status, "VmHWM"),
        anon_bytes: field(status, "RssAnon"),
        file_bytes: field(status, "RssFile"),
        swap_bytes: field(status, "VmSwap"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_figures_are_read_in_kib_and_absent_ones_stay_absent() {
        let status = "Name:\tx\nVmHWM:\t    2048 kB\nRssAnon:\t3 kB\nRssFile:\tmany kB\n";
        let expected = Memory {
            peak_rss_bytes: Some(Bytes(2_097_152)),
            anon_bytes: Some(Bytes(3072)),
            file_bytes: None,
            swap_bytes: None,
        };
        assert_eq!(parse_status(status), expected);
    }
}
