//! An array that is more than numbers end to end, as a table with a column for each part of its elements.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use byteorder::{ByteOrder, LittleEndian};
use hdf5_reader::StringPadding;

use super::cell::{CellContent, CellPart};
use super::file::call;
use super::grid::ChunkGrid;
use crate::element::{Block, Column, interleave, zeros};
use crate::error::{At, Result, error};
use crate::field::Field;
use crate::format::{Access, ChunkTable, EqualChunks, Overlap, Table};
use crate::storage::Blob;

/// Smaller bands are joined into one chunk of the table.
const LEAST_CHUNK: usize = 32 << 10;

/// The most rows whose references are read, to tell the memory of texts and lists.
const WEIGHED: usize = 1 << 16;

pub(super) enum ElementStore {
    /// The elements follow each other from this offset.
    Contiguous(Arc<dyn Blob>, u64),
    Chunked(Box<ChunkGrid>),
}

/// What a table knows of its array, beside where the elements are.
#[derive(Clone)]
pub(super) struct ArrayFacts {
    pub(super) blob: Arc<dyn Blob>,
    /// It resolves references to the heap.
    pub(super) array: hdf5_reader::Dataset,
    pub(super) name: String,
    pub(super) shape: Vec<u64>,
    pub(super) element: usize,
    pub(super) parts: Vec<CellPart>,
    /// The elements that stand for a missing value, if each is one number.
    pub(super) markers: Vec<Vec<u8>>,
    pub(super) budget: u64,
}

pub(super) struct ElementTable {
    facts: ArrayFacts,
    store: ElementStore,
    columns: Vec<Column>,
    /// The memory of a sample in each column, on average.
    sample_bytes: Vec<u64>,
}

impl ElementTable {
    /// There is one of `fields` for each part.
    pub(super) fn new(facts: ArrayFacts, store: ElementStore, fields: &[Field]) -> Result<Self> {
        let column = |(part, field): (&CellPart, &Field)| match part.content {
            CellContent::Number(encoding, _) | CellContent::Sequence(encoding) => {
                Column::new(field, encoding.with_nulls(!facts.markers.is_empty()))
            }
            _ => Column::native(field),
        };
        let columns = Vec::from_iter(facts.parts.iter().zip(fields).map(column));
        let mut table = Self { facts, store, columns, sample_bytes: Vec::new() };
        table.sample_bytes = (0..fields.len()).map(|at| table.weigh(at)).collect::<Result<_>>()?;
        Ok(table)
    }

    fn len(&self) -> usize {
        self.facts.shape[0] as usize
    }

    fn row_bytes(&self) -> usize {
        self.facts.shape[1..].iter().product::<u64>() as usize * self.facts.element
    }

    fn weigh(&self, column: usize) -> Result<u64> {
        let part = &self.facts.parts[column];
        let varying = match part.content {
            CellContent::Number(..) => 0,
            CellContent::PaddedText { len, .. } => len as u64,
            CellContent::Text | CellContent::Sequence(_) => {
                let rows = 0..self.len().min(WEIGHED).min((16 << 20) / self.row_bytes() + 1);
                let elements = self.elements(std::slice::from_ref(&rows))?;
                // A reference starts with its number of items.
                let counts = elements
                    .chunks(self.facts.element)
                    .map(|it| u64::from(LittleEndian::read_u32(&it[part.offset..])));
                let mean = counts.sum::<u64>().div_ceil(rows.len().max(1) as u64);
                (mean * self.columns[column].encoding.size() as u64).min(self.facts.blob.len()?)
            }
        };
        Ok(self.columns[column].least_memory() + varying)
    }

    /// The rows that are read together, unless the budget has no room for several such.
    fn chunk_len(&self) -> Option<usize> {
        let band = match &self.store {
            ElementStore::Chunked(grid) => grid.band_len(),
            ElementStore::Contiguous(..) => 1,
        };
        let bytes = band
            .saturating_mul(self.row_bytes().max(self.sample_bytes.iter().sum::<u64>() as usize))
            .max(1);
        (band == 1 || bytes as u64 <= self.facts.budget / 8)
            .then(|| band * (LEAST_CHUNK / bytes).max(1))
    }

    fn fill(&self, runs: &[Range<usize>], out: &mut [u8]) -> Result<()> {
        match &self.store {
            ElementStore::Chunked(grid) => grid.read(runs, out, self.chunk_len().is_none()),
            ElementStore::Contiguous(blob, start) => {
                let offset = |row: usize| start + (row * self.row_bytes()) as u64;
                blob.read_spans(
                    &Vec::from_iter(runs.iter().map(|run| offset(run.start)..offset(run.end))),
                    out,
                )
            }
        }
    }

    fn elements(&self, runs: &[Range<usize>]) -> Result<Vec<u8>> {
        let mut elements = zeros(runs.iter().map(Range::len).sum::<usize>() * self.row_bytes())?;
        self.fill(runs, &mut elements).map(|()| elements)
    }

    /// Adds the row of a text or a list, whose part of an element is `cell`.
    fn push(&self, content: &CellContent, cell: &[u8], out: &mut Block) -> Result<()> {
        let resolve =
            |item: usize| call(|| self.facts.array.resolve_vlen_reference_bytes(cell, item));
        let resolved;
        let text = match *content {
            CellContent::Sequence(encoding) | CellContent::Number(encoding, _) => {
                let items = resolve(encoding.size())?;
                return out.push_row(items.len() / encoding.size(), &items);
            }
            CellContent::Text => {
                resolved = resolve(1)?;
                &resolved[..]
            }
            CellContent::PaddedText { padding: StringPadding::NullTerminate, .. } => {
                &cell[..memchr::memchr(0, cell).unwrap_or(cell.len())]
            }
            CellContent::PaddedText { padding, .. } => {
                let is_padded_with_spaces = padding == StringPadding::SpacePad;
                let is_padding = |byte: &u8| *byte == 0 || is_padded_with_spaces && *byte == b' ';
                &cell[..cell.iter().rposition(|it| !is_padding(it)).map_or(0, |last| last + 1)]
            }
        };
        str::from_utf8(text).map_err(|cause| {
            error!(Conversion, "found no UTF-8 text ({cause}); save its bytes as uint8")
        })?;
        out.push_row(text.len(), text)
    }

    fn read_runs(&self, runs: &[Range<usize>], columns: &[usize], out: &mut [Block]) -> Result<()> {
        let ArrayFacts { array, parts, element, markers, .. } = &self.facts;
        if !markers.is_empty() {
            let elements = self.elements(runs)?;
            let is_marker = |value: &[u8]| markers.iter().any(|it| it == value);
            let missing = Vec::from_iter(elements.chunks_exact(*element).map(is_marker));
            let marked = interleave(&elements, *element, &missing)?;
            return out.iter_mut().try_for_each(|out| out.extend(&marked));
        }
        let size = |column: usize| parts[column].size(array.vlen_reference_size());
        if let (&[column], [out]) = (columns, &mut *out)
            && !self.columns[column].has_offsets
            && size(column) == *element
        {
            return self.fill(
                runs,
                out.grow(runs.iter().map(Range::len).sum::<usize>() * self.row_bytes())?,
            );
        }
        let elements = self.elements(runs)?;
        for (&column, out) in columns.iter().zip(out) {
            let CellPart { offset, content, .. } = &parts[column];
            let size = size(column);
            for cell in elements.chunks_exact(*element).map(|it| &it[*offset..][..size]) {
                if !self.columns[column].has_offsets {
                    out.extend(cell)?;
                } else if let Err(error) = self.push(content, cell, out) {
                    let error =
                        error.within(format_args!("array {:?}", self.facts.name)).at(self.path());
                    out.fail(&self.columns[column], 1, &error)?;
                }
            }
        }
        Ok(())
    }
}

impl Table for ElementTable {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn chunks(&self, columns: &[usize]) -> ChunkTable {
        if let ElementStore::Chunked(grid) = &self.store
            && self.facts.blob.remembers()
        {
            // So that an index has the list. Reading reports any failure.
            drop(grid.chunks());
        }
        let sample_bytes = columns.iter().map(|&at| self.sample_bytes[at]).sum();
        let per_chunk = self.chunk_len().unwrap_or(1);
        EqualChunks { samples: self.len(), per_chunk, sample_bytes, overlap: Overlap::default() }
            .into()
    }

    fn read(
        &self,
        chunk: usize,
        runs: &[Range<usize>],
        columns: &[usize],
        out: &mut [Block],
    ) -> Result<()> {
        let first = chunk * self.chunk_len().unwrap_or(0);
        let runs = Vec::from_iter(runs.iter().map(|run| first + run.start..first + run.end));
        self.read_runs(&runs, columns, out)
            .map_err(|error| error.within(format_args!("array {:?}", self.facts.name)))
            .at(self.path())
    }

    fn access(&self) -> Access {
        let by_chunk = self.chunk_len().is_some();
        Access { by_chunk, sequential_only: !by_chunk, ..Access::of(&*self.facts.blob) }
    }

    fn path(&self) -> Option<&Path> {
        self.facts.blob.path()
    }

    fn reversed(&self, field: &Field) -> Option<Result<Arc<dyn Table>>> {
        let ElementStore::Chunked(grid) = &self.store else { return None };
        let is_plain =
            matches!(&self.facts.parts[..], [only] if only.axes.is_empty()) && !field.is_sequence();
        let mut facts = self.facts.clone();
        facts.shape.reverse();
        let store = ElementStore::Chunked(Box::new(grid.reversed()));
        is_plain.then(|| Ok(Arc::new(Self::new(facts, store, std::slice::from_ref(field))?) as _))
    }
}
