//! Memory on Linux and Android.

use pocketbench_protocol::{Bytes, Memory};

/// `ru_maxrss` survives `exec`, so it could be the peak of whatever started us.
pub(crate) fn memory() -> Memory {
    let status = std::fs::read("/proc/self/status").unwrap_or_default();
    parse_status(&String::from_utf8_lossy(&status))
}

fn parse_status(status: &str) -> Memory {
    let field = |name: &str| {
        let value = status.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))?;
        value.trim().strip_suffix("kB")?.trim().parse().ok().map(Bytes::from_kib)
    };
    Memory {
        peak_rss_bytes: field("VmHWM"),
        anon_bytes: field("RssAnon"),
        file_bytes: field("RssFile"),
        swap_bytes: field("VmSwap"),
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
