//! Streams of a CBF file as a source.

use std::ops::Range;
use std::sync::Arc;

use super::chunked::{Chunked, ReadChunk};
use super::{ChunkTable, strided};
use crate::error::{Error, Result};
use crate::format::{Entry, Place, cbf};
use crate::storage::Block;

pub(super) struct Streams {
    file: Arc<cbf::File>,
    /// The file's number for each column.
    numbers: Vec<usize>,
}

pub(super) fn source(file: &Arc<cbf::File>, entries: &[Entry]) -> Chunked<Streams> {
    let number = |entry: &Entry| {
        if let Place::Stream(_, number) = entry.place { Some(number) } else { None }
    };
    let numbers: Vec<usize> = entries.iter().filter_map(number).collect();
    // In memory a sequence loses its entry in the length table, and gains a start in each column.
    let size = |chunk: &cbf::Chunk| {
        let sequences = u64::from(chunk.sequences);
        (sequences as usize, chunk.bytes - 4 * sequences + 8 * sequences * numbers.len() as u64)
    };
    Chunked {
        columns: numbers.iter().map(|&number| file.streams[number].1).collect(),
        table: ChunkTable::stored(file.chunks.iter().map(size), file.chunks.clone()),
        in_memory: file.storage.path().is_none(),
        reader: Streams { file: Arc::clone(file), numbers },
    }
}

impl ReadChunk for Streams {
    fn read_chunk(
        &self,
        chunk: usize,
        runs: &[Range<usize>],
        columns: &[usize],
        out: &mut [Block],
    ) -> Result<()> {
        let streams: Vec<usize> = columns.iter().map(|&column| self.numbers[column]).collect();
        self.file.read_chunk(chunk, runs, &streams, out)
    }

    fn obstacle(&self) -> Option<Error> {
        strided::compressed(&*self.file.storage)
    }
}
