//! Limits on the small text files that go with a model, and a look at what a file starts with.

/// For a JSON configuration. Those that list tens of thousands of added tokens take some 10 MB.
pub const MAX_CONFIG_BYTES: u64 = 64 << 20;

/// The largest tokenizers take some 35 MB. Anything far larger is another file under the wrong name.
pub const MAX_TOKENIZER_BYTES: u64 = 256 << 20;

/// Only the visible ASCII, which reads through byte-order marks, UTF-16 and blank lines.
pub fn visible(bytes: &[u8]) -> String {
    bytes.iter().copied().filter(u8::is_ascii_graphic).map(char::from).collect()
}
