//! One module for each format, which the rest of the crate knows through its [`descriptor`].
//!
//! Reading a header yields [`Entry`]s, each checked against the size of the file. Writing one
//! goes through a [`Sink`], which takes samples as they come.

#[cfg(feature = "parquet")]
pub(crate) mod arrow;
mod cbf;
mod chunks;
mod columnar;
mod dense;
mod descriptor;
mod detect;
pub(crate) mod files;
mod foreign;
mod hdf5;
mod idx;
pub(crate) mod index;
mod llmc;
pub(crate) mod megatron;
pub(crate) mod npy;
pub(crate) mod npz;
pub(crate) mod picture;
mod ragged;
mod safetensors;
mod schema;
mod sink;
mod table;
pub(crate) mod tar;
mod tensor_file;
pub(crate) mod text;
mod write;
pub(crate) mod zip;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::element::{Block, Column, Encoding, Samples};
use crate::error::{Result, ensure};
use crate::field::{Field, check_distinct, check_shape};
use crate::storage::Blob;

pub use chunks::{Chunk, ChunkTable};
pub use dense::DenseLayout;
pub use descriptor::Format;

pub(crate) use chunks::{EqualChunks, Overlap, by_piece};
pub(crate) use dense::read_dense;
pub(crate) use descriptor::{Content, SaveSetting};
pub(crate) use detect::{Found, ReadOptions, detect, unpacked};
pub(crate) use schema::join_offsets;
pub(crate) use sink::Sink;
pub(crate) use table::{Access, SampleOrigin, Table};
pub(crate) use write::{ArraySink, WriteOptions};

/// The most bytes in a header, as in the safetensors library.
pub(crate) const MAX_HEADER: u64 = 100_000_000;

/// The most arrays in a file.
pub(crate) const MAX_ARRAYS: usize = 1_000_000;

/// The name of an array that its file gives no name.
pub(crate) const UNNAMED: &str = "data";

/// The one field of a file of tokens.
const TOKENS: &str = "tokens";

/// What a file holds.
pub(crate) struct Header {
    pub(crate) format: Format,
    pub(crate) entries: Vec<Entry>,
    /// The name of each array whose type we do not read, and that type.
    pub(crate) skipped: Vec<(String, String)>,
    /// Those of the skipped arrays that can be read for whoever asks by name.
    pub(crate) on_request: Vec<Entry>,
    pub(crate) metadata: BTreeMap<String, String>,
    /// The file and its members, whose checksums also cover bytes that are in no entry.
    pub(crate) parts: Vec<Arc<dyn Blob>>,
    /// Sentences on what a user should know of the file, such as what was left out.
    pub(crate) notes: Vec<String>,
    /// What the file holds that is neither an array nor left over, such as a title above a table.
    pub(crate) omitted: Vec<String>,
    /// The bytes that nothing accounts for. Reading may find more.
    pub(crate) unread: Arc<AtomicU64>,
}

impl Header {
    pub(crate) fn new(format: Format, entries: Vec<Entry>) -> Self {
        let skipped = Default::default();
        let on_request = Default::default();
        let metadata = Default::default();
        let parts = Default::default();
        let notes = Default::default();
        let omitted = Default::default();
        let unread = Default::default();
        Self { format, entries, skipped, on_request, metadata, parts, notes, omitted, unread }
    }

    /// Counts and notes `bytes` that are not read, if there are any.
    pub(crate) fn left_over(&mut self, bytes: u64, place: impl Display) {
        if bytes > 0 {
            self.unread.fetch_add(bytes, Ordering::Relaxed);
            let (unit, verb) = if bytes == 1 { ("byte", "is") } else { ("bytes", "are") };
            self.notes.push(format!("{bytes} {unit} {verb} left over, and not read, {place}"));
        }
    }

    /// A file of `len` samples that is one table, whose columns are these `fields` of a sample.
    pub(crate) fn of_table(
        format: Format,
        len: usize,
        fields: &[Field],
        table: Arc<dyn Table>,
    ) -> Result<Self> {
        check_count(fields.len())?;
        check_distinct(fields.iter().map(Field::name))?;
        let entry = |(number, field): (usize, &Field)| {
            let field = field.times(len);
            check_shape(&field.shape)?;
            Ok(Entry { field, place: Place::Table(Arc::clone(&table), number) })
        };
        Ok(Self::new(format, fields.iter().enumerate().map(entry).collect::<Result<_>>()?))
    }
}

/// One array, and where its bytes are.
#[derive(Clone)]
pub(crate) struct Entry {
    /// The field, with the shape of the whole array.
    pub(crate) field: Field,
    pub(crate) place: Place,
}

#[derive(Clone)]
pub(crate) enum Place {
    Strided(Strided),
    /// The column of this number.
    Table(Arc<dyn Table>, usize),
}

/// This type, at this offset, this far between samples: all that most formats come down to.
#[derive(Clone)]
pub(crate) struct Strided {
    pub(crate) blob: Arc<dyn Blob>,
    pub(crate) encoding: Encoding,
    pub(crate) offset: u64,
    pub(crate) arrangement: Arrangement,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Arrangement {
    RowMajor,
    /// The first index varies fastest, so each sample is spread over the whole array.
    Fortran,
    /// Each sample is part of a record of this many bytes.
    Records(usize),
}

impl Entry {
    /// A row-major array at `offset`, and the offset of its end. The caller checks that end.
    pub(crate) fn row_major(
        blob: &Arc<dyn Blob>,
        name: &str,
        encoding: Encoding,
        shape: &[u64],
        offset: u64,
    ) -> Result<(Self, u64)> {
        let axes = shape.iter().map(|&axis| usize::try_from(axis).unwrap_or(usize::MAX));
        let field = Field::new(name, encoding.dtype(), Vec::from_iter(axes));
        let bytes = check_shape(&field.shape)? * encoding.size();
        let blob = Arc::clone(blob);
        let arrangement = Arrangement::RowMajor;
        let place = Place::Strided(Strided { blob, encoding, offset, arrangement });
        Ok((Self { field, place }, offset.saturating_add(bytes as u64)))
    }

    /// `len` samples of `field` that are in memory, in its own type.
    pub(crate) fn held(field: &Field, len: usize, samples: &Samples) -> Result<Self> {
        let column = Column::native(field).with_nulls(!samples.missing_values().is_empty());
        let field = field.times(len);
        let mut block = Block::default();
        check_shape(&field.shape)?;
        block.store(&column, samples)?;
        let rows = table::MemoryTable { len, column: [column], block: Arc::new(block) };
        Ok(Self { field, place: Place::Table(Arc::new(rows), 0) })
    }

    /// `len` samples of `field` that are all the `one` given, or all missing.
    pub(crate) fn repeated(field: &Field, len: usize, one: Option<&Samples>) -> Result<Self> {
        let column = Column::native(field).with_nulls(one.is_none() && !field.is_sequence());
        let mut row = Block::default();
        match one {
            Some(sample) => row.store(&column, sample)?,
            None if column.has_offsets => row.push_missing_row()?,
            None => row.grow(column.bytes())?.fill(0),
        }
        let field = field.times(len);
        check_shape(&field.shape)?;
        Ok(Self {
            field,
            place: Place::Table(Arc::new(table::RepeatedRow { len, column: [column], row }), 0),
        })
    }

    fn arranged(mut self, arrangement: Arrangement) -> Self {
        if let Place::Strided(strided) = &mut self.place {
            strided.arrangement = arrangement;
        }
        self
    }

    /// The bytes of a row-major array in its storage.
    pub(crate) fn span(&self) -> Option<Range<u64>> {
        let Place::Strided(Strided {
            offset, encoding, arrangement: Arrangement::RowMajor, ..
        }) = self.place
        else {
            return None;
        };
        Some(offset..offset + (self.field.width() * encoding.size()) as u64)
    }

    pub(crate) fn path(&self) -> Option<&Path> {
        match &self.place {
            Place::Strided(strided) => strided.blob.path(),
            Place::Table(table, _) => table.path(),
        }
    }
}

/// Checks that an array from `start` to `end` lies inside a file of `len` bytes.
fn check_fits(field: &Field, start: u64, end: u64, len: u64) -> Result<()> {
    let shape = &field.shape;
    let needed = end - start;
    let found = len.saturating_sub(start);
    ensure!(
        end <= len,
        Corrupt,
        "truncated: shape {shape:?} needs {needed} data bytes, found {found}; get a fresh copy"
    );
    Ok(())
}

/// The parts of `whole` that none of `claimed` covers, in order.
fn unclaimed(whole: Range<u64>, mut claimed: Vec<Range<u64>>) -> Vec<Range<u64>> {
    claimed.retain(|range| !range.is_empty());
    claimed.sort_by_key(|range| range.start);
    claimed.push(whole.end..whole.end);
    let mut covered = whole.start;
    let gaps = claimed.into_iter().map(|range| {
        let gap = covered..range.start;
        covered = covered.max(range.end);
        gap
    });
    gaps.filter(|gap| !gap.is_empty()).collect()
}

/// The `len` bytes of a header at `offset`.
fn read_header(blob: &dyn Blob, offset: u64, len: u64) -> Result<Vec<u8>> {
    check_header_len(len)?;
    let bytes = blob.read_up_to(offset, len as usize)?;
    let found = bytes.len() as u64;
    ensure!(
        found == len,
        Corrupt,
        "truncated: expected {len} header bytes at offset {offset}, found {found}"
    );
    Ok(bytes)
}

/// Writers keep to the limits too, so that whatever is saved can be opened.
fn check_header_len(len: u64) -> Result<()> {
    ensure!(
        len <= MAX_HEADER,
        Unsupported,
        "a header of {len} bytes is past the limit of {MAX_HEADER}"
    );
    Ok(())
}

fn check_count(arrays: usize) -> Result<()> {
    ensure!(
        arrays <= MAX_ARRAYS,
        Unsupported,
        "{arrays} arrays are past the limit of {MAX_ARRAYS}"
    );
    Ok(())
}

/// The bytes that an array takes in its own type.
fn byte_len(array: &Field) -> u64 {
    (array.width() * array.dtype.size()) as u64
}
