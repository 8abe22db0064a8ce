//! A tuning's routes, ready on every device, and the order of their models.

use anyhow::{Result, ensure};
use itertools::Itertools;
use pocketbench_measure::{CellSpec, ManagedDevice, Preparer, ReadyCell, new_run};
use pocketbench_models::ModelFile;
use pocketbench_protocol::Settings;
use pocketbench_results::facet::SAME_FAMILY;
use pocketbench_results::{Cell, Summary, label, requirement};

use crate::Candidate;

pub struct Route {
    /// One for each device.
    pub(crate) cells: Vec<ReadyCell>,
    /// What tells it from the tuning's other routes.
    pub name: String,
    /// Its model's place, from 0 for the best.
    pub rank: usize,
    /// That among the models which it was prepared with.
    pub model: usize,
}

impl Route {
    /// Each of the `models` has its routes, and what the host found of it.
    pub fn prepare(
        models: Vec<(Vec<CellSpec>, &Cell)>,
        preparer: &Preparer,
        devices: &mut [ManagedDevice],
    ) -> Result<Vec<Self>> {
        let (count, mut routes, mut appraised) = (models.len(), Vec::new(), Vec::new());
        for (index, (specs, found)) in models.into_iter().enumerate() {
            let mut plan = preparer.plan(new_run(None), &vec![specs; devices.len()], devices)?;
            plan.lost.pop().map_or(Ok(()), Err)?;
            ensure!(plan.cells.iter().map(Vec::len).all_equal(), "the devices have unlike routes");
            let mut own =
                Vec::from_iter((0..plan.cells.first().map_or(0, Vec::len)).map(|place| {
                    let cells = plan.cells.iter().map(|cells| cells[place].clone()).collect_vec();
                    let cell = &cells[0].log.cell;
                    let model = if count > 1 {
                        format!("{} on ", cell.model_name())
                    } else {
                        String::new()
                    };
                    Self { name: model + &cell.route_name(), cells, rank: 0, model: index }
                }));
            // What is known to fail would in any layout.
            own.dedup_by(|next, first| {
                first.is_known_to_fail()
                    && next.cell().is_like(first.cell(), SAME_FAMILY)
                    && first.cell().launch.cpu_variant.is_none()
            });
            appraised.extend(own.iter().map(|route| {
                let (quality, expected) = (found.quality.clone(), found.expected);
                Summary::blank(Cell { quality, expected, ..route.cell().clone() }, None)
            }));
            routes.extend(own);
        }
        for (rank, model) in
            requirement::by_model(&appraised.iter().enumerate().collect_vec()).iter().enumerate()
        {
            model.routes.iter().for_each(|&(place, _)| routes[place].rank = rank);
        }
        Ok(routes)
    }

    /// On the host, in the form that its engine loads.
    pub fn model_files(&self) -> &[ModelFile] {
        self.cells[0].model_files()
    }

    /// As it is on the first device.
    pub fn cell(&self) -> &Cell {
        &self.cells[0].log.cell
    }

    pub(crate) fn is_known_to_fail(&self) -> bool {
        self.cells.iter().any(ReadyCell::is_known_to_fail)
    }

    /// It leaves the engine to choose all but its threads, its cores and its offload.
    pub(crate) fn is_plain(&self) -> bool {
        let Cell { launch, settings, .. } = self.cell();
        launch.cpu_variant.is_none()
            && Settings { gpu_layers: None, ..settings.clone() } == Settings::default()
    }

    pub(crate) fn candidate(&self) -> Candidate {
        let cell = self.cell();
        Candidate {
            rank: self.rank,
            bytes: cell.weights.bytes.map_or(1, |bytes| bytes.0.max(1)) as f64,
            engine: cell.engine.clone(),
            backend: cell.backend.clone(),
            layout: (cell.threads.unwrap_or(1), cell.launch.cpus.clone()),
            variation: label::settings(&cell.settings)
                .chain(cell.launch.cpu_variant.clone())
                .join(", "),
        }
    }
}

/// For each model, the one that `run` would take.
pub(crate) fn defaults(routes: &[Route]) -> Vec<usize> {
    let on_cpu_first =
        (0..routes.len()).sorted_by_key(|&route| !routes[route].cell().backend.is_cpu());
    on_cpu_first.unique_by(|&route| routes[route].rank).collect()
}
