//! Device ids that can be shared: without the salt, nobody can test a guess at the serial.

use std::io::{ErrorKind, Write};
use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

const SALT_FILE: &str = "device-salt";

#[derive(Clone, Debug)]
pub(crate) struct Salt(Vec<u8>);

impl Salt {
    /// Reads the salt in `home`, making it on first use.
    pub(crate) fn load(home: &Path) -> Result<Self> {
        let path = home.join(SALT_FILE);
        read_or_create(home, &path).map(Self).with_context(|| {
            format!("cannot keep {} (set POCKETBENCH_HOME to a writable folder)", path.display())
        })
    }

    #[cfg(test)]
    pub(crate) fn fixed() -> Self {
        Self(b"salt".into())
    }

    pub(crate) fn device_id(&self, identity: &str) -> String {
        hash_parts([self.0.as_slice(), identity.as_bytes()])
    }
}

fn read_or_create(home: &Path, path: &Path) -> io::Result<Vec<u8>> {
    match fs::read(path) {
        Ok(salt) if !salt.trim_ascii().is_empty() => return Ok(salt.trim_ascii().to_vec()),
        Ok(_) => fs::remove_file(path)?,
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        Err(error) => return Err(error),
    }
    fs::create_dir_all(home)?;
    let mut file = NamedTempFile::new_in(home)?;
    file.write_all(random_name()?.as_bytes())?;
    match file.persist_noclobber(path) {
        // Of two first runs at once, both take the salt that was written first.
        Err(error) if error.error.kind() != ErrorKind::AlreadyExists => Err(error.error),
        _ => fs::read(path),
    }
}

/// 128 random bits, in hexadecimal.
pub(crate) fn random_name() -> io::Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(hex::encode(bytes))
}

/// The first 64 bits of the parts' SHA-256, in hexadecimal.
pub fn hash_parts<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hex::encode(&hasher.finalize()[..8])
}

pub(crate) fn sha256_of(path: &Path) -> Result<String> {
    fs::File::open(path)
        .and_then(pocketbench_files::sha256)
        .with_context(|| format!("cannot read {}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_is_stable_in_one_home_and_differs_between_devices_and_homes() {
        let folder = tempfile::tempdir().unwrap();
        let id = |home, serial| Salt::load(&folder.path().join(home)).unwrap().device_id(serial);
        assert_eq!(id("a", "R5CT"), id("a", "R5CT"));
        assert_ne!(id("a", "R5CT"), id("a", "R5CU"));
        assert_ne!(id("a", "R5CT"), id("b", "R5CT"));
    }

    #[test]
    fn an_emptied_salt_is_made_again() {
        let home = tempfile::tempdir().unwrap();
        fs::write(home.path().join(SALT_FILE), "\n").unwrap();
        assert_eq!(Salt::load(home.path()).unwrap().0.len(), 32);
    }
}
