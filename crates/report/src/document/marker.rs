//! The comments that open and close a generated block.

use anyhow::{Context, Result, bail, ensure};

use crate::{Attribute, Filter, Limits, Show, parse_limit, parse_millis, parse_size};

pub(super) const OPEN: &str = "<!-- pocketbench:table -->";
pub(super) const CLOSE: &str = "<!-- /pocketbench:table -->";
const NAMESPACE: &str = "pocketbench";
/// Every key together takes some 200.
const MOST_OPTION_BYTES: usize = 4096;

pub(super) enum Marker {
    Open(Selection),
    Close,
}

/// What a block shows.
#[derive(Default)]
pub(super) struct Selection {
    pub filter: Filter,
    pub show: Show,
    /// `Some` if the marker has any.
    pub limits: Option<Limits>,
}

impl Marker {
    /// `None` for a line that isn't meant as a marker.
    pub(super) fn parse(line: &str) -> Result<Option<Self>> {
        let Some(comment) = line.trim().strip_prefix("<!--") else {
            return Ok(None);
        };
        let (inside, after) =
            comment.split_once("-->").map_or((comment, None), |(a, b)| (a, Some(b)));
        let inside = inside.trim();
        let (name, options) = inside.split_once(char::is_whitespace).unwrap_or((inside, ""));
        if name != "pocketbench:table" && name != "/pocketbench:table" {
            return Ok(None);
        }
        ensure!(after == Some(""), "a marker must fill one line: end the line with its -->");
        if name.starts_with('/') {
            ensure!(options.is_empty(), "a closing marker takes no keys: write {CLOSE}");
            return Ok(Some(Self::Close));
        }
        Ok(Some(Self::Open(Selection::parse(options)?)))
    }
}

/// Whether the line has a marker anywhere, even misspelt. No table has one, as each `<` is escaped.
pub(super) fn is_hinted_at(line: &str) -> bool {
    line.split('<').skip(1).any(|tag| {
        let name = tag.trim_start_matches(|c: char| !c.is_alphanumeric());
        name.get(..NAMESPACE.len()).is_some_and(|name| name.eq_ignore_ascii_case(NAMESPACE))
    })
}

impl Selection {
    fn parse(mut options: &str) -> Result<Self> {
        ensure!(
            options.len() <= MOST_OPTION_BYTES,
            "the marker has over {MOST_OPTION_BYTES} bytes of keys and values: shorten it"
        );
        let mut selection = Self::default();
        let mut keys = Vec::new();
        while !options.trim().is_empty() {
            let (key, value, rest) = next_option(options.trim())?;
            options = rest;
            ensure!(!keys.contains(&key), "{key:?} is given twice: keep one");
            keys.push(key);
            if let Some(attribute) =
                Attribute::ALL.into_iter().find(|attribute| attribute.word() == key)
            {
                selection.filter = selection.filter.with(attribute, value.split(','));
            } else if key == "show" {
                selection.show = value.parse()?;
            } else {
                set_limit(selection.limits.get_or_insert_default(), key, value)?;
            }
        }
        Ok(selection)
    }
}

/// The keys are the command line's options.
fn set_limit(limits: &mut Limits, key: &str, value: &str) -> Result<()> {
    let faulty = || format!("{key} cannot be {value:?}");
    let number = || parse_limit(value).map(Some).with_context(faulty);
    match (key, value) {
        ("max-rss", _) => {
            let (size, unit) = parse_size(value).with_context(faulty)?;
            (limits.max_rss_bytes, limits.size_unit) = (Some(size), unit);
        }
        ("min-decode", _) => limits.min_decode_tps = number()?,
        ("min-prefill", _) => limits.min_prefill_tps = number()?,
        ("max-ttft", _) => limits.max_ttft_ms = Some(parse_millis(value).with_context(faulty)?),
        ("max-kl", _) => limits.max_kl = number()?,
        ("commercial", "yes" | "true") => limits.commercial = true,
        ("commercial", "no" | "false") => limits.commercial = false,
        ("commercial", _) => bail!("{}: use yes or no", faulty()),
        _ => bail!(
            "unknown key {key:?}: use engine, backend, model, quant, device, show, max-rss, \
             min-decode, min-prefill, max-ttft, max-kl or commercial, each as key=value"
        ),
    }
    Ok(())
}

/// Splits off `key=value` or `key="a value"`.
fn next_option(options: &str) -> Result<(&str, &str, &str)> {
    let (key, rest) = options
        .split_once('=')
        .with_context(|| format!("{options:?} has no value: write key=value"))?;
    let (value, rest) = match rest.strip_prefix('"') {
        Some(quoted) => quoted
            .split_once('"')
            .with_context(|| format!("the value of {key:?} has no closing quote: add one"))?,
        None => rest.split_once(char::is_whitespace).unwrap_or((rest, "")),
    };
    Ok((key, value, rest))
}
