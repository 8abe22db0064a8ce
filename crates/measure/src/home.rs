use std::path::{Path, PathBuf, is_separator};

use anyhow::{Context, Result};

/// The folder for prepared models and other caches.
pub fn find() -> Result<PathBuf> {
    let chosen = std::env::var_os("POCKETBENCH_HOME").filter(|path| !path.is_empty());
    let home = chosen
        .map(|path| expand(path.as_ref()))
        .or_else(|| Some(dirs::cache_dir()?.join("pocketbench")))
        .context("this user has no cache folder: set POCKETBENCH_HOME to a folder for models")?;
    Ok(std::path::absolute(home)?)
}

/// `path`, with the user's own folder in place of a `~` that is its first name.
pub fn expand(path: &Path) -> PathBuf {
    let rest = path.to_str().and_then(|path| path.strip_prefix('~'));
    let rest = rest.filter(|rest| rest.is_empty() || rest.starts_with(is_separator));
    let Some((rest, home)) = rest.and_then(|rest| Some((rest, dirs::home_dir()?))) else {
        return path.into();
    };
    let mut expanded = home.into_os_string();
    expanded.push(rest);
    expanded.into()
}
