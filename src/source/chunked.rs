//! Serves runs of samples from data that can only be read a chunk at a time.

use std::ops::Range;

use super::{ChunkTable, Request, Source, by_piece, or_faults, read_parts};
use crate::element::Column;
use crate::error::{Error, Result};
use crate::storage::Block;

pub(crate) trait ReadChunk: Send + Sync {
    /// Adds the rows in `runs`, which count from the chunk's first sample, to each column's block.
    fn read_chunk(
        &self,
        chunk: usize,
        runs: &[Range<usize>],
        columns: &[usize],
        out: &mut [Block],
    ) -> Result<()>;

    /// As [`Source::obstacle`].
    fn obstacle(&self) -> Option<Error> {
        None
    }
}

pub(crate) struct Chunked<R> {
    pub(super) reader: R,
    pub(super) columns: Vec<Column>,
    pub(super) table: ChunkTable,
    /// Whether the caller gave the data in memory, so that it is held whatever the budget.
    pub(super) in_memory: bool,
}

impl<R: ReadChunk> Source for Chunked<R> {
    fn len(&self) -> usize {
        self.table.samples()
    }

    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn read(&self, request: Request, out: &mut [Block]) -> Result<()> {
        if request.parts > 1 {
            return read_parts(self, request, out);
        }
        let layout = request.layout(self);
        let chunk_at = |sample| {
            let chunk = self.table.chunk_of(sample);
            (chunk, self.table.chunk(chunk).samples())
        };
        by_piece(request.runs, chunk_at, |chunk, runs| {
            let rows = Request { runs, ..request }.rows();
            or_faults(&layout, rows, out, |out| {
                self.reader.read_chunk(chunk, runs, request.columns, out)
            })
        })
    }

    fn chunks(&self, _columns: &[usize], parts: usize) -> ChunkTable {
        self.table.clone().in_parts(parts)
    }

    fn footprint(&self, _columns: &[usize]) -> u64 {
        if self.in_memory { 0 } else { self.table.bytes() }
    }

    fn obstacle(&self, _columns: &[usize]) -> Option<Error> {
        self.reader.obstacle()
    }
}
