//! What an engine's crate says it takes to build its runner for a backend.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use pocketbench_device::lookup::files_in;
use pocketbench_device::sdk::path_variable;
use pocketbench_device::{hash_parts, lookup, program_file};
use pocketbench_manifest::{Need, Platform, Recipe};
use pocketbench_protocol::Failure;

/// In an engine's crate: files that its build reads.
const FILES: &str = "recipe";

/// What a recipe adds to a build.
#[derive(Debug, Default)]
pub(crate) struct Inputs {
    pub variables: Vec<(String, OsString)>,
    /// Stands for the SDKs and programs that the build is given, if any.
    pub sdks: Option<String>,
    /// Libraries that the phone's maker adds to Android's, and that this build may use.
    pub vendor_libraries: Vec<String>,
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
    Ok(hash_parts(contents.iter().map(Vec::as_slice)))
}

/// Finds all that is needed, or says why `subject` can't be built here.
pub(crate) fn gather(
    recipe: &Recipe,
    subject: &str,
    platform: Platform,
    place: &Path,
) -> Result<Inputs> {
    if !recipe.platforms.is_empty() && !recipe.platforms.contains(&platform) {
        let offered: Vec<_> = recipe.platforms.iter().map(|platform| platform.in_words()).collect();
        let (offered, asked) = (offered.join(" or "), platform.in_words());
        bail!(Failure::unsupported(format!("{subject} is for {offered}, not for {asked}")));
    }
    let lacks = |what: String| Failure::unsupported(format!("{subject} can't be built: {what}"));
    let mut variables: Vec<(String, OsString)> = Vec::new();
    for need in &recipe.needs {
        match need {
            Need::Program { program, variable, remedy } => {
                let bins = variables.iter().map(|(_, sdk)| Path::new(sdk).join("bin"));
                let own = bins.map(|bin| bin.join(program_file(program))).find(|at| at.is_file());
                let path = (own.or_else(|| lookup::on_path(program)))
                    .ok_or_else(|| lacks(format!("{program} is not on PATH: {remedy}")))?;
                variables.extend(variable.clone().zip(Some(path.into())));
            }
            Need::Sdk { variable, folders, files, remedy } => {
                let given = path_variable(variable).map(std::path::absolute).transpose()?;
                let folders = Vec::from_iter(folders.iter().map(|folder| place.join(folder)));
                let folder = find_sdk(variable, given.as_deref(), &folders, files)
                    .map_err(|cause| lacks(format!("{cause}: {remedy}")))?;
                variables.push((variable.clone(), folder.into()));
            }
        }
    }
    let paths = variables.iter().map(|(_, path)| path.as_encoded_bytes());
    let sdks = (!variables.is_empty()).then(|| hash_parts(paths));
    Ok(Inputs { variables, sdks, vendor_libraries: recipe.system_libraries.clone() })
}

/// The declared variables. The crate's files are copied to `copy` first, because CMake keeps
/// their paths, and a build folder can outlive the checkout.
pub(crate) fn variables(
    recipe: &Recipe,
    engine: &Path,
    copy: &Path,
) -> Result<Vec<(String, OsString)>> {
    let digest = mirror(&engine.join(FILES), copy)
        .with_context(|| format!("cannot copy the engine's recipe to {}", copy.display()))?;
    let folder = copy.display().to_string();
    let fill = |value: &str| value.replace("{digest}", &digest).replace("{recipe}", &folder);
    Ok(recipe.variables.iter().map(|(name, value)| (name.clone(), fill(value).into())).collect())
}

#[cfg(test)]
mod tests {
    use pocketbench_manifest::Manifest;

    use super::*;

    #[test]
    fn an_sdk_beside_the_program_and_its_own_compiler_come_first() {
        let manifest = Manifest::parse(
            "[[backend]]\nname = 'gpu'\nneeds = [
             { variable = 'TOY_SDK', folders = ['new', 'old'], files = ['a.h'], remedy = '' },
             { program = 'cargo', variable = 'TOY_COMPILER', remedy = '' }]",
        );
        let (manifest, place) = (manifest.unwrap(), tempfile::tempdir().unwrap());
        let with = |file: &str| {
            let path = place.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "").unwrap();
            gather(&manifest.backends[0], "toy", Platform::Linux, place.path()).unwrap()
        };
        let (old, _) = (with("old/a.h"), with("new/a.h"));
        let new = with(&format!("new/bin/{}", program_file("cargo")));
        assert_eq!(old.variables[1].1, lookup::on_path("cargo").unwrap());
        assert!(Path::new(&new.variables[1].1).starts_with(place.path().join("new/bin")));
        assert_ne!(old.sdks, new.sdks);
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
}
