//! What each chart shows, before anything is drawn.

mod bars;
mod cpu;
mod curves;
pub(super) mod figure;
mod memory;
mod names;

use figure::Figure;
pub(super) use memory::{SLUG as MEMORY, trade_off};
use pocketbench_results::facet::SAME_CELL;
use pocketbench_results::{Summary, repeats};

use super::draw::palette::Hues;
use crate::page::labels::{self, DeviceRows, Labelled};

/// Each may have a number after it.
pub(super) const SLUGS: [&str; 8] = [
    "decode",
    "prefill",
    "ttft",
    "prefill-by-length",
    "per-token",
    "ttft-by-phase",
    cpu::SLUG,
    MEMORY,
];

/// Devices never share a figure. Of several results of one cell, the latest is drawn.
pub(super) fn by_device<'a>(rows: &[&'a Summary]) -> Vec<(Vec<Figure>, DeviceRows<'a>)> {
    let hues = Hues::among(rows);
    let devices = labels::by_device(&repeats::latest(rows.iter().copied(), SAME_CELL));
    devices.into_iter().map(|device| (figures(&device, &hues), device)).collect()
}

fn figures(device: &DeviceRows, hues: &Hues) -> Vec<Figure> {
    let ok: Vec<&Labelled> = device.rows.iter().filter(|labelled| labelled.row.is_ok()).collect();
    let mut figures = bars::speeds(&ok, device.rows.len(), hues);
    figures.extend(curves::prefill(&ok, hues));
    figures.extend(curves::per_token(&ok, hues));
    figures.extend(bars::ttft_split(&ok, hues));
    figures.extend(cpu::by_phase(&ok, hues));
    figures.extend(memory::against_speed(&ok, hues));
    figures
}
