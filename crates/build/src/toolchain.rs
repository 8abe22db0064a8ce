//! The compilers for another target, and the variables that make cargo and build scripts use them.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use pocketbench_device::lookup;
use pocketbench_device::target::{System, Target, host_triple};
use pocketbench_manifest::{Kernels, Manifest};
use pocketbench_results::DeviceProfile;

use super::BuildTarget;
use super::recipe::Inputs;
use crate::ndk::Ndk;

/// Phones with 16 KB pages refuse to load anything aligned to the 4 KB of NDK r27's default.
pub(crate) const PAGE_BYTES: u64 = 16384;

/// The newest instruction set among llama.cpp's CPU variants. gcc knows it from version 14.
const NEWEST_ARM: &str = "-march=armv9.2-a+sme";

const X86_VECTORS: [&str; 3] = ["avx2", "fma", "f16c"];

#[derive(Default)]
pub(crate) struct Toolchain {
    pub triple: String,
    variables: Vec<(String, OsString)>,
    rust_flags: Vec<String>,
    /// Folders of the compiler's own libraries that the device lacks.
    pub runtime_folders: Vec<PathBuf>,
    /// For Android, the folder that shows which libraries the device has.
    pub android_libraries: Option<PathBuf>,
    /// Those that the phone's maker adds to them, and that this build may use.
    pub vendor_libraries: Vec<String>,
    /// The NDK compiles with debug information even for release, which would only slow the push.
    pub strip: Option<PathBuf>,
}

impl Toolchain {
    pub(crate) fn for_device(target: &Target, device: &DeviceProfile) -> Result<Self> {
        let flags = cpu_flags(&target.arch, &device.cpu_features);
        let System::Android { api_level: device_level } = target.system else {
            return Self::linux(target, flags);
        };
        let level = pocketbench_device::sdk::api_level()?;
        ensure!(
            device_level >= level,
            "{} runs {} (API {device_level}), and runners are built for API {level}: \
             set ANDROID_API_LEVEL={device_level}",
            device.name,
            device.os.as_deref().unwrap_or("Android")
        );
        Self::android(&target.arch, &Ndk::find()?, flags)
    }

    /// With no CPU to ask, nothing is assumed that the target's name doesn't promise.
    pub(crate) fn for_target(target: &BuildTarget) -> Result<Self> {
        let linux = |arch: &str, flags| {
            Self::linux(&Target { system: System::Linux, arch: arch.into() }, flags)
        };
        match target {
            BuildTarget::Arm64Android => Self::android("aarch64", &Ndk::find()?, Vec::new()),
            BuildTarget::X64Android => Self::android("x86_64", &Ndk::find()?, Vec::new()),
            BuildTarget::Arm64Linux => linux("aarch64", Vec::new()),
            BuildTarget::X64Linux => linux("x86_64", vec![feature_flag(X86_VECTORS)]),
        }
    }

    pub(crate) fn android(arch: &str, ndk: &Ndk, mut rust_flags: Vec<String>) -> Result<Self> {
        let level = pocketbench_device::sdk::api_level()?;
        let target = Target { system: System::Android { api_level: level }, arch: arch.into() };
        let triple = target.triple();
        let cc = ndk.tool(&format!("{triple}{level}-clang"));
        ensure!(
            cc.is_file(),
            "the NDK in {} has no compiler for {triple} at API {level}: install NDK r27 or \
             later, or set ANDROID_API_LEVEL to a level that it has",
            ndk.root.display()
        );
        let cxx = ndk.tool(&format!("{triple}{level}-clang++"));
        let alignment = format!("-Wl,-z,max-page-size={PAGE_BYTES}");
        rust_flags.extend([
            format!("-Clink-arg={alignment}"),
            own_out_dir(&format!("android_api=\"{level}\"")),
            own_out_dir(&format!("android_ndk=\"{}\"", ndk.version())),
        ]);
        let mut variables = compiler_variables(&triple, &cc, [&cc, &cxx, &ndk.tool("llvm-ar")]);
        for name in ["ANDROID_NDK", "ANDROID_NDK_ROOT", "ANDROID_NDK_HOME"] {
            variables.push((name.into(), ndk.root.clone().into()));
        }
        variables.push(("ANDROID_API_LEVEL".into(), level.to_string().into()));
        for kind in ["SHARED", "MODULE"] {
            variables.push((format!("CMAKE_{kind}_LINKER_FLAGS"), alignment.as_str().into()));
        }
        Ok(Self {
            runtime_folders: ndk.runtime_folders(&triple, arch),
            android_libraries: Some(ndk.system_libraries(&triple, level)),
            vendor_libraries: Vec::new(),
            strip: Some(ndk.tool("llvm-strip")).filter(|tool| tool.is_file()),
            triple,
            variables,
            rust_flags,
        })
    }

    fn linux(target: &Target, mut rust_flags: Vec<String>) -> Result<Self> {
        let (triple, arch) = (target.triple(), &target.arch);
        let find = |tool: &str| {
            let native = target.is_like_host().then(|| tool.to_owned());
            let names = [format!("{arch}-linux-gnu-{tool}"), format!("{triple}-{tool}")];
            names.into_iter().chain(native).find_map(|name| lookup::on_path(&name)).with_context(
                || {
                    format!(
                        "{arch}-linux-gnu-{tool} is not on PATH: install a cross compiler \
                     (`sudo apt install g++-{}-linux-gnu`)",
                        arch.replace('_', "-")
                    )
                },
            )
        };
        let (gcc, gxx, ar) = (find("gcc")?, find("g++")?, find("ar")?);
        let mut compilers = (gcc.clone(), gxx);
        let mut variables = Vec::new();
        // So that it finds its libraries when it is a host's runner. Only the old tag serves theirs too.
        rust_flags.push("-Clink-arg=-Wl,--disable-new-dtags,-rpath,$ORIGIN".into());
        // clang finds gcc's headers and libraries for the target, but not its linker.
        if arch == "aarch64"
            && !compiles_newest_arm(&mut Command::new(&compilers.1))
            && let Some(clang) = lookup::on_path("clang").zip(lookup::on_path("clang++"))
            && compiles_newest_arm(Command::new(&clang.1).arg(format!("--target={triple}")))
        {
            compilers = clang;
            rust_flags.push(own_out_dir("c_compiler=\"clang\""));
            let mut linker = OsString::from("--ld-path=");
            linker.push(find("ld")?);
            for kind in ["EXE", "SHARED", "MODULE"] {
                variables.push((format!("CMAKE_{kind}_LINKER_FLAGS"), linker.clone()));
            }
        }
        variables.extend(compiler_variables(&triple, &gcc, [&compilers.0, &compilers.1, &ar]));
        Ok(Self { variables, triple, rust_flags, ..Self::default() })
    }

    /// For an accelerator of this machine.
    pub(crate) fn for_host() -> Self {
        Self { triple: host_triple(), rust_flags: host_cpu_flags(), ..Self::default() }
    }

    pub(crate) fn add(&mut self, inputs: Inputs) {
        self.variables.extend(inputs.variables);
        self.vendor_libraries.extend(inputs.vendor_libraries);
        self.rust_flags.extend(inputs.sdks.map(|sdks| own_out_dir(&format!("sdks=\"{sdks}\""))));
    }

    pub(crate) fn is_arm64(&self) -> bool {
        self.triple.starts_with("aarch64-")
    }

    pub(crate) fn add_arm64_features(&mut self, manifest: &Manifest) {
        if self.is_arm64() && !manifest.arm64_features.is_empty() {
            self.rust_flags.push(feature_flag(manifest.arm64_features.keys().map(String::as_str)));
        }
    }

    pub(crate) fn add_kernels(&mut self, kernels: &Kernels) {
        self.rust_flags.push(own_out_dir(&kernels.name));
        self.variables
            .extend(kernels.variables.iter().map(|(name, value)| (name.clone(), value.into())));
    }

    pub(crate) fn apply_to(&self, cargo_build: &mut Command) {
        cargo_build.args(["--target", &self.triple]).envs(self.variables.clone());
        // Even when empty, this replaces the checkout's `target-cpu=native`.
        cargo_build.env("CARGO_ENCODED_RUSTFLAGS", self.rust_flags.join("\x1f"));
    }
}

/// A flag that no code reads. Cargo gives other flags another OUT_DIR, and without one CMake would
/// keep the compiler and the options that it first saw.
fn own_out_dir(setting: &str) -> String {
    format!("--cfg={setting}")
}

fn compiles_newest_arm(compiler: &mut Command) -> bool {
    compiler.args([NEWEST_ARM, "-fsyntax-only", "-include", "cstddef", "-xc++", "/dev/null"]);
    compiler.output().is_ok_and(|output| output.status.success())
}

/// Some engines choose their x86 kernels when they are compiled, and would otherwise get scalar ones.
/// Features, and not `target-cpu`, which llama.cpp's build would force on all its CPU variants.
fn cpu_flags(arch: &str, features: &[String]) -> Vec<String> {
    let all = X86_VECTORS.iter().all(|wanted| features.iter().any(|feature| feature == wanted));
    Vec::from_iter((all && arch == "x86_64").then(|| feature_flag(X86_VECTORS)))
}

fn feature_flag<'a>(features: impl IntoIterator<Item = &'a str>) -> String {
    format!("-Ctarget-feature=+{}", features.into_iter().join(",+"))
}

/// Named features let the runner be copied to another machine with a GPU. Other CPUs have no such
/// common set, and an engine's default for them is either too slow or more than they can run.
fn host_cpu_flags() -> Vec<String> {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::is_x86_feature_detected as has;
        if has!("avx2") && has!("fma") && has!("f16c") && has!("bmi2") {
            return vec![feature_flag(X86_VECTORS.into_iter().chain(["bmi2"]))];
        }
    }
    // As in .cargo/config.toml.
    let apple = cfg!(all(target_os = "macos", target_arch = "aarch64"))
        .then(|| feature_flag(["aes", "sha2", "dotprod", "fp16"]));
    ["-Ctarget-cpu=native".into()].into_iter().chain(apple).collect()
}

fn compiler_variables(
    triple: &str,
    linker: &Path,
    [cc, cxx, ar]: [&Path; 3],
) -> Vec<(String, OsString)> {
    let name = triple.replace('-', "_");
    vec![
        (format!("CARGO_TARGET_{}_LINKER", name.to_uppercase()), linker.into()),
        (format!("CC_{name}"), cc.into()),
        (format!("CXX_{name}"), cxx.into()),
        (format!("AR_{name}"), ar.into()),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_device_with_avx2_gets_code_for_it() {
        let flags = |features: &str| {
            cpu_flags("x86_64", &Vec::from_iter(features.split(' ').map(String::from)))
        };
        assert_eq!(flags("avx f16c fma avx2"), ["-Ctarget-feature=+avx2,+fma,+f16c"]);
        assert!(flags("avx f16c").is_empty() && flags("asimd asimddp").is_empty());
    }
}
