//! What each chart shows, before anything is drawn.

mod bars;
mod curves;
pub(super) mod figure;
mod memory;
mod names;

use figure::Figure;

use super::draw::palette::Hues;
use crate::page::labels::{DeviceRows, Labelled};

/// Devices never share a figure.
pub(super) fn figures(device: &DeviceRows, hues: &Hues) -> Vec<Figure> {
    let ok: Vec<&Labelled> = device.rows.iter().filter(|labelled| labelled.row.is_ok()).collect();
    let mut figures = bars::speeds(&ok, device.rows.len(), hues);
    figures.extend(curves::prefill(&ok, hues));
    figures.extend(curves::per_token(&ok, hues));
    figures.extend(bars::ttft_split(&ok, hues));
    figures.extend(memory::against_speed(&ok, hues));
    figures
}
