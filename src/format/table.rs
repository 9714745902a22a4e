//! The interface of every format that is more than "this type at this offset".

use std::any::Any;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::chunks::ChunkTable;
use crate::element::{Block, Column};
use crate::error::Result;
use crate::storage::Blob;

/// Columns of one length that are read a chunk at a time, by any number of threads at once.
pub(crate) trait Table: Any + Send + Sync {
    /// How [`Self::read`] lays out the rows of each column.
    fn columns(&self) -> &[Column];

    /// The samples that are read together, and the memory that these columns of them take.
    /// Streamed orders depend on this, so for a given file it never changes.
    fn chunks(&self, columns: &[usize]) -> ChunkTable;

    /// Adds the rows in `runs`, which ascend and count from the first sample of a chunk of
    /// `chunks(columns)`, to each column's block. A [free](ChunkTable::free) table is read as one
    /// chunk. After an error, whatever was added is taken back.
    fn read(
        &self,
        chunk: usize,
        runs: &[Range<usize>],
        columns: &[usize],
        out: &mut [Block],
    ) -> Result<()>;

    fn access(&self) -> Access;

    /// The file or folder that errors name.
    fn path(&self) -> Option<&Path>;

    /// What an error about one sample names, such as an image's file or a member of an archive.
    fn name_of(&self, _column: usize, _sample: usize) -> Option<SampleOrigin> {
        None
    }

    /// The steps in every sample of a sequence column, if an index tells them.
    fn lengths(&self, _column: usize) -> Result<Option<Vec<usize>>> {
        Ok(None)
    }

    /// Whether the caller gave the data in memory, so that it is held whatever the budget.
    fn is_given(&self) -> bool {
        false
    }

    /// The rows of a column, if they lie in memory as [`Self::read`] would give them.
    fn block(&self, _column: usize) -> Option<Arc<Block>> {
        None
    }

    /// The table of one array with its axes in reverse, whose samples are then this `field`, if it can be read so.
    fn reversed(&self, _field: &crate::Field) -> Option<Result<Arc<dyn Table>>> {
        None
    }

    /// Whether [`Self::chunks`] goes by the columns in use. If not, it goes by those that the
    /// dataset was opened with.
    fn weighs_selection(&self) -> bool {
        true
    }
}

/// What reading some data costs. The default is a local file that can be read anywhere.
#[derive(Clone, Copy, Default)]
pub(crate) struct Access {
    /// It reads quickly only from its start, as it is compressed or in Fortran order.
    pub(crate) sequential_only: bool,
    /// Reading one sample costs about as much as its whole chunk.
    pub(crate) by_chunk: bool,
    /// It can be cut anywhere, but a read decodes all the rows between those that are wanted.
    pub(crate) by_span: bool,
    /// Each sample is a file of its own, so reading neighbours together saves nothing.
    pub(crate) file_per_sample: bool,
    /// Some of the samples that should be files have none.
    pub(crate) lacks_files: bool,
    /// Each read waits for a network.
    pub(crate) remote: bool,
    /// Reading runs a user's code, which may wait for the very threads that wait for it.
    pub(crate) runs_user_code: bool,
    /// Reading runs per-sample work, such as a map.
    pub(crate) has_stages: bool,
    /// The rows differ from one epoch to the next, so they must not be cached.
    pub(crate) is_random: bool,
}

impl Access {
    /// How any range of `blob` is read.
    pub(crate) fn of(blob: &dyn Blob) -> Self {
        let sequential_only = blob.compressed_len().is_some();
        Self { sequential_only, remote: blob.is_remote(), ..Self::default() }
    }

    /// How a `blob` is read that has to be decoded in whole chunks.
    pub(crate) fn by_chunk(blob: &dyn Blob) -> Self {
        Self { by_chunk: true, ..Self::of(blob) }
    }

    /// Whether scattered samples take far longer to read than those of an array.
    pub(crate) fn is_slow_by_sample(self) -> bool {
        self.by_chunk || self.by_span
    }

    /// How two things are read together.
    pub(crate) fn and(self, other: Self) -> Self {
        Self {
            sequential_only: self.sequential_only || other.sequential_only,
            has_stages: self.has_stages || other.has_stages,
            is_random: self.is_random || other.is_random,
            by_chunk: self.by_chunk || other.by_chunk,
            by_span: self.by_span || other.by_span,
            file_per_sample: self.file_per_sample || other.file_per_sample,
            lacks_files: self.lacks_files || other.lacks_files,
            remote: self.remote || other.remote,
            runs_user_code: self.runs_user_code || other.runs_user_code,
        }
    }
}

/// One column that is in memory as rows.
pub(super) struct MemoryTable {
    pub(super) len: usize,
    pub(super) column: [Column; 1],
    pub(super) block: Arc<Block>,
}

impl Table for MemoryTable {
    fn columns(&self) -> &[Column] {
        &self.column
    }

    fn chunks(&self, _columns: &[usize]) -> ChunkTable {
        let starts = if self.column[0].has_offsets { 8 } else { 0 };
        ChunkTable::free(self.len, starts + self.block.len().div_ceil(self.len.max(1)) as u64)
    }

    fn read(&self, _: usize, runs: &[Range<usize>], _: &[usize], out: &mut [Block]) -> Result<()> {
        let [column] = &self.column;
        for run in runs {
            for row in self.block.rows(column, run.clone())? {
                if column.has_offsets {
                    out[0].start_row();
                }
                out[0].extend(row)?;
            }
        }
        Ok(())
    }

    fn access(&self) -> Access {
        Access::default()
    }

    fn path(&self) -> Option<&Path> {
        None
    }

    fn is_given(&self) -> bool {
        true
    }

    fn block(&self, _column: usize) -> Option<Arc<Block>> {
        Some(Arc::clone(&self.block))
    }
}

/// One column whose rows are all the same.
pub(super) struct RepeatedRow {
    pub(super) len: usize,
    pub(super) column: [Column; 1],
    pub(super) row: Block,
}

impl Table for RepeatedRow {
    fn columns(&self) -> &[Column] {
        &self.column
    }

    fn chunks(&self, _columns: &[usize]) -> ChunkTable {
        let start = if self.column[0].has_offsets { 8 } else { 0 };
        ChunkTable::free(self.len, start + self.row.len() as u64)
    }

    fn read(&self, _: usize, runs: &[Range<usize>], _: &[usize], out: &mut [Block]) -> Result<()> {
        runs.iter().cloned().flatten().try_for_each(|_| out[0].append(&self.row))
    }

    fn access(&self) -> Access {
        Access::default()
    }

    fn path(&self) -> Option<&Path> {
        None
    }
}

/// Where one sample is stored.
pub(crate) struct SampleOrigin {
    /// Its file, or its member of an archive.
    pub(crate) path: PathBuf,
    /// What its members have in common, in a WebDataset shard.
    pub(crate) key: Option<String>,
}

impl From<&Path> for SampleOrigin {
    fn from(path: &Path) -> Self {
        Self { path: path.to_owned(), key: None }
    }
}
