//! Writes arrays whose places in the file are known before their data is.
//!
//! Each array has its own cursor, so one pass over a dataset fills all of its fields.

use std::path::Path;

use crate::element::{Encoding, Samples};
use crate::error::Result;
use crate::storage::Staged;

/// Takes a file's arrays piece by piece, each in order.
pub(crate) trait Writer {
    /// Adds the samples at `indices` to consecutive arrays from `first` on. Formats that store
    /// a sample's fields together get them all at once.
    fn write(&mut self, first: usize, arrays: &[Samples], indices: &[usize]) -> Result<()>;

    /// The finished files.
    fn finish(self: Box<Self>) -> Result<Vec<Staged>>;
}

/// A file's header, and the offset and encoding of each of its arrays.
pub(crate) struct Blueprint {
    pub(crate) header: Vec<u8>,
    pub(crate) arrays: Vec<(u64, Encoding)>,
}

/// Fills in the arrays of one or more blueprints.
#[derive(Default)]
pub(crate) struct Placed {
    files: Vec<Staged>,
    /// For each array: its file, where its next bytes go, and its encoding.
    cursors: Vec<(usize, u64, Encoding)>,
}

impl Placed {
    /// Adds a file, whose arrays come after those of the files before it.
    pub(crate) fn with_file(mut self, path: &Path, blueprint: Blueprint) -> Result<Self> {
        self.files.push(Staged::new(path)?);
        self.add(0, blueprint)?;
        Ok(self)
    }

    /// Adds a blueprint at `offset` in the last file.
    pub(super) fn add(&mut self, offset: u64, blueprint: Blueprint) -> Result<()> {
        let file = self.files.len() - 1;
        let arrays = blueprint.arrays.into_iter();
        self.cursors.extend(arrays.map(|(start, encoding)| (file, offset + start, encoding)));
        self.files[file].write_at(offset, &blueprint.header)
    }
}

impl Writer for Placed {
    fn write(&mut self, first: usize, arrays: &[Samples], _indices: &[usize]) -> Result<()> {
        let mut swapped = Vec::new();
        for (samples, (file, offset, encoding)) in arrays.iter().zip(&mut self.cursors[first..]) {
            let mut bytes = samples.values.bytes();
            if encoding.is_swapped() {
                swapped.clear();
                encoding.encode(&samples.values, &mut swapped).expect("a whole type");
                bytes = &swapped;
            }
            self.files[*file].write_at(*offset, bytes)?;
            *offset += bytes.len() as u64;
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<Vec<Staged>> {
        Ok(self.files)
    }
}
