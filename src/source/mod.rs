//! The chunk interface (CNTK's deserializer): samples as stored, by position.
//!
//! A [`Source`] tells which samples are read together and copies runs of them into blocks. Files
//! and memory are the leaves; the views are sources over other sources.

mod cache;
mod custom;
mod memory;
mod row_index;
mod scratch;
mod strided;
mod table;

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use crate::element::{Block, Column, Sizes};
use crate::error::Result;
use crate::format::{Access, Arrangement, ChunkTable, Entry, Place, SampleOrigin};
use crate::random::Key;

pub use custom::ChunkSource;

pub(crate) use memory::MemoryRows;
pub(crate) use scratch::{Home, RecordFormat, RowCopies, RowFault, ScratchRows, Segment};

pub(crate) use cache::ColumnCache;
pub(crate) use custom::Custom;
pub(crate) use row_index::{RowIndex, fetch};

/// Which samples to read.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    /// Ascending, apart and not empty.
    pub(crate) runs: &'a [Range<usize>],
    /// `runs` count equal parts of samples, this many to a sample. It lets `unbatch` read one
    /// token of a long sample without the rest.
    pub(crate) parts: usize,
    pub(crate) columns: &'a [usize],
    /// What random work beneath a view draws from. It stands for a seed and an epoch.
    pub(crate) draws: Key,
}

impl<'a> Request<'a> {
    /// A request for whole samples, outside any run.
    pub(crate) fn new(runs: &'a [Range<usize>], columns: &'a [usize]) -> Self {
        Self { runs, parts: 1, columns, draws: Key::outside_runs() }
    }

    pub(crate) fn run(samples: &'a Range<usize>, columns: &'a [usize]) -> Self {
        Self::new(std::slice::from_ref(samples), columns)
    }

    pub(crate) fn rows(&self) -> usize {
        self.runs.iter().map(Range::len).sum()
    }

    /// The layout of the rows that this gets from `source`.
    pub(crate) fn layout(&self, source: &dyn Source) -> Vec<Column> {
        self.columns.iter().map(|&at| source.columns()[at].split(self.parts)).collect()
    }
}

/// A cache, and the columns that it is asked to hold.
pub(crate) type CacheRequest<'a> = (&'a ColumnCache, Vec<usize>);

/// A view that takes a list of another source's samples, and so may read that source many times.
pub(crate) struct ListRead<'a> {
    pub(crate) source: &'a Arc<dyn Source>,
    pub(crate) columns: Vec<usize>,
    pub(crate) list: &'a Arc<Vec<usize>>,
    pub(crate) is_ascending: bool,
    /// Equal for lists of the same samples in the same columns.
    pub(crate) identity: Vec<u64>,
    /// The view's copies of the source's columns, in the order of the list.
    pub(crate) copies: &'a RowCopies,
}

pub(crate) trait Source: Any + Send + Sync {
    fn len(&self) -> usize;

    fn columns(&self) -> &[Column];

    /// Adds the rows of each requested column to its block. Where only some of them cannot be
    /// read, the blocks get faults in their place.
    fn read(&self, request: Request, out: &mut [Block]) -> Result<()>;

    /// What is read together, counted in `parts` of samples, and the memory that it takes.
    fn chunks(&self, columns: &[usize], parts: usize, sizes: Sizes) -> ChunkTable;

    /// The column, if all of it is in memory.
    fn row_index(&self, _column: usize) -> Option<RowIndex> {
        None
    }

    /// The sources that these columns come from, each with its own numbers for them.
    fn inputs(&self, _columns: &[usize]) -> Vec<(&dyn Source, Vec<usize>)> {
        Vec::new()
    }

    /// The datasets as they were opened that these columns come from, beneath all views.
    fn opened(&self, columns: &[usize]) -> Vec<(&dyn Source, Vec<usize>)> {
        let inputs = self.inputs(columns).into_iter();
        inputs.flat_map(|(input, columns)| input.opened(&columns)).collect()
    }

    /// What can hold, in memory and for good, the data that these columns come from.
    fn caches(&self, columns: &[usize]) -> Vec<CacheRequest<'_>> {
        self.inputs(columns)
            .into_iter()
            .flat_map(|(input, columns)| input.caches(&columns))
            .collect()
    }

    /// The memory that the [`Self::caches`] take.
    fn footprint(&self, columns: &[usize], sizes: Sizes) -> u64 {
        let inputs = self.inputs(columns);
        inputs
            .iter()
            .fold(0, |sum, (input, columns)| sum.saturating_add(input.footprint(columns, sizes)))
    }

    /// What reading costs here, beside what the inputs' reading does.
    fn own_access(&self, _columns: &[usize]) -> Access {
        Access::default()
    }

    /// How the columns are read as they are stored. Orders go by this.
    fn access(&self, columns: &[usize]) -> Access {
        let inputs = self.inputs(columns);
        let each = inputs.iter().map(|(input, columns)| input.access(columns));
        each.fold(self.own_access(columns), Access::and)
    }

    /// How they are read now that some may be in memory or in scratch.
    fn current_access(&self, columns: &[usize]) -> Access {
        let inputs = self.inputs(columns);
        let each = inputs.iter().map(|(input, columns)| input.current_access(columns));
        each.fold(self.own_access(columns), Access::and)
    }

    /// Adds the lists that reading these columns now goes through, the innermost first.
    fn lists<'a>(&'a self, columns: &[usize], found: &mut Vec<ListRead<'a>>) {
        self.inputs(columns).into_iter().for_each(|(input, columns)| input.lists(&columns, found));
    }

    /// Whether a function makes the samples, so that they cost the same in any order.
    fn is_generated(&self, columns: &[usize]) -> bool {
        let inputs = self.inputs(columns);
        !inputs.is_empty() && inputs.iter().all(|(input, columns)| input.is_generated(columns))
    }

    /// Whether a column comes from plain arrays at URLs, which are read apart from all else.
    fn is_remote_array(&self, column: usize) -> bool {
        let inputs = self.inputs(&[column]);
        !inputs.is_empty()
            && inputs.iter().all(|(input, own)| own.iter().all(|&it| input.is_remote_array(it)))
    }

    /// What an error about one sample names, where that is more exact than its field's file.
    fn name_of(&self, _column: usize, _sample: usize) -> Option<SampleOrigin> {
        None
    }

    /// The steps in every sample of a sequence column, if an index tells them.
    fn lengths(&self, _column: usize) -> Result<Option<Vec<usize>>> {
        Ok(None)
    }

    /// Numbers that tell this choice of samples from another. Checkpoints hash them.
    fn selection(&self, columns: &[usize], each: &mut dyn FnMut(u64)) {
        self.inputs(columns).iter().for_each(|(input, columns)| input.selection(columns, each));
    }
}

/// Sources for `entries` of one first axis, whose columns are the entries in order.
/// Neighbours that share their bytes share a source, so that those are read once.
pub(crate) fn from_entries(entries: &[Entry]) -> Vec<Arc<dyn Source>> {
    let together = |left: &Entry, right: &Entry| match (&left.place, &right.place) {
        (Place::Table(left, _), Place::Table(right, _)) => Arc::ptr_eq(left, right),
        (Place::Strided(left), Place::Strided(right)) => {
            matches!(left.arrangement, Arrangement::Records(_))
                && left.arrangement == right.arrangement
                && Arc::ptr_eq(&left.blob, &right.blob)
        }
        _ => false,
    };
    let source = |entries: &[Entry]| -> Arc<dyn Source> {
        let number = |entry: &Entry| match entry.place {
            Place::Table(_, number) => Some(number),
            Place::Strided(_) => None,
        };
        match &entries[0].place {
            Place::Strided(place) => Arc::new(strided::StridedSource::new(place, entries)),
            Place::Table(table, _) => {
                let len = entries[0].field.shape[0];
                let numbers = entries.iter().filter_map(number);
                Arc::new(table::TableSource::new(Arc::clone(table), len, numbers.collect()))
            }
        }
    };
    entries.chunk_by(together).map(source).collect()
}

/// Runs `read`, and takes back what it has added if it fails.
pub(crate) fn all_or_nothing(
    out: &mut [Block],
    read: impl FnOnce(&mut [Block]) -> Result<()>,
) -> Result<()> {
    let marks: Vec<_> = out.iter().map(Block::mark).collect();
    read(out).inspect_err(|_| out.iter_mut().zip(marks).for_each(|(it, mark)| it.rewind(mark)))
}

/// Has `read` serve the part of a request whose columns `is_wanted` accepts, if there are any.
pub(crate) fn read_some(
    request: Request,
    out: &mut [Block],
    is_wanted: impl Fn(usize) -> bool,
    read: impl FnOnce(Request, &mut [Block]) -> Result<()>,
) -> Result<()> {
    let (columns, places): (Vec<usize>, Vec<usize>) =
        request.columns.iter().copied().zip(0..).filter(|&(column, _)| is_wanted(column)).unzip();
    if columns.is_empty() {
        return Ok(());
    }
    let mut own = Vec::from_iter(places.iter().map(|&place| std::mem::take(&mut out[place])));
    let outcome = read(Request { columns: &columns, ..request }, &mut own);
    places.into_iter().zip(own).for_each(|(place, block)| out[place] = block);
    outcome
}

/// Runs `read`. If it fails, `rows` stand-ins that carry its error take the place of its output.
pub(crate) fn or_faults(
    layout: &[Column],
    rows: usize,
    out: &mut [Block],
    read: impl FnOnce(&mut [Block]) -> Result<()>,
) -> Result<()> {
    let Err(error) = all_or_nothing(out, read) else { return Ok(()) };
    for (block, column) in out.iter_mut().zip(layout) {
        block.fail(column, rows, &error).map_err(|_| error.clone())?;
    }
    Ok(())
}

/// Joins ascending runs that touch or overlap.
pub(crate) fn merge(runs: impl IntoIterator<Item = Range<usize>>) -> Vec<Range<usize>> {
    let mut merged = Vec::<Range<usize>>::new();
    for run in runs {
        match merged.last_mut() {
            Some(last) if run.start <= last.end => last.end = run.end,
            _ => merged.push(run),
        }
    }
    merged
}

pub(crate) fn blocks(count: usize) -> Vec<Block> {
    std::iter::repeat_with(Block::default).take(count).collect()
}

/// Serves a request for parts of samples from a source that reads only whole ones.
pub(crate) fn read_parts(source: &dyn Source, request: Request, out: &mut [Block]) -> Result<()> {
    let parts = request.parts;
    let mut samples: Vec<usize> =
        request.runs.iter().flat_map(|run| run.start / parts..run.end.div_ceil(parts)).collect();
    samples.dedup();
    let row_indexes = fetch(source, &samples, Request { parts: 1, ..request })?;
    let position =
        |part: usize| samples.partition_point(|&it| it < part / parts) * parts + part % parts;
    let runs = Vec::from_iter(
        request.runs.iter().map(|run| position(run.start)..position(run.start) + run.len()),
    );
    RowIndex::copy_all(row_indexes, source, Request { runs: &runs, ..request }, out)
}
