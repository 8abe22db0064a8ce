//! Which CPU module to load, in a build that has one for each instruction set.

use pocketbench_protocol::Failure;

pub(crate) struct Variant {
    pub name: String,
    /// ggml's rank for it on this CPU: higher is better, and 0 means that it can't run.
    pub score: i32,
    pub has_sve: bool,
}

/// The best of the variants that `forced` names, or else the best without SVE, which ggml ranks first
/// although its attention for prompts is then a scalar loop.
///
/// KleidiAI picks its kernels from the CPU's features whichever module holds it, so with it a lower
/// variant would be timed with the higher one's matrix code.
pub(crate) fn choose<'a>(
    variants: &'a [Variant],
    forced: Option<&str>,
    kleidiai: bool,
) -> Result<&'a str, Failure> {
    let best_of = |wanted: &dyn Fn(&Variant) -> bool| {
        let usable = variants.iter().filter(|variant| variant.score > 0 && wanted(variant));
        usable.max_by_key(|variant| variant.score)
    };
    let best = best_of(&|variant| !variant.has_sve).ok_or_else(|| {
        Failure::failed("no libggml-cpu module beside the runner suits this CPU: build it again")
    })?;
    let Some(forced) = forced else { return Ok(&best.name) };

    let is_forced = |variant: &Variant| is_called(&variant.name, forced);
    let refusal = match best_of(&is_forced) {
        Some(chosen) if chosen.score >= best.score || !kleidiai => return Ok(&chosen.name),
        Some(_) => format!(
            "KleidiAI would use this CPU's best instructions in the CPU variant '{forced}' too: \
             build the runner without --kleidiai"
        ),
        None if variants.iter().any(is_forced) => {
            let best = &best.name;
            format!("this CPU can't run the CPU variant '{forced}': choose {best} or a lower one")
        }
        None => {
            let names: Vec<_> = variants.iter().map(|variant| variant.name.as_str()).collect();
            format!("there is no CPU variant '{forced}': choose from {}", names.join(", "))
        }
    };
    Err(Failure::unsupported(refusal))
}

/// The two best of the others that can be forced. Those further down lack what makes the rest fast.
pub(crate) fn rivals(variants: &[Variant], chosen: &str, kleidiai: bool) -> Vec<String> {
    let can_be_forced =
        |name| choose(variants, Some(name), kleidiai).is_ok_and(|own| own != chosen);
    let mut others = Vec::from_iter(variants.iter().filter(|other| can_be_forced(&other.name)));
    others.sort_by_key(|variant| -variant.score);
    others.into_iter().take(2).map(|variant| variant.name.clone()).collect()
}

/// `android_armv8.2_2` also answers to `armv8.2_2`, `android_armv8.2` and `armv8.2`.
fn is_called(name: &str, wanted: &str) -> bool {
    let family = name.rsplit_once('_').map_or(name, |(family, _)| family);
    let spellings = [name, family]
        .into_iter()
        .flat_map(|spelling| [spelling, spelling.trim_start_matches("android_")]);
    spellings.into_iter().any(|spelling| spelling.eq_ignore_ascii_case(wanted))
}

#[cfg(test)]
mod tests {
    use pocketbench_protocol::FailureKind;

    use super::*;

    fn variant(name: &str, score: i32) -> Variant {
        Variant { name: name.into(), score, has_sve: name.contains("armv9") }
    }

    /// On a CPU with the dot product and no i8mm.
    fn chosen(forced: Option<&str>, kleidiai: bool) -> Result<String, Failure> {
        let variants = [("8.0_1", 1), ("8.2_1", 3), ("8.2_2", 7), ("8.6_1", 0)]
            .map(|(version, score)| variant(&format!("android_armv{version}"), score));
        choose(&variants, forced, kleidiai).map(String::from)
    }

    fn refusal(forced: &str, kleidiai: bool) -> String {
        let failure = chosen(Some(forced), kleidiai).unwrap_err();
        assert_eq!(failure.kind, FailureKind::Unsupported);
        failure.message
    }

    #[test]
    fn the_best_variant_that_has_the_name_and_can_run_is_chosen() {
        for (forced, expected) in [
            (None, "android_armv8.2_2"),
            (Some("ARMv8.2"), "android_armv8.2_2"),
            (Some("armv8.2_1"), "android_armv8.2_1"),
            (Some("android_armv8.2_1"), "android_armv8.2_1"),
            (Some("armv8.0"), "android_armv8.0_1"),
        ] {
            assert_eq!(chosen(forced, false).unwrap(), expected);
        }
        let x86 = [variant("x64", 1), variant("haswell", 64)];
        assert_eq!(choose(&x86, Some("x64"), false).unwrap(), "x64");
    }

    #[test]
    fn a_variant_with_sve_is_used_only_when_it_is_asked_for() {
        let variants = [variant("android_armv8.6_1", 23), variant("android_armv9.0_1", 55)];
        for kleidiai in [false, true] {
            assert_eq!(choose(&variants, None, kleidiai).unwrap(), "android_armv8.6_1");
            assert_eq!(choose(&variants, Some("armv9.0"), kleidiai).unwrap(), "android_armv9.0_1");
        }
    }

    #[test]
    fn the_rivals_are_the_two_best_others_that_can_run() {
        let variants = [("8.0_1", 1), ("8.2_2", 7), ("8.6_1", 23), ("9.0_1", 55), ("9.2_1", 0)]
            .map(|(version, score)| variant(&format!("armv{version}"), score));
        assert_eq!(rivals(&variants, "armv8.6_1", false), ["armv9.0_1", "armv8.2_2"]);
        assert_eq!(rivals(&variants, "armv8.6_1", true), ["armv9.0_1"]);
    }

    #[test]
    fn a_variant_beyond_the_cpu_is_refused_with_the_best_that_is_not() {
        assert!(refusal("armv8.6", false).contains("can't run"));
        assert!(refusal("armv8.6", false).contains("choose android_armv8.2_2"));
    }

    #[test]
    fn part_of_a_name_is_unknown_and_the_names_are_listed() {
        for forced in ["armv8", "android", "8.2", "fast"] {
            assert!(refusal(forced, false).contains("from android_armv8.0_1, android_armv8.2_1"));
        }
    }

    #[test]
    fn kleidiai_allows_no_variant_below_the_one_that_would_be_chosen() {
        assert_eq!(chosen(Some("armv8.2"), true).unwrap(), "android_armv8.2_2");
        assert!(refusal("armv8.0", true).contains("without --kleidiai"));
    }

    #[test]
    fn a_runner_with_no_usable_module_has_failed() {
        assert_eq!(choose(&[], Some("armv8.0"), false).unwrap_err().kind, FailureKind::Failed);
    }
}
