//! Reads what scripts print on a device: sections, each after a line `@@ name`.

use std::collections::BTreeMap;

use pocketbench_protocol::Bytes;

/// A phone has up to about a hundred thermal zones, and far fewer of anything else.
const MOST_ROWS: usize = 1024;

pub(crate) struct Sections<'a>(BTreeMap<&'a str, &'a str>);

impl<'a> Sections<'a> {
    pub(crate) fn parse(output: &'a str) -> Self {
        let named = |section: &'a str| {
            let (name, text) = section.split_once('\n').unwrap_or((section, ""));
            (name.trim(), text)
        };
        Self(output.split("\n@@ ").skip(1).map(named).collect())
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub(crate) fn text(&self, name: &str) -> &'a str {
        self.0.get(name).copied().unwrap_or_default()
    }

    /// Each row's folder and then its values. Rows of another width are left out.
    pub(crate) fn rows<const N: usize>(&self, name: &str) -> Vec<[&'a str; N]> {
        let fields = |line: &'a str| line.split('\t').map(str::trim).collect::<Vec<_>>();
        let rows = self.text(name).lines().filter_map(|line| fields(line).try_into().ok());
        rows.take(MOST_ROWS).collect()
    }
}

/// The size on a line of `/proc` such as `MemTotal:  2048 kB`.
pub(crate) fn proc_size(text: &str, key: &str) -> Option<Bytes> {
    let value = text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'))?;
    value.split_whitespace().next()?.parse().ok().map(Bytes::from_kib)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_of_another_width_and_those_beyond_the_limit_are_left_out() {
        let output = format!("\n@@ zones\nalone\n{}", "a\t1\n".repeat(2000));
        assert_eq!(Sections::parse(&output).rows("zones"), [["a", "1"]; 1024]);
    }
}
