//! llama-bench names a remote device by its address, which results must not hold.

use std::collections::HashMap;

use crate::TestSetup;

/// Numbers the addresses of one file, so that tests on different servers stay apart.
#[derive(Default)]
pub(crate) struct Hosts(HashMap<String, usize>);

impl Hosts {
    pub(crate) fn hide(&mut self, setup: &mut TestSetup) {
        // Newer builds describe a remote device by its address alone.
        let gpus = setup.gpu.iter().flat_map(|all| all.split(", ")).map(|gpu| {
            if is_address(gpu) { format!("RPC[{}]", self.alias(gpu)) } else { self.in_devices(gpu) }
        });
        setup.gpu = gpus.reduce(|all, gpu| format!("{all}, {gpu}"));
        setup.options.values_mut().for_each(|value| *value = self.in_devices(value));
    }

    /// Replaces the address in each `RPC[host:port]` or `RPC0[host:port]`.
    fn in_devices(&mut self, mut text: &str) -> String {
        let mut hidden = String::new();
        while let Some((before, after)) = text.split_once('[') {
            hidden.extend([before, "["]);
            text = after;
            if before.trim_end_matches(|c: char| c.is_ascii_digit()).ends_with("RPC") {
                let (address, rest) = after.split_at(end_of_address(after));
                hidden += &self.alias(address);
                text = rest;
            }
        }
        hidden + text
    }

    fn alias(&mut self, address: &str) -> String {
        let next = self.0.len() + 1;
        format!("server {}", self.0.entry(address.into()).or_insert(next))
    }
}

/// At its closing bracket. An IPv6 address has a pair of its own.
fn end_of_address(text: &str) -> usize {
    let mut ends = text.match_indices(']').map(|(at, _)| at);
    ends.nth(usize::from(text.starts_with('['))).unwrap_or(text.len())
}

fn is_address(text: &str) -> bool {
    let has_port = text.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    has_port && !text.contains(' ')
}
