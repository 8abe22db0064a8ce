//! Reads files: within a limit, so that a model given by mistake is not read whole; as text, however
//! an editor or a shell saved it; and for their hash. Limits are in bytes, and are whole MiB.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use sha2::{Digest, Sha256};

/// No more than `limit` is read of a source that is too large.
pub fn read(source: impl Read, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(limit.saturating_add(1)).read_to_end(&mut bytes)?;
    check_size(bytes.len() as u64, limit).map(|()| bytes)
}

pub fn read_file(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    check_size(file.metadata()?.len(), limit)?;
    read(file, limit)
}

pub fn read_text(path: &Path, limit: u64) -> io::Result<String> {
    text(&read_file(path, limit)?)
}

pub fn check_size(bytes: u64, limit: u64) -> io::Result<()> {
    if bytes <= limit {
        return Ok(());
    }
    Err(io::Error::new(ErrorKind::FileTooLarge, format!("it is over {} MiB", limit >> 20)))
}

/// UTF-8 as it is, and UTF-16 that has a byte order mark as UTF-8. Either loses its mark.
pub fn utf8(source: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source)
}

/// [`utf8`], checked. Line endings are left as they are.
pub fn text(bytes: &[u8]) -> io::Result<String> {
    String::from_utf8(read(utf8(bytes), u64::MAX)?).map_err(|error| {
        let before = error.as_bytes().iter().take(error.utf8_error().valid_up_to());
        not_text(1 + before.filter(|&&byte| byte == b'\n').count())
    })
}

pub fn not_text(line: usize) -> io::Error {
    let cause = format!("line {line}: not UTF-8 or UTF-16 text: save the file as UTF-8");
    io::Error::new(ErrorKind::InvalidData, cause)
}

/// In hexadecimal.
pub fn sha256(mut source: impl Read) -> io::Result<String> {
    let (mut hasher, mut buffer) = (Sha256::new(), vec![0; 1 << 20]);
    while let length @ 1.. = source.read(&mut buffer)? {
        hasher.update(&buffer[..length]);
    }
    Ok(hex::encode(hasher.finalize()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_may_be_as_large_as_the_limit_and_no_larger() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "four").unwrap();
        assert_eq!(read_text(file.path(), 4).unwrap(), "four");
        assert_eq!(read_text(file.path(), 3).unwrap_err().kind(), ErrorKind::FileTooLarge);
        assert_eq!(read(io::repeat(0), 1 << 20).unwrap_err().to_string(), "it is over 1 MiB");
    }

    #[test]
    fn text_reads_the_same_however_it_was_saved() {
        let marked = "\u{feff}é\r\n語";
        let utf16 = |bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes).collect();
        for bytes in
            [Vec::from(marked), "é\r\n語".into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)]
        {
            assert_eq!(text(&bytes).unwrap(), "é\r\n語");
        }
        assert!(text(b"a\nb\xe9c").unwrap_err().to_string().starts_with("line 2: not UTF-8"));
    }
}
