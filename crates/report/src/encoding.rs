//! Text files as editors and shells save them.

use std::borrow::Cow;
use std::io::{self, BufRead, Cursor, Read};

use anyhow::{Error, Result, anyhow};
use encoding_rs::{DecoderResult, Encoding, UTF_8};

/// Decodes UTF-8, or UTF-16 that starts with a byte order mark, and drops that mark. Line endings
/// are left as they are. Invalid bytes are an error that names their line.
pub fn decode_text(bytes: &[u8]) -> Result<String> {
    let utf8 = to_utf8(bytes);
    std::str::from_utf8(&utf8).map(String::from).map_err(|error| {
        let before = utf8.iter().take(error.valid_up_to());
        invalid_text(1 + before.filter(|&&byte| byte == b'\n').count())
    })
}

pub(crate) fn invalid_text(line: usize) -> Error {
    anyhow!("line {line}: not UTF-8 or UTF-16 text: save the file as UTF-8")
}

/// [`to_utf8`] for a file that may be too large to hold.
pub(crate) struct Utf8Stream<'a> {
    pub bytes: Box<dyn BufRead + 'a>,
    /// Where they start in the file. `None` if they are not its own, as it is UTF-16.
    pub offset: Option<usize>,
}

impl<'a> Utf8Stream<'a> {
    pub(crate) fn new(mut file: impl BufRead + 'a) -> io::Result<Self> {
        const LONGEST_MARK: u64 = 3;

        let mut start = Vec::new();
        file.by_ref().take(LONGEST_MARK).read_to_end(&mut start)?;
        let (encoding, mark) = Encoding::for_bom(&start).unwrap_or((UTF_8, 0));
        if encoding == UTF_8 {
            start.drain(..mark);
            return Ok(Self {
                bytes: Box::new(Cursor::new(start).chain(file)),
                offset: Some(mark),
            });
        }
        file.read_to_end(&mut start)?;
        Ok(Self { bytes: Box::new(Cursor::new(to_utf8(&start).into_owned())), offset: None })
    }
}

/// The file as unchecked UTF-8. Damage to UTF-16 becomes the same damage to UTF-8, an invalid byte
/// or an unfinished last character, so that callers have one encoding to judge.
fn to_utf8(bytes: &[u8]) -> Cow<'_, [u8]> {
    const INVALID: u8 = 0xff;
    const UNFINISHED: u8 = 0xc3;

    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
    let mut rest = bytes.get(mark..).unwrap_or_default();
    if encoding == UTF_8 {
        return Cow::Borrowed(rest);
    }
    let mut decoder = encoding.new_decoder_without_bom_handling();
    let mut utf8 = Vec::with_capacity(rest.len() / 2);
    let mut buffer = [0; 4096];
    loop {
        let last = rest.is_empty();
        let (result, read, written) =
            decoder.decode_to_utf8_without_replacement(rest, &mut buffer, last);
        utf8.extend_from_slice(buffer.get(..written).unwrap_or_default());
        rest = rest.get(read..).unwrap_or_default();
        if let DecoderResult::Malformed(..) = result {
            utf8.push(if last { UNFINISHED } else { INVALID });
        }
        if last {
            return Cow::Owned(utf8);
        }
    }
}
