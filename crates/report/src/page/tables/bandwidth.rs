//! Decode as a share of the device's memory bandwidth.

use crate::bandwidth::usage;
use crate::page::Column;
use crate::page::block::numbers;
use crate::page::figures::{bar, bounds, figure, percent};
use crate::page::section::Topic;
use crate::page::settings::Settings;
use crate::page::tables::Section;

const OVER: &str = "over 100%: caches held some of the weights, or other load disturbed the \
                    measurement of bandwidth";
const LEGEND: &str = "Share is decode speed x the weights and KV cache that a token reads / what \
                      the same threads can read. Its interval is decode's alone.";

pub(super) fn draw(section: &mut Section) {
    let mut lines = Vec::new();
    for (index, row) in section.rows.iter().enumerate() {
        if section.asked
            && row.cell.bandwidth.is_some()
            && let Some(status) = section.notes.status(row)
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
            share += &format!(" {}", section.notes.number(OVER.into()));
        }
        let (read, token) = (usage.read_bytes_per_s / 1e9, usage.bytes_per_token / 1e6);
        lines.push((index, vec![figure(read), figure(token), share, bar(usage.share)]));
    }
    let mut columns = numbers(&["memory GB/s", "MB a token", "share"]);
    columns.push(Column::text(""));
    let title = "Decode as a share of memory bandwidth";
    section.draw(Topic { title, columns, lines, legend: vec![LEGEND.into()] }, Settings::briefly);
}
