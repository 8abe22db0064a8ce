//! Builds of llama.cpp that are known to be well below its best.

/// The shaders that multiply fastest on phones' GPUs, and ggml's name for having compiled them.
const FAST_SHADERS: [(&str, &str); 2] = [
    ("integer dot product", "GGML_VULKAN_INTEGER_DOT_GLSLC_SUPPORT"),
    ("cooperative matrix", "GGML_VULKAN_COOPMAT_GLSLC_SUPPORT"),
];

/// For a runner whose CPU backend has these `kernels`.
pub(crate) fn causes(kernels: &[String], on_cpu: bool) -> Vec<String> {
    let sve = (on_cpu && kernels.iter().any(|kernel| kernel == "sve"))
        .then(|| "with SVE, llama.cpp's flash attention reads prompts in a scalar loop".into());
    let shaders = missing_shaders(env!("VULKAN_SHADERS")).filter(|_| cfg!(feature = "vulkan"));
    sve.into_iter().chain(shaders).collect()
}

/// `compiled` is a CMake list of definitions.
fn missing_shaders(compiled: &str) -> Option<String> {
    let missing =
        FAST_SHADERS.iter().filter(|(_, flag)| !compiled.split(';').any(|on| on == *flag));
    let missing = Vec::from_iter(missing.map(|(name, _)| *name)).join(" or ");
    (!missing.is_empty())
        .then(|| format!("it was built with an old glslc, and has no {missing} shaders"))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn each_shader_that_was_left_out_is_named() {
        let [(_, dot), (_, matrix)] = FAST_SHADERS;
        assert_eq!(missing_shaders(&format!("A;{matrix};{dot}")), None);
        assert!(missing_shaders(dot).unwrap().ends_with("no cooperative matrix shaders"));
        assert!(missing_shaders("A").unwrap().contains("integer dot product or cooperative"));
    }

    #[test]
    fn sve_is_slow_only_where_the_cpu_does_the_work() {
        let slow = |kernel: &str, on_cpu| causes(&[kernel.into()], on_cpu).concat().contains("SVE");
        assert_eq!(
            [slow("sve", true), slow("sve", false), slow("neon", true)],
            [true, false, false]
        );
    }

    /// If this fails after an upgrade, SVE may deserve its place in `auto` again.
    #[test]
    fn the_pinned_source_still_has_what_is_said_of_it_here() {
        let cache = fs::read_to_string(concat!(env!("LLAMA_BUILD"), "/CMakeCache.txt")).unwrap();
        let home =
            cache.lines().find_map(|line| line.strip_prefix("CMAKE_HOME_DIRECTORY:INTERNAL="));
        let source =
            |file| fs::read_to_string(format!("{}/ggml/src/{file}", home.unwrap())).unwrap();
        let gemm = source("ggml-cpu/simd-gemm.h");
        assert!(
            gemm.contains("&& !defined(__ARM_FEATURE_SVE)") && gemm.contains("#else // scalar")
        );
        let vulkan = source("ggml-vulkan/CMakeLists.txt");
        assert!(FAST_SHADERS.iter().all(|(_, flag)| vulkan.contains(flag)));
    }
}
