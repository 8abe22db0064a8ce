//! Finds the Android NDK, and things in it.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use pocketbench_device::sdk;

const VARIABLES: [&str; 7] = [
    "ANDROID_NDK",
    "ANDROID_NDK_HOME",
    "ANDROID_NDK_ROOT",
    "ANDROID_NDK_PATH",
    "NDK_HOME",
    "NDK_ROOT",
    "ANDROID_NDK_LATEST_HOME",
];

/// Where Homebrew and Linux distributions put an NDK that is outside any SDK.
const STANDALONE: [&str; 3] =
    ["/opt/homebrew/share/android-ndk", "/usr/local/share/android-ndk", "/opt/android-ndk"];

/// The NDK uses this name on Apple silicon too.
const HOST_TAG: &str = if cfg!(target_os = "macos") { "darwin-x86_64" } else { "linux-x86_64" };

#[derive(Debug)]
pub(crate) struct Ndk {
    pub root: PathBuf,
    /// Such as `[27, 2, 12479018]`.
    version: Vec<u64>,
}

impl Ndk {
    pub(crate) fn find() -> Result<Self> {
        ensure!(
            !cfg!(windows),
            "runners for phones can't be built on Windows: build them on Linux, WSL or macOS, and \
             set POCKETBENCH_RUNNERS to their folder"
        );
        for variable in VARIABLES {
            // Taking another NDK instead of the one that the user named would hide their mistake.
            if let Some(root) = sdk::path_variable(variable) {
                return Self::at(&root).with_context(|| {
                    format!(
                        "{variable} is {}, which is not an NDK for this machine (it has no \
                         toolchains/llvm/prebuilt/{HOST_TAG}): correct or unset it",
                        root.display()
                    )
                });
            }
        }
        Self::newest_in(&sdk::folders())
            .or_else(|| STANDALONE.iter().find_map(|root| Self::at(Path::new(root))))
            .context(
                "no Android NDK found: install it with Android Studio's SDK Manager or from \
                 https://developer.android.com/ndk/downloads, and set ANDROID_NDK_HOME to its folder",
            )
    }

    fn newest_in(sdks: &[PathBuf]) -> Option<Self> {
        sdks.iter().find_map(|sdk| {
            let roots = subfolders(&sdk.join("ndk")).into_iter().chain([sdk.join("ndk-bundle")]);
            roots.filter_map(|root| Self::at(&root)).max_by(|a, b| a.version.cmp(&b.version))
        })
    }

    fn at(root: &Path) -> Option<Self> {
        let properties = fs::read_to_string(root.join("source.properties")).unwrap_or_default();
        let revision = properties.lines().find_map(|line| line.strip_prefix("Pkg.Revision"));
        let name = root.file_name().and_then(|name| name.to_str());
        let parts = revision.or(name).unwrap_or_default().split(|c: char| !c.is_ascii_digit());
        let version = parts.filter_map(|part| part.parse().ok()).collect();
        let ndk = Self { root: std::path::absolute(root).ok()?, version };
        ndk.llvm().join("bin").is_dir().then_some(ndk)
    }

    pub(crate) fn version(&self) -> String {
        self.version.iter().map(u64::to_string).collect::<Vec<_>>().join(".")
    }

    pub(crate) fn tool(&self, name: &str) -> PathBuf {
        self.llvm().join("bin").join(name)
    }

    /// The folders of the libraries that a phone lacks: libc++_shared.so and libomp.so. The folders
    /// for each API level are not among them, as they hold only stubs of the phone's own.
    pub(crate) fn runtime_folders(&self, triple: &str, arch: &str) -> Vec<PathBuf> {
        let llvm = self.llvm();
        let clangs = ["lib/clang", "lib64/clang"].map(|folder| subfolders(&llvm.join(folder)));
        let openmp = clangs.concat().into_iter().map(|clang| clang.join("lib/linux").join(arch));
        [self.libraries(triple)].into_iter().chain(openmp).collect()
    }

    /// The folder with a stub of each library that every phone of this API level offers.
    pub(crate) fn system_libraries(&self, triple: &str, level: u32) -> PathBuf {
        self.libraries(triple).join(level.to_string())
    }

    fn libraries(&self, triple: &str) -> PathBuf {
        self.llvm().join("sysroot/usr/lib").join(triple)
    }

    fn llvm(&self) -> PathBuf {
        self.root.join("toolchains/llvm/prebuilt").join(HOST_TAG)
    }
}

fn subfolders(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_whole_ndk_is_chosen_by_number_and_not_by_spelling() {
        let sdk = tempfile::tempdir().unwrap();
        for version in ["9.0.1", "27.2.9", "27.10.1"] {
            let bin = format!("ndk/{version}/toolchains/llvm/prebuilt/{HOST_TAG}/bin");
            fs::create_dir_all(sdk.path().join(bin)).unwrap();
        }
        fs::create_dir_all(sdk.path().join("ndk/28.0.0/.installer")).unwrap();
        let sdks = [sdk.path().join("absent"), sdk.path().into()];
        assert_eq!(Ndk::newest_in(&sdks).unwrap().root, sdk.path().join("ndk/27.10.1"));
    }
}
