//! Encodes the columns of a Parquet file on all cores.

use std::cmp::Reverse;
use std::sync::Mutex;

use arrow_array::RecordBatch;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::errors::Result;
use parquet::file::writer::SerializedFileWriter;

use crate::storage::StagedWriter;
use crate::sync::{Threads, lock_uninherited, map_each};

pub(in crate::format::arrow) struct ParquetWriter {
    file: SerializedFileWriter<StagedWriter>,
    factory: ArrowRowGroupWriterFactory,
    /// A writer for each leaf of the present row group, and its rows so far.
    leaves: Vec<ArrowColumnWriter>,
    rows: usize,
}

impl ParquetWriter {
    /// Takes over a `writer` that has no rows yet, with its properties.
    pub(in crate::format::arrow) fn new(writer: ArrowWriter<StagedWriter>) -> Result<Self> {
        let (file, factory) = writer.into_serialized_writer()?;
        Ok(Self { file, factory, leaves: Vec::new(), rows: 0 })
    }

    pub(in crate::format::arrow) fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        if self.rows == 0 {
            self.leaves =
                self.factory.create_column_writers(self.file.flushed_row_groups().len())?;
        }
        let mut values = Vec::new();
        for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            let bytes = array.get_buffer_memory_size();
            values.extend(compute_leaves(field, array)?.into_iter().map(|leaf| (bytes, leaf)));
        }
        let mut jobs = Vec::from_iter(self.leaves.iter_mut().map(Mutex::new).zip(values));
        // The largest go first, so that no core is left alone with one at the end.
        jobs.sort_unstable_by_key(|(_, (bytes, _))| Reverse(*bytes));
        let outcomes = map_each(Threads::Cores, &jobs, |(leaf, (_, values))| {
            lock_uninherited(leaf).write(values)
        });
        outcomes.into_iter().collect::<Result<()>>()?;
        self.rows += batch.num_rows();

        let properties = self.file.properties();
        let bytes: usize =
            self.leaves.iter().map(ArrowColumnWriter::get_estimated_total_bytes).sum();
        let is_full = properties.max_row_group_row_count().is_some_and(|most| self.rows >= most)
            || properties.max_row_group_bytes().is_some_and(|most| bytes >= most);
        if is_full { self.close_group() } else { Ok(()) }
    }

    pub(in crate::format::arrow) fn finish(&mut self) -> Result<()> {
        if self.rows > 0 {
            self.close_group()?;
        }
        self.file.finish().map(drop)
    }

    fn close_group(&mut self) -> Result<()> {
        self.rows = 0;
        let mut group = self.file.next_row_group()?;
        for leaf in self.leaves.drain(..) {
            leaf.close()?.append_to_row_group(&mut group)?;
        }
        group.close().map(drop)
    }
}
