//! Walks protobuf fields in a file, seeking past those that are not wanted.
//!
//! prost decodes only from memory, and a graph may hold two gigabytes of weights.

use std::io::{BufReader, Read, Seek};

use anyhow::{Result, bail, ensure};

/// Only names and paths are read whole, and none is nearly this long.
const MAX_TEXT: u64 = 1 << 16;

/// Bounds what is remembered of a graph. One of 50,000 nodes has about a million.
const MAX_FIELDS: u32 = 1 << 24;

const CUT_SHORT: &str = "it is cut short or in another format";

pub(super) struct Wire<R> {
    input: BufReader<R>,
    position: u64,
    fields_read: u32,
}

#[derive(Clone, Copy)]
pub(super) enum Field {
    Number(u64),
    /// Text, a message or packed numbers, up to this position.
    Until(u64),
}

impl<R: Read + Seek> Wire<R> {
    pub fn new(input: BufReader<R>) -> Wire<R> {
        Wire { input, position: 0, fields_read: 0 }
    }

    /// Calls `visit` with each field's tag, up to `end`. Whatever it leaves unread is skipped.
    pub fn fields(
        &mut self,
        end: u64,
        mut visit: impl FnMut(&mut Self, u64, Field) -> Result<()>,
    ) -> Result<()> {
        while self.position < end {
            self.fields_read += 1;
            ensure!(self.fields_read <= MAX_FIELDS, "it has more than {MAX_FIELDS} fields");
            let key = self.varint(end)?;
            ensure!(key >> 3 > 0, CUT_SHORT);
            let length = match key & 7 {
                0 => {
                    let number = self.varint(end)?;
                    visit(self, key >> 3, Field::Number(number))?;
                    continue;
                }
                1 => 8,
                2 => self.varint(end)?,
                5 => 4,
                _ => bail!(CUT_SHORT),
            };
            ensure!(length <= end - self.position, CUT_SHORT);
            let next = self.position + length;
            if key & 7 == 2 {
                visit(self, key >> 3, Field::Until(next))?;
            }
            self.input.seek_relative(i64::try_from(next - self.position)?)?;
            self.position = next;
        }
        Ok(())
    }

    pub fn text(&mut self, end: u64) -> Result<String> {
        let length = end - self.position;
        ensure!(length <= MAX_TEXT, "it holds a name of {length} bytes");
        let mut bytes = vec![0; usize::try_from(length)?];
        self.input.read_exact(&mut bytes)?;
        self.position = end;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// A repeated number, which writers may pack or not.
    pub fn numbers(&mut self, field: Field, mut visit: impl FnMut(u64)) -> Result<()> {
        match field {
            Field::Number(number) => visit(number),
            Field::Until(end) => {
                while self.position < end {
                    visit(self.varint(end)?);
                }
            }
        }
        Ok(())
    }

    fn varint(&mut self, end: u64) -> Result<u64> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            ensure!(self.position < end, CUT_SHORT);
            let mut byte = [0];
            self.input.read_exact(&mut byte)?;
            self.position += 1;
            number |= u64::from(byte[0] & 0x7f) << shift;
            if byte[0] < 0x80 {
                return Ok(number);
            }
        }
        bail!(CUT_SHORT)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use super::*;

    #[test]
    fn fields_are_counted_over_the_whole_file() {
        let wire = Wire::new(BufReader::new(Cursor::new([8, 0, 8, 0])));
        let mut wire = Wire { fields_read: MAX_FIELDS - 1, ..wire };
        wire.fields(2, |_, _, _| Ok(())).unwrap();
        assert!(wire.fields(4, |_, _, _| Ok(())).unwrap_err().to_string().contains("more than"));
    }
}
