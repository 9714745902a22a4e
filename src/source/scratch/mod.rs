//! Rows in the scratch file, which read like a file of arrays whatever their source was.
//!
//! All the columns of a sample lie together as one [`record`], so any sample takes one read. The
//! records are kept in [`segment`]s of consecutive samples.

mod copies;
mod record;
mod segment;

use std::ops::Range;
use std::sync::Arc;

use super::{Request, Source, blocks, or_faults, read_parts};
use crate::element::{Block, Column, Sizes};
use crate::error::{Error, ErrorKind, Result};
use crate::format::ChunkTable;
use crate::format::by_piece;
use crate::sync::{Claims, OnceLock};

pub(crate) use copies::RowCopies;
pub(crate) use record::{RecordFormat, RowFault};
pub(crate) use segment::{Home, Segment};

pub(crate) struct ScratchRows {
    format: RecordFormat,
    /// The first sample of each segment, and then the number of samples.
    starts: Vec<usize>,
    segments: Vec<OnceLock<Segment>>,
    /// The source and its columns that segments are copied from, if they are not all there.
    origin: Option<(Arc<dyn Source>, Vec<usize>)>,
    copying: Claims,
    /// The memory that a sample takes in each column, on average.
    sample_bytes: Vec<u64>,
}

impl ScratchRows {
    /// The rows of `segments`, end to end.
    pub(crate) fn new(format: RecordFormat, segments: Vec<Segment>) -> Self {
        let mut starts = vec![0];
        let mut slots = Vec::with_capacity(segments.len());
        for segment in segments {
            starts.push(starts[slots.len()] + segment.len());
            slots.push(OnceLock::from(segment));
        }
        let sample_bytes = format.layout().iter().map(Column::least_memory).collect();
        Self { format, starts, segments: slots, origin: None, copying: Claims::new(), sample_bytes }
    }

    /// A copy of `columns` with a segment for each of `pieces`, which cover the source in order.
    /// A segment is copied when it is first read, unless [`Self::fill`] has done so.
    pub(crate) fn copy_of(
        source: &Arc<dyn Source>,
        columns: &[usize],
        pieces: impl Iterator<Item = Range<usize>>,
    ) -> Self {
        let format = RecordFormat::new(Request::new(&[], columns).layout(&**source));
        let starts = Vec::from_iter([0].into_iter().chain(pieces.map(|piece| piece.end)));
        Self {
            segments: starts[1..].iter().map(|_| OnceLock::new()).collect(),
            starts,
            origin: Some((Arc::clone(source), columns.to_vec())),
            ..Self::new(format, Vec::new())
        }
    }

    /// The same rows, whose columns take these bytes for a sample, on average.
    pub(crate) fn weighed(self, sample_bytes: Vec<u64>) -> Self {
        Self { sample_bytes, ..self }
    }

    pub(crate) fn segment_count(&self) -> usize {
        self.segments.len()
    }

    /// Copies a segment, unless that has been done. A failure of the source that may pass is not
    /// stored, and comes as the inner error.
    pub(crate) fn fill(&self, number: usize) -> Result<Result<&Segment>> {
        let slot = &self.segments[number];
        if let Some(segment) = slot.get() {
            return Ok(Ok(segment));
        }
        let _claim = self.copying.take(&[number as u64]);
        if let Some(segment) = slot.get() {
            return Ok(Ok(segment));
        }
        let (source, columns) = self.origin.as_ref().expect("a segment is missing");
        let samples = self.starts[number]..self.starts[number + 1];
        let mut read = blocks(columns.len());
        let request = Request::run(&samples, columns);
        match source.read(request, &mut read) {
            Err(error) if is_fleeting(&error) => return Ok(Err(error)),
            Err(error) => {
                return Ok(Ok(slot.get_or_init(|| Segment::failed(samples.len(), error))));
            }
            Ok(()) => {}
        }
        if let Some(error) = read.iter().flat_map(Block::faults).find(|error| is_fleeting(error)) {
            return Ok(Err(error.clone()));
        }
        let segment = Segment::of_blocks(&self.format, &read, 0..samples.len())?;
        Ok(Ok(slot.get_or_init(|| segment)))
    }

    /// Why not one row could be read, if that is so.
    pub(crate) fn failure(&self) -> Option<&Error> {
        let mut failures = self.segments.iter().map(|segment| segment.get()?.failure());
        failures.next()?.filter(|_| failures.all(|failure| failure.is_some()))
    }

    fn has_passing_faults(&self) -> bool {
        let segments = self.segments.iter().filter_map(OnceLock::get);
        segments.flat_map(Segment::faults).any(Error::may_pass)
    }

    fn read_segment(&self, number: usize, request: Request, out: &mut [Block]) -> Result<()> {
        if let Ok(segment) = self.fill(number)? {
            return segment.read(&self.format, request.runs, request.columns, out);
        }
        // Reading just what is asked for fails no other sample.
        let (source, own) = self.origin.as_ref().expect("the segment is missing");
        let first = self.starts[number];
        let runs =
            Vec::from_iter(request.runs.iter().map(|run| first + run.start..first + run.end));
        let columns = Vec::from_iter(request.columns.iter().map(|&column| own[column]));
        source.read(Request::new(&runs, &columns), out)
    }
}

/// Whether an error says nothing of the rows, so that a later read may well give them.
fn is_fleeting(error: &Error) -> bool {
    error.may_pass() || matches!(error.kind(), ErrorKind::Stopped | ErrorKind::TooLarge)
}

impl Source for ScratchRows {
    fn len(&self) -> usize {
        self.starts[self.segments.len()]
    }

    fn columns(&self) -> &[Column] {
        self.format.layout()
    }

    fn read(&self, request: Request, out: &mut [Block]) -> Result<()> {
        if request.parts > 1 {
            return read_parts(self, request, out);
        }
        let layout = request.layout(self);
        let segment_at = |sample: usize| {
            let number = self.starts.partition_point(|&start| start <= sample) - 1;
            (number, self.starts[number]..self.starts[number + 1])
        };
        by_piece(request.runs, segment_at, |number, runs| {
            let request = Request { runs, ..request };
            or_faults(&layout, request.rows(), out, |out| self.read_segment(number, request, out))
        })
    }

    fn chunks(&self, columns: &[usize], parts: usize, _: Sizes) -> ChunkTable {
        let bytes = columns.iter().map(|&column| self.sample_bytes[column]).sum();
        ChunkTable::free(self.len(), bytes).in_parts(parts)
    }

    fn footprint(&self, columns: &[usize], sizes: Sizes) -> u64 {
        self.chunks(columns, 1, sizes).bytes()
    }
}
