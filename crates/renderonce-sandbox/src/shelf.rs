//! Where the bytes of uploaded files are kept.

use std::collections::HashMap;
use std::path::PathBuf;
use std::{fs, io};

/// Only a server with a state folder uses the disk.
#[derive(Debug)]
pub(crate) enum Shelf {
    Memory(HashMap<String, Vec<u8>>),
    Folder(PathBuf),
}

impl Default for Shelf {
    fn default() -> Self {
        Self::Memory(HashMap::new())
    }
}

impl Shelf {
    /// `id` is one that the sandbox made, never a client's text.
    pub(crate) fn put(&mut self, id: &str, bytes: &[u8]) -> io::Result<()> {
        match self {
            Self::Memory(files) => {
                files.insert(id.to_owned(), bytes.to_vec());
                Ok(())
            }
            Self::Folder(path) => fs::write(path.join(id), bytes),
        }
    }

    pub(crate) fn get(&self, id: &str) -> Option<Vec<u8>> {
        match self {
            Self::Memory(files) => files.get(id).cloned(),
            Self::Folder(path) => fs::read(path.join(id)).ok(),
        }
    }
}
