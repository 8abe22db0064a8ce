//! Whether files that are yet to be written will fit on their disks.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use indicatif::HumanBytes;

/// The variables that move the two caches.
pub(super) const HUB_CACHE: &str = "HF_HUB_CACHE";
pub(super) const HOME: &str = "POCKETBENCH_HOME";

/// A file that is yet to be written.
pub(super) struct Planned {
    pub path: PathBuf,
    /// Beyond what an interrupted attempt holds already.
    pub bytes: u64,
    pub moved_by: &'static str,
}

pub(super) struct Disk {
    pub id: u64,
    pub free: u64,
}

/// Gives the disk that a folder is on, or `None` if its free space is unknown.
pub(super) type Probe<'a> = &'a dyn Fn(&Path) -> Option<Disk>;

struct Demand<'a> {
    folder: &'a Path,
    free: u64,
    bytes: u64,
    variables: BTreeSet<&'static str>,
}

/// A file that is planned twice counts once.
pub(super) fn check(files: &[Planned], probe: Probe) -> Result<()> {
    let (mut seen, mut disks) = (BTreeSet::new(), BTreeMap::new());
    for file in files.iter().filter(|file| seen.insert(&file.path)) {
        let folder = file.path.ancestors().find(|path| path.is_dir()).unwrap_or(Path::new("."));
        if let Some(Disk { id, free }) = probe(folder) {
            let demand =
                disks.entry(id).or_insert(Demand { folder, free, bytes: 0, variables: [].into() });
            demand.bytes = demand.bytes.saturating_add(file.bytes);
            demand.variables.insert(file.moved_by);
        }
    }
    let describe = |demand: Demand| {
        format!(
            "the disk of '{}' has {} free and the models need {}: free at least {} more, or point {} at another disk",
            demand.folder.display(),
            HumanBytes(demand.free),
            HumanBytes(demand.bytes),
            HumanBytes(demand.bytes - demand.free),
            Vec::from_iter(demand.variables).join(" or ")
        )
    };
    let short: Vec<_> =
        disks.into_values().filter(|demand| demand.bytes > demand.free).map(describe).collect();
    ensure!(short.is_empty(), "not enough space: {}", short.join("; "));
    Ok(())
}

#[cfg(unix)]
pub(super) fn disk(folder: &Path) -> Option<Disk> {
    use std::os::unix::fs::MetadataExt;
    // Some network and FUSE file systems give zero for everything.
    let space = rustix::fs::statvfs(folder).ok().filter(|space| space.f_blocks > 0)?;
    let free = space.f_bavail.saturating_mul(space.f_frsize);
    Some(Disk { id: folder.metadata().ok()?.dev(), free })
}

#[cfg(windows)]
pub(super) fn disk(folder: &Path) -> Option<Disk> {
    use std::os::windows::ffi::OsStrExt;
    use std::ptr::null_mut;

    use windows_sys::Win32::Storage::FileSystem::{
        GetDiskFreeSpaceExW, GetVolumeInformationW, GetVolumePathNameW,
    };
    let folder = std::path::absolute(folder).ok()?;
    let folder: Vec<u16> = folder.as_os_str().encode_wide().chain([0]).collect();
    let (mut root, mut serial, mut free) = (vec![0; folder.len() + 260], 0, 0);
    // SAFETY: `folder` ends in a zero, and so does `root` once it is filled. Each result has the room
    // that is stated, or is optional and null.
    let known = unsafe {
        let (room, root) = (u32::try_from(root.len()).ok()?, root.as_mut_ptr());
        GetVolumePathNameW(folder.as_ptr(), root, room) != 0
            && GetVolumeInformationW(
                root,
                null_mut(),
                0,
                &mut serial,
                null_mut(),
                null_mut(),
                null_mut(),
                0,
            ) != 0
            && GetDiskFreeSpaceExW(root, &mut free, null_mut(), null_mut()) != 0
    };
    known.then_some(Disk { id: serial.into(), free })
}
