//! How near decoding comes to the rate at which the device can read its memory.

use pocketbench_results::{Summary, stats};

pub(crate) struct Usage {
    pub read_bytes_per_s: f64,
    /// The median over cases, as is the share.
    pub bytes_per_token: f64,
    /// 1 is all of the bandwidth.
    pub share: f64,
}

/// `None` for a row that speculates too: one read of the weights then gives several tokens.
pub(crate) fn usage(row: &Summary) -> Option<Usage> {
    let plain = row.is_ok() && row.cell.speculation.is_none();
    let bandwidth =
        row.cell.bandwidth.filter(|bandwidth| plain && bandwidth.weights_bytes.0 > 0)?;
    let cases = row.cases.iter().filter_map(|of| {
        let depth = f64::from(of.case.tokens_in()) + f64::from(of.case.gen_tokens) / 2.0;
        let bytes =
            bandwidth.weights_bytes.0 as f64 + bandwidth.kv_bytes_per_token.0 as f64 * depth;
        let share = of.speed.decode_tps? * bytes / bandwidth.read_bytes_per_s;
        (share.is_finite() && share > 0.0).then_some((bytes, share))
    });
    let (bytes, shares) = cases.unzip();
    Some(Usage {
        read_bytes_per_s: bandwidth.read_bytes_per_s,
        bytes_per_token: stats::median(bytes)?,
        share: stats::median(shares)?,
    })
}
