//! The threads, cores and offloads that are worth trying on a device, and their names.

use std::cmp::Reverse;

use pocketbench_device::Clock;
use pocketbench_models::{Model, gguf};
use pocketbench_protocol::{Backend, CellEntry};
use pocketbench_tune::Route;

use super::snippet::Snippet;
use crate::measure::Layout;
use crate::options::{default_threads, distinct};

/// Each step is small enough that no count in between is likely to be far better than both.
const THREADS: [u32; 14] = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128];
/// One thread can only win on a device with this few cores.
const FEW_CORES: u32 = 4;

/// What there is to choose from, for one model on one device.
pub(super) struct Space {
    cores: u32,
    /// The cores that share a top clock, from the fastest down.
    clusters: Vec<Vec<u32>>,
    layers: Option<u32>,
}

impl Space {
    pub(super) fn new(cores: u32, clocks: &[Clock], model: &Model) -> Self {
        Self { cores, clusters: clusters(clocks), layers: layers(model) }
    }

    /// The first is what `run` would use.
    pub(super) fn layouts(&self, cell: &CellEntry) -> Vec<Layout> {
        if computes_on_cpu(cell) {
            return self.on_cpu();
        }
        let splits = Snippet::of(&cell.engine).is_none_or(|it| it.splits(&cell.backend));
        self.on_accelerator(splits)
    }

    pub(super) fn route(&self, cell: &CellEntry) -> Route {
        let offload = match cell.details.settings.gpu_layers.zip(self.layers) {
            _ if computes_on_cpu(cell) => 0.0,
            Some((some, all)) => f64::from(some) / f64::from(all),
            None => 1.0,
        };
        let (engine, backend) = (cell.engine.clone(), cell.backend.clone());
        Route {
            engine,
            backend,
            offload,
            threads: cell.threads,
            cpus: cell.details.launch.cpus.clone(),
        }
    }

    fn on_cpu(&self) -> Vec<Layout> {
        let sensible =
            |&threads: &u32| threads < self.cores && (threads > 1 || self.cores <= FEW_CORES);
        let counts = THREADS.into_iter().filter(sensible).chain([self.cores.max(1)]);
        let free =
            [default_threads(self.cores)].into_iter().chain(counts).map(|it| layout(it, &[]));
        let held = self.core_sets().into_iter().flat_map(|cpus| {
            // A spare core leaves room for the system's own work.
            let all = cpus.len() as u32;
            [layout(all, &cpus), layout(if all > 2 { all - 1 } else { all }, &cpus)]
        });
        distinct(free.chain(held))
    }

    fn on_accelerator(&self, splits: bool) -> Vec<Layout> {
        let default = default_threads(self.cores);
        let big = self.fastest().pop().map(|cpus| layout(cpus.len() as u32, &cpus));
        let hosts = [layout(default, &[]), layout(default.div_ceil(2), &[])].into_iter().chain(big);
        let hosts: Vec<_> = hosts.collect();
        let quarters = self
            .layers
            .filter(|_| splits)
            .into_iter()
            .flat_map(|all| [3, 2, 1].map(|quarters| (u64::from(all) * quarters / 4) as u32));
        let shares = [None].into_iter().chain(quarters.filter(|&it| it > 0).map(Some));
        distinct(shares.flat_map(|gpu_layers| {
            hosts.iter().map(move |host| Layout { gpu_layers, ..host.clone() })
        }))
    }

    /// The fastest cluster, the two fastest, and so on, short of all.
    fn fastest(&self) -> Vec<Vec<u32>> {
        let sets = (1..self.clusters.len()).map(|count| self.clusters[..count].concat());
        sets.map(sorted).collect()
    }

    /// Also each cluster alone: threads on equal cores don't wait for each other.
    fn core_sets(&self) -> Vec<Vec<u32>> {
        let alone = self.clusters.iter().filter(|_| self.clusters.len() > 1).cloned();
        distinct(self.fastest().into_iter().chain(alone))
    }
}

/// Such as `llamacpp vulkan, 4 threads on cores 4-7, 14 layers offloaded`.
pub(super) fn name(cell: &CellEntry) -> String {
    let plural = |count| if count == 1 { "" } else { "s" };
    let launch = &cell.details.launch;
    let cpus =
        launch.cores().map(|list| format!(" on core{} {list}", plural(launch.cpus.len() as u32)));
    let layers = cell.details.settings.gpu_layers;
    let layers = layers.map(|layers| format!(", {layers} layer{} offloaded", plural(layers)));
    let requantised =
        cell.weights.approximation.as_ref().map(|_| format!(", requantised to {}", cell.quant));
    let rest: String = cpus.into_iter().chain(layers).chain(requantised).collect();
    format!(
        "{} {}, {} thread{}{rest}",
        cell.engine,
        cell.backend,
        cell.threads,
        plural(cell.threads)
    )
}

fn computes_on_cpu(cell: &CellEntry) -> bool {
    cell.backend == Backend::cpu()
        || Snippet::of(&cell.engine).is_some_and(|it| it.computes_on_cpu(&cell.backend))
}

fn layout(threads: u32, cpus: &[u32]) -> Layout {
    Layout { threads, cpus: cpus.into(), gpu_layers: None }
}

fn sorted(mut cpus: Vec<u32>) -> Vec<u32> {
    cpus.sort_unstable();
    cpus
}

/// None if any top clock is unknown.
fn clusters(clocks: &[Clock]) -> Vec<Vec<u32>> {
    let mut clocks: Vec<_> = clocks.iter().collect();
    if clocks.iter().any(|clock| clock.max_khz.is_none()) {
        return Vec::new();
    }
    clocks.sort_by_key(|clock| Reverse(clock.max_khz));
    let alike = clocks.chunk_by(|a, b| a.max_khz == b.max_khz);
    alike.map(|alike| sorted(alike.iter().flat_map(|clock| clock.cpus.clone()).collect())).collect()
}

fn layers(model: &Model) -> Option<u32> {
    let header = gguf::open_shards(&model.files.first()?.path).ok()?.header;
    let count = header.metadata.number(&format!("{}.block_count", model.info.architecture))?;
    u32::try_from(count).ok().filter(|&count| count > 0)
}

#[cfg(test)]
mod tests {
    use pocketbench_protocol::Launch;

    use super::*;

    fn space(cores: u32, policies: &[(&[u32], u64)]) -> Space {
        let clock = |&(cpus, khz): &(&[u32], u64)| Clock {
            cpus: cpus.into(),
            max_khz: Some(khz),
            cap_khz: None,
        };
        let clocks: Vec<_> = policies.iter().map(clock).collect();
        Space { cores, clusters: clusters(&clocks), layers: Some(28) }
    }

    fn outline(layouts: Vec<Layout>) -> String {
        let one = |it: Layout| {
            let layers = it.gpu_layers.map(|layers| format!("+{layers}")).unwrap_or_default();
            let cpus = Launch { cpus: it.cpus.clone(), cpu_variant: None }
                .cores()
                .map(|cpus| format!("@{cpus}"))
                .unwrap_or_default();
            format!("{}{cpus}{layers}", it.threads)
        };
        layouts.into_iter().map(one).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_phone_with_three_clusters_gets_core_sets_and_offloads() {
        let phone = space(8, &[(&[0, 1, 2], 2000), (&[3, 4], 2800), (&[5, 6], 2800), (&[7], 3200)]);
        assert_eq!(outline(phone.on_cpu()), "4 2 3 6 8 1@7 5@3-7 4@3-7 4@3-6 3@3-6 3@0-2 2@0-2");
        assert_eq!(outline(phone.on_accelerator(false)), "4 2 5@3-7");
        assert!(outline(phone.on_accelerator(true)).ends_with("5@3-7+14 4+7 2+7 5@3-7+7"));
    }

    #[test]
    fn equal_or_unknown_cores_only_get_thread_counts() {
        assert_eq!(outline(space(1, &[]).on_cpu()), "1");
        assert_eq!(outline(space(2, &[(&[0], 9), (&[1], 9)]).on_cpu()), "2 1");
        assert_eq!(outline(space(10, &[]).on_cpu()), "4 2 3 6 8 10");
    }
}
