//! What an executable or a library asks of the loader.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use object::Endianness;
use object::elf::{DT_NEEDED, EM_HEXAGON, FileHeader32, PT_LOAD};
use object::read::elf::{ElfFile64, FileHeader, ProgramHeader};

/// Far above any runner or library, even with debug information.
const FILE_BYTES: u64 = 4 << 30;

/// A program names a dozen libraries. Entries can share a name, so the file's size is no bound.
const MOST_NEEDED: usize = 1024;
/// Linux's longest path.
const NAME_BYTES: usize = 4096;

pub(crate) struct Elf {
    /// The libraries that it names.
    pub needed: Vec<String>,
    /// That of its least aligned segment: it can't be loaded where pages are larger.
    pub alignment: u64,
}

impl Elf {
    /// `None` for a library that a phone's DSP loads, by rules of its own.
    pub(crate) fn read(path: &Path) -> Result<Option<Self>> {
        let read = || {
            let bytes = pocketbench_files::read_file(path, FILE_BYTES)?;
            let is_for_dsp = FileHeader32::<Endianness>::parse(&*bytes)
                .is_ok_and(|header| header.e_machine(Endianness::Little) == EM_HEXAGON);
            (!is_for_dsp).then(|| Self::parse(&bytes)).transpose()
        };
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    fn parse(bytes: &[u8]) -> Result<Self> {
        let file = ElfFile64::<Endianness>::parse(bytes)?;
        let table = file.elf_dynamic_table()?;
        let mut needed = Vec::new();
        for entry in table.iter().filter(|entry| entry.tag == DT_NEEDED) {
            let name = table.string(entry)?;
            ensure!(needed.len() < MOST_NEEDED, "it names over {MOST_NEEDED} libraries");
            ensure!(name.len() <= NAME_BYTES, "a library's name has over {NAME_BYTES} bytes");
            needed.push(String::from_utf8_lossy(name).into_owned());
        }
        let endian = file.endian();
        let loaded =
            file.elf_program_headers().iter().filter(|header| header.p_type(endian) == PT_LOAD);
        let alignment = loaded.map(|segment| segment.p_align(endian)).min();
        Ok(Self { needed, alignment: alignment.context("it has nothing to load")? })
    }
}

#[cfg(test)]
mod tests {
    use pocketbench_testkit::{damaged_bytes, seeded};
    use proptest::prelude::*;

    use super::*;

    /// An arm64 library with one loaded segment, which needs `name` this many times.
    fn library(name: &str, times: u64) -> Vec<u8> {
        let words =
            |words: &[u64]| Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()));
        let strings = format!("\0{name}\0");
        let (dynamic_at, dynamic_bytes) = (64 + 56 + 3 * 64, 16 * (times + 1));
        let strings_at = dynamic_at + dynamic_bytes;
        [
            b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec(),
            words(&[3 | 183 << 16 | 1 << 32, 0, 64, 120, 64 << 32 | 56 << 48]),
            [1_u16, 64, 3, 2].map(u16::to_le_bytes).concat(),
            // The segment, and then the null, dynamic and string sections.
            words(&[1, 0, 0, 0, 0, 0, 16384]),
            words(&[0; 8]),
            words(&[6 << 32, 0, 0, dynamic_at, dynamic_bytes, 2, 8, 16]),
            words(&[3 << 32, 0, 0, strings_at, strings.len() as u64, 0, 1, 0]),
            words(&[1, 1]).repeat(times as usize),
            words(&[0, 0]),
            strings.into(),
        ]
        .concat()
    }

    #[test]
    fn a_librarys_needs_are_read_up_to_their_limits() {
        let elf = Elf::parse(&library("libc.so", 2)).unwrap();
        assert_eq!((elf.needed.join(" ").as_str(), elf.alignment), ("libc.so libc.so", 16384));
        let refusal = |name: &str, times| Elf::parse(&library(name, times)).err().unwrap();
        assert!(refusal("libc.so", 1025).to_string().contains("over 1024 libraries"));
        assert!(refusal(&"x".repeat(4097), 1).to_string().contains("over 4096 bytes"));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_damaged_file_is_refused_or_needs_no_more_than_it_holds(
            bytes in damaged_bytes(library("libc.so", 2)),
        ) {
            if let Ok(Elf { needed, .. }) = Elf::parse(&bytes) {
                prop_assert!(needed.len() <= bytes.len() / 16);
            }
        }
    }
}
