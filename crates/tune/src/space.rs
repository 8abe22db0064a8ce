//! The threads, cores and offloads that are worth trying on a device.

use std::cmp::Reverse;

use itertools::{Itertools, iproduct};
use pocketbench_device::Clock;
use pocketbench_manifest::{Processor, processor};
use pocketbench_measure::{CellSpec, default_threads};
use pocketbench_models::{Model, gguf};
use pocketbench_protocol::{Backend, Engine, Settings};
use pocketbench_results::Launch;

use crate::Offer;

/// Each step is small enough that no count in between is likely to be far better than both.
const THREADS: [u32; 14] = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128];
/// One thread can only win on a device with this few cores.
const FEW_CORES: u32 = 4;

/// What there is to choose from, for one model.
pub struct Space {
    cores: u32,
    /// The cores that share a top clock, from the fastest down.
    clusters: Vec<Vec<u32>>,
    layers: Option<u32>,
}

/// What sets a route apart from the others of its engine and backend.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Layout {
    threads: u32,
    cpus: Vec<u32>,
    gpu_layers: Option<u32>,
}

impl Space {
    /// `devices` have their cores and clocks. Cores are told apart only if all have the same.
    pub fn new(devices: &[(u32, Vec<Clock>)], model: &Model) -> Self {
        let cores = devices.iter().map(|(cores, _)| *cores).min().unwrap_or(1);
        let clusters = devices.iter().map(|(_, clocks)| clusters(clocks)).all_equal_value();
        Self { cores, clusters: clusters.unwrap_or_default(), layers: layers(model) }
    }

    /// What is on offer, in each layout and with each variation, doing the work of `base`.
    pub fn specs(&self, base: &CellSpec, offers: &[Offer]) -> Vec<CellSpec> {
        let mut specs = Vec::new();
        for Offer { engine, backend, variations } in offers {
            for ((settings, variant), layout) in
                iproduct!(variations, self.layouts(engine, backend))
            {
                let Layout { threads, cpus, gpu_layers } = layout;
                specs.push(CellSpec {
                    engine: engine.clone(),
                    backend: backend.clone(),
                    threads: Some(threads),
                    launch: Launch { cpus, cpu_variant: variant.clone() },
                    settings: Settings { gpu_layers, ..settings.clone() },
                    ..base.clone()
                });
            }
        }
        specs
    }

    /// The first is what `run` would use.
    fn layouts(&self, engine: &Engine, backend: &Backend) -> Vec<Layout> {
        if processor(backend) == Processor::Cpu {
            return self.on_cpu();
        }
        self.on_accelerator(
            pocketbench_manifest::of(engine).is_none_or(|manifest| manifest.splits_layers),
        )
    }

    fn on_cpu(&self) -> Vec<Layout> {
        let sensible =
            |&threads: &u32| threads < self.cores && (threads > 1 || self.cores <= FEW_CORES);
        let counts = THREADS.into_iter().filter(sensible).chain([self.cores.max(1)]);
        let free = [default_threads(self.cores)]
            .into_iter()
            .chain(counts)
            .map(|threads| layout(threads, &[]));
        let held = self.core_sets().into_iter().flat_map(|cpus| {
            // A spare core leaves room for the system's own work.
            let all = cpus.len() as u32;
            [layout(all, &cpus), layout(if all > 2 { all - 1 } else { all }, &cpus)]
        });
        free.chain(held).unique().collect()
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
        let shares = [None].into_iter().chain(quarters.filter(|&layers| layers > 0).map(Some));
        shares
            .cartesian_product(hosts)
            .map(|(gpu_layers, host)| Layout { gpu_layers, ..host })
            .unique()
            .collect()
    }

    /// The fastest cluster, the two fastest, and so on, short of all.
    fn fastest(&self) -> Vec<Vec<u32>> {
        let sets = (1..self.clusters.len()).map(|count| self.clusters[..count].concat());
        sets.map(sorted).collect()
    }

    /// Also each cluster alone: threads on equal cores don't wait for each other.
    fn core_sets(&self) -> Vec<Vec<u32>> {
        let alone = self.clusters.iter().filter(|_| self.clusters.len() > 1).cloned();
        self.fastest().into_iter().chain(alone).unique().collect()
    }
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
    let count = header.metadata.size("block_count")?;
    u32::try_from(count).ok().filter(|&count| count > 0)
}

#[cfg(test)]
mod tests {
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
        let one = |layout: Layout| {
            let layers = layout.gpu_layers.map(|layers| format!("+{layers}")).unwrap_or_default();
            let cpus = Launch { cpus: layout.cpus.clone(), cpu_variant: None }
                .cores()
                .map(|cpus| format!("@{cpus}"))
                .unwrap_or_default();
            format!("{}{cpus}{layers}", layout.threads)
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
