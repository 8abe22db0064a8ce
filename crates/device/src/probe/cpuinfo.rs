//! Reads `/proc/cpuinfo`.

/// The features that decide which kernels an engine can use, oldest first.
const VECTOR_FEATURES: &str = "neon asimd asimdrdm asimdhp asimddp asimdfhm i8mm bf16 sve sve2 sme sme2 \
    ssse3 sse4_2 avx f16c fma avx2 avx_vnni avx_vnni_int8 avx512f avx512bw avx512cd avx512dq \
    avx512vl avx512vbmi avx512_vbmi2 avx512_vnni avx512_bf16 avx512_fp16 amx_int8 amx_bf16";

#[derive(Debug, PartialEq)]
pub(crate) struct CpuInfo {
    /// The cores that are online.
    pub cores: u32,
    /// The vector features that every core has: a thread may land on any of them.
    pub features: Vec<String>,
    /// The chip, on older Arm kernels.
    pub hardware: Option<String>,
    pub model_name: Option<String>,
}

impl CpuInfo {
    pub(crate) fn parse(text: &str) -> Self {
        let lists: Vec<_> = values(text, "Features").chain(values(text, "flags")).collect();
        let everywhere = |feature: &&str| {
            let has = |list: &&str| list.split_whitespace().any(|word| word == *feature);
            !lists.is_empty() && lists.iter().all(has)
        };
        let cores = values(text, "processor").filter(|id| id.parse::<u32>().is_ok()).count();
        let first = |key| values(text, key).find(|value| !value.is_empty()).map(str::to_owned);
        Self {
            cores: u32::try_from(cores).unwrap_or(u32::MAX),
            features: VECTOR_FEATURES.split(' ').filter(everywhere).map(str::to_owned).collect(),
            hardware: first("Hardware"),
            model_name: first("model name"),
        }
    }
}

fn values<'a>(text: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    let pairs = text.lines().filter_map(|line| line.split_once(':'));
    pairs.filter(move |(name, _)| name.trim() == key).map(|(_, value)| value.trim())
}

#[cfg(test)]
mod tests {
    use pocketbench_testkit::{damaged, seeded};
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn only_numbered_cores_and_features_that_all_of_them_have_count() {
        let info = CpuInfo::parse(
            "Processor\t: AArch64 Processor rev 2 (aarch64)\r\n\
             processor\t: 0\r\nFeatures\t: fp asimd aes asimdhp asimddp svei8mm\r\n\r\n\
             processor       : 4\r\nFeatures        : fp asimd aes asimddp svei8mm\r\n\r\n\
             Hardware\t: Acme Z9\r\n",
        );
        assert_eq!((info.cores, info.hardware.as_deref()), (2, Some("Acme Z9")));
        assert_eq!(info.features, ["asimd", "asimddp"]);

        for (dump, cores, features) in [
            (include_str!("../../tests/dumps/cpuinfo-armv8.txt"), 4, "asimd"),
            (
                include_str!("../../tests/dumps/cpuinfo-armv9.txt"),
                3,
                "asimd asimdrdm asimdhp asimddp asimdfhm i8mm sve sve2",
            ),
        ] {
            let info = CpuInfo::parse(dump);
            assert_eq!((info.cores, info.features.join(" ").as_str()), (cores, features));
        }
    }

    #[test]
    fn x86_flags_are_features_and_virtualisation_flags_are_not() {
        let info = CpuInfo::parse(
            "processor : 0\nmodel name : Acme: 9\nflags : fpu avx2 avx\nvmx flags : ept\n",
        );
        assert_eq!(info.features, ["avx", "avx2"]);
        assert_eq!(info.model_name.as_deref(), Some("Acme: 9"));
        assert!(CpuInfo::parse("").features.is_empty());
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn other_lines_change_nothing(noise in "([A-E][ -~é]{0,20}\r?\n){0,5}") {
            let clean = "processor: 0\nFeatures: asimd i8mm\n";
            prop_assert_eq!(CpuInfo::parse(&format!("{noise}{clean}{noise}")), CpuInfo::parse(clean));
        }

        #[test]
        fn damage_invents_no_feature_and_no_core(text in damaged(
            "processor: 0\nFeatures: asimd i8mm\n\nprocessor: 1\nFeatures: asimd sve2\nHardware: Z9\n"
        )) {
            let info = CpuInfo::parse(&text);
            prop_assert!(info.features.iter().all(|feature| text.contains(feature)));
            prop_assert!(info.cores as usize <= text.matches("processor").count());
        }
    }
}
