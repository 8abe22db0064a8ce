//! Text files as editors and shells save them.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Cursor, Read};

use anyhow::{Error, Result, anyhow};
use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};

/// Decodes UTF-8, or UTF-16 that starts with a byte order mark, and drops that mark. Line endings
/// are left as they are. Invalid bytes are an error that names their line.
pub fn decode_text(bytes: &[u8]) -> Result<String> {
    let mut utf8 = Vec::new();
    Utf8Stream::new(bytes)?.bytes.read_to_end(&mut utf8)?;
    String::from_utf8(utf8).map_err(|error| {
        let before = error.as_bytes().iter().take(error.utf8_error().valid_up_to());
        invalid_text(1 + before.filter(|&&byte| byte == b'\n').count())
    })
}

pub(crate) fn invalid_text(line: usize) -> Error {
    anyhow!("line {line}: not UTF-8 or UTF-16 text: save the file as UTF-8")
}

/// A file as unchecked UTF-8. Damage to UTF-16 becomes the same damage to UTF-8, an invalid byte or
/// an unfinished last character, so that callers have one encoding to judge.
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
        start.drain(..mark);
        let file = Cursor::new(start).chain(file);
        if encoding == UTF_8 {
            return Ok(Self { bytes: Box::new(file), offset: Some(mark) });
        }
        let decoder = Some(encoding.new_decoder_without_bom_handling());
        let transcoder = Transcoder { file, decoder, ready: VecDeque::new() };
        Ok(Self { bytes: Box::new(BufReader::new(transcoder)), offset: None })
    }
}

struct Transcoder<R> {
    file: R,
    /// `None` once the file has ended.
    decoder: Option<Decoder>,
    ready: VecDeque<u8>,
}

impl<R: BufRead> Read for Transcoder<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        const INVALID: u8 = 0xff;
        const UNFINISHED: u8 = 0xc3;

        while let Some(decoder) = self.decoder.as_mut().filter(|_| self.ready.is_empty()) {
            let (bytes, mut buffer) = (self.file.fill_buf()?, [0; 4096]);
            let last = bytes.is_empty();
            let (result, read, written) =
                decoder.decode_to_utf8_without_replacement(bytes, &mut buffer, last);
            self.file.consume(read);
            self.ready.extend(buffer.get(..written).unwrap_or_default());
            if let DecoderResult::Malformed(..) = result {
                self.ready.push_back(if last { UNFINISHED } else { INVALID });
            }
            if last {
                self.decoder = None;
            }
        }
        self.ready.read(into)
    }
}
