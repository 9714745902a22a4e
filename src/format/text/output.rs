//! Where the cells of one column go, as the rows of a block.

use super::schema::{CellType, ColumnSpelling};
use crate::element::{Block, Column};
use crate::error::Result;

pub(super) struct ColumnOutput<'a> {
    /// The column's name as this file spells it.
    pub(super) name: &'a str,
    pub(super) spelling: ColumnSpelling,
    pub(super) kind: CellType,
    pub(super) column: Column,
    pub(super) room: Room<'a>,
}

pub(super) enum Room<'a> {
    /// The bytes that are still to be filled.
    Plain(Elements<'a>),
    Listed(&'a mut Block),
}

/// Fills bytes with the elements of a column. Each method gives `None` for what does not fit.
pub(super) struct Elements<'a> {
    rest: &'a mut [u8],
    nulls: bool,
}

impl<'a> Room<'a> {
    pub(super) fn new(block: &'a mut Block, column: &Column, rows: usize) -> Result<Self> {
        if column.has_offsets {
            return Ok(Self::Listed(block));
        }
        Ok(Self::Plain(Elements::new(block.grow(rows.saturating_mul(column.bytes()))?, column)))
    }
}

impl<'a> Elements<'a> {
    pub(super) fn new(bytes: &'a mut [u8], column: &Column) -> Self {
        Self { rest: bytes, nulls: column.encoding.nulls }
    }

    #[inline(always)]
    pub(super) fn put<const N: usize>(&mut self, value: [u8; N]) -> Option<()> {
        let element = self.rest.split_off_mut(..N + usize::from(self.nulls))?;
        let (bytes, mark) = element.split_first_chunk_mut()?;
        *bytes = value;
        if let [mark] = mark {
            *mark = 1;
        }
        Some(())
    }

    #[inline(always)]
    pub(super) fn put_all(&mut self, values: &[[u8; 8]]) -> Option<()> {
        let room = self.rest.split_off_mut(..values.len() * (8 + usize::from(self.nulls)))?;
        if self.nulls {
            for (element, value) in room.as_chunks_mut::<9>().0.iter_mut().zip(values) {
                element[..8].copy_from_slice(value);
                element[8] = 1;
            }
        } else {
            room.copy_from_slice(values.as_flattened());
        }
        Some(())
    }

    /// Marks the elements in the next `len` bytes as missing.
    pub(super) fn put_missing(&mut self, len: usize) -> Option<()> {
        self.rest.split_off_mut(..len).filter(|_| self.nulls).map(|elements| elements.fill(0))
    }

    /// The bytes that are still to be filled.
    pub(super) fn left(&self) -> usize {
        self.rest.len()
    }
}
