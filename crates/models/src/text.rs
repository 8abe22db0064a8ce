//! Reads the small text files that go with a model, however they were saved.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use indicatif::HumanBytes;

/// For a JSON configuration. Those that list tens of thousands of added tokens take some 10 MB.
pub const MAX_CONFIG_BYTES: u64 = 64 << 20;
/// The largest tokenizers take some 35 MB. Anything far larger is another file under the wrong name.
pub const MAX_TOKENIZER_BYTES: u64 = 256 << 20;

/// UTF-8, or the UTF-16 that Windows tools write with a byte-order mark.
pub fn read(path: &Path, limit: u64) -> io::Result<String> {
    decode(&bytes(path, limit)?)
        .ok_or_else(|| io::Error::new(ErrorKind::InvalidData, "it is not text: save it as UTF-8"))
}

pub(crate) fn bytes(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let (file, mut bytes) = (File::open(path)?, Vec::new());
    // A device or a pipe gives its size as 0, so what is read is counted too.
    if file.metadata()?.len() > limit
        || file.take(limit.saturating_add(1)).read_to_end(&mut bytes)? as u64 > limit
    {
        let cause =
            format!("it is larger than {}: check that it is the right file", HumanBytes(limit));
        return Err(io::Error::new(ErrorKind::FileTooLarge, cause));
    }
    Ok(bytes)
}

/// Only the visible ASCII, which reads through byte-order marks, UTF-16 and blank lines.
pub fn visible(bytes: &[u8]) -> String {
    bytes.iter().copied().filter(u8::is_ascii_graphic).map(char::from).collect()
}

fn decode(bytes: &[u8]) -> Option<String> {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let units = bytes.as_chunks().0.iter().copied().map(unit);
        char::decode_utf16(units).collect::<Result<String, _>>().ok()
    };
    match bytes {
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xEF, 0xBB, 0xBF, rest @ ..] | rest => str::from_utf8(rest).ok().map(str::to_owned),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_may_be_as_large_as_the_limit_and_no_larger() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "four").unwrap();
        assert_eq!(read(file.path(), 4).unwrap(), "four");
        assert_eq!(read(file.path(), 3).unwrap_err().kind(), ErrorKind::FileTooLarge);
        #[cfg(unix)]
        assert_eq!(read(Path::new("/dev/zero"), 3).unwrap_err().kind(), ErrorKind::FileTooLarge);
    }
}
