//! Reads a group of a window and shuffles it.

use std::mem::swap;
use std::sync::{Arc, Mutex};

use super::pieces::{ColumnReader, pieces};
use super::scheduler::Scheduler;
use super::spill::Spilled;
use crate::element::{Block, Column, Slab, move_rows};
use crate::error::{Error, Result};
use crate::format::ChunkTable;
use crate::order::{Group, Permutation, Window, WindowHome};
use crate::source::{RowIndex, blocks};
use crate::sync::lock_uninherited;
use crate::view::Plan;

/// The most bytes that are put in order at once; their copy is held beside the budget.
const ARRANGED: usize = 3 << 20;

/// Short runs are asked for together up to this size, since a file is checked after each request.
const TOGETHER: u64 = 1 << 20;

/// The bytes of a sample in its narrow fields.
pub(super) fn narrow_bytes(layout: &[Column]) -> usize {
    layout.iter().filter(|column| column.is_narrow()).map(Column::bytes).sum()
}

/// Where a [`GroupReader`] holds the groups that it has read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum GroupStorage {
    /// In memory that is used again, with narrow rows put in the order of their use.
    Arranged,
    /// In memory that is used again.
    AsRead,
    /// In memory that is freed after use.
    Briefly,
    /// In the scratch file.
    Spilled,
}

impl GroupStorage {
    fn recycles(self) -> bool {
        matches!(self, Self::Arranged | Self::AsRead)
    }
}

pub(super) struct GroupReader {
    columns: ColumnReader,
    seed: Option<u64>,
    /// Whether the groups together are many times the budget, so that none may stay in memory.
    must_spill: bool,
    /// The memory that each lane's pages may take, where groups are spilled.
    lane_budget: u64,
    layout: Vec<Column>,
    holding: GroupStorage,
    budget: u64,
    /// Where a group's runs are cut, to be read at once, and how many of those pieces are.
    cuts: Option<ChunkTable>,
    depth: usize,
    /// How many runs make one request, where they are read in turn.
    together: usize,
    /// What a read holds beside the budget.
    pub(super) scratch_bytes: u64,
    /// Memory to fill again. Fresh memory would cost a page fault every 4 KiB, and the holes that
    /// old memory left in the heap would be no part of the budget.
    spare: Mutex<Vec<(Vec<Block>, Permutation)>>,
    /// Memory not yet filled, for blocks of `lens`.
    slab: Mutex<Slab>,
    lens: Vec<usize>,
    /// The rows that a block of plain ones has room for, so that it serves any group.
    room: usize,
    /// A set of blocks to read into, for each thread that has been reading at the same time as others.
    scratch: Mutex<Vec<Vec<Block>>>,
}

/// The rows of one group, and their shuffle.
pub(super) struct LoadedGroup {
    pub(super) group: Group,
    /// A block for each column, and the row index of each.
    pub(super) blocks: Vec<Arc<Block>>,
    pub(super) row_indexes: Arc<[RowIndex]>,
    /// Whether the rows of a block have been put in the order of their use.
    pub(super) arranged: Vec<bool>,
    /// The row at each offset of the group.
    pub(super) order: Permutation,
    /// Takes the place of the blocks, the row indexes and the order.
    pub(super) spilled: Option<Box<Spilled>>,
}

/// A sample's index in its dataset, each field's row index, and its row in those.
pub(super) struct GroupSample {
    pub(super) index: usize,
    pub(super) row_indexes: Arc<[RowIndex]>,
    pub(super) row: usize,
}

impl LoadedGroup {
    /// The sample at an `offset` of a group that has not been arranged.
    pub(super) fn sample(&self, offset: usize) -> Result<GroupSample> {
        if let Some(spilled) = &self.spilled {
            let page = spilled.page(offset)?;
            let row = offset - page.first;
            return Ok(GroupSample {
                index: page.indices[row],
                row_indexes: Arc::clone(&page.row_indexes),
                row,
            });
        }
        let row = self.order.get(offset);
        Ok(GroupSample {
            index: self.group.index(row),
            row_indexes: Arc::clone(&self.row_indexes),
            row,
        })
    }
}

impl GroupReader {
    /// A reader for so many `lanes`, each with a group in use and `ahead` more.
    pub(super) fn new(
        plan: &Plan,
        window: &Window,
        seed: Option<u64>,
        lanes: usize,
        ahead: usize,
        holding: GroupStorage,
        scheduler: &Scheduler,
    ) -> Self {
        let layout = plan.layout();
        let access = plan.current_access();
        let rows = window.capacity();
        let lens = layout.iter().map(|column| {
            if column.has_offsets { 0 } else { column.bytes().saturating_mul(rows.unwrap_or(0)) }
        });
        let least = layout.iter().map(Column::least_memory).fold(0, u64::saturating_add);
        let is_plain = layout.iter().all(|column| !column.has_offsets);
        let narrow = narrow_bytes(&layout)
            .saturating_mul(rows.unwrap_or_else(|| window.most_samples(least)));
        let copy = match holding {
            GroupStorage::Arranged => narrow.min(ARRANGED) as u64,
            GroupStorage::Spilled => window.largest_group(),
            GroupStorage::AsRead | GroupStorage::Briefly => 0,
        };
        let chunk = if access.by_chunk { window.chunk_bytes } else { 0 };
        // Few lanes leave threads idle, unless each reads many pieces of its group at once.
        let width = scheduler.width(window.chunk_bytes.saturating_mul(2), 0);
        let is_slow = access.by_chunk || access.remote || access.has_stages;
        let recycled = if holding.recycles() { lanes * (1 + ahead) } else { 0 };
        Self {
            columns: ColumnReader::of_plan(plan),
            seed,
            must_spill: window.home == WindowHome::Scratch,
            lane_budget: plan.budget / lanes as u64,
            holding,
            budget: plan.budget,
            cuts: access.by_chunk.then(|| window.chunks.clone()),
            depth: if is_slow && !access.sequential_only {
                width.div_ceil(lanes * ahead)
            } else {
                1
            },
            together: if is_slow || access.file_per_sample || access.runs_user_code {
                1
            } else {
                (TOGETHER / window.chunk_bytes.max(1)).max(1) as usize
            },
            scratch_bytes: chunk.saturating_add(copy),
            spare: Mutex::default(),
            slab: Mutex::new(Slab::new(recycled, lens.clone())),
            lens: lens.collect(),
            room: rows.or(is_plain.then(|| window.most_samples(least))).unwrap_or(0),
            scratch: Mutex::default(),
            layout,
        }
    }

    pub(super) fn read(
        &self,
        group: Group,
        pass: u64,
        scheduler: &Scheduler,
    ) -> Result<LoadedGroup> {
        let loaded = self.read_into_memory(group, pass, scheduler);
        let loaded = loaded.map_err(|error| error.under_budget(self.budget))?;
        if self.holding != GroupStorage::Spilled {
            return Ok(loaded);
        }
        let faults = || loaded.blocks.iter().flat_map(|block| block.faults());
        // An outage fails every group, and all of those would not fit in memory.
        if self.must_spill
            && let Some(outage) = faults().find(|it| it.outage().is_some())
        {
            return Err(Error::clone(outage));
        }
        // Other faults stay in memory, where a later try finds them.
        if faults().count() > 0 {
            return Ok(loaded);
        }
        let spilled = match Spilled::write(&loaded, &self.layout, self.lane_budget) {
            Ok(spilled) => spilled,
            Err(error) if self.must_spill => return Err(error),
            // In a mixture, passing the budget a little is better than ending the run.
            Err(_) => return Ok(loaded),
        };
        Ok(LoadedGroup {
            group: loaded.group,
            blocks: Vec::new(),
            row_indexes: Arc::default(),
            arranged: Vec::new(),
            order: Permutation::default(),
            spilled: Some(Box::new(spilled)),
        })
    }

    /// Narrow rows are read into scratch, which stays in this core's cache, and are moved from
    /// there into their order, since the caller's thread has the more to do.
    fn read_into_memory(
        &self,
        group: Group,
        pass: u64,
        scheduler: &Scheduler,
    ) -> Result<LoadedGroup> {
        let fresh = || {
            if !self.holding.recycles() {
                return (blocks(self.layout.len()), Permutation::default());
            }
            let mut slab = lock_uninherited(&self.slab);
            (self.lens.iter().map(|&len| slab.block(len)).collect(), Permutation::default())
        };
        let (mut own, mut order) = lock_uninherited(&self.spare).pop().unwrap_or_else(fresh);
        let mut scratch =
            lock_uninherited(&self.scratch).pop().unwrap_or_else(|| blocks(own.len()));
        let fits = group.capacity.saturating_mul(narrow_bytes(&self.layout)) <= ARRANGED;
        let arranges = self.holding == GroupStorage::Arranged && fits && group.key.is_some();
        let room = self.room.max(group.capacity);
        let mut arranged = Vec::from_iter(self.layout.iter().map(|it| arranges && it.is_narrow()));
        for (field, (block, scratch)) in own.iter_mut().zip(&mut scratch).enumerate() {
            if arranged[field] {
                swap(block, scratch);
            }
            block.rewind((0, 0));
            block.reserve_rows(&self.layout[field], room)?;
        }
        self.read_runs(&group, pass, scheduler, &mut own)?;
        order.make_room(group.key.map_or(0, |_| group.capacity))?;
        order.shuffle_runs(&group.dealt, group.key)?;

        for (field, (block, read)) in own.iter_mut().zip(&mut scratch).enumerate() {
            // Faults are kept by where their rows were read.
            arranged[field] &= block.has_no_faults();
            if arranged[field] {
                swap(block, read);
                block.rewind((0, 0));
                block.reserve_rows(&self.layout[field], room)?;
                let bytes = self.layout[field].bytes();
                let moves = (0..group.len).map(|at| (order.get(at) * bytes, at * bytes));
                move_rows(read.bytes(), block.grow(read.len())?, bytes, moves);
            }
        }
        lock_uninherited(&self.scratch).push(scratch);
        let blocks = Vec::from_iter(own.into_iter().map(Arc::new));
        let row_indexes =
            blocks.iter().zip(&self.layout).map(|(it, column)| RowIndex::new(it.clone(), column));
        Ok(LoadedGroup {
            row_indexes: row_indexes.collect(),
            group,
            blocks,
            arranged,
            order,
            spilled: None,
        })
    }

    fn read_runs(
        &self,
        group: &Group,
        pass: u64,
        scheduler: &Scheduler,
        out: &mut [Block],
    ) -> Result<()> {
        let columns = self.columns.in_epoch(self.seed, pass);
        let mut runs = Vec::from_iter(group.runs());
        if self.together > 1 {
            let apart = runs.chunk_by(|left, right| left.end < right.start);
            let mut requests = apart.flat_map(|runs| runs.chunks(self.together));
            return requests.try_for_each(|it| columns.read_together(it, out));
        }
        if let Some(cuts) = self.cuts.as_ref().filter(|_| self.depth > 1) {
            runs = runs.into_iter().flat_map(|run| pieces(cuts, run, 1)).collect();
        }
        let depth = self.depth.min(runs.len());
        columns.read_all(runs.into_iter(), scheduler, depth, out)
    }

    /// Takes back the memory of a group that has been used.
    pub(super) fn recycle(&self, LoadedGroup { blocks, row_indexes, order, .. }: LoadedGroup) {
        if !self.holding.recycles() {
            return;
        }
        drop(row_indexes);
        let blocks = blocks.into_iter().map(|it| Arc::into_inner(it).unwrap_or_default()).collect();
        lock_uninherited(&self.spare).push((blocks, order));
    }
}
