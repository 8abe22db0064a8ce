//! Where the Android SDK usually is.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result};

/// A variable's value as a path. Profiles and CI files often set variables to nothing.
pub fn path_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// The folders that may hold an SDK, the user's own choice first.
pub fn folders() -> Vec<PathBuf> {
    let mut folders: Vec<_> =
        ["ANDROID_HOME", "ANDROID_SDK_ROOT"].into_iter().filter_map(path_variable).collect();
    folders.extend(path_variable("LOCALAPPDATA").map(|folder| folder.join("Android").join("Sdk")));
    if let Some(home) = env::home_dir() {
        folders.extend(["Android/Sdk", "Library/Android/sdk"].map(|folder| home.join(folder)));
    }
    folders.extend(
        [
            "/usr/lib/android-sdk",
            "/opt/android-sdk",
            "/opt/homebrew/share/android-commandlinetools",
            "/usr/local/share/android-commandlinetools",
        ]
        .map(PathBuf::from),
    );
    folders
}

/// Android 13.
const DEFAULT_API_LEVEL: u32 = 33;

/// The one that runners are built for.
pub fn api_level() -> Result<u32> {
    let text = env::var("ANDROID_API_LEVEL").unwrap_or_default();
    if text.trim().is_empty() {
        return Ok(DEFAULT_API_LEVEL);
    }
    text.trim().parse().ok().with_context(|| {
        format!("ANDROID_API_LEVEL is {text:?}: set it to a number, such as {DEFAULT_API_LEVEL}")
    })
}
