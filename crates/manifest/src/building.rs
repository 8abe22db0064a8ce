//! What it takes to build an engine's runners.

use std::collections::BTreeMap;
use std::path::PathBuf;

use pocketbench_protocol::Backend;
use serde::Deserialize;

/// A backend other than `cpu`.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    /// If the crate has a feature of this name, the backend has a runner of its own.
    pub name: Backend,
    /// Threads and cores matter to it as they do to `cpu`.
    #[serde(default)]
    pub computes_on_cpu: bool,
    /// It heats the NPU. Any other accelerator is taken for a GPU.
    #[serde(default)]
    pub computes_on_npu: bool,
    /// Empty if it can be built for all.
    #[serde(default)]
    pub platforms: Vec<Platform>,
    #[serde(default)]
    pub needs: Vec<Need>,
    #[serde(default)]
    pub variables: BTreeMap<String, String>,
    /// Libraries that the phone's maker supplies, beyond Android's public ones.
    #[serde(default)]
    pub system_libraries: Vec<String>,
}

/// Arm kernels that a runner has only if `build` is asked for them.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Kernels {
    /// Of the option, the crate's feature, the runner's entry among its kernels, and their buffer.
    pub name: String,
    pub title: String,
    /// The option's.
    pub help: String,
    pub variables: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Platform {
    AndroidArm64,
    AndroidX64,
    /// This machine, and devices that run its runners.
    Linux,
    OtherLinux,
    Macos,
    Windows,
}

#[derive(Debug, Deserialize)]
#[serde(untagged, deny_unknown_fields)]
pub enum Need {
    /// In the `bin` of an SDK that was needed before it, or on PATH.
    Program {
        program: String,
        /// The build is given its path in this.
        variable: Option<String>,
        remedy: String,
    },
    /// The folder in `variable`, or else the first of `folders`, that holds all of `files`. The
    /// build is given it in `variable`. Relative `folders` are beside the running program.
    Sdk {
        variable: String,
        #[serde(default)]
        folders: Vec<PathBuf>,
        files: Vec<String>,
        remedy: String,
    },
}

impl Platform {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::AndroidArm64 => "an arm64 Android phone",
            Self::AndroidX64 => "x86-64 Android",
            Self::Linux => "a Linux host",
            Self::OtherLinux => "a Linux device unlike the host",
            Self::Macos => "macOS",
            Self::Windows => "Windows",
        }
    }
}

/// One that the engine takes ready-made from its publisher's package.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Library {
    pub target: String,
    /// Only that backend's runner gets it, in place of any other of the same name.
    pub backend: Option<Backend>,
    pub client: Client,
    pub package: String,
    pub version: String,
    /// Of the package's archive, which is a zip file.
    pub sha256: String,
    pub member: String,
    /// The file's name beside the runner.
    pub name: String,
    /// Where users can give the archive's path, so that nothing is downloaded.
    pub variable: String,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Client {
    /// The tags choose one wheel, whichever Python runs pip.
    Pip {
        platform: String,
        python: String,
    },
    Maven {
        packaging: String,
    },
}
