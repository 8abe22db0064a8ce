//! What a runner must be compiled for, to run on a device.

use std::env::consts::{ARCH, OS};

use anyhow::{Result, bail};
use pocketbench_results::DeviceProfile;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum System {
    Android { api_level: u32 },
    Linux,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    pub system: System,
    pub arch: String,
}

impl Target {
    pub fn new(system: System, profile: &DeviceProfile) -> Result<Self> {
        let DeviceProfile { name, arch, .. } = profile;
        let arch = arch.as_deref().unwrap_or_default();
        match arch {
            "aarch64" | "x86_64" => Ok(Self { system, arch: arch.into() }),
            "arm" | "x86" => bail!(
                "{name} runs only 32-bit programs ({arch}), and runners are 64-bit: \
                 use a device with a 64-bit system"
            ),
            _ => bail!("{name} has a CPU of kind {arch:?}: use an aarch64 or x86_64 device"),
        }
    }

    pub fn triple(&self) -> String {
        match self.system {
            System::Android { .. } => format!("{}-linux-android", self.arch),
            System::Linux => format!("{}-unknown-linux-gnu", self.arch),
        }
    }

    pub fn is_like_host(&self) -> bool {
        self.system == System::Linux && OS == "linux" && self.arch == ARCH
    }

    /// The host's runners are compiled for its very CPU, so one missing feature means SIGILL.
    pub fn runs_host_runners(&self, features: &[String], host_features: &[String]) -> bool {
        self.is_like_host() && host_features.iter().all(|feature| features.contains(feature))
    }
}

/// What this machine's own runners are compiled for.
pub fn host_triple() -> String {
    match OS {
        "macos" => format!("{ARCH}-apple-darwin"),
        "windows" => format!("{ARCH}-pc-windows-msvc"),
        _ => format!("{ARCH}-unknown-{OS}-gnu"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg(target_os = "linux")]
    fn only_linux_with_every_feature_of_the_host_runs_its_runners() {
        let (less, more) = (["avx".to_owned()], ["avx".to_owned(), "avx2".to_owned()]);
        let linux = Target { system: System::Linux, arch: ARCH.into() };
        assert!(linux.runs_host_runners(&more, &less));
        assert!(!linux.runs_host_runners(&less, &more));
        let android = Target { system: System::Android { api_level: 34 }, arch: ARCH.into() };
        assert!(!android.runs_host_runners(&more, &more));
        assert!(!Target { arch: "riscv64".into(), ..linux }.runs_host_runners(&more, &more));
    }
}
