//! The documents and charts that `report` keeps up to date.

use std::fs::File;
use std::io::{Seek, Write};
use std::path::Path;
use std::{fs, io};

use anyhow::{Result, anyhow, bail, ensure};
use itertools::Itertools;
use pocketbench_report::{Charts, Report};
use tempfile::NamedTempFile;

use crate::console;

/// Far more than any document; it stops a model given by mistake from being read whole.
const MOST_DOCUMENT_BYTES: u64 = 64 << 20;

/// Whether the document is up to date afterwards.
pub(super) fn update(path: &Path, report: &Report, check: bool) -> Result<bool> {
    ensure!(fs::metadata(path)?.is_file(), "not a regular file: give --update a Markdown file");
    let bytes = pocketbench_files::read_file(path, MOST_DOCUMENT_BYTES)
        .map_err(|error| anyhow!("{error}: give --update a Markdown file"))?;
    let old = String::from_utf8(bytes)
        .map_err(|_| anyhow!("not UTF-8 text: save the document as UTF-8"))?;
    let new = pocketbench_report::update(&old, report)?;
    let name = path.display();
    if new == old {
        console::note(format_args!("{name} is up to date"));
    } else if check {
        console::error(format_args!("{name} has stale tables: run this again without --check"));
        return Ok(false);
    } else {
        rewrite(path, &old, &new)?;
        console::note(format_args!("Updated {name}"));
    }
    Ok(true)
}

/// Whether the charts are up to date afterwards. Other files in the folder are left alone, and so are
/// other devices' charts: the results that those were drawn from may be gone.
pub(super) fn export(folder: &Path, charts: &Charts, check: bool) -> Result<bool> {
    if charts.drawn.is_empty() {
        console::warn("there are no charts, as no row has figures");
    }
    let mut fresh = true;
    for chart in &charts.drawn {
        let path = folder.join(&chart.file_name);
        let name = path.display();
        // A checkout on Windows may have changed the line endings.
        if fs::read_to_string(&path).is_ok_and(|old| old.lines().eq(chart.svg.lines())) {
            console::note(format_args!("{name} is up to date"));
        } else if check {
            console::error(format_args!("{name} is stale: run this again without --check"));
            fresh = false;
        } else {
            fs::create_dir_all(folder)?;
            fs::write(&path, &chart.svg)?;
            console::note(format_args!("Wrote {name}"));
        }
    }
    let names = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name());
    for name in names.filter(|name| charts.is_left_over(&name.to_string_lossy())).sorted() {
        let path = folder.join(name);
        let name = path.display();
        if check {
            console::error(format_args!(
                "{name} is no longer drawn: run this again without --check"
            ));
            fresh = false;
        } else {
            fs::remove_file(&path)?;
            console::note(format_args!("Removed {name}, which is no longer drawn"));
        }
    }
    Ok(fresh)
}

/// In place: a new file would lose the owner, hard links and access lists, and get round a file's
/// being read-only. A copy outlives the writing, so that a full disk or a kill loses nothing.
fn rewrite(path: &Path, old: &str, new: &str) -> Result<()> {
    let unchanged = |error| anyhow!("can't rewrite the document, which is unchanged: {error}");
    let mut file = File::options().write(true).open(path).map_err(unchanged)?;
    let copy = copy_beside(path, old).map_err(unchanged)?;
    let Err(error) = overwrite(&mut file, new) else { return Ok(()) };
    if overwrite(&mut file, old).is_ok() {
        return Err(unchanged(error));
    }
    let (_, copy) = copy.keep()?;
    bail!("can't rewrite the document: {error}: restore it from {}", copy.display())
}

/// With the system's temporary files, if the folder is not ours to write in.
fn copy_beside(path: &Path, text: &str) -> io::Result<NamedTempFile> {
    let mut builder = tempfile::Builder::new();
    builder.prefix("pocketbench-").suffix(".md.bak");
    let beside = builder.tempfile_in(path.parent().unwrap_or(path));
    let mut copy = beside.or_else(|_| builder.tempfile())?;
    copy.write_all(text.as_bytes())?;
    copy.as_file().sync_all()?;
    Ok(copy)
}

/// Cuts the file only afterwards, so that the old text still has its room if this fails.
fn overwrite(file: &mut File, text: &str) -> io::Result<()> {
    file.rewind()?;
    file.write_all(text.as_bytes())?;
    file.set_len(text.len() as u64)?;
    file.sync_all()
}
