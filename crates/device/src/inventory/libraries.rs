//! The GPU and NPU libraries that a device's vendor ships.

use serde::Serialize;

const FOLDERS: &str = "/vendor/lib64 /vendor/lib64/hw /vendor/lib64/egl /odm/lib64 /system_ext/lib64 \
    /system/lib64";

/// The interface, whether it is an NPU's, and how its files' names begin. Android's own
/// `libvulkan.so` is only a loader, and is there with or without a driver.
const KNOWN: [(&str, bool, &[&str]); 7] = [
    ("vulkan", false, &["vulkan."]),
    ("opencl", false, &["libOpenCL.", "libOpenCL-pixel."]),
    ("hexagon", true, &["libcdsprpc."]),
    ("qnn", true, &["libQnnHtp.", "libQnnSystem."]),
    ("neuron", true, &["libneuronusdk_adapter", "libneuron_adapter", "libneuron_runtime"]),
    ("edgetpu", true, &["libedgetpu"]),
    ("enn", true, &["libenn_public_api", "libeden_nn"]),
];

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct DriverLibrary {
    /// `vulkan`, `opencl`, `hexagon`, `qnn`, `neuron`, `edgetpu` or `enn`.
    pub name: &'static str,
    /// If not, it is a GPU's.
    pub npu: bool,
    /// The first of its files that was found.
    pub path: String,
}

/// A pattern's matches come from the folder's listing, which the shell user may read even where it
/// may not look at the files. A pattern that matches nothing is printed as it is.
pub(super) fn script() -> String {
    let starts = KNOWN.iter().flat_map(|(.., starts)| *starts);
    let patterns = starts.map(|start| format!("$pb_each/{start}*so")).collect::<Vec<_>>().join(" ");
    format!("echo; echo '@@ libraries'; for pb_each in {FOLDERS}; do echo {patterns}; done")
}

pub(super) fn parse(output: &str) -> Vec<DriverLibrary> {
    let found = |(name, npu, starts): (&'static str, bool, &[&str])| {
        let mut paths = output.split_whitespace().filter(|path| !path.contains('*'));
        let is_known = |file: &str| starts.iter().any(|start| file.starts_with(start));
        let path = paths.find(|path| path.rsplit('/').next().is_some_and(is_known))?;
        Some(DriverLibrary { name, npu, path: path.into() })
    };
    KNOWN.into_iter().filter_map(found).collect()
}

#[cfg(test)]
mod tests {
    use pocketbench_testkit::{damaged, seeded};
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn each_interface_is_named_once_and_unmatched_patterns_are_not_files() {
        let found = parse(
            "/v/vulkan.*so /v/libedgetpu_a.so /v/libedgetpu_b.so /v/libcdsprpc.*so\n\
             /s/libvulkan.so /v/hw/vulkan.mali.so",
        );
        let found: Vec<_> = found
            .iter()
            .map(|library| (library.name, library.npu, library.path.as_str()))
            .collect();
        let expected =
            [("vulkan", false, "/v/hw/vulkan.mali.so"), ("edgetpu", true, "/v/libedgetpu_a.so")];
        assert_eq!(found, expected);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn damaged_output_names_no_pattern_and_no_interface_twice(
            output in damaged("/v/vulkan.*so /v/libOpenCL.so /v/libedgetpu_a.so\n/v/hw/vulkan.mali.so"),
        ) {
            let found = parse(&output);
            prop_assert!(found.iter().all(|library| output.contains(&library.path) && !library.path.contains('*')));
            prop_assert!(found.windows(2).all(|pair| pair[0].name != pair[1].name));
        }
    }
}
