//! A suite is a TOML file of `run`'s options. It is turned into command lines, so that each option has
//! one meaning and one parser.

mod given;
mod read;

use std::ffi::OsString;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use clap::Command;
pub(crate) use given::Given;
use itertools::Itertools;
use read::SuiteOption;

use crate::suites::read::{MEDIA, nearest, replaces};

macro_rules! built_in {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../../../suites/", $name, ".toml")))),*] };
}

/// Names and texts.
pub(crate) const BUILT_IN: [(&str, &str); 9] = built_in!(
    "quick",
    "engines",
    "same-weights",
    "chat",
    "gpu",
    "prefill",
    "sustained",
    "mtp",
    "multimodal"
);

/// Far more than any suite; it stops a model given by mistake from being read whole.
const MOST_BYTES: u64 = 1 << 20;

pub(crate) struct Suite {
    /// For messages.
    name: String,
    pub(crate) description: String,
    shared: Vec<SuiteOption>,
    /// Each is a set of cells, with options of its own over the shared ones.
    parts: Vec<Vec<SuiteOption>>,
}

impl Suite {
    /// `options` are all that it may have. A built-in name goes first, so that no file can hide it.
    pub(crate) fn find(name: &Path, options: &Command) -> Result<Self> {
        let shown = name.display().to_string();
        if name.exists() || shown.contains(['/', MAIN_SEPARATOR, '.']) {
            if let Ok(text) = built_in(&shown) {
                return Self::parse(shown, text, None, options);
            }
            let text = read_file(name).with_context(|| format!("suite {shown}"))?;
            return Self::parse(shown, &text, name.parent().map(PathBuf::from), options);
        }
        Self::parse(shown.clone(), built_in(&shown)?, None, options)
    }

    fn parse(name: String, text: &str, folder: Option<PathBuf>, options: &Command) -> Result<Self> {
        let read::File { description, shared, parts } =
            read::parse(text, folder.as_deref(), options)
                .with_context(|| format!("suite {name}"))?;
        Ok(Self { name, description, shared, parts })
    }

    /// Its keys that are none of this command's options.
    pub(crate) fn keys_beyond<A: clap::Args>(&self) -> Vec<&str> {
        let options = A::augment_args(Command::new("run"));
        let all = self.shared.iter().chain(self.parts.iter().flatten());
        let keys = all.filter(|option| !option.words.is_empty()).map(|option| option.key.as_str());
        keys.filter(|key| options.get_arguments().all(|own| own.get_long() != Some(key)))
            .unique()
            .collect()
    }

    /// The options of each part that this command has, under those that were `given` on its line.
    pub(crate) fn parts<A: clap::Args>(&self, given: &Given) -> Result<Vec<A>> {
        let options = A::augment_args(Command::new("run"));
        let given = given.options(&options);
        let (whole, beyond) = ([Vec::new()], self.keys_beyond::<A>());
        let mut parts =
            Vec::from_iter(if self.parts.is_empty() { &whole[..] } else { &self.parts });
        // A part for the other kind of file has a model that can't take the user's.
        let is_given = |key: &str| given.iter().any(|(given, _)| *given == key);
        let suits = |part: &&Vec<SuiteOption>| {
            let is_media =
                |option: &&SuiteOption| MEDIA.contains(&&*option.key) && !option.words.is_empty();
            let mut media = part.iter().filter(is_media).peekable();
            media.peek().is_none() || media.any(|option| is_given(&option.key))
        };
        if MEDIA.into_iter().any(is_given) && parts.iter().any(suits) {
            parts.retain(suits);
        }
        let mut lines = Vec::new();
        for part in parts {
            let mut line: Vec<(&str, &[OsString])> = Vec::new();
            let own = self
                .shared
                .iter()
                .chain(part)
                .map(|option| (option.key.as_str(), &option.words[..]));
            for (key, words) in own {
                // A key that is `false` has no words, and no rival.
                line.retain(|(earlier, _)| {
                    *earlier != key && (words.is_empty() || !replaces(key, earlier))
                });
                line.extend((!words.is_empty()).then_some((key, words)));
            }
            line.retain(|(own, _)| !beyond.contains(own));
            line.retain(|(own, _)| !given.iter().any(|(key, _)| replaces(key, own)));
            line.extend(given.iter().map(|(key, words)| (*key, &words[..])));
            line.sort();
            // The command line can make two parts the same.
            if !lines.contains(&line) {
                lines.push(line);
            }
        }
        let parse = |line: Vec<(&str, &[OsString])>| {
            let words = line.into_iter().flat_map(|(_, words)| words);
            let matches = options.clone().no_binary_name(true).try_get_matches_from(words)?;
            A::from_arg_matches(&matches)
        };
        let parts = lines.into_iter().map(parse).collect::<Result<_, _>>();
        parts.map_err(|error| anyhow!("suite {}: {}", self.name, crate::exit::explain(&error)))
    }
}

pub(crate) fn built_in(name: &str) -> Result<&'static str> {
    if let Some((_, text)) =
        BUILT_IN.iter().find(|(known, _)| known.eq_ignore_ascii_case(name.trim()))
    {
        return Ok(text);
    }
    let names = BUILT_IN.map(|(name, _)| name);
    let hint =
        nearest(name, names).map(|near| format!("did you mean '{near}'? ")).unwrap_or_default();
    bail!(
        "unknown suite '{name}': {hint}Choose from {}, or give a TOML file's path",
        names.join(", ")
    )
}

fn read_file(path: &Path) -> Result<String> {
    let bytes = pocketbench_files::read_file(path, MOST_BYTES).map_err(|error| {
        anyhow!("{error}: give a TOML file, or a name from `pocketbench suites`")
    })?;
    Ok(pocketbench_files::text(&bytes)?)
}

#[cfg(test)]
mod tests {
    use clap::{Args, FromArgMatches};
    use pocketbench_testkit::{seeded, text_like};
    use proptest::prelude::*;

    use super::*;
    use crate::command::run;

    fn parse(text: &str) -> Result<Suite> {
        Suite::parse("ours".into(), text, None, &run::Args::augment_args(Command::new("run")))
    }

    fn nothing_given() -> Given {
        Given::from_arg_matches(&Default::default()).unwrap()
    }

    #[test]
    fn a_suite_that_is_too_long_or_too_deep_is_refused() {
        assert_eq!(parse(&"[[part]]\n".repeat(256)).unwrap().parts.len(), 256);
        for (text, cause) in [
            ("[[part]]\n".repeat(257), "over 256 parts"),
            (format!("batch = [{}]", "1,".repeat(1001)), "over 1000 values"),
            (format!("batch = '{}1'", "1,".repeat(1000)), "over 1000 values"),
            (format!("batch = {}", "[".repeat(10_000)), "not TOML"),
            (format!("{}a = 1", "a.".repeat(10_000)), "not TOML"),
        ] {
            let said = format!("{:#}", parse(&text).err().unwrap());
            assert!(said.contains(cause), "{said}");
        }
    }

    #[test]
    fn a_part_with_no_image_keeps_its_prompt_lengths() {
        #[derive(Args)]
        struct Lengths {
            #[arg(long)]
            prompt_tokens: Option<u32>,
        }
        for text in [
            "prompt-tokens = 8\n[[part]]\nimage = false",
            "image = true\n[[part]]\nimage = false\nprompt-tokens = 8",
        ] {
            let parts: Vec<Lengths> = parse(text).unwrap().parts(&nothing_given()).unwrap();
            assert_eq!(parts[0].prompt_tokens, Some(8));
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_text_is_refused_by_name_or_gives_its_parts(
            text in text_like(&[
                "description = 'a'\nmodel = ['a.gguf', 'b']\nrounds = { default = 3, ort = 2 }",
                "threads = [2, 4]\n[[part]]\nimage = true\n[[part]]\nprompt_tokens = 64",
                "precision = 2.5\nbudget = '90s'\nno-check = true\ncpus = '4-7'",
            ]),
        ) {
            match parse(&text).and_then(|suite| suite.parts::<run::Args>(&nothing_given())) {
                Ok(parts) => prop_assert!((1..=2).contains(&parts.len())),
                Err(error) => prop_assert!(error.to_string().starts_with("suite ours")),
            }
        }
    }
}
