//! The hub's settings, from the variables that Hugging Face's own tools read.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::text;

const DEFAULT_ENDPOINT: &str = "https://huggingface.co";

/// Seconds of silence before a connection is given up: long enough for a poor mobile link.
const DEFAULT_TIMEOUT: u64 = 30;
/// Some machines set the timeout to years, which would turn a dead link into a hang.
const MAX_TIMEOUT: u64 = 300;

/// Doubles with each retry, so a machine with no network hears so within seconds.
const FIRST_BACKOFF: Duration = Duration::from_millis(500);

/// A working hub answers within a second or two, and a forecast can do without it.
const IMPATIENT_TIMEOUT: Duration = Duration::from_secs(4);

/// The longest tokens, from OAuth, take a few kilobytes.
const MAX_TOKEN_BYTES: u64 = 64 << 10;

/// Where the hub is, and how it is asked. Not `Debug`, so that the token can't be printed by accident.
#[derive(Clone)]
pub(crate) struct Hub {
    pub endpoint: String,
    pub cache: Option<PathBuf>,
    /// Where releases that ignored `HUGGINGFACE_HUB_CACHE` downloaded to. A repository that is there stays.
    pub former_cache: Option<PathBuf>,
    pub token: Option<String>,
    pub offline: bool,
    pub proxy: Option<ureq::Proxy>,
    pub timeout: Duration,
    pub first_backoff: Duration,
    /// Whether a question that may have failed by chance is asked again.
    pub asks_again: bool,
}

impl Hub {
    pub fn from_environment() -> Hub {
        let settings =
            Hub::from_variables(|name| std::env::var_os(name), std::env::home_dir().as_deref());
        Hub { proxy: ureq::Proxy::try_from_env(), ..settings }
    }

    /// For questions whose answers are not worth waiting for.
    pub fn impatient(&self) -> Hub {
        Hub { timeout: self.timeout.min(IMPATIENT_TIMEOUT), asks_again: false, ..self.clone() }
    }

    fn from_variables(lookup: impl Fn(&str) -> Option<OsString>, home: Option<&Path>) -> Hub {
        let value = |name| lookup(name).filter(|value| !value.is_empty());
        let text = |name| value(name).map(|value| value.to_string_lossy().trim().to_owned());
        let path = |name| {
            let path = PathBuf::from(value(name)?);
            Some(match (path.strip_prefix("~"), home) {
                (Ok(rest), Some(home)) => home.join(rest),
                _ => path,
            })
        };
        let user_cache = path("XDG_CACHE_HOME").or_else(|| Some(home?.join(".cache")));
        let hf_home = path("HF_HOME").or_else(|| Some(user_cache?.join("huggingface")));
        let in_hf_home = |name| hf_home.as_ref().map(|folder| folder.join(name));
        let is_true = |flag: String| ["1", "on", "yes", "true"].contains(&&*flag.to_lowercase());
        let given_token = text("HF_TOKEN").or_else(|| text("HUGGING_FACE_HUB_TOKEN"));
        let saved_token = || {
            if text("HF_HUB_DISABLE_IMPLICIT_TOKEN").is_some_and(is_true) {
                return None;
            }
            let file = path("HF_TOKEN_PATH").or_else(|| in_hf_home("token"))?;
            token(&pocketbench_files::read_file(&file, MAX_TOKEN_BYTES).ok()?)
        };
        let (cache, former_cache) = match (path("HF_HUB_CACHE"), path("HUGGINGFACE_HUB_CACHE")) {
            (None, Some(legacy)) => (Some(legacy), in_hf_home("hub")),
            (cache, _) => (cache.or_else(|| in_hf_home("hub")), None),
        };
        let timeout = text("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|seconds| seconds.parse().ok());
        let timeout = timeout.filter(|&seconds| seconds > 0).unwrap_or(DEFAULT_TIMEOUT);
        Hub {
            endpoint: text("HF_ENDPOINT")
                .as_deref()
                .unwrap_or(DEFAULT_ENDPOINT)
                .trim_end_matches('/')
                .to_owned(),
            cache,
            former_cache,
            token: given_token.and_then(|text| token(text.as_bytes())).or_else(saved_token),
            offline: (text("HF_HUB_OFFLINE").or_else(|| text("TRANSFORMERS_OFFLINE")))
                .is_some_and(is_true),
            proxy: None,
            timeout: Duration::from_secs(timeout.min(MAX_TIMEOUT)),
            first_backoff: FIRST_BACKOFF,
            asks_again: true,
        }
    }
}

fn token(bytes: &[u8]) -> Option<String> {
    Some(text::visible(bytes)).filter(|token| !token.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(home: &Path, variables: &[(&str, &str)]) -> Hub {
        let lookup = |name: &str| {
            variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.into())
        };
        Hub::from_variables(lookup, Some(home))
    }

    #[test]
    fn the_most_specific_variable_places_the_cache() {
        let cache = |variables| settings(Path::new("/user"), variables).cache.unwrap();
        assert_eq!(cache(&[("HF_HOME", "")]), Path::new("/user/.cache/huggingface/hub"));
        assert_eq!(cache(&[("XDG_CACHE_HOME", "/x")]), Path::new("/x/huggingface/hub"));
        assert_eq!(
            cache(&[("XDG_CACHE_HOME", "/x"), ("HF_HOME", "~/hf")]),
            Path::new("/user/hf/hub")
        );
        assert_eq!(cache(&[("HF_HOME", "/hf"), ("HF_HUB_CACHE", "/c")]), Path::new("/c"));
    }

    #[test]
    fn a_saved_token_is_read_in_any_encoding_and_yields_to_the_variable() {
        let home = tempfile::tempdir().unwrap();
        std::fs::write(home.path().join("token"), b"\xFF\xFEh\0f\0_\0a\0\r\0\n\0").unwrap();
        assert_eq!(settings(home.path(), &[("HF_HOME", "~")]).token.unwrap(), "hf_a");
        assert_eq!(
            settings(home.path(), &[("HF_HOME", "~"), ("HF_TOKEN", "hf_b\n")]).token.unwrap(),
            "hf_b"
        );
    }

    #[test]
    fn the_older_names_count_where_the_newer_ones_are_unset() {
        let read = |variables: &[(&str, &str)]| {
            let read = settings(Path::new("/user"), variables);
            (read.cache.unwrap(), read.former_cache, read.token.unwrap(), read.offline)
        };
        let older = [
            ("HF_HOME", "/hf"),
            ("HUGGINGFACE_HUB_CACHE", "/old"),
            ("HUGGING_FACE_HUB_TOKEN", "hf_old"),
            ("TRANSFORMERS_OFFLINE", "1"),
        ];
        let newer = [("HF_HUB_CACHE", "/new"), ("HF_TOKEN", "hf_new"), ("HF_HUB_OFFLINE", "0")];
        assert_eq!(read(&older), ("/old".into(), Some("/hf/hub".into()), "hf_old".into(), true));
        assert_eq!(
            read(&[&older[..], &newer].concat()),
            ("/new".into(), None, "hf_new".into(), false)
        );
    }

    #[test]
    fn a_saved_token_can_be_held_back() {
        let home = tempfile::tempdir().unwrap();
        std::fs::write(home.path().join("token"), "hf_a").unwrap();
        let variables = [("HF_HOME", "~"), ("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")];
        assert_eq!(settings(home.path(), &variables).token, None);
    }

    #[test]
    fn flags_endpoints_and_timeouts_are_normalised() {
        let variables = [
            ("HF_HUB_OFFLINE", "True"),
            ("HF_ENDPOINT", "http://mirror/hf/"),
            ("HF_HUB_DOWNLOAD_TIMEOUT", "1500000000"),
        ];
        let read = settings(Path::new("/user"), &variables);
        assert_eq!(
            (read.offline, &*read.endpoint, read.timeout.as_secs()),
            (true, "http://mirror/hf", MAX_TIMEOUT)
        );
        assert!(!settings(Path::new("/user"), &[("HF_HUB_OFFLINE", "0")]).offline);
        let zero = settings(Path::new("/user"), &[("HF_HUB_DOWNLOAD_TIMEOUT", "0")]);
        assert_eq!(zero.timeout.as_secs(), DEFAULT_TIMEOUT);
    }
}
