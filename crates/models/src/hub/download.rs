//! Downloads one file, resuming where an earlier attempt or run stopped.

use std::fs;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use indicatif::ProgressBar;

use super::client::{Client, RemoteFile};
use super::retry::{Setback, retry};
use super::status::header;
use crate::{hash, progress};

/// About what one read from a socket gives.
const CHUNK: usize = 128 << 10;

/// `blob` appears only when whole and verified. The caller holds its lock.
pub(super) fn download(
    client: &Client,
    remote: &RemoteFile,
    blob: &Path,
    first_backoff: Duration,
) -> Result<()> {
    let partial = partial(blob);
    let unwritable =
        || format!("can't write '{}' (set HF_HOME to a writable folder)", partial.display());
    fs::create_dir_all(blob.parent().unwrap_or(blob)).with_context(unwritable)?;
    loop {
        let file = File::options()
            .create(true)
            .truncate(false)
            .write(true)
            .open(&partial)
            .with_context(unwritable)?;
        let kept = Some(file.metadata()?.len()).filter(|&kept| kept <= remote.size).unwrap_or(0);
        let verb = if kept > 0 { "Resuming" } else { "Downloading" };
        let step = format!("{verb} {} ({})", remote.name, indicatif::HumanBytes(remote.size));
        let mut transfer =
            Transfer { file, length: 0, furthest: kept, bar: progress::bytes(step, remote.size) };
        transfer.continue_from(kept)?;
        retry(first_backoff, || transfer.attempt(client, remote))?;
        transfer.file.sync_all().with_context(unwritable)?;
        drop(transfer);

        if hash::is_sha256(&remote.etag) {
            let found = hash::of_file(&partial, format!("Verifying {}", remote.name))?;
            if !found.eq_ignore_ascii_case(&remote.etag) {
                fs::remove_file(&partial)?;
                // The part kept from an earlier run may be the bad one, so it gets one fresh start.
                if kept > 0 {
                    continue;
                }
                bail!(
                    "it arrived damaged (expected sha256 {}, found {found}): try again",
                    remote.etag
                );
            }
        }
        return fs::rename(&partial, blob).with_context(unwritable);
    }
}

/// Where a blob grows until it is whole.
pub(super) fn partial(blob: &Path) -> PathBuf {
    blob.with_extension("incomplete")
}

struct Transfer {
    file: File,
    length: u64,
    furthest: u64,
    bar: ProgressBar,
}

impl Transfer {
    fn continue_from(&mut self, length: u64) -> Result<()> {
        self.file.set_len(length)?;
        self.length = self.file.seek(SeekFrom::Start(length))?;
        self.bar.set_position(length);
        self.bar.reset_eta();
        Ok(())
    }

    fn attempt(&mut self, client: &Client, remote: &RemoteFile) -> Result<(), Setback> {
        if self.length == remote.size {
            return Ok(());
        }
        let response = client.get(remote, self.length)?;
        let start = match response.status().as_u16() {
            206 => header(response.headers(), "content-range").and_then(range_start),
            _ => Some(0),
        };
        let Some(start) = start.filter(|&start| start <= self.length) else {
            self.continue_from(0)?;
            return Err(Setback::Passing(anyhow!("the server sent the wrong part of the file")));
        };
        self.continue_from(start)?;

        let mut body = response.into_body().into_reader();
        let mut buffer = vec![0; CHUNK];
        // A body that is cut short may end with an error or without one.
        while let Ok(count @ 1..) = body.read(&mut buffer) {
            if self.length + count as u64 > remote.size {
                self.continue_from(0)?;
                return Err(anyhow!(
                    "the server sent more than the {} bytes expected: try again",
                    remote.size
                )
                .into());
            }
            self.file
                .write_all(&buffer[..count])
                .context("can't save it (free some space, or set HF_HOME)")?;
            self.length += count as u64;
            self.bar.set_position(self.length);
        }
        if self.length == remote.size {
            Ok(())
        } else if self.length > self.furthest {
            self.furthest = self.length;
            Err(Setback::Advanced)
        } else {
            Err(Setback::Passing(anyhow!(
                "the download stopped at {} of {} bytes",
                self.length,
                remote.size
            )))
        }
    }
}

/// From a value such as `bytes 100-199/200`.
fn range_start(content_range: &str) -> Option<u64> {
    content_range.strip_prefix("bytes ")?.split_once('-')?.0.parse().ok()
}
