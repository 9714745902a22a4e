//! Where the chunks of an array are stored, in any of HDF5's six kinds of index.

use hdf5_reader::btree_v1::{BTreeV1Key, collect_btree_v1_leaves_storage};
use hdf5_reader::chunk_index::{self, ChunkEntry};
use hdf5_reader::extensible_array::collect_extensible_array_chunk_entries_storage;
use hdf5_reader::fixed_array::collect_fixed_array_chunk_entries_storage;
use hdf5_reader::messages::layout::ChunkIndexing;

use super::file::{Container, call, damaged};
use crate::error::Result;

/// What an array's header says of its chunks.
#[derive(Clone)]
pub(super) struct ChunkIndex {
    pub(super) address: u64,
    /// `None` for the oldest kind.
    pub(super) kind: Option<ChunkIndexing>,
    pub(super) shape: Vec<u64>,
    /// The shape that the array may grow to.
    pub(super) largest: Vec<u64>,
    pub(super) chunk: Vec<u32>,
    pub(super) element: usize,
}

/// A chunk's first element, its address, its size as stored, and the filters that it skips.
pub(super) type ListedChunk = (Vec<u64>, u64, u64, u32);

impl ChunkIndex {
    /// The chunks that have been written and lie in the array, in order.
    pub(super) fn list(&self, file: &Container) -> Result<Vec<ListedChunk>> {
        if file.offset(self.address).is_none() {
            return Ok(Vec::new());
        }
        let key = format!("hdf5 chunks 1 at {}", self.address);
        let recalled = file.blob.recall(&key).and_then(|json| serde_json::from_slice(&json).ok());
        let mut chunks: Vec<ListedChunk> = match recalled {
            Some(chunks) => chunks,
            None => {
                let entries = call(|| self.entries(file))?.into_iter();
                let chunks = Vec::from_iter(
                    entries.map(|it| (it.offsets, it.address, it.size, it.filter_mask)),
                );
                file.blob.remember(&key, &|| serde_json::to_vec(&chunks).unwrap_or_default());
                chunks
            }
        };
        // An array that has shrunk may keep chunks beyond its end.
        chunks.retain(|(start, ..)| start.iter().zip(&self.shape).all(|(at, len)| at < len));
        chunks.sort_unstable();
        let is_on_grid = |start: &[u64]| {
            start.len() == self.chunk.len()
                && start.iter().zip(&self.chunk).all(|(at, &len)| at % u64::from(len) == 0)
        };
        if !chunks.iter().all(|it| is_on_grid(&it.0))
            || !chunks.is_sorted_by(|one, next| one.0 < next.0)
        {
            return Err(damaged("its chunks overlap"));
        }
        Ok(chunks)
    }

    fn entries(&self, file: &Container) -> hdf5_reader::error::Result<Vec<ChunkEntry>> {
        let Self { address, shape, largest, chunk, .. } = self;
        let storage = file.library.storage();
        let offsets = file.library.superblock().offset_size;
        let lengths = file.library.superblock().length_size;
        let rank = shape.len();
        match self.kind {
            None => {
                let leaves = collect_btree_v1_leaves_storage(
                    storage,
                    *address,
                    offsets,
                    lengths,
                    Some(rank as u32),
                    chunk,
                    None,
                )?;
                let entry = |(key, address)| match key {
                    BTreeV1Key::RawData { chunk_size, filter_mask, mut offsets } => {
                        offsets.truncate(rank);
                        Ok(ChunkEntry { address, size: chunk_size.into(), filter_mask, offsets })
                    }
                    _ => Err(hdf5_reader::error::Error::InvalidBTreeSignature),
                };
                leaves.into_iter().map(entry).collect()
            }
            Some(ChunkIndexing::SingleChunk { filtered_size, filters }) => {
                Ok(vec![chunk_index::single_chunk_entry(*address, filtered_size, filters, rank)])
            }
            Some(ChunkIndexing::BTreeV2) => chunk_index::collect_v2_chunk_entries_storage(
                storage,
                *address,
                offsets,
                lengths,
                rank as u32,
                chunk,
                None,
            ),
            // These two number their chunks by the largest shape, and not by the present one.
            Some(ChunkIndexing::Implicit) => chunk_index::collect_implicit_chunk_entries(
                *address,
                largest,
                chunk,
                self.element,
                None,
                storage.len(),
            ),
            Some(ChunkIndexing::FixedArray { .. }) => collect_fixed_array_chunk_entries_storage(
                storage, *address, offsets, lengths, largest, chunk, None,
            ),
            Some(ChunkIndexing::ExtensibleArray { .. }) => {
                collect_extensible_array_chunk_entries_storage(
                    storage,
                    *address,
                    offsets,
                    lengths,
                    shape,
                    Some(largest),
                    chunk,
                    None,
                )
            }
        }
    }
}
