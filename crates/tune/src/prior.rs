//! How alike routes are expected to be before any is measured. All sizes are standard deviations of
//! a figure's logarithm, so 0.1 is about 10%.

use crate::Candidate;

/// Engines and backends differ severalfold, so none is ruled out by what another did.
const FAMILY: f64 = 0.6;

/// Correlations fall to 1/e over these spans: two doublings of the threads, or all of the layers.
const THREAD_DOUBLINGS: f64 = 2.0;
const OFFLOAD_SPAN: f64 = 1.0;
/// The correlation of two routes that differ only in their cores.
const OTHER_CORES: f64 = 0.6;

/// Speed usually grows with threads up to about four, and by less than their number. This only
/// decides where in a family to look first.
const USEFUL_THREADS: f64 = 4.0;
const THREAD_GAIN: f64 = 0.3;

/// One guess at how much of a device's landscape follows from the routes' settings.
#[derive(Clone, Copy)]
pub(crate) struct Shape {
    /// What threads and cores do to every engine alike.
    shared: f64,
    /// What threads, cores and offload do to one family.
    curve: f64,
    /// What belongs to one route alone.
    own: f64,
    family: f64,
}

/// From smooth to no structure at all. The measurements choose between them.
pub(crate) const SHAPES: [Shape; 5] = [
    Shape { shared: 0.25, curve: 0.12, own: 0.03, family: FAMILY },
    Shape { shared: 0.25, curve: 0.25, own: 0.04, family: FAMILY },
    Shape { shared: 0.4, curve: 0.45, own: 0.08, family: FAMILY },
    Shape { shared: 0.1, curve: 0.1, own: 0.2, family: FAMILY },
    Shape { shared: 0.0, curve: 0.0, own: 0.4, family: 0.0 },
];

impl Shape {
    pub(crate) fn mean(&self, route: &Candidate) -> f64 {
        let starved = (f64::from(route.threads.max(1)) / USEFUL_THREADS).min(1.0).ln();
        if self.shared > 0.0 { THREAD_GAIN * starved * on_cpu(route) } else { 0.0 }
    }

    pub(crate) fn covariance(&self, a: &Candidate, b: &Candidate, same: bool) -> f64 {
        let doublings = (f64::from(a.threads.max(1)) / f64::from(b.threads.max(1))).log2().abs();
        let cores = if a.cpus == b.cpus { 1.0 } else { OTHER_CORES };
        // Threads and cores matter only to the work that stays on the CPU.
        let layout = (-doublings / THREAD_DOUBLINGS).exp() * cores * on_cpu(a) * on_cpu(b);
        let offload = (-(a.offload - b.offload).abs() / OFFLOAD_SPAN).exp();
        let in_family = self.family.powi(2)
            + self.curve.powi(2) * offload * (layout + 4.0 * a.offload * b.offload);
        self.shared.powi(2) * layout
            + if a.is_family_of(b) { in_family } else { 0.0 }
            + if same { self.own.powi(2) } else { 0.0 }
    }
}

fn on_cpu(route: &Candidate) -> f64 {
    1.0 - route.offload
}
