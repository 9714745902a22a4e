//! Memory for the stored rows of one column.

use std::ops::Range;
use std::sync::Arc;

use bytes::BytesMut;

use super::column::Column;
use super::pages::advise_huge_pages;
use super::samples::Samples;
use super::values::{Values, reserve};
use crate::error::{Error, Result, ensure, error};
use crate::field::Form;

pub(super) const LINE: usize = 64;

/// Rows of bytes, some of which may stand in for rows that could not be read.
#[derive(Default)]
pub(crate) struct Block {
    /// Longer than what it holds, so that refilling it needs no zeroing.
    memory: Memory,
    /// The part of `memory` in use. It starts on a cache line, so that rows touch few of them.
    held: Range<usize>,
    /// Where each row starts, in a [`Column::has_offsets`] column.
    pub(crate) starts: Vec<usize>,
    /// The bytes that are not data, in order, and why.
    faults: Vec<(Range<usize>, Error)>,
}

enum Memory {
    Own(Vec<u8>),
    /// A part of a [`Slab`](super::Slab).
    Lent(BytesMut),
    /// A caller's array, so that it need not be copied. It is never written.
    Adopted(Values),
    /// Rows that another block holds already. They are copied only if more are added.
    Shared(Arc<Block>),
}

impl Default for Memory {
    fn default() -> Self {
        Self::Own(Vec::new())
    }
}

impl Memory {
    #[inline]
    fn writable(&mut self) -> &mut [u8] {
        match self {
            Self::Own(bytes) => bytes,
            Self::Lent(bytes) => bytes,
            Self::Adopted(_) | Self::Shared(_) => &mut [],
        }
    }
}

impl From<Values> for Block {
    fn from(values: Values) -> Self {
        Self { held: 0..values.bytes().len(), memory: Memory::Adopted(values), ..Self::default() }
    }
}

impl From<BytesMut> for Block {
    fn from(room: BytesMut) -> Self {
        Self { memory: Memory::Lent(room), ..Self::default() }
    }
}

impl Block {
    #[inline]
    pub(crate) fn bytes(&self) -> &[u8] {
        let all: &[u8] = match &self.memory {
            Memory::Own(bytes) => bytes,
            Memory::Lent(bytes) => bytes,
            Memory::Adopted(values) => values.bytes(),
            Memory::Shared(block) => block.shared_bytes(),
        };
        &all[self.held.clone()]
    }

    /// Keeps [`Self::bytes`] from calling itself, which would stop it from being inlined.
    #[inline(never)]
    fn shared_bytes(&self) -> &[u8] {
        self.bytes()
    }

    pub(crate) fn len(&self) -> usize {
        self.held.len()
    }

    /// Makes room for `more` bytes.
    pub(crate) fn reserve(&mut self, more: usize) -> Result<()> {
        let end = self.held.end.saturating_add(more);
        if end <= self.memory.writable().len() {
            return Ok(());
        }
        if let Memory::Own(buffer) = &mut self.memory
            && !self.held.is_empty()
        {
            if end > buffer.capacity() {
                // Doubling would overshoot the budget.
                reserve(buffer, (end - buffer.len()).max(self.held.len() / 8))?;
                advise_huge_pages(buffer.as_ptr(), buffer.capacity());
            }
            // A little more, so that short rows do not each come here.
            buffer.resize((end + 4096).min(buffer.capacity()), 0);
            return Ok(());
        }
        if self.held.is_empty() {
            (self.memory, self.held) = Default::default();
        }
        // Fresh zeroed memory costs nothing until it is written.
        let len = self.held.len().saturating_add(more);
        let mut buffer = bytemuck::allocation::try_zeroed_vec(len.saturating_add(LINE))
            .map_err(|()| error!(TooLarge, "{len} bytes do not fit in memory"))?;
        advise_huge_pages(buffer.as_ptr(), buffer.len());
        let start = buffer.as_ptr().addr().wrapping_neg() % LINE;
        let held = start..start + self.held.len();
        buffer[held.clone()].copy_from_slice(self.bytes());
        (self.memory, self.held) = (Memory::Own(buffer), held);
        Ok(())
    }

    /// Makes room for `rows` more rows, as far as their size is known.
    pub(crate) fn reserve_rows(&mut self, column: &Column, rows: usize) -> Result<()> {
        if column.has_offsets {
            reserve(&mut self.starts, rows)
        } else {
            self.reserve(rows.saturating_mul(column.bytes()))
        }
    }

    /// Adds `more` bytes, for the caller to overwrite.
    #[inline]
    pub(crate) fn grow(&mut self, more: usize) -> Result<&mut [u8]> {
        if self.held.end.saturating_add(more) > self.memory.writable().len() {
            self.reserve(more)?;
        }
        self.held.end += more;
        Ok(&mut self.memory.writable()[self.held.end - more..self.held.end])
    }

    pub(crate) fn extend(&mut self, bytes: &[u8]) -> Result<()> {
        self.grow(bytes.len())?.copy_from_slice(bytes);
        Ok(())
    }

    /// Lists the start of the row that is added next.
    #[inline]
    pub(crate) fn start_row(&mut self) {
        self.starts.push(self.len());
    }

    /// Adds one sequence of a listed column: `steps` steps, which are `bytes` as stored. For a
    /// text, that is its length and its bytes.
    #[inline]
    pub(crate) fn push_row(&mut self, steps: usize, bytes: &[u8]) -> Result<()> {
        ensure!(steps < 1 << 31, Unsupported, "a sequence of {steps} is past the limit of 2^31");
        self.start_row();
        let (count, rest) = self.grow(4 + bytes.len())?.split_at_mut(4);
        count.copy_from_slice(&(steps as u32).to_le_bytes());
        rest.copy_from_slice(bytes);
        Ok(())
    }

    /// Adds a sequence, text or bytes that is missing as a whole.
    pub(crate) fn push_missing_row(&mut self) -> Result<()> {
        self.start_row();
        self.extend(&Column::MISSING)
    }

    /// Adds all of another block of the same column, with its faults.
    pub(crate) fn append(&mut self, later: &Self) -> Result<()> {
        let base = self.len();
        self.starts.extend(later.starts.iter().map(|start| base + start));
        self.copy(later, 0..later.len())
    }

    /// Adds a part of another block, with its faults.
    pub(crate) fn copy(&mut self, from: &Self, range: Range<usize>) -> Result<()> {
        let base = self.len();
        self.extend(&from.bytes()[range.clone()])?;
        let moved = |at: usize| base + at.clamp(range.start, range.end) - range.start;
        for (fault, error) in from.faults_in(range.clone()) {
            self.faults.push((moved(fault.start)..moved(fault.end), error.clone()));
        }
        Ok(())
    }

    /// The same with no copy, unless this block has memory of its own.
    pub(crate) fn share(&mut self, from: &Arc<Self>, range: Range<usize>) -> Result<()> {
        let is_new = matches!(&self.memory, Memory::Own(bytes) if bytes.is_empty());
        if !is_new || !from.has_no_faults() {
            return self.copy(from, range);
        }
        (self.memory, self.held) = (Memory::Shared(Arc::clone(from)), range);
        Ok(())
    }

    /// Adds decoded samples, which have the type of this block's `column`. If some of their values
    /// are missing, its encoding has nulls.
    pub(crate) fn store(&mut self, column: &Column, samples: &Samples) -> Result<()> {
        if !column.has_offsets {
            return self.extend(&samples.encode(column.encoding)?);
        }
        samples.encode_rows(column, |row| {
            self.start_row();
            self.extend(row)
        })
    }

    /// Adds `rows` stand-ins, which give `error` to whoever needs them.
    pub(crate) fn fail(&mut self, column: &Column, rows: usize, error: &Error) -> Result<()> {
        let start = self.len();
        if column.has_offsets {
            reserve(&mut self.starts, rows)?;
            self.starts.extend(std::iter::repeat_n(start, rows));
        }
        let copies = if column.has_offsets { 1 } else { rows };
        self.grow(copies.saturating_mul(column.shortest_row()))?.fill(0);
        self.faults.push((start..self.len(), error.clone()));
        Ok(())
    }

    /// The present end, to [`rewind`](Self::rewind) to.
    pub(crate) fn mark(&self) -> (usize, usize) {
        (self.len(), self.starts.len())
    }

    /// Forgets what came after a mark, and keeps the memory.
    pub(crate) fn rewind(&mut self, (len, starts): (usize, usize)) {
        self.held.end = self.held.start + len;
        self.starts.truncate(starts);
        self.faults.truncate(self.faults.partition_point(|(fault, _)| fault.start < len));
    }

    /// The row at `start`, or the fault that it stands in for.
    #[inline(always)]
    pub(crate) fn row(&self, column: &Column, start: usize) -> Result<&[u8]> {
        let row = column.row(&self.bytes()[start..]);
        if self.has_no_faults() {
            Ok(row)
        } else {
            self.check(start..start + row.len()).map(|()| row)
        }
    }

    #[inline(never)]
    fn check(&self, bytes: Range<usize>) -> Result<()> {
        self.faults_in(bytes).next().map_or(Ok(()), |(_, error)| Err(error.clone()))
    }

    /// The same by its number, in a block that holds `column` alone.
    #[inline(always)]
    pub(crate) fn nth_row(&self, column: &Column, number: usize) -> Result<&[u8]> {
        self.row(
            column,
            if column.has_offsets { self.starts[number] } else { number * column.bytes() },
        )
    }

    /// The same for consecutive rows, which come as one where they lie end to end.
    pub(crate) fn rows(&self, column: &Column, numbers: Range<usize>) -> Result<Vec<&[u8]>> {
        if column.has_offsets {
            return numbers.map(|number| self.nth_row(column, number)).collect();
        }
        let bytes = numbers.start * column.bytes()..numbers.end * column.bytes();
        self.check(bytes.clone()).map(|()| vec![&self.bytes()[bytes]])
    }

    /// The bytes from the start of each of some sequences on, if none has a fault.
    pub(crate) fn sequences(
        &self,
        column: &Column,
        numbers: Range<usize>,
    ) -> Option<impl Iterator<Item = &[u8]>> {
        let bytes = self.bytes();
        let are_sequences = column.form == Form::Sequence && self.has_no_faults();
        are_sequences.then(|| self.starts[numbers].iter().map(move |&start| &bytes[start..]))
    }

    #[inline]
    pub(crate) fn has_no_faults(&self) -> bool {
        self.faults.is_empty()
    }

    /// The one error that stands in for all the rows, if there is such.
    pub(crate) fn total_fault(&self) -> Option<&Error> {
        self.faults.first().filter(|(bytes, _)| *bytes == (0..self.len())).map(|(_, error)| error)
    }

    pub(crate) fn faults(&self) -> impl Iterator<Item = &Error> {
        self.faults.iter().map(|(_, error)| error)
    }

    fn faults_in(&self, range: Range<usize>) -> impl Iterator<Item = &(Range<usize>, Error)> {
        let first = self.faults.partition_point(|(fault, _)| fault.end <= range.start);
        self.faults[first..].iter().take_while(move |(fault, _)| fault.start < range.end)
    }
}
