//! Reads a whole file, unless it is too large to be what it was given as.

use std::io::{self, Read};

/// `None` if it has over `most_mib`, and then no more than that has been read.
pub(crate) fn read(source: impl Read, most_mib: u64) -> io::Result<Option<Vec<u8>>> {
    let (mut bytes, most) = (Vec::new(), most_mib << 20);
    source.take(most + 1).read_to_end(&mut bytes)?;
    Ok((bytes.len() as u64 <= most).then_some(bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limit_itself_is_read_and_an_endless_source_is_given_up() {
        assert_eq!(read(io::repeat(7).take(1 << 20), 1).unwrap(), Some(vec![7; 1 << 20]));
        assert_eq!(read(io::repeat(7), 1).unwrap(), None);
    }
}
