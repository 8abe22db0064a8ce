//! From a suite's text to the words of a command line.

use std::ffi::{OsStr, OsString};
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::{Arg, ArgAction, Command};
use pocketbench_measure::BUILT_IN_MEDIA;
use toml::de::{DeTable, DeValue};

use super::given::word;
use crate::exit;

const DESCRIPTION: &str = "description";
const PART: &str = "part";

/// Where to run, which programs to start and what to write are for whoever runs a suite to say, not for its author.
const COMMAND_LINE_ONLY: [&str; 8] =
    ["suite", "dry-run", "device", "out", "resume", "build", "tool", "url"];
/// These are the same for every cell of a run.
const WHOLE_RUN: [&str; 15] = [
    "for",
    "max-rss",
    "min-decode",
    "min-prefill",
    "max-ttft",
    "max-kl",
    "commercial",
    "seed",
    "precision",
    "budget",
    "timeout",
    "cooldown",
    "cooldown-budget",
    "throttle-repeats",
    "reconnect",
];

/// Far more than anyone writes. Every part parses the shared values again, so the two multiply.
const MOST_PARTS: usize = 256;
const MOST_VALUES: usize = 1000;

pub(super) struct File {
    pub(super) description: String,
    pub(super) shared: Vec<SuiteOption>,
    pub(super) parts: Vec<Vec<SuiteOption>>,
}

pub(super) struct SuiteOption {
    /// The option's long name.
    pub(super) key: String,
    pub(super) words: Vec<OsString>,
}

struct Reader<'a> {
    text: &'a str,
    /// Paths start at the suite's own folder, so that it can be run from anywhere.
    folder: Option<&'a Path>,
    options: &'a Command,
}

pub(super) fn parse(text: &str, folder: Option<&Path>, options: &Command) -> Result<File> {
    let reader = Reader { text, folder, options };
    let mut table = DeTable::parse(text)
        .map_err(|error| {
            anyhow!("{}: not TOML: {}", reader.line(error.span().unwrap_or(0..0)), error.message())
        })?
        .into_inner();
    let description = table.remove(DESCRIPTION).map(|text| {
        let wrong = || format!("{}: a description is text in quotes", reader.line(text.span()));
        text.get_ref().as_str().map(String::from).with_context(wrong)
    });
    let mut parts = Vec::new();
    if let Some(list) = table.remove(PART) {
        let wrong = || format!("{}: begin each part with [[{PART}]]", reader.line(list.span()));
        let tables = list.get_ref().as_array().with_context(wrong)?;
        ensure!(tables.len() <= MOST_PARTS, "over {MOST_PARTS} parts: make several suites");
        for part in tables {
            parts.push(reader.settings(part.get_ref().as_table().with_context(wrong)?, true)?);
        }
    }
    let shared = reader.settings(&table, false)?;
    ensure!(
        !shared.is_empty() || !parts.is_empty(),
        "it sets no option: `pocketbench suites quick` prints one to start from"
    );
    Ok(File { description: description.transpose()?.unwrap_or_default(), shared, parts })
}

impl Reader<'_> {
    fn line(&self, span: Range<usize>) -> String {
        let before = self.text.bytes().take(span.start);
        format!("line {}", before.filter(|&byte| byte == b'\n').count() + 1)
    }

    fn settings(&self, table: &DeTable, in_part: bool) -> Result<Vec<SuiteOption>> {
        let mut entries: Vec<_> = table.iter().collect();
        entries.sort_by_key(|(key, _)| key.span().start);
        let mut settings: Vec<SuiteOption> = Vec::new();
        for (key, value) in entries {
            let line = || self.line(key.span());
            let setting =
                self.setting(key.get_ref(), value.get_ref(), in_part).with_context(line)?;
            let clashes = |earlier: &&SuiteOption| match earlier.words.is_empty()
                || setting.words.is_empty()
            {
                true => earlier.key == setting.key,
                false => replaces(&setting.key, &earlier.key),
            };
            if let Some(earlier) = settings.iter().find(clashes) {
                bail!("{}: '{}' is set already: keep only one of the two", line(), earlier.key);
            }
            settings.push(setting);
        }
        Ok(settings)
    }

    fn setting(&self, written: &str, value: &DeValue, in_part: bool) -> Result<SuiteOption> {
        // Results spell the same names with underscores.
        let key = written.replace('_', "-");
        ensure!(
            !COMMAND_LINE_ONLY.contains(&&*key),
            "give --{key} on the command line, not in a suite"
        );
        ensure!(
            !(in_part && (WHOLE_RUN.contains(&&*key) || key == DESCRIPTION)),
            "'{key}' is for the whole run: put it above the first [[{PART}]]"
        );
        let Some(option) =
            self.options.get_arguments().find(|option| option.get_long() == Some(&key))
        else {
            let known = self.options.get_arguments().filter_map(Arg::get_long);
            let known =
                known.filter(|name| !COMMAND_LINE_ONLY.contains(name)).chain([DESCRIPTION, PART]);
            match nearest(&key, known).filter(|near| *near != key) {
                Some(near) => bail!("unknown key '{written}': did you mean '{near}'?"),
                None => bail!(
                    "unknown key '{written}': the keys are the options in `pocketbench run --help`"
                ),
            }
        };
        let words = self.words(option, &key, value).with_context(|| format!("'{written}'"))?;
        // Tried alone, so that a wrong value is reported with its line.
        let alone = self.options.clone().no_binary_name(true).try_get_matches_from(&words);
        alone.map_err(|error| anyhow!(exit::explain(&error)))?;
        Ok(SuiteOption { key, words })
    }

    fn words(&self, option: &Arg, key: &str, value: &DeValue) -> Result<Vec<OsString>> {
        if !option.get_action().takes_values() {
            let on = value.as_bool().context("give true or false")?;
            return Ok(Vec::from_iter(on.then(|| format!("--{key}").into())));
        }
        let values: Vec<String> = match value {
            DeValue::Array(list) => {
                ensure!(
                    matches!(option.get_action(), ArgAction::Append),
                    "give one value, not a list"
                );
                ensure!(!list.is_empty(), "the list is empty: give a value, or leave the key out");
                list.iter().map(|item| scalar(item.get_ref())).collect::<Result<_>>()?
            }
            DeValue::Boolean(on) if MEDIA.contains(&key) => {
                Vec::from_iter(on.then(|| BUILT_IN_MEDIA.into()))
            }
            DeValue::Table(by_engine) if key == "rounds" => vec![rounds(by_engine)?],
            single => vec![scalar(single)?],
        };
        let count: usize = values.iter().map(|value| value.split(',').count()).sum();
        ensure!(count <= MOST_VALUES, "over {MOST_VALUES} values: give fewer");
        Ok(values.into_iter().map(|value| word(key, &self.located(key, value))).collect())
    }

    fn located(&self, key: &str, value: String) -> OsString {
        let is_here = |path: &str| self.folder.is_some_and(|folder| folder.join(path).exists());
        // BUNDLE=MODEL.
        if let (Some((bundle, model)), "model", false) =
            (value.rsplit_once('='), key, is_here(&value))
        {
            let bundle = if is_here(bundle) && !bundle.contains(std::path::is_separator) {
                format!("./{bundle}")
            } else {
                bundle.into()
            };
            return [bundle, model.into()]
                .map(|part| self.located(key, part))
                .join(OsStr::new("="));
        }
        let is_path = match key {
            _ if value.starts_with("hf:") => false,
            "prompts" | "prompt-file" | "quality-text" | "mmproj" => true,
            "image" | "audio" => value != BUILT_IN_MEDIA,
            "model" | "draft" | "reference" => {
                value.contains(std::path::is_separator)
                    || [".gguf", ".litertlm"]
                        .iter()
                        .any(|end| value.to_ascii_lowercase().ends_with(end))
            }
            _ => false,
        };
        if let (true, Some(rest), Some(home)) =
            (is_path, value.strip_prefix("~/"), dirs::home_dir())
        {
            return home.join(rest).into();
        }
        match self.folder.filter(|_| is_path) {
            Some(folder) => folder.join(value).into(),
            None => value.into(),
        }
    }
}

fn scalar(value: &DeValue) -> Result<String> {
    Ok(match value {
        DeValue::String(text) => text.to_string(),
        DeValue::Integer(number) => number.to_string(),
        DeValue::Float(number) => number.to_string(),
        DeValue::Boolean(on) => on.to_string(),
        other => bail!("give text or a number, not a {}", other.type_str()),
    })
}

/// `{ default = 3, mistralrs = 1 }` is `3,mistralrs=1`.
fn rounds(by_engine: &DeTable) -> Result<String> {
    let part =
        |(engine, rounds): (&toml::Spanned<std::borrow::Cow<str>>, &toml::Spanned<DeValue>)| {
            let rounds = scalar(rounds.get_ref())?;
            Ok(if engine.get_ref() == "default" {
                rounds
            } else {
                format!("{}={rounds}", engine.get_ref())
            })
        };
    Ok(by_engine.iter().map(part).collect::<Result<Vec<_>>>()?.join(","))
}

/// Giving one of a pair sets aside the other, as well as its own earlier value.
const RIVALS: [[&str; 2]; 6] = [
    ["chat", "depth"],
    ["prompts", "prompt-tokens"],
    ["prompts", "prompt-file"],
    ["prompt-file", "prompt-tokens"],
    ["image", "prompt-tokens"],
    ["audio", "prompt-tokens"],
];

pub(super) const MEDIA: [&str; 2] = ["image", "audio"];

pub(super) fn replaces(key: &str, earlier: &str) -> bool {
    key == earlier || RIVALS.iter().any(|pair| pair.contains(&key) && pair.contains(&earlier))
}

/// The known word that a slip most likely stands for.
pub(super) fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    /// As in clap's own suggestions.
    const ALIKE: f64 = 0.7;
    let word = word.to_ascii_lowercase();
    let scored = known.into_iter().map(|name| (strsim::jaro(&word, name), name));
    scored
        .filter(|(score, _)| *score > ALIKE)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, name)| name)
}
