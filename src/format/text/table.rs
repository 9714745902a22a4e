//! A file that has been scanned, as a table whose chunks are parsed when they are read, unless the scan has kept them.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::output::{ColumnOutput, Room};
use super::parsed::ParsedFile;
use super::pieces::{PieceExtent, TextSource, checksum};
use super::schema::{CellType, InferredColumn, InferredSchema};
use super::syntax::Syntax;
use crate::element::{Block, Column};
use crate::error::{At, Result};
use crate::format::{Access, ChunkTable, Format, Table};
use crate::storage::not_as_indexed;

/// A file, and what its scan found.
pub(super) struct TextFile {
    pub(super) format: Format,
    pub(super) text: TextSource,
    pub(super) syntax: Box<dyn Syntax>,
    /// The pieces, each with its number of rows, which is not 0.
    pub(super) chunks: Vec<(PieceExtent, usize)>,
    pub(super) schema: InferredSchema,
    pub(super) parsed: Arc<ParsedFile>,
}

/// A file whose columns have the types that all its fellow shards agree on.
pub(super) struct TextTable {
    pub(super) file: Arc<TextFile>,
    /// What this file has of each column, and what that is read as.
    pub(super) sources: Vec<(InferredColumn, CellType)>,
    pub(super) columns: Vec<Column>,
}

impl TextFile {
    pub(super) fn rows(&self) -> usize {
        self.chunks.iter().map(|&(_, rows)| rows).sum()
    }

    pub(super) fn path(&self) -> Option<&Path> {
        self.text.blob.path()
    }
}

impl TextTable {
    fn output<'a>(
        &'a self,
        at: usize,
        block: &'a mut Block,
        rows: usize,
    ) -> Result<ColumnOutput<'a>> {
        let (InferredColumn { name, spelling, .. }, kind) = &self.sources[at];
        let column = self.columns[at];
        let room = Room::new(block, &column, rows)?;
        Ok(ColumnOutput { name, spelling: *spelling, kind: *kind, column, room })
    }
}

impl Table for TextTable {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// What texts and sequences take is known for the file, and each chunk gets its share.
    fn chunks(&self, columns: &[usize]) -> ChunkTable {
        let mut per_row = 0_u64;
        let mut ragged = 0_u64;
        for (column, (inferred, kind)) in
            columns.iter().map(|&at| (self.columns[at], &self.sources[at]))
        {
            per_row = per_row.saturating_add(column.least_memory());
            ragged += match kind {
                CellType::Text => inferred.bytes,
                _ if column.has_offsets => inferred.found.items() * column.encoding.size() as u64,
                _ => 0,
            };
        }
        let whole: u128 = self.file.chunks.iter().map(|(extent, _)| extent.len as u128).sum();
        ChunkTable::uneven(self.file.chunks.iter().map(|&(extent, rows)| {
            let share = (u128::from(ragged) * extent.len as u128).div_ceil(whole) as u64;
            (rows, per_row.saturating_mul(rows as u64).saturating_add(share))
        }))
    }

    fn read(
        &self,
        chunk: usize,
        runs: &[Range<usize>],
        columns: &[usize],
        out: &mut [Block],
    ) -> Result<()> {
        let TextFile { text, syntax, chunks, parsed, .. } = &*self.file;
        let extent = chunks[chunk].0;
        let rows = runs.iter().map(Range::len).sum();
        let read = || {
            let piece = parsed.get(extent.offset);
            let mut outputs = Vec::new();
            for (&at, block) in columns.iter().zip(out) {
                if let Some(piece) = &piece {
                    let mark = block.mark();
                    if piece.read(&**syntax, runs, &mut self.output(at, block, rows)?).is_some() {
                        continue;
                    }
                    block.rewind(mark);
                }
                outputs.push(self.output(at, block, rows)?);
            }
            if outputs.is_empty() {
                return Ok(());
            }
            let mut bytes = vec![0; extent.len];
            text.blob.read_exact_at(extent.offset, &mut bytes)?;
            if extent.checksum.is_some_and(|expected| expected != checksum(&bytes)) {
                return Err(not_as_indexed());
            }
            syntax.read(&text.decode(&bytes, extent)?, runs, &mut outputs)
        };
        read().at(self.path())
    }

    fn access(&self) -> Access {
        Access::by_chunk(&*self.file.text.blob)
    }

    fn path(&self) -> Option<&Path> {
        self.file.path()
    }
}
