//! Tells from file names which projector goes with a model.

use anyhow::{Result, bail};

use crate::gguf::ShardName;

/// For a projector that comes in several, but not in the model's own. Phones lack fast bf16 kernels.
const PRECISIONS: [&str; 4] = ["f16", "q8_0", "bf16", "f32"];

/// Words that say nothing of which model a file belongs to. `ud` and `i1` mark ways to quantise.
const FILLERS: [&str; 6] = ["mmproj", "model", "ggml", "ud", "i1", "pure"];

/// A file's name, taken apart.
struct Name {
    /// The words that name the model: none in `mmproj-F16.gguf`.
    words: Vec<String>,
    precision: Option<String>,
}

pub(crate) fn is_projector_name(file: &str) -> bool {
    base_name(file).to_ascii_lowercase().contains("mmproj")
}

/// The quantisation that a file's name gives, in lower case.
pub(crate) fn precision(file: &str) -> Option<String> {
    Name::parse(file).precision
}

/// The one of `projectors` for `model`, which lies among `models`.
pub(crate) fn pair<'a>(
    model: &str,
    projectors: &'a [String],
    models: &[String],
) -> Result<Option<&'a str>> {
    let model = Name::parse(model);
    let others: Vec<_> = models.iter().map(|file| Name::parse(file)).collect();
    let mut found: Vec<_> = projectors.iter().map(|file| (&**file, Name::parse(file))).collect();
    // One that is named after another model is that model's, even if it would fit this one.
    found.retain(|(_, name)| {
        others.iter().all(|other| name.likeness(other) <= name.likeness(&model))
    });
    keep_least(&mut found, |(_, name)| std::cmp::Reverse(name.likeness(&model)));
    if found.windows(2).all(|pair| pair[0].1.words == pair[1].1.words) {
        keep_least(&mut found, |(_, name)| {
            let place =
                PRECISIONS.iter().position(|&known| name.precision.as_deref() == Some(known));
            (name.precision != model.precision, place.unwrap_or(PRECISIONS.len()))
        });
    }
    let mut files: Vec<_> = found.into_iter().map(|(file, _)| file).collect();
    if files.len() > 1 {
        files.sort_unstable();
        bail!("several projectors could be its own ({}): name one with --mmproj", files.join(", "));
    }
    Ok(files.pop())
}

impl Name {
    fn parse(file: &str) -> Name {
        let file = base_name(file).to_lowercase().replace("fp16", "f16").replace("fp32", "f32");
        let stem = ShardName::parse(&file).map_or(file.trim_end_matches(".gguf"), |name| name.stem);
        let mut name = Name { words: Vec::new(), precision: None };
        for part in stem.split(['-', '.', ' ']) {
            // Underscores part words too, but a quantisation such as `q4_k_m` runs to the end.
            let mut words: Vec<_> = part.split('_').collect();
            words.retain(|word| !word.is_empty() && !FILLERS.contains(word));
            if let Some(start) = words.iter().position(|word| starts_precision(word)) {
                name.precision = Some(words.split_off(start).join("_"));
            }
            name.words.extend(words.into_iter().map(str::to_owned));
        }
        name
    }

    /// 2 for the same model's name, 1 if one starts with the other, and otherwise 0.
    fn likeness(&self, other: &Name) -> u8 {
        let (ours, theirs) = (&self.words, &other.words);
        if ours.is_empty() || theirs.is_empty() {
            return 0;
        }
        u8::from(ours.starts_with(theirs)) + u8::from(theirs.starts_with(ours))
    }
}

fn starts_precision(word: &str) -> bool {
    ["f", "bf", "q", "iq", "tq", "mxfp"]
        .into_iter()
        .any(|prefix| word.strip_prefix(prefix).is_some_and(|bits| bits.parse::<u8>().is_ok()))
}

fn base_name(file: &str) -> &str {
    file.rsplit('/').next().unwrap_or(file)
}

fn keep_least<T, K: Ord>(items: &mut Vec<T>, key: impl Fn(&T) -> K) {
    if let Some(least) = items.iter().map(&key).min() {
        items.retain(|item| key(item) == least);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// The first file is the model.
    fn pick(files: &str) -> String {
        let (projectors, models): (Vec<_>, Vec<_>) = (files.split(' '))
            .map(|stem| format!("{stem}.gguf"))
            .partition(|file| is_projector_name(file));
        match pair(&models[0], &projectors, &models) {
            Ok(file) => file.unwrap_or("none").replace(".gguf", ""),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn publishers_names_are_paired() {
        for (files, expected) in [
            ("A-3B-Q4_K_M mmproj-A-3B-f16 mmproj-A-7B-f16", "mmproj-A-3B-f16"),
            ("a-3b.i1-IQ4_XS A-3B.mmproj-Q8_0 mmproj-F16", "A-3B.mmproj-Q8_0"),
            ("A-2B_q4_0-it A-2B-it-mmproj mmproj-A-2B", "A-2B-it-mmproj"),
            ("A-it-qat-UD-Q4_K_XL-00001-of-00002 mmproj-A-it-f16 mmproj-B-f16", "mmproj-A-it-f16"),
            ("Llama-1B-Q8_0 mmproj-ultravox-f16", "mmproj-ultravox-f16"),
            ("ggml-model-q4_k mmproj-model-f16", "mmproj-model-f16"),
        ] {
            assert_eq!(pick(files), expected, "{files}");
        }
    }

    #[test]
    fn of_several_precisions_the_models_own_is_taken_and_else_f16() {
        let projectors = "mmproj-BF16 mmproj-F32 mmproj-Q8_0 mmproj-F16";
        assert_eq!(pick(&format!("A-Q8_0 {projectors}")), "mmproj-Q8_0");
        assert_eq!(pick(&format!("A-Q4_0 {projectors}")), "mmproj-F16");
    }

    #[test]
    fn another_models_projector_is_left_to_it() {
        assert_eq!(pick("Text-Q4_0 Vision-Q4_0 mmproj-Vision-f16"), "none");
        assert_eq!(pick("A-Q4_0 A-VL-Q4_0 mmproj-A-VL-f16"), "none");
    }

    #[test]
    fn a_real_ambiguity_lists_the_choices() {
        assert_eq!(
            pick("A-Q4_0 mmproj-C-Q8_0 mmproj-B-f16"),
            "several projectors could be its own (mmproj-B-f16.gguf, mmproj-C-Q8_0.gguf): name one \
             with --mmproj"
        );
    }

    proptest! {
        #![proptest_config(pocketbench_testkit::seeded_cases(128))]

        #[test]
        fn the_order_of_a_folders_files_changes_nothing(
            model in "[aé4q_.-]{1,8}",
            mut stems in prop::collection::vec("[aé4q_.-]{0,6}mmproj(-f16|-q8_0)?", 1..5),
        ) {
            let first = pick(&format!("{model} {}", stems.join(" ")));
            stems.reverse();
            prop_assert_eq!(first, pick(&format!("{model} {}", stems.join(" "))));
        }
    }
}
