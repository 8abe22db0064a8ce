//! What an engine's crate says it takes to build its runner for a backend.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use pocketbench_protocol::{Backend, Failure};
use serde::Deserialize;

use super::declarations;
use crate::identity::short_hash;
use crate::lookup::{self, files_in};
use crate::sdk::path_variable;

/// In an engine's crate.
const DECLARATIONS: &str = "backends.toml";

/// In an engine's crate: files that its build reads.
const FILES: &str = "recipe";

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Recipe {
    /// Empty if it can be built for all.
    platforms: Vec<Platform>,
    needs: Vec<Need>,
    variables: BTreeMap<String, String>,
    /// Libraries that the phone's maker supplies, beyond Android's public ones.
    pub system_libraries: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Platform {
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
enum Need {
    Program {
        program: String,
        remedy: String,
    },
    /// The folder in `variable`, or else the first of `folders`, that holds all of `files`. The
    /// build is given it in `variable`.
    Sdk {
        variable: String,
        #[serde(default)]
        folders: Vec<PathBuf>,
        files: Vec<String>,
        remedy: String,
    },
}

/// What a recipe adds to a build's environment.
#[derive(Debug, Default)]
pub(super) struct Inputs {
    pub variables: Vec<(String, OsString)>,
    /// Stands for the SDKs that the user has named, if any.
    pub sdks: Option<String>,
}

impl Platform {
    fn in_words(self) -> &'static str {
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

impl Recipe {
    /// A backend that the crate in `engine` says nothing of needs only its feature.
    pub(super) fn read(engine: &Path, backend: &Backend) -> Result<Self> {
        let recipes = declarations::read(&engine.join(DECLARATIONS), parse)?;
        Ok(recipes.and_then(|mut recipes| recipes.remove(backend)).unwrap_or_default())
    }

    /// Finds all that is needed, or says why `subject` can't be built here.
    pub(super) fn gather(&self, subject: &str, platform: Platform) -> Result<Inputs> {
        if !self.platforms.is_empty() && !self.platforms.contains(&platform) {
            let offered: Vec<_> = self.platforms.iter().map(|it| it.in_words()).collect();
            let (offered, asked) = (offered.join(" or "), platform.in_words());
            bail!(Failure::unsupported(format!("{subject} is for {offered}, not for {asked}")));
        }
        let lacks =
            |what: String| Failure::unsupported(format!("{subject} can't be built: {what}"));
        let (mut variables, mut named) = (Vec::new(), Vec::new());
        for need in &self.needs {
            match need {
                Need::Program { program, remedy } => {
                    lookup::on_path(program)
                        .ok_or_else(|| lacks(format!("{program} is not on PATH: {remedy}")))?;
                }
                Need::Sdk { variable, folders, files, remedy } => {
                    let given = path_variable(variable).map(std::path::absolute).transpose()?;
                    let folder = find_sdk(variable, given.as_deref(), folders, files)
                        .map_err(|cause| lacks(format!("{cause}: {remedy}")))?;
                    named.extend(given);
                    variables.push((variable.clone(), folder.into()));
                }
            }
        }
        let paths = named.iter().map(|folder| folder.as_os_str().as_encoded_bytes());
        Ok(Inputs { variables, sdks: (!named.is_empty()).then(|| short_hash(paths)) })
    }

    /// The declared variables. The crate's files are copied to `copy` first, because CMake keeps
    /// their paths, and a build folder can outlive the checkout.
    pub(super) fn variables(&self, engine: &Path, copy: &Path) -> Result<Vec<(String, OsString)>> {
        let digest = mirror(&engine.join(FILES), copy)
            .with_context(|| format!("cannot copy the engine's recipe to {}", copy.display()))?;
        let folder = copy.display().to_string();
        let fill = |value: &str| value.replace("{digest}", &digest).replace("{recipe}", &folder);
        Ok(self.variables.iter().map(|(name, value)| (name.clone(), fill(value).into())).collect())
    }
}

fn parse(text: &str) -> Result<BTreeMap<Backend, Recipe>> {
    Ok(toml::from_str(text)?)
}

fn find_sdk(
    variable: &str,
    given: Option<&Path>,
    folders: &[PathBuf],
    files: &[String],
) -> Result<PathBuf, String> {
    let lacking = |folder: &Path| files.iter().find(|file| !folder.join(file).is_file());
    // Taking another SDK than the one that the user named would hide their mistake.
    if let Some(folder) = given {
        return lacking(folder).map_or(Ok(folder.into()), |file| {
            Err(format!("{variable} names a folder that has no {file}"))
        });
    }
    folders.iter().find(|folder| lacking(folder).is_none()).cloned().ok_or_else(|| {
        match folders.first().and_then(|folder| lacking(folder)) {
            Some(file) => format!("{file} is not installed, and {variable} is not set"),
            None => format!("{variable} is not set"),
        }
    })
}

/// Returns a hash of the files. One that is unchanged keeps its date, so nothing is compiled again.
fn mirror(source: &Path, copy: &Path) -> Result<String> {
    let mut contents = Vec::new();
    for path in if source.is_dir() { files_in(source)? } else { Vec::new() } {
        let (bytes, to) = (fs::read(&path)?, copy.join(path.file_name().unwrap_or_default()));
        if fs::read(&to).ok().as_ref() != Some(&bytes) {
            fs::create_dir_all(copy)?;
            fs::write(to, &bytes)?;
        }
        contents.push(bytes);
    }
    Ok(short_hash(contents.iter().map(Vec::as_slice)))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::fixtures::{damaged, seeded};

    #[test]
    fn every_engine_in_the_checkout_declares_its_backends_properly() {
        let crates = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/..")).unwrap().flatten();
        let texts = crates.filter_map(|it| fs::read_to_string(it.path().join(DECLARATIONS)).ok());
        assert!(texts.map(|text| parse(&text).unwrap().len()).sum::<usize>() > 0);
    }

    #[test]
    fn a_file_from_windows_is_read_and_a_misspelling_is_refused() {
        let text =
            "\u{feff}[npu]\r\nplatforms = ['macos']\r\nneeds = [{ program = 'x', remedy = 'y' }]";
        assert_eq!(parse(text).unwrap().len(), 1);
        for word in ["platforms", "macos", "remedy"] {
            assert!(parse(&text.replace(word, "other")).is_err(), "{word}");
        }
    }

    #[test]
    fn the_users_sdk_is_never_replaced_by_a_usual_one() {
        let root = tempfile::tempdir().unwrap();
        fs::write(root.path().join("a.h"), "").unwrap();
        let (folders, files) = (["/absent".into(), root.path().to_owned()], ["a.h".to_owned()]);
        assert_eq!(find_sdk("SDK", None, &folders, &files).unwrap(), root.path());
        let refusal = find_sdk("SDK", Some(Path::new("/absent")), &folders, &files).unwrap_err();
        assert_eq!(refusal, "SDK names a folder that has no a.h");
        assert_eq!(find_sdk("SDK", None, &[], &files).unwrap_err(), "SDK is not set");
    }

    #[test]
    fn deep_nesting_is_refused() {
        for text in [format!("npu = {}", "[".repeat(20_000)), format!("[{}a]", "a.".repeat(20_000))]
        {
            assert!(parse(&text).unwrap_err().to_string().contains("recurs"));
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn damaged_recipes_are_refused_or_name_only_backends_that_are_there(text in damaged(
            "[npu]\nplatforms = ['linux']\nvariables = { A = '1' }\n\
             needs = [{ variable = 'SDK', files = ['a.h'], remedy = 'get v2' }]\n"
        )) {
            let backends = parse(&text).unwrap_or_default().into_keys();
            let text = text.to_lowercase();
            prop_assert!(backends.into_iter().all(|backend| text.contains(backend.as_str())));
        }
    }
}
