//! The samples of some consecutive batches, drawn from the window a lane at a time.
//!
//! Neighbours in a batch come from different lanes, and the cache does not hold every lane's
//! tables. So each lane is visited once for many samples, and narrow rows are copied out meanwhile.

use std::ops::Range;
use std::sync::Arc;

use super::readers::Buffer;
use crate::element::{Column, Samples, move_rows, prefetch_row, reserve};
use crate::error::{Error, Result};
use crate::order::Strand;
use crate::view::Plan;

pub(super) struct Tile {
    layout: Vec<Column>,
    /// The rows of each narrow field, end to end.
    packed: Vec<Vec<u8>>,
    /// For the other fields, each sample's buffer in `held` and its row there.
    places: Vec<(usize, usize)>,
    held: Vec<Arc<Buffer>>,
    /// The samples that have no such place or no packed row, and why.
    faults: Vec<(usize, Error)>,
}

impl Tile {
    pub(super) fn new(layout: Vec<Column>) -> Self {
        let (places, held, faults) = Default::default();
        Self { packed: vec![Vec::new(); layout.len()], layout, places, held, faults }
    }

    /// The bytes that a sample takes in a tile.
    pub(super) fn sample_bytes(&self) -> usize {
        self.layout.iter().filter(|column| column.is_narrow()).map(Column::bytes).sum()
    }

    /// Makes room for `len` samples.
    pub(super) fn begin(&mut self, len: usize) -> Result<()> {
        fn resize<T: Clone + Default>(vec: &mut Vec<T>, len: usize) -> Result<()> {
            reserve(vec, len.saturating_sub(vec.len()))?;
            vec.resize(len, T::default());
            Ok(())
        }

        self.layout.iter().zip(&mut self.packed).try_for_each(|(column, packed)| {
            match column.is_narrow() {
                true => resize(packed, len.saturating_mul(column.bytes())),
                false => resize(&mut self.places, len),
            }
        })
    }

    /// Lets go of the window.
    pub(super) fn end(&mut self) {
        self.held.clear();
        self.faults.clear();
    }

    /// Draws a `strand` that lies within `buffer`, and notes its samples' `indices`.
    pub(super) fn draw(&mut self, buffer: &Arc<Buffer>, strand: &Strand, indices: &mut [usize]) {
        let (group, start) = (&buffer.group, buffer.group.offsets.start);
        let offsets = strand.offsets.start - start..strand.offsets.end - start;
        let contents = match buffer.contents() {
            Ok(contents) => contents,
            Err(error) => return self.faults.extend(strand.places().map(|at| (at, error.clone()))),
        };
        let rows = || offsets.clone().map(|offset| contents.order.get(offset)).zip(strand.places());
        contents.order.prefetch(offsets.clone());
        for (field, column) in self.layout.iter().enumerate().filter(|it| contents.arranged[it.0]) {
            let bytes = offsets.start * column.bytes()..offsets.end * column.bytes();
            prefetch_row(&contents.blocks[field].bytes()[bytes]);
        }
        rows().for_each(|(row, at)| indices[at] = group.index(row));
        if !self.places.is_empty() {
            rows().for_each(|(row, at)| self.places[at] = (self.held.len(), row));
            self.held.push(Arc::clone(buffer));
        }
        for (field, column) in self.layout.iter().enumerate().filter(|(_, it)| it.is_narrow()) {
            let (block, bytes) = (&contents.blocks[field], column.bytes());
            let (from, to) = (block.bytes(), &mut self.packed[field]);
            let in_bytes = |(row, at)| (row * bytes, at * bytes);
            match contents.arranged[field] {
                true => {
                    move_rows(from, to, bytes, offsets.clone().zip(strand.places()).map(in_bytes))
                }
                false => move_rows(from, to, bytes, rows().map(in_bytes)),
            }
            if !block.is_sound() {
                let fault = |(row, at)| Some((at, block.nth_row(column, row).err()?));
                self.faults.extend(rows().filter_map(fault));
            }
        }
    }

    /// Makes every field of a `part` of the samples, which have these `indices`.
    pub(super) fn assemble(
        &self,
        plan: &Plan,
        part: Range<usize>,
        indices: &[usize],
    ) -> Result<Vec<Samples>> {
        let faults = self.faults.iter().filter(|(at, _)| part.contains(at));
        if let Some((_, error)) = faults.min_by_key(|(at, _)| at) {
            return Err(error.clone());
        }
        let (mut fields, mut rows) = (Vec::with_capacity(self.layout.len()), Vec::new());
        for (field, column) in self.layout.iter().enumerate() {
            let assemble = |rows: &[&[u8]]| plan.assemble(field, rows, indices, plan.output(field));
            if column.is_narrow() {
                let bytes = part.start * column.bytes()..part.end * column.bytes();
                fields.push(assemble(&[&self.packed[field][bytes]])?);
                continue;
            }
            rows.clear();
            rows.reserve(part.len());
            for &(buffer, row) in &self.places[part.clone()] {
                rows.push(self.held[buffer].contents()?.blocks[field].nth_row(column, row)?);
            }
            fields.push(assemble(&rows)?);
        }
        Ok(fields)
    }
}
