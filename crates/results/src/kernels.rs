//! What a runner's kernels say about its use of the CPU.

use pocketbench_protocol::EngineInfo;

use crate::DeviceProfile;

/// The features that change speed the most, as Linux names them, and as engines do.
const FEATURES: [(&str, &[&str]); 3] =
    [("asimddp", &["asimddp", "dotprod"]), ("i8mm", &["i8mm", "matmul_int8"]), ("avx2", &["avx2"])];

/// A runner that names instruction sets at all has one of these, or one of [`FEATURES`].
const BASELINES: [&str; 7] = ["neon", "asimd", "sse2", "sse3", "ssse3", "sse4_2", "avx"];

/// The speed-relevant features that the device reports and the runner's kernels don't use, by the
/// device's names. Empty if the runner names no instruction set, as nothing is then known.
pub fn unused_features(device: &DeviceProfile, runner: &EngineInfo) -> Vec<&'static str> {
    let uses = |names: &[&str]| names.iter().any(|name| lists(&runner.kernels, name));
    // llama.cpp's plainest x86 variant has no vector instruction set to name.

    if !(runner.has_variants() || uses(&BASELINES) || FEATURES.iter().any(|(_, names)| uses(names)))
    {
        return Vec::new();
    }
    let unused = FEATURES
        .into_iter()
        .filter(|(feature, names)| lists(&device.cpu_features, feature) && !uses(names));
    unused.map(|(feature, _)| feature).collect()
}

pub fn lists(names: &[String], name: &str) -> bool {
    names.iter().any(|listed| listed.eq_ignore_ascii_case(name))
}
