//! Reaches a port of a device through one of this machine's.

use anyhow::{Context, Result};

use super::Link;

/// It ends when it is dropped, or when the connection is.
pub struct Forward {
    link: Link,
    port: u16,
}

impl Forward {
    pub(crate) fn open(link: &Link, remote: u16) -> Result<Self> {
        let port = link
            .forward(&["tcp:0", &format!("tcp:{remote}")])
            .and_then(|answer| answer.trim().parse().ok().context("adb named no port: update it"));
        let port =
            port.with_context(|| format!("cannot forward to port {remote} of the device"))?;
        Ok(Self { link: link.clone(), port })
    }

    /// On this machine's loopback.
    pub fn port(&self) -> u16 {
        self.port
    }
}

impl Drop for Forward {
    fn drop(&mut self) {
        let _ = self.link.forward(&["--remove", &format!("tcp:{}", self.port)]);
    }
}

/// The device's port that `local` already leads to, if any does.
pub(crate) fn behind(link: &Link, local: u16) -> Result<Option<u16>> {
    Ok(find(&link.forward(&["--list"])?, link.serial(), local))
}

/// The list has every device's, whichever was named.
fn find(list: &str, serial: &str, local: u16) -> Option<u16> {
    let start = format!("{serial} tcp:{local} tcp:");
    list.lines().find_map(|line| line.strip_prefix(&start)?.trim().parse().ok())
}

#[cfg(test)]
mod tests {
    use pocketbench_testkit::{damaged, seeded};
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn only_this_devices_forward_counts() {
        let list = "B tcp:9000 tcp:1\r\nA tcp:900 tcp:2\r\nA tcp:9000 tcp:8080\r\n";
        assert_eq!([9000, 8080].map(|port| find(list, "A", port)), [Some(8080), None]);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_damaged_list_gives_no_port_without_its_line(list in damaged("A tcp:9000 tcp:8080\n")) {
            let is_listed = |port: u16| list.contains("A tcp:9000 ") && list.contains(&port.to_string());
            prop_assert!(find(&list, "A", 9000).is_none_or(is_listed));
        }
    }
}
