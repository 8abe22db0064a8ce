//! Where the Android SDK usually is.

use std::env;
use std::path::PathBuf;

/// A variable's value as a path. Profiles and CI files often set variables to nothing.
pub(crate) fn path_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// The folders that may hold an SDK, the user's own choice first.
pub(crate) fn folders() -> Vec<PathBuf> {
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
