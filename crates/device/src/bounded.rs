//! Reads that refuse what is too large, instead of filling memory with it.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

/// Limits are whole MiB.
pub(crate) fn read(source: impl Read, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(limit + 1).read_to_end(&mut bytes)?;
    check(bytes.len() as u64, limit).map(|()| bytes)
}

pub(crate) fn read_file(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    check(file.metadata()?.len(), limit)?;
    read(file, limit)
}

pub(crate) fn check(bytes: u64, limit: u64) -> io::Result<()> {
    if bytes <= limit {
        return Ok(());
    }
    Err(io::Error::new(ErrorKind::FileTooLarge, format!("it is over {} MiB", limit >> 20)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u64 = 1 << 20;

    #[test]
    fn a_file_may_reach_the_limit_and_an_endless_source_is_refused() {
        let file = tempfile::NamedTempFile::new().unwrap();
        file.as_file().set_len(MIB).unwrap();
        assert_eq!(read_file(file.path(), MIB).unwrap().len() as u64, MIB);
        file.as_file().set_len(MIB + 1).unwrap();
        assert_eq!(read_file(file.path(), MIB).unwrap_err().to_string(), "it is over 1 MiB");
        assert_eq!(read(io::repeat(0), MIB).unwrap_err().kind(), ErrorKind::FileTooLarge);
    }
}
