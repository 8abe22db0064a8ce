//! Records the commit.

use std::path::Path;
use std::process::Command;

fn main() {
    // Relative to this package, as a build folder can outlive the checkout.
    let commit =
        commit(Path::new("../..")).map(|commit| format!(" ({commit})")).unwrap_or_default();
    println!("cargo::rustc-env=POCKETBENCH_VERSION={}{commit}", env!("CARGO_PKG_VERSION"));
    watch(Path::new("build.rs"));
}

fn watch(path: &Path) {
    println!("cargo::rerun-if-changed={}", path.display());
}

/// `None` outside a clone, so that a copy inside another repository doesn't take that one's commit.
fn commit(root: &Path) -> Option<String> {
    let git = |arguments: &[&str]| {
        let output = Command::new("git").args(arguments).current_dir(root).output().ok()?;
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
    };
    root.join(".git").exists().then_some(())?;
    // Cargo builds again every time for a watched file that is missing.
    let moved_by_commits = ["HEAD", "logs/HEAD"].into_iter();
    let paths = moved_by_commits.filter_map(|name| git(&["rev-parse", "--git-path", name]));
    paths.map(|path| root.join(path)).filter(|path| path.exists()).for_each(|path| watch(&path));
    git(&["rev-parse", "--short=10", "HEAD"])
}
