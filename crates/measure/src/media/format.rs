//! What an image or a recording is, and whether all of it is there. The engine's decoders take a file
//! that was cut short without a word, and refuse one whose header doesn't give its length.

use std::io::Cursor;

use anyhow::{Context, Result, ensure};
use pocketbench_protocol::MediaKind;
use symphonia_bundle_flac::FlacReader;
use symphonia_core::formats::FormatReader;
use symphonia_core::io::MediaSourceStream;

const CUT: &str = "it is cut short or damaged: copy or save it again";

/// A recorder that writes to a pipe gives a length of 0, or one near a 32-bit limit.
const OPEN_ENDED_WAV: u32 = 0x7fff_0000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Format {
    Png,
    Jpeg,
    Wav,
    Flac,
    Mp3,
}

impl Format {
    /// By the contents, as the engine goes by.
    pub(super) fn of(bytes: &[u8]) -> Option<Self> {
        Some(match bytes {
            [0x89, b'P', b'N', b'G', ..] => Self::Png,
            [0xff, 0xd8, 0xff, ..] => Self::Jpeg,
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'A', b'V', b'E', ..] => Self::Wav,
            [b'f', b'L', b'a', b'C', ..] => Self::Flac,
            [b'I', b'D', b'3', ..] => Self::Mp3,
            // UTF-16 text begins like an MPEG frame, and AAC has the layer that MPEG audio reserves.
            [0xff, 0xfe, ..] => return None,
            [0xff, second, ..] if second & 0xe0 == 0xe0 && second & 0x06 != 0 => Self::Mp3,
            _ => return None,
        })
    }

    pub(super) fn kind(self) -> MediaKind {
        match self {
            Self::Png | Self::Jpeg => MediaKind::Image,
            Self::Wav | Self::Flac | Self::Mp3 => MediaKind::Audio,
        }
    }

    /// Refuses a file that lacks its end. If its header lacks the length, gives a copy that has it.
    pub(super) fn complete(self, bytes: &[u8]) -> Result<Option<Vec<u8>>> {
        match self {
            Self::Png => holds(bytes, b"IEND").then_some(None).context(CUT),
            Self::Jpeg => {
                let ends = jpeg_scans(bytes).is_some_and(|scans| holds(scans, b"\xff\xd9"));
                ends.then_some(None).context(CUT)
            }
            Self::Wav => complete_wav(bytes),
            Self::Flac => complete_flac(bytes),
            // Its frames stand alone, and the length is that of what is decoded.
            Self::Mp3 => Ok(None),
        }
    }
}

/// Anywhere, as cameras put more after a picture's end.
fn holds(bytes: &[u8], marker: &[u8]) -> bool {
    bytes.windows(marker.len()).rev().any(|window| window == marker)
}

/// What follows the headers, in which a thumbnail has an end of its own.
fn jpeg_scans(bytes: &[u8]) -> Option<&[u8]> {
    let mut rest = bytes.get(2..)?;
    loop {
        rest = match rest {
            [0xff, 0xda, ..] => return Some(rest),
            [0xff, 0x01..=0xfe, high, low, ..] => {
                rest.get(2 + usize::from(u16::from_be_bytes([*high, *low]))..)?
            }
            padded => padded.get(1..)?,
        };
    }
}

fn complete_wav(bytes: &[u8]) -> Result<Option<Vec<u8>>> {
    let mut at = 12_usize;
    let stated = loop {
        let header = bytes.get(at..).and_then(<[u8]>::first_chunk::<8>).context(CUT)?;
        let [name @ .., a, b, c, d] = *header;
        let size = u32::from_le_bytes([a, b, c, d]);
        at += header.len();
        if name == *b"data" {
            break size;
        }
        at = at.saturating_add(size as usize).saturating_add(size as usize % 2);
    };
    let held = u32::try_from(bytes.len() - at)?;
    ensure!(held > 0, "it holds no sound");
    if (1..OPEN_ENDED_WAV).contains(&stated) {
        return (held >= stated).then_some(None).context(CUT);
    }
    let mut copy = bytes.to_vec();
    copy[4..8].copy_from_slice(&u32::try_from(bytes.len() - 8)?.to_le_bytes());
    copy[at - 4..at].copy_from_slice(&held.to_le_bytes());
    Ok(Some(copy))
}

fn complete_flac(bytes: &[u8]) -> Result<Option<Vec<u8>>> {
    /// The low 32 bits of STREAMINFO's count of samples.
    const LENGTH: std::ops::Range<usize> = 22..26;
    let bare = Cursor::new(bare_flac(bytes).context(CUT)?);
    let source = MediaSourceStream::new(Box::new(bare), Default::default());
    let mut reader = FlacReader::try_new(source, &Default::default()).ok().context(CUT)?;
    let stated = reader.default_track().context(CUT)?.codec_params.n_frames;
    let blocks: Vec<u64> = std::iter::from_fn(|| Some(reader.next_packet().ok()?.dur)).collect();
    let (held, block) = (blocks.iter().sum::<u64>(), blocks.iter().max().context(CUT)?);
    if let Some(stated) = stated {
        // A tag at the end hides the last block from this reader.
        return (held + block >= stated).then_some(None).context(CUT);
    }
    let mut copy = bytes.to_vec();
    copy.get_mut(LENGTH).context(CUT)?.copy_from_slice(&u32::try_from(held)?.to_be_bytes());
    Ok(Some(copy))
}

/// With no metadata but STREAMINFO. The reader allocates whatever size a tag or a picture claims.
fn bare_flac(bytes: &[u8]) -> Option<Vec<u8>> {
    const IS_LAST: u8 = 0x80;
    const START: &[u8] = b"fLaC\x80\0\0\x22";
    let info = bytes.get(START.len()..)?.first_chunk::<0x22>()?;
    let mut rest = bytes.get(4..)?;
    loop {
        let (&[kind, high, middle, low], body) = rest.split_first_chunk()?;
        rest = body.get(u32::from_be_bytes([0, high, middle, low]) as usize..)?;
        if kind & IS_LAST != 0 {
            return Some([START, &info[..], rest].concat());
        }
    }
}

#[cfg(test)]
mod tests {
    use pocketbench_testkit::seeded;
    use proptest::prelude::*;

    use super::super::{IMAGE, SPEECH};
    use super::*;

    const JPEG: &[u8] = include_bytes!("../../../testkit/media/progressive.jpg");
    const WAV: &[u8] = include_bytes!("../../../testkit/media/8-khz.wav");
    const WHOLE: [(Format, &[u8]); 4] = [
        (Format::Png, IMAGE.1),
        (Format::Jpeg, JPEG),
        (Format::Wav, WAV),
        (Format::Flac, SPEECH.1),
    ];

    #[test]
    fn formats_that_only_begin_alike_are_not_taken() {
        assert_eq!(Format::of(b"\xff\xfb\x90\x00"), Some(Format::Mp3));
        for head in
            [&b"RIFF\0\0\0\0WEBP"[..], b"\xff\xf1\x50\x80", b"\xff\xfea\0", b"\0\0\0\x18ftypheic"]
        {
            assert_eq!(Format::of(head), None, "{head:?}");
        }
    }

    #[test]
    fn a_whole_file_passes_with_or_without_a_tag_after_it_and_half_of_one_does_not() {
        for (format, bytes) in WHOLE {
            assert_eq!(Format::of(bytes), Some(format));
            assert_eq!(format.complete(bytes).unwrap(), None);
            assert_eq!(format.complete(&[bytes, b"TAG by someone"].concat()).unwrap(), None);
            assert!(format.complete(&bytes[..bytes.len() / 2]).is_err(), "{format:?}");
        }
    }

    #[test]
    fn a_recording_that_was_written_to_a_pipe_gets_its_length() {
        let data = WAV.windows(4).position(|window| window == b"data").unwrap() + 4;
        for (format, whole, at, blank) in [
            (Format::Wav, WAV, data, 0),
            (Format::Wav, WAV, data, 0xff),
            (Format::Flac, SPEECH.1, 22, 0),
        ] {
            let mut piped = whole.to_vec();
            piped[at..at + 4].fill(blank);
            assert!(format.complete(&piped).unwrap().unwrap() == whole, "{format:?}");
        }
    }

    #[test]
    fn a_recordings_tags_are_skipped_whatever_size_they_claim() {
        let bare = bare_flac(SPEECH.1).unwrap();
        // No vendor, and one comment of 4 GiB.
        let tags = b"\x84\0\0\x0c\0\0\0\0\x01\0\0\0\xff\xff\xff\xff";
        let tagged = [&b"fLaC\0"[..], &bare[5..42], &tags[..], &bare[42..]].concat();
        assert_eq!(Format::Flac.complete(&tagged).unwrap(), None);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_damaged_header_never_changes_a_files_size(
            which in 0..4_usize, length in 0..400_usize, at in 0..60_usize, byte: u8,
        ) {
            let (format, mut bytes) = (WHOLE[which].0, WHOLE[which].1[..400].to_vec());
            bytes[at] = byte;
            let copy = format.complete(&bytes[..length]).unwrap_or_default();
            prop_assert!(copy.is_none_or(|copy| copy.len() == length));
        }

        #[test]
        fn any_bytes_after_a_formats_start_never_change_its_size(
            which in 0..4_usize, kept in 0..100_usize, rest: Vec<u8>,
        ) {
            let bytes = [&WHOLE[which].1[..kept], &rest[..]].concat();
            let copy = Format::of(&bytes).and_then(|format| format.complete(&bytes).unwrap_or_default());
            prop_assert!(copy.is_none_or(|copy| copy.len() == bytes.len()));
        }
    }
}
