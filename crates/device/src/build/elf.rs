//! What an executable or a library asks of the loader.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use object::Endianness;
use object::elf::{DT_NEEDED, EM_HEXAGON, FileHeader32, PT_LOAD};
use object::read::elf::{ElfFile64, FileHeader, ProgramHeader};

use crate::bounded;

/// Far above any runner or library, even with debug information.
const FILE_BYTES: u64 = 4 << 30;

/// A program names a dozen libraries. Entries can share a name, so the file's size is no bound.
const MOST_NEEDED: usize = 1024;
/// Linux's longest path.
const NAME_BYTES: usize = 4096;

pub(super) struct Elf {
    /// The libraries that it names.
    pub needed: Vec<String>,
    /// That of its least aligned segment: it can't be loaded where pages are larger.
    pub alignment: u64,
}

impl Elf {
    /// `None` for a library that a phone's DSP loads, by rules of its own.
    pub(super) fn read(path: &Path) -> Result<Option<Self>> {
        let read = || {
            let bytes = bounded::read_file(path, FILE_BYTES)?;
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
        let loaded = file.elf_program_headers().iter().filter(|it| it.p_type(endian) == PT_LOAD);
        let alignment = loaded.map(|segment| segment.p_align(endian)).min();
        Ok(Self { needed, alignment: alignment.context("it has nothing to load")? })
    }
}
