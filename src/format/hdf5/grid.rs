//! Puts rows together from chunks, which may cut across them.
//!
//! A band is all the chunks that hold the same rows. Reading any of its rows unpacks all of them, so a
//! band that is too large for memory waits in scratch, unpacked, for the reads of its other rows.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use ndarray::ArrayViewD;

use super::chunk_list::{ChunkIndex, ListedChunk};
use super::file::{Container, damaged};
use super::filters::FilterChain;
use crate::element::{move_rows, zeros};
use crate::error::{Result, ensure};
use crate::storage::{Region, check_scratch_room};
use crate::sync::{Claims, OnceLock, Threads, is_cancelled, lock, map_each};

/// The bytes that are unpacked side by side, and the fewest that are worth another thread.
const AT_ONCE: usize = 4 << 20;
const WORTH_A_THREAD: usize = 1 << 20;

/// What every view of one chunked array shares.
pub(super) struct ChunkedArray {
    pub(super) file: Arc<Container>,
    pub(super) index: ChunkIndex,
    pub(super) filters: FilterChain,
    /// Whether the chunks that stick out of the array have been through no filter.
    pub(super) has_plain_edges: bool,
    /// One element, for those of chunks that were never written.
    pub(super) fill: Vec<u8>,
}

pub(super) struct ChunkGrid {
    array: Arc<ChunkedArray>,
    /// Whether the axes are taken in reverse. The shapes and the chunks' starts here then are too.
    is_reversed: bool,
    shape: Vec<usize>,
    chunk: Vec<usize>,
    chunks: OnceLock<Vec<ListedChunk>>,
    listing: Claims,
    /// The first row of the band that was last put in scratch, and its chunks end to end.
    waiting: Mutex<Option<(usize, Arc<Region>)>>,
}

impl ChunkGrid {
    pub(super) fn new(array: Arc<ChunkedArray>, is_reversed: bool) -> Self {
        let mut shape = Vec::from_iter(array.index.shape.iter().map(|&it| it as usize));
        let mut chunk = Vec::from_iter(array.index.chunk.iter().map(|&it| it as usize));
        if is_reversed {
            shape.reverse();
            chunk.reverse();
        }
        Self {
            array,
            is_reversed,
            shape,
            chunk,
            chunks: OnceLock::new(),
            listing: Claims::new(),
            waiting: Mutex::default(),
        }
    }

    pub(super) fn reversed(&self) -> Self {
        Self::new(Arc::clone(&self.array), !self.is_reversed)
    }

    /// The rows in a band.
    pub(super) fn band_len(&self) -> usize {
        self.chunk[0].min(self.shape[0]).max(1)
    }

    /// A failure is not kept, since it may be the network's.
    pub(super) fn chunks(&self) -> Result<&[ListedChunk]> {
        if self.chunks.get().is_none() {
            let _alone = self.listing.take_whole();
            if self.chunks.get().is_none() {
                let mut chunks = self.array.index.list(&self.array.file)?;
                if self.is_reversed {
                    chunks.iter_mut().for_each(|chunk| chunk.0.reverse());
                    chunks.sort_unstable();
                }
                self.chunks.get_or_init(|| chunks);
            }
        }
        Ok(self.chunks.get().expect("they have been listed"))
    }

    /// Fills `out` with the elements of some `runs` of rows. With `in_order`, the later rows of their bands are read next.
    pub(super) fn read(
        &self,
        runs: &[Range<usize>],
        mut out: &mut [u8],
        in_order: bool,
    ) -> Result<()> {
        let row_bytes = self.shape[1..].iter().product::<usize>() * self.array.index.element;
        let band_len = self.band_len();
        let band_at = |row: usize| {
            (row / band_len, row / band_len * band_len..(row / band_len + 1) * band_len)
        };
        crate::format::by_piece(runs, band_at, |band, runs| {
            let rows: usize = runs.iter().map(Range::len).sum();
            let out =
                out.split_off_mut(..rows * row_bytes).expect("there is room for all the rows");
            let first = band * band_len;
            self.read_band(first, runs, out, in_order && rows < band_len.min(self.shape[0] - first))
        })
    }

    fn read_band(
        &self,
        first: usize,
        runs: &[Range<usize>],
        out: &mut [u8],
        from_scratch: bool,
    ) -> Result<()> {
        let all = self.chunks()?;
        let band = &all[all.partition_point(|it| it.0[0] < first as u64)..];
        let band = &band[..band.partition_point(|it| it.0[0] == first as u64)];
        let in_full_band: usize =
            (1..self.shape.len()).map(|axis| self.shape[axis].div_ceil(self.chunk[axis])).product();
        if band.len() < in_full_band {
            out.chunks_exact_mut(self.array.fill.len())
                .for_each(|element| element.copy_from_slice(&self.array.fill));
        }
        if !from_scratch {
            return self.unpack_all(band, |chunk, bytes| {
                self.place(&chunk.0, bytes, 0, runs, out);
                Ok(())
            });
        }
        let region = self.in_scratch(first, band)?;
        let rows = runs[0].start..runs[runs.len() - 1].end;
        let row_bytes = self.chunk_bytes() / self.chunk[0];
        let mut bytes = zeros(rows.len() * row_bytes)?;
        for (number, chunk) in band.iter().enumerate() {
            region.read_at(
                (number * self.chunk_bytes() + rows.start * row_bytes) as u64,
                &mut bytes,
            )?;
            self.place(&chunk.0, &bytes, rows.start, runs, out);
        }
        Ok(())
    }

    fn chunk_bytes(&self) -> usize {
        self.chunk.iter().product::<usize>() * self.array.index.element
    }

    fn in_scratch(&self, first: usize, band: &[ListedChunk]) -> Result<Arc<Region>> {
        if let Some((_, region)) = lock(&self.waiting).as_ref().filter(|it| it.0 == first) {
            return Ok(Arc::clone(region));
        }
        *lock(&self.waiting) = None;
        let len = (band.len() as u64).saturating_mul(self.chunk_bytes() as u64);
        check_scratch_room(len)?;
        let mut region = Region::new(len)?;
        self.unpack_all(band, |_, bytes| region.append(bytes))?;
        let region = Arc::new(region);
        *lock(&self.waiting) = Some((first, Arc::clone(&region)));
        Ok(region)
    }

    /// Hands `each` the elements of every chunk, in order.
    fn unpack_all(
        &self,
        chunks: &[ListedChunk],
        mut each: impl FnMut(&ListedChunk, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let is_remote = self.array.file.blob.is_remote();
        let is_long = chunks.len().saturating_mul(self.chunk_bytes()) >= WORTH_A_THREAD;
        let threads =
            if is_long && !is_remote { Threads::Cores } else { Threads::network_if(is_remote) };
        for some in chunks.chunks((AT_ONCE / self.chunk_bytes()).max(2)) {
            ensure!(!is_cancelled(), Stopped, "the iterator was dropped");
            let unpacked = map_each(threads, some, |chunk| self.unpack(chunk));
            some.iter().zip(unpacked).try_for_each(|(chunk, bytes)| each(chunk, &bytes?))?;
        }
        Ok(())
    }

    fn unpack(&self, &(ref start, address, size, skipped): &ListedChunk) -> Result<Vec<u8>> {
        let ChunkedArray { file, index, filters, .. } = &*self.array;
        // Some kinds of index give a size only where there are filters.
        let size = if filters.is_empty() { self.chunk_bytes() as u64 } else { size };
        let file_len = file.blob.len()?;
        let offset = file.offset(address).filter(|it| it.saturating_add(size) <= file_len);
        let offset = offset.ok_or_else(|| damaged("a chunk lies outside it"))?;
        if size > 2 * self.chunk_bytes() as u64 + 4096 {
            return Err(damaged("a chunk claims more bytes packed than unpacked"));
        }
        let mut stored = zeros(size as usize)?;
        file.blob.read_exact_at(offset, &mut stored)?;
        let sticks_out = |axis: usize| start[axis] as usize + self.chunk[axis] > self.shape[axis];
        let is_plain = self.array.has_plain_edges && (0..self.shape.len()).any(sticks_out);
        let bytes = filters.undo(stored, if is_plain { u32::MAX } else { skipped })?;
        if !self.is_reversed {
            return Ok(bytes);
        }
        let rank = self.chunk.len();
        let shape = Vec::from_iter(self.chunk.iter().rev().copied().chain([index.element]));
        let stored = ArrayViewD::from_shape(shape, &bytes).expect("its length has been checked");
        Ok(stored
            .permuted_axes(Vec::from_iter((0..rank).rev().chain([rank])))
            .as_standard_layout()
            .iter()
            .copied()
            .collect())
    }

    /// Copies the `runs` of a band out of the chunk at `start`, whose `bytes` begin with the band's row `first`.
    fn place(
        &self,
        start: &[u64],
        bytes: &[u8],
        first: usize,
        runs: &[Range<usize>],
        out: &mut [u8],
    ) {
        // From the last axis up: the lines that one row has in this chunk, each as its places in the chunk and in the row.
        let mut lines = vec![(0, 0)];
        let mut line_bytes = self.array.index.element;
        let mut from_stride = line_bytes;
        let mut to_stride = line_bytes;
        for axis in (1..self.shape.len()).rev() {
            let at = start[axis] as usize;
            let len = self.chunk[axis].min(self.shape[axis] - at);
            let is_one_line = line_bytes == from_stride && line_bytes == to_stride;
            let steps = if is_one_line { 1 } else { len };
            line_bytes *= len / steps;
            let moved = |step| {
                lines.iter().map(move |(from, to)| {
                    (from + step * from_stride, to + (at + step) * to_stride)
                })
            };
            lines = (0..steps).flat_map(moved).collect();
            from_stride *= self.chunk[axis];
            to_stride *= self.shape[axis];
        }
        let rows = runs.iter().cloned().flatten().enumerate();
        let moves = rows.flat_map(|(place, row)| {
            lines
                .iter()
                .map(move |(from, to)| (from + (row - first) * from_stride, to + place * to_stride))
        });
        move_rows(bytes, out, line_bytes, moves);
    }
}
