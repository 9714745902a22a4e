//! Serves runs of samples from a format's [`Table`].

use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::{Request, RowIndex, Source, or_faults, read_parts};
use crate::element::{Block, Column, Sizes};
use crate::error::Result;
use crate::format::by_piece;
use crate::format::{Access, ChunkTable, SampleOrigin, Table};
use crate::sync::lock;

/// Choices of columns whose chunks are remembered.
const REMEMBERED: usize = 8;

pub(crate) struct TableSource {
    table: Arc<dyn Table>,
    len: usize,
    /// The table's number for each column.
    numbers: Vec<usize>,
    columns: Vec<Column>,
    chunks: Mutex<Vec<(Vec<usize>, ChunkTable)>>,
}

impl TableSource {
    pub(super) fn new(table: Arc<dyn Table>, len: usize, numbers: Vec<usize>) -> Self {
        let columns = numbers.iter().map(|&number| table.columns()[number]).collect();
        Self { table, len, numbers, columns, chunks: Mutex::default() }
    }

    fn numbers(&self, columns: &[usize]) -> Vec<usize> {
        columns.iter().map(|&column| self.numbers[column]).collect()
    }

    fn table_of(&self, numbers: &[usize]) -> ChunkTable {
        let numbers = if self.table.weighs_selection() { numbers } else { &self.numbers };
        if let Some((_, table)) = lock(&self.chunks).iter().find(|(key, _)| key == numbers) {
            return table.clone();
        }
        // This may read the file, so no lock is held meanwhile.
        let table = self.table.chunks(numbers);
        let mut known = lock(&self.chunks);
        known.retain(|(key, _)| key != numbers);
        known.truncate(REMEMBERED - 1);
        known.insert(0, (numbers.to_vec(), table.clone()));
        table
    }
}

impl Source for TableSource {
    fn len(&self) -> usize {
        self.len
    }

    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn read(&self, request: Request, out: &mut [Block]) -> Result<()> {
        if request.parts > 1 {
            return read_parts(self, request, out);
        }
        let layout = request.layout(self);
        let numbers = self.numbers(request.columns);
        let mut read = |chunk: usize, runs: &[Range<usize>]| {
            let rows = Request { runs, ..request }.rows();
            or_faults(&layout, rows, out, |out| self.table.read(chunk, runs, &numbers, out))
        };
        let table = self.table_of(&numbers);
        let access = self.table.access();
        if access.by_chunk || table.as_free().is_none() {
            let chunk_at = |sample| {
                let chunk = table.chunk_of(sample);
                (chunk, table.chunk(chunk).samples())
            };
            return by_piece(request.runs, chunk_at, read);
        }
        if !access.file_per_sample {
            return read(0, request.runs);
        }
        // One by one, so that a bad file fails no other.
        let mut samples = request.runs.iter().cloned().flatten();
        samples.try_for_each(|sample| read(0, std::slice::from_ref(&(sample..sample + 1))))
    }

    fn chunks(&self, columns: &[usize], parts: usize, sizes: Sizes) -> ChunkTable {
        /// Each part costs half a pass over its file, so a file of more parts stays whole.
        const MOST_PARTS: u64 = 16;
        let table = self.table_of(&self.numbers(columns));
        match sizes {
            Sizes::InShards(bytes) if self.table.access().sequential_only => {
                let count = table.bytes().div_ceil(bytes.max(1));
                table.joined(if count > MOST_PARTS { 1 } else { count as usize })
            }
            _ => table,
        }
        .in_parts(parts)
    }

    fn row_index(&self, column: usize) -> Option<RowIndex> {
        Some(RowIndex::new(self.table.block(self.numbers[column])?, &self.columns[column]))
    }

    fn footprint(&self, columns: &[usize], sizes: Sizes) -> u64 {
        if self.table.is_given() { 0 } else { self.chunks(columns, 1, sizes).bytes() }
    }

    fn own_access(&self, _columns: &[usize]) -> Access {
        self.table.access()
    }

    fn lengths(&self, column: usize) -> Result<Option<Vec<usize>>> {
        self.table.lengths(self.numbers[column])
    }

    fn name_of(&self, column: usize, sample: usize) -> Option<SampleOrigin> {
        self.table.name_of(self.numbers[column], sample).or_else(|| Some(self.table.path()?.into()))
    }
}
