//! The cells that a tuning's routes have in each of its runs.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use pocketbench_measure::{ReadyCell, StoredRun, differences};
use pocketbench_results::{Cell, CellKey, CellLog, Run, Summary};

use crate::{Lineup, Route};

/// A route, and a device.
type Place = (usize, usize);

pub(crate) struct Ledger(BTreeMap<String, BTreeMap<Place, ReadyCell>>);

impl Ledger {
    /// The file has the record of the `search`'s run already. `recall` hears of each stored cell, and
    /// its device.
    pub(crate) fn new(
        search: Run,
        stored: Vec<StoredRun>,
        routes: &[Route],
        mut recall: impl FnMut(usize, &CellLog),
    ) -> Result<Self> {
        let mut runs = BTreeMap::from([(search.run, BTreeMap::new())]);
        for run in stored {
            let own = runs.entry(run.id().into()).or_default();
            for (number, log) in run.cells {
                let index = (number as usize).wrapping_sub(1);
                let place @ (route, device) = (index % routes.len(), index / routes.len());
                let planned = routes[route].cells.get(device).context("it had more routes")?;
                // Only a finalist has its quality measured.
                let quality = log.cell.quality.clone().and(planned.log.cell.quality.clone());
                let (options, changes) =
                    differences(&log.cell, &Cell { quality, ..planned.log.cell.clone() });
                ensure!(
                    options.is_empty() && changes.is_empty(),
                    "it differs in {}",
                    [options, changes].concat().join(" and ")
                );
                recall(device, &log);
                own.insert(place, planned.with(log));
            }
        }
        Ok(Self(runs))
    }

    /// Whether it is new.
    pub(crate) fn open(&mut self, run: &Run) -> bool {
        let is_new = !self.0.contains_key(&run.run);
        self.0.entry(run.run.clone()).or_default();
        is_new
    }

    /// `lineup` is the run's, unless that is the search.
    pub(crate) fn cell(
        &mut self,
        run: &Run,
        place @ (route, device): Place,
        routes: &[Route],
        lineup: Option<&Lineup>,
    ) -> &mut ReadyCell {
        let key =
            CellKey { run: run.run.clone(), cell: (device * routes.len() + route + 1) as u32 };
        self.0.entry(key.run.clone()).or_default().entry(place).or_insert_with(|| {
            let planned = &routes[route].cells[device];
            let planned_rounds = lineup.map_or(1, |lineup| lineup.rounds_of(route));
            let is_finalist = lineup.is_some_and(|lineup| lineup.pair().any(|own| own == route));
            let quality = planned.log.cell.quality.clone().filter(|_| is_finalist);
            planned.with(CellLog::new(Cell {
                key,
                planned_rounds,
                quality,
                ..planned.log.cell.clone()
            }))
        })
    }

    /// Those of a route that have figures, device by device.
    pub(crate) fn rows(&self, run: &Run, route: usize) -> Vec<Summary> {
        let cells = self
            .0
            .get(&run.run)
            .into_iter()
            .flat_map(|cells| cells.range((route, 0)..(route + 1, 0)));
        let logs = cells.map(|(_, cell)| &cell.log).filter(|log| !has_failed(log));
        logs.map(|log| log.summarize(.., None)).filter(|row| row.rounds > 0).collect()
    }

    /// Each cell that has finished a round since its last summary, with its device.
    pub(crate) fn behind(&mut self) -> impl Iterator<Item = (usize, &mut ReadyCell)> {
        let cells = self.0.values_mut().flatten().map(|((_, device), cell)| (*device, cell));
        cells.filter(|(_, ReadyCell { log, .. })| {
            let stored = log.summary.as_ref().map_or(0, |stored| stored.rounds);
            !has_failed(log) && log.summarize(.., None).rounds > stored
        })
    }
}

fn has_failed(log: &CellLog) -> bool {
    log.summary.as_ref().is_some_and(|summary| !summary.is_ok())
}
