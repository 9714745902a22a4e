//! How one field's samples lie in memory before they are converted: one row of bytes each.
//!
//! A plain row is just its elements. A sequence's row is a little-endian `u32` count of steps
//! and then the steps, and a sparse one is a [`SparseRecord`]; both are CBF's records. A sequence
//! that is missing as a whole has [`Column::MISSING`] for its count.

use byteorder::{ByteOrder, LittleEndian};

use super::encoding::Encoding;
use super::sparse::SparseRecord;
use crate::field::{DType, Field, Form};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Column {
    pub(crate) encoding: Encoding,
    /// Elements in a plain sample, or in one step of a sequence.
    pub(crate) width: usize,
    pub(crate) form: Form,
    /// Whether rows are found through a list of their starts, because they differ in length or
    /// overlap. Otherwise they follow each other.
    pub(crate) has_offsets: bool,
    /// Whether `stack` made this column of `f64`.
    pub(crate) is_wide_stack: bool,
}

/// How the memory of samples is counted, which decides the order of data past the budget.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sizes {
    Actual,
    /// As the runs that wrote checkpoints of version 1 counted it: every stack was `f32`.
    Version1,
    /// As they are, with the chunks of each compressed file joined into parts of up to these bytes.
    InShards(u64),
}

impl Column {
    pub(crate) const MISSING: [u8; 4] = [0xff; 4];

    pub(crate) fn new(field: &Field, encoding: Encoding) -> Self {
        Self {
            encoding,
            width: field.width(),
            form: field.form,
            has_offsets: field.is_sequence(),
            is_wide_stack: false,
        }
    }

    /// The column of a field that is held in its own type.
    pub(crate) fn native(field: &Field) -> Self {
        Self::new(field, Encoding::native(field.dtype))
    }

    /// The column whose memory is counted for this one.
    pub(crate) fn counted(self, sizes: Sizes) -> Self {
        if !self.is_wide_stack || sizes != Sizes::Version1 {
            return self;
        }
        Self { encoding: Encoding::native(DType::F32).with_nulls(self.encoding.nulls), ..self }
    }

    /// The same, with or without room to mark single values as missing.
    pub(crate) fn with_nulls(self, nulls: bool) -> Self {
        Self { encoding: self.encoding.with_nulls(nulls), ..self }
    }

    /// The column whose rows are `parts` equal parts of each of this plain one's.
    pub(crate) fn split(self, parts: usize) -> Self {
        Self {
            width: self.width / parts.max(1),
            has_offsets: self.has_offsets && parts == 1,
            ..self
        }
    }

    /// Bytes in a plain sample, or in one step of a dense sequence.
    pub(crate) fn bytes(&self) -> usize {
        self.width * self.encoding.size()
    }

    /// Whether rows are so short that finding one costs more than copying it. Such rows are laid
    /// end to end first, and converted together.
    pub(crate) fn is_narrow(&self) -> bool {
        !self.has_offsets && (1..=128).contains(&self.bytes())
    }

    /// The fewest bytes that a row takes.
    pub(crate) fn shortest_row(&self) -> usize {
        match self.form {
            Form::Plain => self.bytes(),
            Form::Sequence => 4,
            Form::Sparse => 8,
        }
    }

    /// The memory that a sample takes at the least, with its entry in the list of starts.
    pub(crate) fn least_memory(&self) -> u64 {
        self.shortest_row() as u64 + if self.has_offsets { 8 } else { 0 }
    }

    /// The row that `bytes` begin with.
    #[inline(always)]
    pub(crate) fn row<'a>(&self, bytes: &'a [u8]) -> &'a [u8] {
        let len = match self.form {
            Form::Plain => self.bytes(),
            Form::Sequence => 4 + Self::steps(bytes) * self.bytes(),
            Form::Sparse => SparseRecord::size(bytes, self.encoding.size()) as usize,
        };
        &bytes[..len]
    }

    /// The number of steps in a sequence's row.
    #[inline]
    pub(crate) fn steps(row: &[u8]) -> usize {
        if row.starts_with(&Self::MISSING) { 0 } else { LittleEndian::read_u32(row) as usize }
    }
}
