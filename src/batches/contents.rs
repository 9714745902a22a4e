//! The rows of one group of the window, and their shuffle.

use crate::element::Column;
use crate::error::Result;
use crate::order::{Group, Permutation};
use crate::source::or_faults;
use crate::storage::Block;
use crate::view::Plan;

/// Fetching a row up to this size from a random place costs more in page lookups than in bytes.
const NARROW: usize = 128;

/// The most bytes that are put in order at once; the copy is held beside the budget.
const ARRANGED: usize = 3 << 20;

#[derive(Default)]
pub(super) struct Contents {
    /// One for each field.
    blocks: Vec<Block>,
    /// For each block, whether its rows have been put in the order of their use.
    arranged: Vec<bool>,
    /// The row at each offset of the group.
    pub(super) order: Permutation,
}

impl Contents {
    /// Reads a group into this memory. Nothing is allocated anew for a later group, since the holes
    /// that would leave in the heap are no part of the budget.
    pub(super) fn fill(&mut self, plan: &Plan, group: &Group, scratch: &mut Block) -> Result<()> {
        let layout = Vec::from_iter((0..plan.fields().len()).map(|field| *plan.column(field)));
        self.blocks.resize_with(layout.len(), Block::default);
        for (block, column) in self.blocks.iter_mut().zip(&layout) {
            block.rewind((0, 0));
            block.reserve_rows(column, group.capacity)?;
        }
        for (_, run) in &group.runs {
            or_faults(&layout, run.len(), &mut self.blocks, |out| plan.read(run, out))?;
        }
        self.order.make_room(group.key.map_or(0, |_| group.capacity))?;
        self.order.shuffle(group.offsets.len(), group.key)?;

        // The rows are in this core's cache now, and the caller's thread has the more to do.
        self.arranged.clear();
        for (block, column) in self.blocks.iter_mut().zip(&layout) {
            let pays = group.key.is_some() && (1..=NARROW).contains(&column.bytes());
            let arranges = pays && !column.listed && block.is_sound() && block.len() <= ARRANGED;
            if arranges {
                scratch.rewind((0, 0));
                scratch.reserve_rows(column, group.capacity)?;
                scratch.extend(block.bytes())?;
                arrange(scratch.bytes(), block, column.bytes(), &self.order)?;
            }
            self.arranged.push(arranges);
        }
        Ok(())
    }

    /// A field's bytes at `offset` of the group, where the shuffle has `row`.
    #[inline]
    pub(super) fn row(
        &self,
        field: usize,
        column: &Column,
        offset: usize,
        row: usize,
    ) -> Result<&[u8]> {
        self.blocks[field].nth_row(column, if self.arranged[field] { offset } else { row })
    }
}

fn arrange(from: &[u8], block: &mut Block, bytes: usize, order: &Permutation) -> Result<()> {
    #[inline(always)]
    fn copy(from: &[u8], to: &mut [u8], bytes: usize, order: &Permutation) {
        for (offset, to) in to.chunks_exact_mut(bytes).enumerate() {
            to.copy_from_slice(&from[order.get(offset) * bytes..][..bytes]);
        }
    }

    block.rewind((0, 0));
    let to = block.grow(from.len())?;
    // A constant length spares labels a call each.
    match bytes {
        1 => copy(from, to, 1, order),
        4 => copy(from, to, 4, order),
        _ => copy(from, to, bytes, order),
    }
    Ok(())
}
