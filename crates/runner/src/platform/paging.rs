//! The counters that show a shortage of memory. Only Linux and Android have the system's, and a
//! phone may deny them to the shell.

use std::fs;

use pocketbench_protocol::{Bytes, Nanos, Paging};

use super::unix::usage;

pub(crate) fn paging() -> Paging {
    let read = |path| fs::read_to_string(path).unwrap_or_default();
    // SAFETY: the call has no preconditions.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) }.try_into().unwrap_or(0);
    Paging {
        major_faults: usage().and_then(|usage| usage.ru_majflt.try_into().ok()),
        ..parse(&read("/proc/vmstat"), &read("/proc/pressure/memory"), Bytes(page))
    }
}

fn parse(vmstat: &str, pressure: &str, page: Bytes) -> Paging {
    let traffic = |name: &str| {
        let pages = vmstat.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '))?;
        pages.parse::<u64>().ok()?.checked_mul(page.0).map(Bytes)
    };
    let some = pressure.lines().find(|line| line.starts_with("some "));
    let micros = some.and_then(|line| line.rsplit_once("total=")?.1.parse::<u64>().ok());
    Paging {
        major_faults: None,
        swap_in_bytes: traffic("pswpin"),
        swap_out_bytes: traffic("pswpout"),
        stall_ns: micros.and_then(|micros| micros.checked_mul(1000)).map(Nanos),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn swap_is_counted_in_this_systems_pages_and_what_is_denied_is_unknown() {
        let vmstat = "zswpin 9\npswpin 3\npswpout 5\npswpout_zero 7\n";
        let pressure = "some avg10=0.00 avg60=0.00 avg300=0.00 total=42\nfull avg10=0.00 total=1\n";
        let expected = Paging {
            major_faults: None,
            swap_in_bytes: Some(Bytes(49_152)),
            swap_out_bytes: Some(Bytes(81_920)),
            stall_ns: Some(Nanos(42_000)),
        };
        assert_eq!(parse(vmstat, pressure, Bytes(16_384)), expected);
        assert_eq!(parse("", "", Bytes(4096)), Paging::default());
        assert!(paging().major_faults.is_some());
    }
}
