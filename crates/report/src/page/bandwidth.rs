//! Decode as a share of the device's memory bandwidth.

use super::Column;
use super::figures::{bar, bounds, figure, percent};
use super::topic::{Source, Topic, numbers};
use crate::bandwidth::usage;

const OVER: &str = "over 100%: caches held some of the weights, or other load disturbed the \
                    measurement of bandwidth";
const LEGEND: &str = "Share is decode speed x the weights and KV cache that a token reads / what \
                      the same threads can read. Its interval is decode's alone.";

pub(super) fn topics(source: &mut Source) -> Vec<Topic> {
    let mut lines = Vec::new();
    for (index, row) in source.rows.iter().enumerate() {
        if source.asked
            && row.details.cell.bandwidth.is_some()
            && let Some(status) = source.notes.status(row)
        {
            lines.push((index, vec![status]));
        }
        let Some(usage) = usage(row) else {
            continue;
        };
        let mut share = format!("{}%", percent(100.0 * usage.share));
        if let Some((low, high)) = bounds(Some(100.0 * usage.share), row.noise.decode_tps) {
            share += &format!(" ({}-{})", percent(low), percent(high));
        }
        if usage.share > 1.0 {
            share += &format!(" {}", source.notes.number(OVER.into()));
        }
        let (read, token) = (usage.read_bytes_per_s / 1e9, usage.bytes_per_token / 1e6);
        lines.push((index, vec![figure(read), figure(token), share, bar(usage.share)]));
    }
    let mut columns = numbers(&["memory GB/s", "MB a token", "share"]);
    columns.push(Column::text(""));
    let title = "Decode as a share of memory bandwidth";
    vec![Topic { title, columns, lines, legend: vec![LEGEND.into()] }]
}
