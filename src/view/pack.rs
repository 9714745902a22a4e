//! Rows of one length, each filled with whole documents.

use std::iter::repeat_n;
use std::ops::Range;

use super::best_fit::PackedRows;
use super::documents::Documents;
use super::fill;
use super::input::{ViewInput, in_portions, plain_bytes};
use super::lineage::packing;
use super::plan::Plan;
use super::recipe::Feed;
use crate::element::{Block, Column, Samples, Sizes};
use crate::error::{Result, ensure};
use crate::field::{DType, Field, Form, check_distinct, check_shape};
use crate::format::ChunkTable;
use crate::source::{Request, Source, or_faults, read_parts, read_some};
use crate::sync::OnceLock;

struct Packed {
    input: ViewInput,
    /// The values of each field, and then the positions and the segments.
    columns: Vec<Column>,
    rows: PackedRows,
    len: usize,
    /// One item of each field's padding, as stored.
    paddings: Vec<Vec<u8>>,
    /// The chunk table of the values, to cut long reads by.
    table: OnceLock<ChunkTable>,
}

impl Plan {
    /// All fields are sequences of the same `lengths`, which are asked for once the arguments have been checked.
    pub(crate) fn pack(
        &self,
        len: usize,
        lengths: impl FnOnce() -> Result<Vec<usize>>,
    ) -> Result<Self> {
        let most = i32::MAX as usize;
        ensure!(
            (1..=most).contains(&len),
            Invalid,
            "found rows of {len}, expected 1 to {most} items"
        );
        let documents = self.documents("packing")?;
        let count = documents.fields.len();
        let values =
            documents.fields.iter().map(|field| Field { form: Form::Plain, ..field.times(len) });
        let numbers = ["positions", "segments"].map(|name| Field::new(name, DType::I32, [len]));
        let mut plan = documents.reordered(&Vec::from_iter((0..count).chain([0, 0])));
        plan.fields = values.chain(numbers).collect();
        plan.fields.iter().try_for_each(|field| check_shape(&field.shape).map(drop))?;
        plan.recipes.iter_mut().zip(0..).for_each(|(it, number)| it.feed = Feed::Column(number));
        check_distinct(plan.fields.iter().map(Field::name))?;

        let mut columns = Vec::from_iter(plan.fields.iter().map(Column::native));
        let mut paddings = Vec::new();
        for (at, column) in columns[..count].iter_mut().enumerate() {
            let step = documents.column(at);
            let padding = Samples::from(fill::element(self.padding(at), self.fields[at].dtype)?);
            paddings.push(padding.encode(step.encoding)?.repeat(step.width));
            column.encoding = step.encoding;
        }
        let lengths = lengths()?;
        plan.lineage.packing = Some(packing(&lengths, len));
        plan.lineage.discontinuity = None;
        let input = documents.input();
        let rows = PackedRows::fit(&lengths, len);
        Ok(plan.over(Packed { input, columns, rows, len, paddings, table: OnceLock::new() }))
    }
}

impl Packed {
    /// The input's columns that reading these goes by. Positions and segments go by the first.
    fn fields(&self, columns: &[usize]) -> Vec<usize> {
        let fields =
            Vec::from_iter(columns.iter().copied().filter(|&column| column < self.paddings.len()));
        if fields.is_empty() { vec![0] } else { fields }
    }

    fn read_values(&self, request: Request, out: &mut [Block]) -> Result<()> {
        let pieces = request.runs.iter().flat_map(|run| self.rows.pieces(run.clone()));
        let documents =
            Documents::new(&self.input, request.columns, pieces.map(|piece| piece.document))?;
        let layout = request.layout(self);
        let fill = |row: usize, place: usize, out: &mut Block| {
            let mut room = out.grow(layout[place].bytes())?;
            for piece in self.rows.pieces(row..row + 1) {
                let steps = documents.steps(place, piece.document, piece.steps())?;
                room.split_off_mut(..steps.len()).expect("it was fitted").copy_from_slice(steps);
            }
            room.iter_mut()
                .zip(self.paddings[request.columns[place]].iter().cycle())
                .for_each(|(to, from)| *to = *from);
            Ok(())
        };
        request.runs.iter().cloned().flatten().try_for_each(|row| {
            or_faults(&layout, 1, out, |out| {
                out.iter_mut().enumerate().try_for_each(|(place, out)| fill(row, place, out))
            })
        })
    }

    /// Positions and segments follow from the lengths, so they read nothing.
    fn number(&self, column: usize, runs: &[Range<usize>], out: &mut Block) -> Result<()> {
        let mut numbers = Vec::<i32>::new();
        runs.iter().cloned().flatten().try_for_each(|row| {
            numbers.clear();
            for (segment, piece) in (1..).zip(self.rows.pieces(row..row + 1)) {
                if column == self.paddings.len() {
                    numbers.extend(0..piece.len as i32);
                } else {
                    numbers.extend(repeat_n(segment, piece.len as usize));
                }
            }
            numbers.resize(self.len, 0);
            out.extend(bytemuck::cast_slice(&numbers))
        })
    }
}

impl Source for Packed {
    fn len(&self) -> usize {
        self.rows.len()
    }

    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn read(&self, request: Request, out: &mut [Block]) -> Result<()> {
        if request.parts > 1 {
            return read_parts(self, request, out);
        }
        let count = self.paddings.len();
        read_some(
            request,
            out,
            |column| column < count,
            |request, out| {
                let table = self
                    .table
                    .get_or_init(|| self.chunks(&Vec::from_iter(0..count), 1, Sizes::Actual));
                in_portions(table, request.runs, |runs| {
                    self.read_values(Request { runs, ..request }, out)
                })
            },
        )?;
        let mut numbers = request.columns.iter().zip(out).filter(|(column, _)| **column >= count);
        numbers.try_for_each(|(&column, out)| self.number(column, request.runs, out))
    }

    fn chunks(&self, columns: &[usize], parts: usize, sizes: Sizes) -> ChunkTable {
        let bytes = plain_bytes(&self.columns, columns, sizes).expect("rows are plain");
        let fields = self.fields(columns);
        let table = self.input.chunks(&fields, 1, sizes);
        if !self.input.access(&fields).by_chunk {
            return ChunkTable::free(self.len(), bytes).in_parts(parts);
        }
        // A row draws on its whole block, and blocks that end in one chunk are read together.
        let last_chunk = |block: &(usize, usize)| table.chunk_of(block.0 - 1);
        let groups = self.rows.blocks.chunk_by(|left, right| last_chunk(left) == last_chunk(right));
        let mut first = 0;
        let rows = groups.map(|group| group[group.len() - 1].1);
        let rows =
            rows.map(|end| end - std::mem::replace(&mut first, end)).filter(|&rows| rows > 0);
        ChunkTable::uneven(rows.map(|rows| (rows, bytes.saturating_mul(rows as u64))))
            .in_parts(parts)
    }

    fn inputs(&self, columns: &[usize]) -> Vec<(&dyn Source, Vec<usize>)> {
        vec![self.input.resolve(&self.fields(columns))]
    }

    fn selection(&self, _columns: &[usize], each: &mut dyn FnMut(u64)) {
        self.input.selection(&[7, self.len], &[0], each);
    }
}
