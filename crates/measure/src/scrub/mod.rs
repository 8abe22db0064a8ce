//! Takes private details out of error text before it is stored, as results are made to be shared.

mod echoes;
mod ids;
mod paths;

use std::cmp::Reverse;
use std::env;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use paths::FOLDER;
use pocketbench_device::Device;
use pocketbench_models::ModelFile;

use self::echoes::Phrases;
use crate::prompts::Prompts;

/// A runner's last words take half of this. A server's error can be megabytes, in one line.
const MOST_LINE_CHARS: usize = 4_000;

pub struct Scrubber {
    /// What to hide and what to write instead, the longest first.
    secrets: Vec<(String, &'static str)>,
    /// The text of the user's messages.
    prompts: Vec<String>,
    /// Made only for a run that has something to store.
    phrases: OnceLock<Phrases>,
}

impl Scrubber {
    pub fn new<'a>(
        home: &Path,
        devices: &[Device],
        files: impl Iterator<Item = &'a ModelFile>,
    ) -> Self {
        let files = files.map(|file| file.path.clone());
        let mut folders: Vec<PathBuf> = files
            .chain(env::current_exe())
            .filter_map(|file| file.parent().map(Into::into))
            .chain(env::split_paths(&env::var_os("POCKETBENCH_RUNNERS").unwrap_or_default()))
            .chain(env::current_dir())
            .chain(dirs::home_dir())
            .chain([home.into()])
            .collect();
        folders.retain(|folder| folder.is_absolute() && folder.parent().is_some());

        let folders = folders.iter().flat_map(|folder| spellings(&folder.display().to_string()));
        let serials = devices.iter().filter_map(Device::serial).map(|s| (s.into(), "<serial>"));
        let users = ["USER", "LOGNAME", "USERNAME"].into_iter().filter_map(|v| env::var(v).ok());
        Self::hiding(folders.chain(serials).chain(users.map(|user| (user, "<user>"))).collect())
    }

    /// For devices that adb names but that could not be opened.
    pub fn with_serials(self, serials: Vec<String>) -> Self {
        let serials = serials.into_iter().map(|serial| (serial, "<serial>"));
        let secrets = self.secrets.into_iter().chain(serials).collect();
        Self { prompts: self.prompts, ..Self::hiding(secrets) }
    }

    /// For the user's own prompts. The built-in ones are no secret.
    pub fn with_prompts<'a>(self, prompts: impl Iterator<Item = &'a Prompts>) -> Self {
        let messages = prompts.flat_map(Prompts::private_messages);
        Self { prompts: messages.map(|message| message.content.clone()).collect(), ..self }
    }

    fn hiding(mut secrets: Vec<(String, &'static str)>) -> Self {
        secrets.retain(|(secret, _)| !secret.is_empty());
        secrets.sort_by_key(|(secret, _)| Reverse(secret.len()));
        Self { secrets, prompts: Vec::new(), phrases: OnceLock::new() }
    }

    pub fn clean(&self, text: &str) -> String {
        let text = Vec::from_iter(text.split('\n').map(shortened)).join("\n");
        // Prompts come first, as one that holds a path or numbers would no longer be recognised.
        let text = self.phrases.get_or_init(|| Phrases::of(&self.prompts)).hide(&text);
        ids::hide(&paths::hide(&self.without_secrets(&text)))
    }

    fn without_secrets(&self, text: &str) -> String {
        let mut message = String::new();
        let mut at = 0;
        while let Some(next) = text[at..].chars().next() {
            match self.secrets.iter().find(|(secret, _)| stands_at(text, at, secret)) {
                Some((secret, mask)) => {
                    message.push_str(mask);
                    at += secret.len();
                }
                None => {
                    message.push(next);
                    at += next.len_utf8();
                }
            }
        }
        message
    }
}

fn shortened(line: &str) -> String {
    let end = line.char_indices().nth(MOST_LINE_CHARS);
    end.map_or_else(|| line.into(), |(end, _)| format!("{}…", &line[..end]))
}

/// A Windows folder is also quoted with its backslashes doubled, or written with slashes.
fn spellings(folder: &str) -> [(String, &'static str); 3] {
    [r"\", r"\\", "/"].map(|separator| (folder.replace('\\', separator), FOLDER))
}

/// Whether `secret` is at this place and not inside a longer word: a user named `al` must not
/// garble `alloc`.
fn stands_at(text: &str, at: usize, secret: &str) -> bool {
    let (before, rest) = text.split_at(at);
    let Some((found, after)) = rest.split_at_checked(secret.len()) else { return false };
    // Windows ignores case in the names of folders and users.
    let same = found == secret || cfg!(windows) && found.eq_ignore_ascii_case(secret);
    let joined = |left: &str, right: &str| {
        left.ends_with(char::is_alphanumeric) && right.starts_with(char::is_alphanumeric)
    };
    same && !joined(before, secret) && !joined(secret, after)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_absolute_path_keeps_only_its_last_name() {
        let scrubber = Scrubber::hiding(vec![("/home/al".into(), FOLDER)]);
        let text =
            "open('/mnt/acme/lib.so'): /home/al/secret/a.gguf at 3 tok/s / see https://a.b/c";
        let expected = "open('<folder>/lib.so'): <folder>/a.gguf at 3 tok/s / see https://a.b/c";
        assert_eq!(scrubber.clean(text), expected);
    }

    #[test]
    fn windows_paths_are_hidden_however_they_are_spelt() {
        let scrubber = Scrubber::hiding(spellings(r"C:\Users\Al Bo").into());
        for path in [
            r"C:\Users\Al Bo\secret\a.gguf",
            r"C:\\Users\\Al Bo\\secret\\a.gguf",
            "C:/Users/Al Bo/secret/a.gguf",
            r"\\?\C:\Users\Al Bo\a.gguf",
            r"d:\Users\cy/a.gguf",
            r"\\server\share\a.gguf",
        ] {
            assert_eq!(scrubber.clean(&format!("open '{path}' a:b")), "open '<folder>/a.gguf' a:b");
        }
    }

    #[test]
    fn folders_serials_and_user_names_are_hidden_and_other_words_are_not() {
        let scrubber = Scrubber::hiding(vec![
            ("al".into(), "<user>"),
            (String::new(), "<user>"),
            ("/home/al".into(), "<folder>"),
            ("/home/al/my módels".into(), "<folder>"),
            ("R5CT1".into(), "<serial>"),
        ]);

        assert_eq!(
            scrubber.clean("alloc for al on 'R5CT1': /home/al/my módels/a.gguf, /home/al"),
            "alloc for <user> on '<serial>': <folder>/a.gguf, <folder>"
        );
    }
}
