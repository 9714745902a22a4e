//! Each item of the sequences as a sample of its own: documents end to end.

use std::ops::Range;
use std::sync::Arc;

use super::documents::Documents;
use super::input::{ViewInput, in_portions, plain_bytes};
use super::plan::Plan;
use crate::element::{Block, Column, Sizes};
use crate::error::{Result, ensure};
use crate::field::Form;
use crate::format::by_piece;
use crate::format::{Chunk, ChunkTable};
use crate::source::{Request, Source, all_or_nothing, or_faults, read_parts};
use crate::sync::OnceLock;

struct Flatten {
    input: ViewInput,
    columns: Vec<Column>,
    /// Each document's first item, and then the number of items.
    starts: Vec<usize>,
    /// The chunk table of all the columns, to cut long reads by.
    table: OnceLock<ChunkTable>,
}

impl Plan {
    /// Every field is a sequence, and has these `lengths`.
    pub(crate) fn flatten(&self, lengths: Vec<usize>) -> Result<Self> {
        let mut plan = self.documents("unbatching")?;
        let mut starts = lengths;
        let mut end = 0_usize;
        starts.push(0);
        for length in &mut starts {
            (*length, end) = (end, end.saturating_add(*length));
        }
        ensure!(isize::try_from(end).is_ok(), TooLarge, "there are more items than can be counted");
        plan.fields.iter_mut().for_each(|field| field.form = Form::Plain);
        plan.lineage.discontinuity = None;
        let plain = |column| Column { form: Form::Plain, has_offsets: false, ..column };
        let columns = Vec::from_iter(plan.layout().into_iter().map(plain));
        let view = Flatten { input: plan.input(), columns, starts, table: OnceLock::new() };
        Ok(plan.holding(Arc::new(view), vec![false; self.fields.len()]))
    }
}

impl Flatten {
    /// The document that an item is of, and its items.
    fn document_at(&self, step: usize) -> (usize, Range<usize>) {
        let document = self.starts.partition_point(|&start| start <= step) - 1;
        (document, self.starts[document]..self.starts[document + 1])
    }

    /// Adds a `run` of items, of the column at this `place` among the `documents`.
    fn copy(
        &self,
        documents: &Documents,
        place: usize,
        mut run: Range<usize>,
        out: &mut Block,
    ) -> Result<()> {
        let mut document = self.document_at(run.start).0;
        while !run.is_empty() {
            let (start, end) = (self.starts[document], self.starts[document + 1].min(run.end));
            if start < end {
                out.extend(documents.steps(place, document, run.start - start..end - start)?)?;
            }
            (document, run.start) = (document + 1, end);
        }
        Ok(())
    }

    fn read_portion(&self, request: Request, out: &mut [Block]) -> Result<()> {
        let wanted =
            |run: &Range<usize>| self.document_at(run.start).0..=self.document_at(run.end - 1).0;
        let wanted = request.runs.iter().flat_map(wanted);
        let documents = Documents::new(&self.input, request.columns, wanted)?;
        let layout = request.layout(self);
        for (place, (out, column)) in out.chunks_mut(1).zip(layout.chunks(1)).enumerate() {
            out[0].reserve_rows(&column[0], request.rows())?;
            let all = |out: &mut [Block]| {
                let mut runs = request.runs.iter().cloned();
                runs.try_for_each(|run| self.copy(&documents, place, run, &mut out[0]))
            };
            if all_or_nothing(out, all).is_ok() {
                continue;
            }
            // One by one, so that a bad document fails no other.
            let copy = |document: usize, runs: &[Range<usize>]| {
                let first = self.starts[document];
                or_faults(column, Request { runs, ..request }.rows(), out, |out| {
                    let mut runs = runs.iter().map(|run| first + run.start..first + run.end);
                    runs.try_for_each(|run| self.copy(&documents, place, run, &mut out[0]))
                })
            };
            by_piece(request.runs, |step| self.document_at(step), copy)?;
        }
        Ok(())
    }
}

impl Source for Flatten {
    fn len(&self) -> usize {
        self.starts[self.starts.len() - 1]
    }

    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn read(&self, request: Request, out: &mut [Block]) -> Result<()> {
        if request.parts > 1 {
            return read_parts(self, request, out);
        }
        let table = self
            .table
            .get_or_init(|| self.chunks(&Vec::from_iter(0..self.columns.len()), 1, Sizes::Actual));
        in_portions(table, request.runs, |runs| self.read_portion(Request { runs, ..request }, out))
    }

    fn chunks(&self, columns: &[usize], parts: usize, sizes: Sizes) -> ChunkTable {
        let bytes = plain_bytes(&self.columns, columns, sizes).expect("items are plain");
        let table = self.input.chunks(columns, 1, sizes);
        if table.as_free().is_some() {
            return ChunkTable::free(self.len(), bytes).in_parts(parts);
        }
        let steps = |it: Chunk| self.starts[it.samples().end] - self.starts[it.samples().start];
        let steps = table.iter().map(steps).filter(|&steps| steps > 0);
        ChunkTable::uneven(steps.map(|steps| (steps, bytes.saturating_mul(steps as u64))))
            .in_parts(parts)
    }

    fn inputs(&self, columns: &[usize]) -> Vec<(&dyn Source, Vec<usize>)> {
        vec![self.input.resolve(columns)]
    }

    fn selection(&self, columns: &[usize], each: &mut dyn FnMut(u64)) {
        self.input.selection(&[6], columns, each);
    }
}
