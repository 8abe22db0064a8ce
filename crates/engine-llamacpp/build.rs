//! Passes on what llama.cpp's own build found out.

use std::path::PathBuf;
use std::{env, fs};

fn main() {
    let build = PathBuf::from(env::var_os("DEP_LLAMA_ROOT").unwrap_or_default()).join("build");
    // recipe/vulkan.cmake writes it.
    let shaders = fs::read_to_string(build.join("vulkan-shaders.txt")).unwrap_or_default();
    println!("cargo::rustc-env=VULKAN_SHADERS={shaders}");
    println!("cargo::rustc-env=LLAMA_BUILD={}", build.display());
    println!("cargo::rerun-if-changed=build.rs");
}
