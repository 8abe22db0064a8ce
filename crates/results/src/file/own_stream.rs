//! Whether a path leads to where this process prints.

use std::path::Path;

/// Nothing is opened, as opening a pipe can wait for ever.
#[cfg(unix)]
pub(super) fn is_own_stream(path: &Path) -> bool {
    use std::fs::{self, File, Metadata};
    use std::io;
    use std::os::fd::AsFd;
    use std::os::unix::fs::MetadataExt;

    let id = |file: io::Result<Metadata>| file.ok().map(|file| (file.dev(), file.ino()));
    let streams = [io::stdout().as_fd(), io::stderr().as_fd()]
        .map(|stream| id(stream.try_clone_to_owned().and_then(|own| File::from(own).metadata())));
    let file = id(fs::metadata(path));
    file.is_some() && streams.contains(&file) && file != id(fs::metadata("/dev/null"))
}

#[cfg(windows)]
pub(super) fn is_own_stream(path: &Path) -> bool {
    use same_file::Handle;

    let mut streams = [Handle::stdout(), Handle::stderr()].into_iter().flatten();
    path.is_file() && Handle::from_path(path).is_ok_and(|file| streams.any(|stream| stream == file))
}
