//! `--dry-run`: what a run would measure and fetch, and about how long it would take. Nothing is built,
//! downloaded, pushed or stored.

mod cells;
mod outside;
mod pace;

use std::time::Duration;

use anyhow::Result;
use indicatif::{DecimalBytes, HumanDuration};
use pocketbench_models::{Forecast, Source, Store};
use pocketbench_protocol::{Bytes, Engine};
use pocketbench_report::plain_table;

use super::part::Part;
use crate::console;
use crate::options::distinct;
use crate::station::Station;
use cells::{COLUMNS, Listed};

/// Each model's, as asking may take a call to the hub.
struct Forecasts<'a> {
    store: &'a Store,
    known: Vec<(Source, Forecast)>,
}

impl Forecasts<'_> {
    fn of(&mut self, source: &Source) -> Forecast {
        if let Some((_, forecast)) = self.known.iter().find(|(known, _)| known == source) {
            return forecast.clone();
        }
        let forecast = self.store.forecast(source);
        self.known.push((source.clone(), forecast.clone()));
        forecast
    }
}

pub(super) fn show(
    parts: &[(Vec<Engine>, Part)],
    stations: &[Station],
    store: &Store,
) -> Result<()> {
    let mut forecasts = Forecasts { store, known: Vec::new() };
    let mut text = String::new();
    for station in stations {
        let mut listed: Vec<Listed> = Vec::new();
        for (engines, part) in parts {
            let mut own = cells::list(part, engines, station, &mut forecasts)?;
            own.extend(outside::list(part)?);
            own.retain(|cell| !listed.contains(cell));
            listed.extend(own);
        }
        let name = console::plain(&station.device.profile().name);
        text += &format!("{name}\n\n{}\n{}\n\n", table(&listed), total(&listed));
    }

    let wanted = parts.iter().flat_map(|(_, part)| &part.models);
    let projectors = distinct(wanted.flat_map(|it| &it.projector));
    let projectors = projectors.into_iter().map(|it| store.forecast_projector(it));
    let files: Vec<_> = forecasts.known.into_iter().map(|(_, it)| it).chain(projectors).collect();
    console::print(&(text + &downloads(&files)))?;
    console::note(
        "The time is a guess from a two-core server's CPU. It counts every cell as running, and leaves \
         out builds, downloads, pushes, encoders, cooling, checks, and rounds added for close rivals or --precision",
    );
    Ok(())
}

fn name(Forecast { name, quant, .. }: &Forecast) -> String {
    if quant.is_empty() { name.clone() } else { format!("{name}:{quant}") }
}

fn table(listed: &[Listed]) -> String {
    let shown = COLUMNS.len()
        - usize::from(listed.iter().all(|it| it.fields.last().is_none_or(String::is_empty)));
    let header: Vec<_> =
        ["cell"].iter().chain(&COLUMNS[..shown]).chain(&["time"]).copied().collect();
    let row = |(number, cell): (u32, &Listed)| {
        let time = cell.seconds.map_or("unknown".into(), time);
        [number.to_string()]
            .into_iter()
            .chain(cell.fields.iter().take(shown).cloned())
            .chain([time])
            .collect()
    };
    plain_table(&header, &(1..).zip(listed).map(row).collect::<Vec<_>>())
}

fn total(listed: &[Listed]) -> String {
    let cells = format!("{} cell{}", listed.len(), if listed.len() == 1 { "" } else { "s" });
    let known: Vec<_> = listed.iter().filter_map(|cell| cell.seconds).collect();
    let time = time(known.iter().sum());
    match listed.len() - known.len() {
        0 => format!("{cells}, in roughly {time}."),
        _ if known.is_empty() => format!("{cells}. The time depends on the size of the model."),
        rest => format!(
            "{cells}, in roughly {time}, and more for the {rest} whose model's size is unknown."
        ),
    }
}

fn time(seconds: f64) -> String {
    HumanDuration(Duration::try_from_secs_f64(seconds.max(1.0)).unwrap_or(Duration::MAX / 4))
        .to_string()
}

fn downloads(files: &[Forecast]) -> String {
    let size =
        |bytes: Bytes| if bytes.0 == 0 { "-".into() } else { DecimalBytes(bytes.0).to_string() };
    let missing = files.iter().filter(|it| it.download != Ok(Bytes(0)) || it.to_make.0 > 0);
    let row = |file: &Forecast| {
        let download = match (&file.download, file.bytes) {
            (Ok(bytes), _) => size(*bytes),
            (Err(why), known) => {
                console::warn(format_args!("{}: {why}", name(file)));
                known.map_or("unknown".into(), |bytes| format!("about {}", size(bytes)))
            }
        };
        vec![name(file), download, size(file.to_make)]
    };
    match missing.map(row).collect::<Vec<_>>() {
        rows if rows.is_empty() => "Nothing needs downloading.".into(),
        rows => plain_table(&["file", "to download", "to convert or generate"], &rows),
    }
}
