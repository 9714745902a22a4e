//! The chunk table: which samples are read together, and the memory that they take.

use std::ops::Range;
use std::sync::Arc;

use crate::error::Result;

/// How a dataset's samples are cut into chunks, which follow each other without a gap.
#[derive(Clone, Debug)]
pub struct ChunkTable(Chunking);

#[derive(Clone, Debug)]
enum Chunking {
    /// Arithmetic, so that its size does not grow with the data.
    Equal(EqualChunks),
    Listed(Arc<UnevenChunks>),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct EqualChunks {
    pub(crate) samples: usize,
    pub(crate) per_chunk: usize,
    pub(crate) sample_bytes: u64,
    pub(crate) overlap: Overlap,
}

/// What each run of overlapping samples reads beyond its own share.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Overlap {
    pub(crate) samples: usize,
    pub(crate) bytes: u64,
}

#[derive(Debug, Default)]
struct UnevenChunks {
    /// The samples and the bytes up to the end of each chunk.
    ends: Vec<(usize, u64)>,
    /// Where a CBF file has each chunk. It is empty for other formats.
    stored: Vec<CbfChunk>,
}

/// A chunk as a CBF file lists it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CbfChunk {
    pub(crate) offset: u64,
    pub(crate) bytes: u64,
    pub(crate) sequences: u32,
    /// The sum of the sequences' nominal lengths, which nothing is decoded by.
    pub(crate) steps: u32,
}

/// One entry of a [`ChunkTable`].
#[derive(Clone, Debug)]
pub struct Chunk {
    samples: Range<usize>,
    bytes: u64,
    stored: Option<CbfChunk>,
}

impl Chunk {
    /// The indices of its samples; in CBF, of its sequences.
    pub fn samples(&self) -> Range<usize> {
        self.samples.clone()
    }

    /// Its size as stored.
    pub fn bytes(&self) -> u64 {
        self.stored.map_or(self.bytes, |stored| stored.bytes)
    }

    /// Where a CBF chunk starts in its file.
    pub fn offset(&self) -> Option<u64> {
        self.stored.map(|stored| stored.offset)
    }

    /// The sum of a CBF chunk's nominal sequence lengths, which CNTK calls `numSamples`.
    pub fn steps(&self) -> Option<u64> {
        self.stored.map(|stored| stored.steps.into())
    }

    /// The memory that it takes once read.
    pub(crate) fn memory(&self) -> u64 {
        self.bytes
    }
}

impl ChunkTable {
    /// `samples` in all, `per_chunk` to a chunk but for a shorter last one. Sizes follow from the
    /// fields, so sequence fields need [`uneven`](Self::uneven).
    pub fn equal(samples: usize, per_chunk: usize) -> Self {
        EqualChunks { samples, per_chunk, sample_bytes: 0, overlap: Overlap::default() }.into()
    }

    /// The number of samples in each chunk, and the bytes of its arrays. The memory budget is
    /// kept by these sizes, so do not understate them.
    pub fn uneven(chunks: impl IntoIterator<Item = (usize, u64)>) -> Self {
        Self::stored(chunks, Vec::new())
    }

    /// The number of chunks.
    pub fn len(&self) -> usize {
        match &self.0 {
            Chunking::Equal(equal) => equal.samples.div_ceil(equal.per_chunk.max(1)),
            Chunking::Listed(listed) => listed.ends.len(),
        }
    }

    /// Whether there are no chunks.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The chunks in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Chunk> + DoubleEndedIterator {
        (0..self.len()).map(|number| self.chunk(number))
    }

    /// A table for samples that can be read in any runs.
    pub(crate) fn free(samples: usize, sample_bytes: u64) -> Self {
        EqualChunks { samples, per_chunk: 1, sample_bytes, overlap: Overlap::default() }.into()
    }

    pub(super) fn stored(
        chunks: impl IntoIterator<Item = (usize, u64)>,
        stored: Vec<CbfChunk>,
    ) -> Self {
        let mut end = (0_usize, 0_u64);
        let ends = chunks.into_iter().map(|(samples, bytes)| {
            end = (end.0.saturating_add(samples), end.1.saturating_add(bytes));
            end
        });
        Self(Chunking::Listed(Arc::new(UnevenChunks { ends: ends.collect(), stored })))
    }

    pub(crate) fn as_equal(&self) -> Option<EqualChunks> {
        if let Chunking::Equal(equal) = self.0 { Some(equal) } else { None }
    }

    pub(crate) fn as_free(&self) -> Option<EqualChunks> {
        self.as_equal().filter(|equal| equal.per_chunk == 1)
    }

    pub(crate) fn chunk(&self, number: usize) -> Chunk {
        let (start, before) = self.before(number);
        let (end, through) = self.before(number + 1);
        let stored = match &self.0 {
            Chunking::Equal(_) => None,
            Chunking::Listed(listed) => listed.stored.get(number).copied(),
        };
        Chunk { samples: start..end, bytes: through - before, stored }
    }

    /// The samples and the bytes in the chunks before this one.
    fn before(&self, number: usize) -> (usize, u64) {
        match &self.0 {
            Chunking::Equal(equal) => {
                let samples = equal.samples.min(number.saturating_mul(equal.per_chunk));
                (samples, equal.sample_bytes.saturating_mul(samples as u64))
            }
            Chunking::Listed(listed) => {
                number.checked_sub(1).map_or((0, 0), |last| listed.ends[last])
            }
        }
    }

    pub(crate) fn samples(&self) -> usize {
        self.before(self.len()).0
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.before(self.len()).1
    }

    /// The memory of the largest chunk.
    pub(crate) fn largest(&self) -> u64 {
        let considered = if self.as_equal().is_some() { 1 } else { self.len() };
        self.iter().take(considered).map(|chunk| chunk.bytes).max().unwrap_or(0)
    }

    /// The bytes in a sample, on average.
    pub(crate) fn sample_bytes(&self) -> u64 {
        self.bytes().div_ceil(self.samples().max(1) as u64)
    }

    /// The number of the chunk that holds a sample.
    pub(crate) fn chunk_of(&self, sample: usize) -> usize {
        match &self.0 {
            Chunking::Equal(equal) => sample / equal.per_chunk,
            Chunking::Listed(listed) => listed.ends.partition_point(|&(end, _)| end <= sample),
        }
    }

    /// The bytes in a run of samples, taking those of a chunk to be of one size.
    pub(crate) fn bytes_in(&self, samples: Range<usize>) -> u64 {
        let up_to = |sample: usize| {
            if sample >= self.samples() {
                return self.bytes();
            }
            let number = self.chunk_of(sample);
            let Chunk { samples, bytes, .. } = self.chunk(number);
            let share =
                u128::from(bytes) * (sample - samples.start) as u128 / samples.len() as u128;
            self.before(number).1 + share as u64
        };
        up_to(samples.end) - up_to(samples.start)
    }

    /// The same chunks, with the bytes that `bytes` gives each from its samples and its bytes.
    pub(crate) fn weighed(&self, bytes: impl Fn(usize, u64) -> u64) -> Self {
        match self.0 {
            Chunking::Equal(equal) => {
                EqualChunks { sample_bytes: bytes(1, equal.sample_bytes), ..equal }.into()
            }
            Chunking::Listed(_) => Self::uneven(
                self.iter().map(|it| (it.samples.len(), bytes(it.samples.len(), it.bytes))),
            ),
        }
    }

    /// The same samples in at most `count` chunks, each of about as many of these.
    pub(crate) fn joined(&self, count: usize) -> Self {
        let each = self.len().div_ceil(count.max(1)).max(1);
        Self::uneven((0..self.len()).step_by(each).map(|first| {
            let [start, end] =
                [first, self.len().min(first + each)].map(|number| self.before(number));
            (end.0 - start.0, end.1 - start.1)
        }))
    }

    /// The same chunks, counted in `parts` of samples.
    pub(crate) fn in_parts(self, parts: usize) -> Self {
        match self.0 {
            _ if parts == 1 => self,
            Chunking::Equal(EqualChunks { samples, per_chunk, sample_bytes, .. }) => {
                let samples = samples * parts;
                let per_chunk = per_chunk.saturating_mul(parts);
                let sample_bytes = sample_bytes.div_ceil(parts as u64);
                EqualChunks { samples, per_chunk, sample_bytes, overlap: Overlap::default() }.into()
            }
            Chunking::Listed(_) => {
                Self::uneven(self.iter().map(|it| (it.samples.len() * parts, it.bytes)))
            }
        }
    }

    /// The table of sources side by side, which follows the coarsest.
    pub(crate) fn zip(mut tables: Vec<Self>) -> Self {
        if tables.len() == 1 {
            return tables.remove(0);
        }
        let coarsest = tables.iter().min_by_key(|table| table.len()).expect("at least one source");
        let total =
            |each: &dyn Fn(&Self) -> u64| tables.iter().map(each).fold(0, u64::saturating_add);
        if let Some(equal) = coarsest.as_equal() {
            let overlap = |table: &Self| table.as_equal().map(|it| it.overlap).unwrap_or_default();
            let samples = tables.iter().map(|table| overlap(table).samples).max().unwrap_or(0);
            let overlap = Overlap { samples, bytes: total(&|table| overlap(table).bytes) };
            return EqualChunks { sample_bytes: total(&Self::sample_bytes), overlap, ..equal }
                .into();
        }
        Self::uneven(
            coarsest
                .iter()
                .map(|it| (it.samples.len(), total(&|table| table.bytes_in(it.samples())))),
        )
    }

    /// The table of sources end to end.
    pub(crate) fn concat(tables: &[Self]) -> Self {
        if let Some(free) = tables.iter().map(Self::as_free).collect::<Option<Vec<_>>>() {
            let widest = free.iter().max_by_key(|it| (it.sample_bytes, it.overlap.bytes));
            let samples = free.iter().map(|it| it.samples).sum();
            return EqualChunks { samples, ..*widest.expect("at least one source") }.into();
        }
        // A part that is free to be cut anywhere must not make the list as long as itself.
        let cut = |table: &Self| match table.as_free() {
            Some(free) => {
                let per_chunk = ((1 << 18) / free.sample_bytes.max(1)) as usize;
                EqualChunks { per_chunk: per_chunk.max(free.samples >> 20).max(1), ..free }.into()
            }
            None => table.clone(),
        };
        let tables: Vec<Self> = tables.iter().map(cut).collect();
        let chunks = || tables.iter().flat_map(Self::iter);
        let stored = chunks().map(|chunk| chunk.stored).collect::<Option<_>>().unwrap_or_default();
        Self::stored(chunks().map(|chunk| (chunk.samples.len(), chunk.bytes)), stored)
    }
}

impl From<EqualChunks> for ChunkTable {
    fn from(equal: EqualChunks) -> Self {
        Self(Chunking::Equal(equal))
    }
}

/// Cuts `runs` where they cross from one piece into the next, and hands `each` every piece that
/// they touch, with the runs counted from its start. `piece_at` tells a position's piece.
pub(crate) fn by_piece(
    runs: &[Range<usize>],
    piece_at: impl Fn(usize) -> (usize, Range<usize>),
    mut each: impl FnMut(usize, &[Range<usize>]) -> Result<()>,
) -> Result<()> {
    let mut piece = 0;
    let mut span = 0..0;
    let mut inside = Vec::new();
    for mut run in runs.iter().cloned() {
        while !run.is_empty() {
            if !span.contains(&run.start) {
                if !inside.is_empty() {
                    each(piece, &inside)?;
                }
                inside.clear();
                (piece, span) = piece_at(run.start);
            }
            let end = run.end.min(span.end);
            inside.push(run.start - span.start..end - span.start);
            run.start = end;
        }
    }
    if inside.is_empty() { Ok(()) } else { each(piece, &inside) }
}
