//! The append-only file that a run's records go to.

mod lock;
mod own_stream;

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, anyhow, bail, ensure};
use lock::ResultsLock;
use log::{info, warn};
use own_stream::is_own_stream;

use crate::read::lines;
use crate::{Log, Record, Run};

const FOLDER: &str = "results";

/// Enough of an existing file to hold its first record, even a summary of the most cases.
const PEEK_BYTES: u64 = 16 << 20;

/// How each line that we write begins.
const RECORD_START: &str = r#"{"schema":1,"type":""#;

pub struct ResultsFile {
    path: PathBuf,
    file: File,
    lock: ResultsLock,
    /// Not a pipe or a device, which can't be synced.
    regular: bool,
    /// The first failure to write. It may have left half a line, so no device's thread adds to that.
    broken: Mutex<Option<io::Error>>,
    /// Of a reopened file that ends in half a record, the length of what comes before that.
    whole_bytes: Option<u64>,
}

impl ResultsFile {
    pub fn default_path(command: &str, run: &str) -> PathBuf {
        Path::new(FOLDER).join(format!("{command}-{run}.jsonl"))
    }

    /// Refuses a path where appending would spoil something else. Creates nothing.
    pub fn check(path: &Path) -> Result<()> {
        let name = path.display();
        ensure!(
            path != Path::new("-"),
            "--out - is not standard output: give --out a file name, and print its records with \
             `pocketbench report FILE --format json`; `import` prints its own with no --out"
        );
        ensure!(
            !is_own_stream(path),
            "{name} is also standard output or error, and what is printed would spoil the results: \
             give --out another file, or redirect elsewhere"
        );
        ensure!(!path.is_dir(), "{name} is a folder: give --out a file name ending in .jsonl");
        Self::check_contents(path)?;
        let ending = path.extension().unwrap_or_default();
        if ["csv", "md", "html"].iter().any(|format| ending.eq_ignore_ascii_case(format)) {
            warn!(
                "{name} will hold JSON lines: `pocketbench report --format` turns those into tables"
            );
        }
        Ok(())
    }

    fn check_contents(path: &Path) -> Result<()> {
        let name = path.display();
        if path.is_file() {
            let mut start = Vec::new();
            File::open(path)
                .and_then(|file| file.take(PEEK_BYTES).read_to_end(&mut start))
                .with_context(|| format!("can't read {name}"))?;
            ensure!(
                starts_like_results(&start),
                "{name} exists and is not pocketbench results in UTF-8: give --out another file"
            );
        }
        Ok(())
    }

    /// The newest file that `command` has named itself, as their names start with the time.
    pub fn newest(command: &str) -> Option<PathBuf> {
        let start = format!("{command}-");
        let names = fs::read_dir(FOLDER)
            .ok()?
            .flatten()
            .filter_map(|entry| entry.file_name().into_string().ok());
        let name =
            names.filter(|name| name.starts_with(&start) && name.ends_with(".jsonl")).max()?;
        Some(Path::new(FOLDER).join(name))
    }

    /// Opens a file, or makes it, and stores the record that begins `run`.
    pub fn begin(path: &Path, run: &Run) -> Result<Self> {
        let file = Self::join(path)?;
        file.append(&Record::Run(run.clone()))?;
        Ok(file)
    }

    /// Appends whole lines that belong to no run of ours.
    pub fn add(path: &Path, lines: &str) -> Result<()> {
        Self::join(path)?.write(lines)
    }

    fn join(path: &Path) -> Result<Self> {
        let file = Self::open(path)?;
        // Runs may share a file. The lock tells `--resume` that one of them is still going, and keeps
        // us out while a resumed run may yet cut a torn line off the end.
        if file.regular && !file.lock.try_share() {
            info!("Waiting for a run in {} to resume", path.display());
            file.lock.wait_to_share().map_err(|error| file.unwritable(&error))?;
        }
        file.end_line()?;
        Ok(file)
    }

    /// Opens a file whose run is to be resumed, and reads it. Nothing is changed yet.
    pub fn reopen(path: &Path) -> Result<(Self, Log)> {
        Self::check_contents(path)?;
        let (mut file, name) = (Self::open(path)?, path.display());
        if !file.lock.try_own() {
            bail!("a run is still writing to {name}: stop it, or wait for it to end");
        }
        let bytes = fs::read(path).with_context(|| format!("can't read {name}"))?;
        let mut log = Log::default();
        let tears = lines::parse(&bytes[..], |_, record| {
            log.apply(record);
            Ok(())
        });
        let torn = tears.with_context(|| name.to_string())?.last_bytes;
        file.whole_bytes = torn.map(|torn| bytes.len().saturating_sub(torn) as u64);
        Ok((file, log))
    }

    /// Makes a reopened file ready for more. Half a record is no result, and would stop `jq`, so the
    /// file is cut back to its whole ones.
    pub fn carry_on(&self) -> Result<()> {
        if let Some(length) = self.whole_bytes {
            // Windows lets a file that is open for appending only grow.
            let file = File::options().write(true).open(&self.path);
            file.and_then(|file| file.set_len(length)).map_err(|error| self.unwritable(&error))?;
            warn!("{}: removed its last line, which was cut off", self.path.display());
        }
        self.lock.try_share();
        self.end_line()
    }

    fn open(path: &Path) -> Result<Self> {
        let open = || -> io::Result<Self> {
            if let Some(folder) = path.parent() {
                fs::create_dir_all(folder)?;
            }
            let file = File::options().append(true).create(true).open(path)?;
            let regular = file.metadata()?.is_file();
            let lock = ResultsLock::of(&file, path);
            Ok(Self {
                path: path.into(),
                file,
                lock,
                regular,
                broken: Mutex::new(None),
                whole_bytes: None,
            })
        };
        open().map_err(|error| {
            anyhow!("can't write {}: {error}: give --out another file", path.display())
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// A killed run may have left half a line, which must not swallow our first one.
    fn end_line(&self) -> Result<()> {
        let last = if self.regular { last_byte(&self.path) } else { Ok(None) };
        match last.map_err(|error| self.unwritable(&error))? {
            None | Some(b'\n') => Ok(()),
            Some(_) => self.write("\n"),
        }
    }

    /// One write for the whole line, on disk before the next case starts.
    pub fn append(&self, record: &Record) -> Result<()> {
        self.write(&record.to_line()?)
    }

    fn write(&self, text: &str) -> Result<()> {
        let mut broken = self.broken.lock().unwrap_or_else(PoisonError::into_inner);
        if broken.is_none() {
            let written = (&self.file).write_all(text.as_bytes());
            *broken = written
                .and_then(|()| if self.regular { self.file.sync_data() } else { Ok(()) })
                .err();
        }
        broken.as_ref().map_or(Ok(()), |error| Err(self.unwritable(error)))
    }

    fn unwritable(&self, error: &io::Error) -> anyhow::Error {
        anyhow!("can't append to {}: {error}; its earlier results are kept", self.path.display())
    }
}

fn last_byte(path: &Path) -> io::Result<Option<u8>> {
    let mut file = File::open(path)?;
    let mut byte = [0];
    let Some(last) = file.metadata()?.len().checked_sub(1) else { return Ok(None) };
    file.seek(SeekFrom::Start(last))?;
    file.read_exact(&mut byte).map(|()| Some(byte[0]))
}

/// Whether a record comes first, after any of ours that were cut off.
fn starts_like_results(start: &[u8]) -> bool {
    for line in String::from_utf8_lossy(start).lines() {
        let mut found = false;
        if lines::parse(line.as_bytes(), |_, _| {
            found = true;
            Ok(())
        })
        .is_err()
        {
            return false;
        }
        if found {
            return true;
        }
        // Indented JSON begins like a cut record too, so the next line decides.
        let cut = line.trim_start_matches('\u{feff}').trim().split('\0').next().unwrap_or_default();
        if line.starts_with('\0')
            || !(RECORD_START.starts_with(cut) || cut.starts_with(RECORD_START))
        {
            return false;
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    const RUN: &str =
        r#"{"schema":1,"type":"run","run":"a","started":"","pocketbench":"0","seed":1}"#;

    #[test]
    fn results_are_appended_to_however_they_were_cut_off_or_rewritten() {
        let sorted = serde_json::from_str::<serde_json::Value>(RUN).unwrap();
        for good in [format!("\u{feff}\r\n{RUN}"), format!("{sorted}\n"), RUN.repeat(2)] {
            assert!(starts_like_results(good.as_bytes()), "{good:?}");
        }
        for cut in (1..RUN.len()).map(|length| &RUN[..length]) {
            for rest in ["", "\0\0", &format!("\n{RUN}"), RUN] {
                assert!(starts_like_results([cut, rest].concat().as_bytes()), "{cut:?} {rest:?}");
            }
        }
        assert!(starts_like_results(b""));
    }

    #[test]
    fn no_other_file_is_even_if_it_has_a_schema() {
        for other in [
            &b"GGUF\x03"[..],
            b"# Notes",
            b"\xff\xfe{\0",
            b"\0\0\0",
            b"{\n  \"schema\": 1\n}\n",
            br#"{"prompt": "Hi"}"#,
            br#"{"prompt": "H"#,
            br#"{"id":1,"meta":{"schema":2},"prompt":"Hi"}"#,
            br#"{"schema":1,"prompt":"Hi"}"#,
            br#"{"schema":1,"type":"run","loss":0.5}"#,
            br#"{"schema":2,"type":"run"}"#,
        ] {
            assert!(!starts_like_results(other), "{}", other.escape_ascii());
        }
    }
}
