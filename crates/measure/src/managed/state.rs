//! A reading of a device, as far as it bears on one cell's speed.

use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;
use pocketbench_device::{AcceleratorHeat, Clock, Vitals, name_cpu_list};
use pocketbench_manifest::{Processor, processor};
use pocketbench_results::{Cell, Heat};

/// Kernels round a cap to the clock's steps, and governors trim a step or two under any load.
pub(super) const REAL_CAP: f64 = 0.95;
/// A chip's sensor swings by about this with any background task.
pub(super) const CHIP_SWING_C: f64 = 5.0;

/// What has a clock of its own.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Part {
    Cluster(Vec<u32>),
    Gpu,
    Npu,
}

/// Each part's highest allowed clock, as a share of its hardware's.
pub(super) type Caps = BTreeMap<Part, f64>;

/// What a cell runs on.
#[derive(Clone, Debug)]
pub(super) struct Load {
    pub processor: Processor,
    /// Empty for any.
    pub cpus: Vec<u32>,
    pub threads: Option<u32>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct State {
    /// With the caps and the accelerator that are in use.
    pub heat: Heat,
    /// Of every part that tells.
    pub caps: Caps,
    pub in_use: Vec<Part>,
    /// The cap of what does the work can't be read.
    pub is_blind: bool,
}

impl Load {
    pub(super) fn of(cell: &Cell) -> Self {
        Self {
            processor: processor(&cell.backend),
            cpus: cell.launch.cpus.clone(),
            threads: cell.threads,
        }
    }

    /// A scheduler puts busy threads on the fastest cores that they may have.
    fn clusters<'a>(&self, clocks: &'a [Clock], allowed: &[u32]) -> Vec<&'a Clock> {
        let may_use = |cpu: &&u32| {
            [&self.cpus[..], allowed].iter().all(|list| list.is_empty() || list.contains(cpu))
        };
        let (mut left, mut used) =
            (self.threads.map_or(usize::MAX, |threads| threads as usize), Vec::new());
        // It has no reason to prefer one of two equal clusters.
        let fastest_first = clocks.iter().sorted_by_key(|clock| clock.max_khz).rev();
        for (_, equals) in &fastest_first.chunk_by(|clock| clock.max_khz) {
            if left == 0 {
                break;
            }
            for clock in equals {
                let cores = clock.cpus.iter().filter(may_use).count();
                used.extend((cores > 0).then_some(clock));
                left = left.saturating_sub(cores);
            }
        }
        used
    }
}

impl State {
    /// `allowed` are the cores that the system gives runners, if that is known.
    pub(super) fn new(vitals: &Vitals, load: &Load, allowed: &[u32]) -> Self {
        let cluster = |clock: &Clock| Part::Cluster(clock.cpus.clone());
        let clusters = load.clusters(&vitals.clocks, allowed);
        let (part, AcceleratorHeat { temp_c, cap }) = match load.processor {
            Processor::Cpu => (None, AcceleratorHeat::default()),
            Processor::Gpu => (Some(Part::Gpu), vitals.gpu),
            Processor::Npu => (Some(Part::Npu), vitals.npu),
        };
        let clock_cap = clusters.iter().filter_map(|clock| clock.cap()).reduce(f64::min);
        let caps = vitals.clocks.iter().map(|clock| (cluster(clock), clock.cap()));
        let caps = caps.chain([(Part::Gpu, vitals.gpu.cap), (Part::Npu, vitals.npu.cap)]);
        Self {
            heat: Heat {
                clock_cap,
                accelerator_temp_c: temp_c,
                accelerator_cap: cap,
                ..vitals.heat
            },
            caps: caps.filter_map(|(part, cap)| Some((part, cap?))).collect(),
            is_blind: if part.is_some() { cap } else { clock_cap }.is_none(),
            in_use: clusters.into_iter().map(cluster).chain(part).collect(),
        }
    }

    pub(super) fn caps_in_use(&self) -> impl Iterator<Item = (&Part, f64)> {
        self.in_use.iter().filter_map(|part| Some((part, *self.caps.get(part)?)))
    }

    /// The hotter of the CPU and the accelerator in use.
    pub(super) fn chip(&self) -> Option<f64> {
        self.heat.cpu_temp_c.into_iter().chain(self.heat.accelerator_temp_c).reduce(f64::max)
    }
}

/// The skin, or else the battery. It holds its heat for minutes, and is what makers' caps go by.
pub(super) fn body(heat: &Heat) -> Option<f64> {
    heat.skin_temp_c.or(heat.battery_temp_c)
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cluster(cpus) => write!(f, "CPU {}", name_cpu_list(cpus)),
            Self::Gpu => f.write_str("GPU"),
            Self::Npu => f.write_str("NPU"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn state(processor: Processor, threads: u32, cpus: &[u32], allowed: &[u32]) -> State {
        let clock = |(cpus, max, cap): (&[u32], u64, u64)| Clock {
            cpus: cpus.into(),
            max_khz: Some(max),
            cap_khz: Some(cap),
        };
        let clusters: [(&[u32], _, _); 3] =
            [(&[0, 1, 2], 20, 10), (&[3, 4, 5, 6], 28, 21), (&[7], 32, 32)];
        let gpu = AcceleratorHeat { temp_c: Some(55.0), cap: Some(0.6) };
        let vitals = Vitals { clocks: clusters.map(clock).into(), gpu, ..Vitals::default() };
        State::new(&vitals, &Load { processor, cpus: cpus.into(), threads: Some(threads) }, allowed)
    }

    #[test]
    fn only_the_fastest_clusters_that_the_threads_may_have_are_in_use() {
        let cap =
            |threads, cpus, allowed| state(Processor::Cpu, threads, cpus, allowed).heat.clock_cap;
        assert_eq!([1, 4, 6].map(|threads| cap(threads, &[], &[])), [1.0, 0.75, 0.5].map(Some));
        assert_eq!([cap(4, &[7], &[]), cap(1, &[0], &[])], [1.0, 0.5].map(Some));
        assert_eq!(cap(4, &[], &[0, 1, 2, 3, 4]), Some(0.5));
    }

    #[test]
    fn an_accelerator_counts_only_for_a_cell_that_uses_it() {
        let seen = [Processor::Cpu, Processor::Gpu, Processor::Npu].map(|processor| {
            let state = state(processor, 1, &[], &[]);
            (state.chip(), state.heat.accelerator_cap, state.is_blind)
        });
        assert_eq!(seen, [(None, None, false), (Some(55.0), Some(0.6), false), (None, None, true)]);
    }
}
