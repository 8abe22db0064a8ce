//! The free space where runners and models go.

use pocketbench_protocol::Bytes;

/// `df` needs the folder's mount in the mount table, which inside a container it may not be.
pub(crate) const SCRIPT: &str = "echo; echo '@@ df'; df -k /data/local/tmp
echo; echo '@@ stat'; stat -f -c '%b %a %S' /data/local/tmp";

/// The figure before the percentage. Columns move from call to call, a long name wraps its row, and
/// the mount is often called `/data/user/0`.
pub(crate) fn from_df(output: &str) -> Option<Bytes> {
    let words: Vec<_> = output.split_whitespace().collect();
    words.windows(4).find_map(|row| {
        let [size, _used, available, share] = row else { return None };
        share.strip_suffix('%')?.parse::<u32>().ok()?;
        free(size, available, 1024)
    })
}

pub(crate) fn from_stat(output: &str) -> Option<Bytes> {
    let [size, available, block] = output.split_whitespace().collect::<Vec<_>>()[..] else {
        return None;
    };
    free(size, available, block.parse().ok()?)
}

/// A file system with no fixed size reports no blocks at all, and is not full.
fn free(size: &str, available: &str, block_bytes: u64) -> Option<Bytes> {
    size.parse::<u64>().ok().filter(|&blocks| blocks > 0)?;
    available.parse::<u64>().ok()?.checked_mul(block_bytes).map(Bytes)
}

#[cfg(test)]
mod tests {
    use pocketbench_testkit::{damaged, seeded};
    use proptest::prelude::*;

    use super::*;

    const HEADER: &str = "Filesystem 1K-blocks Used Available Use% Mounted on\r\n";

    #[test]
    fn space_that_is_not_reported_is_unknown_and_not_zero() {
        assert_eq!(from_df(HEADER), None);
        assert_eq!(from_df(&format!("{HEADER}none 0 0 0 0% /\n")), None);
        assert_eq!(from_df(&format!("{HEADER}/dev/a 9 9 0 100% /\n")), Some(Bytes(0)));
        assert_eq!((from_stat("0 0 4096"), from_stat("9 2 512\n")), (None, Some(Bytes(1024))));

        assert_eq!(
            from_df(include_str!("../tests/dumps/df.txt")),
            Some(Bytes::from_kib(70_868_928))
        );
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn the_row_is_read_at_any_width_and_mount(kib in 0u64..1 << 40, gap in "\n? {1,9}", mount in "/[ -~]{0,20}") {
            let row = ["/dev/block/dm-7", "900", "5", &kib.to_string(), "1%", &mount].join(&gap);
            prop_assert_eq!(from_df(&format!("{HEADER}{row}")), Some(Bytes::from_kib(kib)));
        }

        #[test]
        fn damaged_output_gives_whole_blocks_or_nothing(
            df in damaged("Size Used Available Use%\n/dev/a 900 5 895 1% /data\n"),
            counts in damaged("900 25"),
        ) {
            let (from_df, from_stat) = (from_df(&df), from_stat(&format!("{counts} 1024")));
            prop_assert!(from_df.into_iter().chain(from_stat).all(|free| free.0.is_multiple_of(1024)));
        }
    }
}
