//! The true speeds of 48 routes on an invented phone with four big and four little cores.

use fastrand::Rng;
use pocketbench_tune::Candidate;

const BIG: [u32; 4] = [4, 5, 6, 7];
const ENGINES: [&str; 4] = ["llamacpp", "candle", "mistralrs", "ort"];
/// llama.cpp on the CPU, with four threads on any cores.
pub const DEFAULT: usize = 1;
/// How far the best correct route is ahead of the next.
const LEAD: f64 = 1.05;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// Curves in threads and offload that differ by engine, and a 3% quirk for each route.
    Phone,
    /// The same speeds, dealt to the routes at random.
    Shuffled,
    /// The ten routes after the best are all just 5% behind it.
    Crowded,
    /// The best is any one route, however slow its neighbours are.
    Needle,
}

#[derive(Clone, Copy)]
pub struct Truth {
    pub prefill_tps: f64,
    pub decode_tps: f64,
    pub wrong: bool,
}

pub struct Landscape {
    pub routes: Vec<Candidate>,
    pub truths: Vec<Truth>,
}

pub fn between(rng: &mut Rng, low: f64, high: f64) -> f64 {
    low + (high - low) * rng.f64()
}

/// A factor whose logarithm is normal.
pub fn scatter(rng: &mut Rng, deviation: f64) -> f64 {
    let radius = (-2.0 * (1.0 - rng.f64()).ln()).sqrt();
    (deviation * radius * (std::f64::consts::TAU * rng.f64()).cos()).exp()
}

pub fn route(engine: &str, backend: &str, offload: f64, threads: u32, cpus: &[u32]) -> Candidate {
    let (engine, backend) = (engine.parse().unwrap(), backend.parse().unwrap());
    let split = (offload.fract() > 0.0).then(|| offload.to_string());
    let (layout, variation) = ((threads, cpus.into()), split.unwrap_or_default());
    Candidate { rank: 0, bytes: 1.0, engine, backend, layout, variation }
}

/// One engine's CPU code on one phone.
#[derive(Clone, Copy)]
struct Cpu {
    prefill: f64,
    decode: f64,
    /// The cores' worth of work at which memory holds decode back.
    saturation: f64,
    /// What a little core adds, as a share of a big one. Below 0, the big ones wait for it.
    little: f64,
    /// What each further thread costs in barriers.
    friction: f64,
    pinning: f64,
}

impl Cpu {
    fn speeds(&self, threads: u32, pinned: bool) -> (f64, f64) {
        let threads = f64::from(threads);
        let cores = threads.min(4.0) + (threads - 4.0).max(0.0) * self.little;
        let factor = if pinned { self.pinning } else { 1.0 } / (1.0 + self.friction * threads);
        let fed = |cores: f64| (cores.powi(-3) + self.saturation.powi(-3)).powf(-1.0 / 3.0);
        (self.prefill * factor * cores / 4.0, self.decode * factor * fed(cores) / fed(4.0))
    }
}

impl Landscape {
    pub fn draw(kind: Kind, rng: &mut Rng) -> Self {
        let mut landscape = Self::phone(rng);
        if kind == Kind::Shuffled {
            rng.shuffle(&mut landscape.truths);
        }
        // The fastest is wrong, and on an accelerator half the time so is all of its backend.
        let fastest = landscape.ranking()[0];
        let driver = landscape.routes[fastest].backend.clone();
        let whole = !driver.is_cpu() && rng.bool();
        for (index, truth) in landscape.truths.iter_mut().enumerate() {
            truth.wrong = index == fastest || whole && landscape.routes[index].backend == driver;
        }

        let mut ranking = landscape.ranking();
        if kind == Kind::Needle {
            let needle = ranking.remove(rng.usize(..ranking.len()));
            ranking.insert(0, needle);
        }
        let truths = &mut landscape.truths;
        let next = truths[ranking[1]].decode_tps;
        if kind == Kind::Crowded {
            ranking[1..=10].iter().for_each(|&route| truths[route].decode_tps = next);
        }
        truths[ranking[0]].decode_tps = next * LEAD;
        truths[fastest].decode_tps = truths[fastest].decode_tps.max(next * LEAD * LEAD);
        landscape
    }

    /// The correct routes, by their speed of decoding.
    pub fn ranking(&self) -> Vec<usize> {
        let mut routes: Vec<_> =
            (0..self.truths.len()).filter(|&i| !self.truths[i].wrong).collect();
        routes.sort_by(|&a, &b| self.truths[b].decode_tps.total_cmp(&self.truths[a].decode_tps));
        routes
    }

    fn phone(rng: &mut Rng) -> Self {
        let (saturation, little) = (between(rng, 1.5, 6.0), between(rng, -0.35, 0.45));
        let pinning = between(rng, 0.85, 1.2);
        let cpus = ENGINES.map(|_| {
            let decode = 20.0 * between(rng, 0.4_f64.ln(), 0.0).exp();
            Cpu {
                prefill: decode * between(rng, 2.0, 6.0),
                decode,
                saturation: saturation * scatter(rng, 0.25),
                little: little + between(rng, -0.15, 0.15),
                friction: between(rng, 0.0, 0.06),
                pinning: pinning * scatter(rng, 0.05),
            }
        });

        let mut all = Vec::new();
        for (engine, cpu) in ENGINES.iter().zip(cpus) {
            let layouts = [2, 4, 6, 8].map(|threads| (threads, &[][..]));
            for (threads, cores) in
                layouts.into_iter().chain([1, 2, 3, 4].map(|threads| (threads, &BIG[..])))
            {
                let speeds = cpu.speeds(threads, !cores.is_empty());
                all.push((route(engine, "cpu", 0.0, threads, cores), speeds));
            }
        }
        for backend in ["vulkan", "opencl"] {
            let prefill = 60.0 * between(rng, 0.5_f64.ln(), 5.0_f64.ln()).exp();
            let decode = 20.0 * between(rng, 0.3_f64.ln(), 1.1_f64.ln()).exp();
            // A split costs transfers, or gains by sharing the heat and the memory's bandwidth.
            let split = between(rng, -0.2, 0.35);
            for (offload, threads) in [0.25, 0.5, 0.75, 1.0].iter().flat_map(|&o| [(o, 2), (o, 4)])
            {
                let on_cpu = cpus[0].speeds(threads, false);
                let mix = |cpu: f64, gpu: f64| {
                    let time = (1.0 - offload) / cpu + offload / gpu;
                    1.0 / (time * (1.0 + split * 4.0 * offload * (1.0 - offload)))
                };
                let speeds = (mix(on_cpu.0, prefill), mix(on_cpu.1, decode));
                all.push((route("llamacpp", backend, offload, threads, &[]), speeds));
            }
        }

        let truths = all.iter().map(|(_, (prefill, decode))| Truth {
            prefill_tps: prefill * scatter(rng, 0.03),
            decode_tps: decode * scatter(rng, 0.03),
            wrong: false,
        });
        Self { truths: truths.collect(), routes: all.into_iter().map(|(route, _)| route).collect() }
    }
}
