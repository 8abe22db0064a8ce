//! Builds in the engine.toml of every engine's crate, so that no list of engines is kept by hand.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let mut rows = Vec::new();
    for entry in fs::read_dir("..")? {
        let folder = entry?.file_name().to_string_lossy().into_owned();
        if let Some(name) = folder.strip_prefix("engine-") {
            // Relative to this package, as a build folder can outlive the checkout.
            let path =
                format!("concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/../{folder}/engine.toml\")");
            rows.push(format!("({name:?}, include_str!({path})),"));
        }
    }
    rows.sort();
    // A new crate changes this.
    println!("cargo::rerun-if-changed=../../Cargo.lock");
    let out = env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?;
    fs::write(Path::new(&out).join("engines.rs"), format!("&[{}]", rows.concat()))
}
