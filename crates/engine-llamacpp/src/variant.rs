//! Which CPU module to load, in a build that has one for each instruction set.

use pocketbench_protocol::Failure;

/// ggml's rank for a module on this CPU: higher is better, and 0 means that it can't run.
pub(crate) type Score = i32;

/// The best of the variants that `forced` names, or of all.
///
/// KleidiAI picks its kernels from the CPU's features whichever module holds it, so with it a lower
/// variant would be timed with the higher one's matrix code.
pub(crate) fn choose<'a>(
    variants: &'a [(String, Score)],
    forced: Option<&str>,
    kleidiai: bool,
) -> Result<&'a str, Failure> {
    let best_of = |wanted: &dyn Fn(&str) -> bool| {
        let usable = variants.iter().filter(|(name, score)| *score > 0 && wanted(name));
        usable.max_by_key(|(_, score)| score).map(|(name, _)| name.as_str())
    };
    let best = best_of(&|_| true).ok_or_else(|| {
        Failure::failed("no libggml-cpu module beside the runner suits this CPU: build it again")
    })?;
    let Some(forced) = forced else { return Ok(best) };

    let refusal = match best_of(&|name| is_called(name, forced)) {
        Some(chosen) if chosen == best || !kleidiai => return Ok(chosen),
        Some(_) => format!(
            "KleidiAI would use this CPU's best instructions in the CPU variant '{forced}' too: \
             build the runner without --kleidiai"
        ),
        None if variants.iter().any(|(name, _)| is_called(name, forced)) => {
            format!("this CPU can't run the CPU variant '{forced}': choose {best} or a lower one")
        }
        None => {
            let names: Vec<_> = variants.iter().map(|(name, _)| name.as_str()).collect();
            format!("there is no CPU variant '{forced}': choose from {}", names.join(", "))
        }
    };
    Err(Failure::unsupported(refusal))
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

    /// On a CPU with the dot product and no i8mm.
    fn chosen(forced: Option<&str>, kleidiai: bool) -> Result<String, Failure> {
        let variants = [("8.0_1", 1), ("8.2_1", 3), ("8.2_2", 7), ("8.6_1", 0)]
            .map(|(version, score)| (format!("android_armv{version}"), score));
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
        let x86 = [("x64".into(), 1), ("haswell".into(), 64)];
        assert_eq!(choose(&x86, Some("x64"), false).unwrap(), "x64");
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
    fn kleidiai_allows_only_the_variant_that_would_be_chosen_anyway() {
        assert_eq!(chosen(Some("armv8.2"), true).unwrap(), "android_armv8.2_2");
        assert!(refusal("armv8.0", true).contains("without --kleidiai"));
    }

    #[test]
    fn a_runner_with_no_usable_module_has_failed() {
        assert_eq!(choose(&[], Some("armv8.0"), false).unwrap_err().kind, FailureKind::Failed);
    }
}
