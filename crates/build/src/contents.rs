//! Which files make up a runner for another target, and whether Android would load them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use pocketbench_device::lookup::files_in;

use crate::cargo::Built;
use crate::elf::Elf;
use crate::toolchain::PAGE_BYTES;

/// In a build script's OUT_DIR: libraries that the runner opens by itself, so nothing names them.
const MODULES: &str = "backends";

#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Built,
    /// One of the compiler's own libraries.
    Toolchain,
    Prebuilt,
}

pub(crate) struct File {
    pub path: PathBuf,
    origin: Origin,
    /// `None` if it is not for the CPU.
    elf: Option<Elf>,
}

impl File {
    /// A publisher's library stays as it was published, and a DSP's as its own tools made it.
    pub(crate) fn may_be_stripped(&self) -> bool {
        self.origin != Origin::Prebuilt && self.elf.is_some()
    }
}

/// By the names that they have side by side.
pub(crate) struct Contents(pub BTreeMap<String, File>);

impl Contents {
    /// The executable, its modules, `prebuilt`, and all that they need. A library that is in neither
    /// the build nor `runtime_folders` is left to the device.
    pub(crate) fn gather(
        built: &Built,
        prebuilt: &[PathBuf],
        runtime_folders: &[PathBuf],
    ) -> Result<Self> {
        let mut pending = vec![(built.executable.clone(), Origin::Built)];
        let mut folders = Vec::new();
        for out_dir in &built.out_dirs {
            let mut modules = files_in(&out_dir.join(MODULES)).unwrap_or_default();
            modules.retain(|path| path.extension() == Some("so".as_ref()));
            pending.extend(modules.into_iter().map(|path| (path, Origin::Built)));
            let own = [out_dir.join("lib"), out_dir.join("lib64"), out_dir.clone()];
            folders.extend(own.map(|folder| (folder, Origin::Built)));
        }
        folders.extend(runtime_folders.iter().map(|folder| (folder.clone(), Origin::Toolchain)));
        pending.extend(prebuilt.iter().map(|path| (path.clone(), Origin::Prebuilt)));

        let mut files = BTreeMap::new();
        while let Some((path, origin)) = pending.pop() {
            let name = path.file_name().unwrap_or_default().display().to_string();
            if files.contains_key(&name) {
                continue;
            }
            let elf = Elf::read(&path)?;
            for needed in elf.iter().flat_map(|elf| &elf.needed) {
                let mut places = folders.iter().map(|(at, origin)| (at.join(needed), *origin));
                pending.extend(places.find(|(path, _)| path.is_file()));
            }
            files.insert(name, File { path, origin, elf });
        }
        Ok(Self(files))
    }

    /// Refuses what the build got wrong, and returns warnings about what it only copied. `system`
    /// holds a stub of each library that Android offers to programs, and `vendor` names others.
    pub(crate) fn check_for_android(
        &self,
        system: &Path,
        vendor: &[String],
    ) -> Result<Vec<String>> {
        let mut warnings = Vec::new();
        for (name, File { origin, elf, .. }) in &self.0 {
            let Some(elf) = elf else { continue };
            for needed in &elf.needed {
                // A library with no SONAME is named by its path on this machine.
                let is_public = !needed.contains('/') && system.join(needed).is_file();
                ensure!(
                    self.0.contains_key(needed) || is_public || vendor.contains(needed),
                    "{name} needs {needed}, which is not in the build, in the NDK or among Android's \
                     public libraries: link it statically, or declare it in the engine's engine.toml"
                );
            }
            if elf.alignment >= PAGE_BYTES {
                continue;
            }
            let fault = format!(
                "{name} is aligned to {} bytes, so a phone with 16 KB pages can't load it",
                elf.alignment
            );
            warnings.push(match origin {
                Origin::Built => bail!("{fault}: link it with -Wl,-z,max-page-size={PAGE_BYTES}"),
                Origin::Toolchain => format!("{fault}: for such a phone, use a newer NDK"),
                Origin::Prebuilt => format!("{fault}: for such a phone, pin a newer release of it"),
            });
        }
        Ok(warnings)
    }
}

#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests {
    use std::fs;
    use std::process::Command;

    use tempfile::TempDir;

    use super::*;

    /// A build whose every file is aligned and has what it needs.
    struct Sample(TempDir);

    impl Sample {
        fn new() -> Self {
            let sample = Self(TempDir::new().unwrap());
            sample.link("system/liblog.so", PAGE_BYTES, &[]);
            sample.link("ndk/libc++_shared.so", PAGE_BYTES, &["system/liblog.so"]);
            sample.link("ndk/libomp.so", PAGE_BYTES, &[]);
            sample.link("out/lib/libbase.so", PAGE_BYTES, &[]);
            sample.link("out/backends/libfast.so", PAGE_BYTES, &["out/lib/libbase.so"]);
            sample.link("libvendor.so", 4 * PAGE_BYTES, &["ndk/libc++_shared.so"]);
            sample.link("runner", PAGE_BYTES, &["system/liblog.so"]);
            sample
        }

        fn path(&self, name: &str) -> PathBuf {
            self.0.path().join(name)
        }

        fn link(&self, name: &str, page: u64, needs: &[&str]) {
            let path = self.path(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            let soname = path.file_name().unwrap().display();
            let mut cc = Command::new("cc");
            cc.arg(format!("-Wl,--no-as-needed,-z,max-page-size={page},-soname,{soname}"));
            cc.args(needs).args(["-shared", "-nostdlib", "-xc", "/dev/null", "-o", name]);
            assert!(cc.current_dir(self.0.path()).status().unwrap().success());
        }

        fn contents(&self) -> Result<Contents> {
            let built = Built { executable: self.path("runner"), out_dirs: vec![self.path("out")] };
            Contents::gather(&built, &[self.path("libvendor.so")], &[self.path("ndk")])
        }

        fn check(&self) -> Result<Vec<String>, String> {
            let checked = self
                .contents()
                .and_then(|contents| contents.check_for_android(&self.path("system"), &[]));
            checked.map_err(|error| format!("{error:#}"))
        }
    }

    #[test]
    fn what_modules_and_prebuilt_libraries_need_comes_too_and_nothing_else() {
        let sample = Sample::new();
        let names = Vec::from_iter(sample.contents().unwrap().0.into_keys());
        assert_eq!(names.join(" "), "libbase.so libc++_shared.so libfast.so libvendor.so runner");
        assert_eq!(sample.check(), Ok(Vec::new()));
    }

    #[test]
    fn a_file_for_small_pages_is_refused_if_we_built_it() {
        for name in ["runner", "out/backends/libfast.so", "out/lib/libbase.so"] {
            let sample = Sample::new();
            sample.link(name, 4096, &[]);
            let expected = format!("{} is aligned to 4096", name.rsplit('/').next().unwrap());
            assert!(sample.check().unwrap_err().starts_with(&expected), "{name}");
        }
    }

    #[test]
    fn a_file_for_small_pages_is_a_warning_if_we_only_copied_it() {
        let sample = Sample::new();
        sample.link("ndk/libc++_shared.so", 4096, &[]);
        sample.link("libvendor.so", 4096, &["ndk/libc++_shared.so"]);
        let [ndk, vendor] = sample.check().unwrap().try_into().unwrap();
        assert!(ndk.starts_with("libc++_shared.so") && ndk.ends_with("newer NDK"), "{ndk}");
        assert!(vendor.starts_with("libvendor.so") && vendor.contains("16 KB"), "{vendor}");
    }

    #[test]
    fn a_library_that_no_phone_offers_is_refused() {
        for name in ["runner", "libvendor.so"] {
            let sample = Sample::new();
            sample.link("elsewhere/libssl.so", PAGE_BYTES, &[]);
            sample.link(name, PAGE_BYTES, &["elsewhere/libssl.so"]);
            assert!(sample.check().unwrap_err().starts_with(&format!("{name} needs libssl.so")));
        }
    }

    #[test]
    fn a_library_that_is_named_by_its_path_on_this_machine_is_refused() {
        let sample = Sample::new();
        let unnamed = sample.path("libunnamed.so");
        let mut cc = Command::new("cc");
        cc.arg(format!("-Wl,-z,max-page-size={PAGE_BYTES}"));
        cc.args(["-shared", "-nostdlib", "-xc", "/dev/null", "-o"]).arg(&unnamed);
        assert!(cc.status().unwrap().success());
        sample.link("runner", PAGE_BYTES, &[unnamed.to_str().unwrap()]);
        assert!(sample.check().unwrap_err().starts_with("runner needs /"));
    }

    #[test]
    fn a_declared_library_of_the_phones_maker_is_allowed_and_its_stub_stays_behind() {
        let sample = Sample::new();
        sample.link("out/build/libOpenCL.so", PAGE_BYTES, &[]);
        sample.link("out/backends/libfast.so", PAGE_BYTES, &["out/build/libOpenCL.so"]);
        assert!(sample.check().unwrap_err().starts_with("libfast.so needs libOpenCL.so"));
        let (contents, vendor) = (sample.contents().unwrap(), ["libOpenCL.so".to_owned()]);
        assert!(contents.check_for_android(&sample.path("system"), &vendor).unwrap().is_empty());
        assert!(!contents.0.contains_key("libOpenCL.so"));
    }

    #[test]
    fn a_library_for_the_dsp_comes_along_untouched() {
        let sample = Sample::new();
        let mut header = b"\x7fELF\x01\x01\x01".to_vec();
        header.resize(52, 0);
        header[18] = 164;
        fs::write(sample.path("out/backends/libdsp.so"), header).unwrap();
        assert_eq!(sample.check(), Ok(Vec::new()));
        assert!(!sample.contents().unwrap().0["libdsp.so"].may_be_stripped());
    }

    #[test]
    fn a_file_that_is_cut_short_is_named() {
        let sample = Sample::new();
        let whole = fs::read(sample.path("libvendor.so")).unwrap();
        fs::write(sample.path("libvendor.so"), &whole[..100]).unwrap();
        assert!(sample.check().unwrap_err().contains("libvendor.so"));
    }
}
