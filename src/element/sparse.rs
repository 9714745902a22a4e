//! Sparse sequences: the stored record of one, and the compressed rows of many.

use std::ops::Range;

use byteorder::{ByteOrder, LittleEndian};

use crate::error::{Result, ensure};

/// One sparse sequence: `u32` items, `i32` count of values, the values, an `i32` index for each
/// value, and an `i32` count of values for each item.
pub(crate) struct SparseRecord<'a> {
    pub(super) values: &'a [u8],
    indices: &'a [u8],
    counts: &'a [u8],
}

impl<'a> SparseRecord<'a> {
    /// The bytes in a record, from its first 8.
    pub(crate) fn size(head: &[u8], element_size: usize) -> u64 {
        let steps = count(head);
        let stored = count(&head[4..]);
        8 + stored * (element_size as u64 + 4) + 4 * steps
    }

    /// Splits a row of [`Self::size`] bytes.
    pub(crate) fn new(row: &'a [u8], element_size: usize) -> Self {
        let stored = count(&row[4..]) as usize;
        let (values, rest) = row[8..].split_at(stored * element_size);
        let (indices, counts) = rest.split_at(stored * 4);
        Self { values, indices, counts }
    }

    /// Checks what [`Pattern`] relies on.
    pub(crate) fn check(&self, dim: usize) -> Result<()> {
        let mut sum = 0;
        for count in integers(self.counts) {
            ensure!(count >= 0, Corrupt, "an item has a negative count of values, {count}");
            sum += count as u64;
        }
        let stored = self.indices.len() as u64 / 4;
        ensure!(sum == stored, Corrupt, "the items' counts add up to {sum}, but nnz is {stored}");
        for index in integers(self.indices) {
            let inside = usize::try_from(index).is_ok_and(|index| index < dim);
            ensure!(inside, Corrupt, "the sparse index {index} is outside 0..{dim}");
        }
        Ok(())
    }
}

fn count(bytes: &[u8]) -> u64 {
    LittleEndian::read_u32(bytes).into()
}

fn integers(bytes: &[u8]) -> impl Iterator<Item = i32> {
    bytes.chunks_exact(4).map(LittleEndian::read_i32)
}

/// Where the stored values of some items belong.
#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    /// For each item, where its values start; and then their number.
    pub(crate) offsets: Vec<usize>,
    pub(crate) indices: Vec<u32>,
}

impl Pattern {
    pub(super) fn new(records: &[SparseRecord]) -> Self {
        let mut offsets = vec![0];
        let mut indices = Vec::new();
        let mut end = 0;
        for record in records {
            indices.extend(integers(record.indices).map(i32::cast_unsigned));
            offsets.extend(integers(record.counts).map(|count| {
                end += count as usize;
                end
            }));
        }
        Self { offsets, indices }
    }

    /// That of some of the items, and where their values are.
    pub(super) fn slice(&self, steps: Range<usize>) -> (Self, Range<usize>) {
        let values = self.offsets[steps.start]..self.offsets[steps.end];
        let offsets = self.offsets[steps.start..=steps.end].iter().map(|it| it - values.start);
        (
            Self { offsets: offsets.collect(), indices: self.indices[values.clone()].to_vec() },
            values,
        )
    }

    pub(super) fn append(&mut self, later: &Self) {
        self.offsets.extend(later.offsets[1..].iter().map(|end| self.indices.len() + end));
        self.indices.extend(&later.indices);
    }
}

/// A batch of sparse sequences as a matrix in compressed sparse row (CSR) form.
///
/// There is a row for each item, with no padding; [`Batch::lengths`](crate::Batch::lengths) tells
/// how many belong to each sample. Indices are as stored, so they may be unsorted or repeated.
#[derive(Clone, Debug)]
pub struct SparseRows<T> {
    pub(crate) dim: usize,
    pub(crate) pattern: Pattern,
    pub(crate) values: Vec<T>,
}

impl<T> SparseRows<T> {
    /// The number of columns.
    pub fn dim(&self) -> usize {
        self.dim
    }

    /// Row `r` has the indices and values at `offsets()[r]..offsets()[r + 1]`.
    pub fn offsets(&self) -> &[usize] {
        &self.pattern.offsets
    }

    /// The column of each value.
    pub fn indices(&self) -> &[u32] {
        &self.pattern.indices
    }

    /// The stored values, row after row.
    pub fn values(&self) -> &[T] {
        &self.values
    }
}
