//! Moves the window along: for each lane, the group in use and the one being read.
//!
//! Batches are gathered here, on the calling thread, so that none pins a group, and a lane's
//! next group is asked for only once the one before has been let go.

use std::collections::VecDeque;
use std::sync::Arc;

use super::indices::{Indices, PAGE_LEN, Page};
use super::loader::Loaded;
use super::readers::{Buffer, Readers, Urgency};
use super::tile::Tile;
use crate::error::Result;
use crate::order::{Lanes, Schedule, Step, Strand, Window};
use crate::view::Plan;

/// The most bytes of narrow rows in a tile, so that it stays in the cache.
const TILE_BYTES: usize = 256 << 10;

pub(super) struct Stream {
    plan: Arc<Plan>,
    window: Window,
    seed: Option<u64>,
    /// The order of the present epoch, and of the next once reading has reached it.
    orders: Vec<(u64, Lanes)>,
    /// Each lane's buffers, in the order of their use.
    lanes: Vec<VecDeque<Arc<Buffer>>>,
    /// The samples in a tile, unless one batch has more.
    tile_len: usize,
    tile: Tile,
    drawn: Option<Drawn>,
    readers: Readers,
}

/// What the tile holds.
struct Drawn {
    page: Arc<Page>,
    /// How many of its samples have been dealt.
    dealt: usize,
    /// The position that its steps end at.
    end: usize,
    /// The lanes that have reached another group, each with the last offset drawn.
    moved: Vec<(usize, usize)>,
}

impl Stream {
    pub(super) fn new(
        plan: &Arc<Plan>,
        window: Window,
        seed: Option<u64>,
        threads: Option<usize>,
        steady: bool,
    ) -> Self {
        let tile = Tile::new(plan.layout());
        // A tile is a small part of a group, or it would need the next one too early.
        let tile_len = (window.shortest_group() / 4).saturating_mul(window.lanes);
        let tile_len = tile_len.min(PAGE_LEN).min(TILE_BYTES / tile.sample_bytes().max(1));
        Self {
            plan: Arc::clone(plan),
            seed,
            orders: Vec::new(),
            lanes: vec![VecDeque::new(); window.lanes],
            tile_len: if steady { tile_len } else { 0 },
            tile,
            drawn: None,
            readers: Readers::new(plan, &window, threads),
            window,
        }
    }

    pub(super) fn load(&mut self, schedule: &Schedule, step: &Step) -> Result<Loaded> {
        let mut drawn = self.drawn.take().map_or_else(|| self.draw(schedule, step), Ok)?;
        let part = drawn.dealt..drawn.dealt + schedule.deal(step.positions.clone()).len();
        drawn.dealt = part.end;
        let indices = Indices::new(&drawn.page, part.clone());
        let fields = self.tile.assemble(&self.plan, part, &indices);
        match step.positions.end < drawn.end {
            true => self.drawn = Some(drawn),
            false => self.advance(schedule, step, drawn.moved),
        }
        Ok(Loaded { indices, fields: Some(fields?) })
    }

    /// Fills the tile from `step` on.
    fn draw(&mut self, schedule: &Schedule, step: &Step) -> Result<Drawn> {
        let (count, epoch, start) = (self.lanes.len(), step.epoch, step.positions.start);
        // The first batch should wait for no lanes but its own, and ranks are dealt step by step.
        let is_single = self.orders.is_empty() || schedule.world > 1;
        let steps = if is_single { 1 } else { (self.tile_len / schedule.step_len).max(1) };
        let positions = schedule.positions(start, steps);
        let (end, strands) = (positions.end, schedule.strands(positions, count));
        let mut indices = vec![0; strands.iter().map(|strand| strand.offsets.len()).sum()];
        self.tile.begin(indices.len())?;

        let mut moved = Vec::new();
        for Strand { lane, offsets, .. } in strands.iter().cloned() {
            let holds = |it: &Arc<Buffer>| {
                it.holds(epoch, offsets.start) && it.holds(epoch, offsets.end - 1)
            };
            if !self.lanes[lane].front().is_some_and(holds) {
                moved.push((lane, offsets.end - 1));
                self.retire(lane, epoch, start.saturating_sub(lane).div_ceil(count));
                let mut offset = offsets.start;
                while offset < offsets.end {
                    offset = self.need(lane, epoch, offset);
                }
            }
        }
        for mut strand in strands {
            while !strand.offsets.is_empty() {
                let buffers = &self.lanes[strand.lane];
                let buffer = &buffers[place(buffers, epoch, strand.offsets.start)];
                self.readers.wait_for(buffer);
                self.tile.draw(buffer, &strand.take_until(buffer.group.offsets.end), &mut indices);
            }
        }
        Ok(Drawn { page: Arc::new(Page { indices, ticket: None }), dealt: 0, end, moved })
    }

    /// After the last `step` of a tile, lets go of what the `moved` lanes have passed, and asks for
    /// their next groups.
    fn advance(&mut self, schedule: &Schedule, step: &Step, moved: Vec<(usize, usize)>) {
        self.tile.end();
        self.orders.retain(|(known, _)| *known >= step.epoch);
        moved.iter().for_each(|&(lane, offset)| self.retire(lane, step.epoch, offset));
        for (lane, _) in moved {
            if let (1, Some(buffer)) = (self.lanes[lane].len(), self.lanes[lane].front())
                && let Some(next) =
                    schedule.next_use(step, self.lanes.len(), lane, buffer.group.offsets.end)
            {
                let buffer = self.request(lane, next, Urgency::Later);
                self.lanes[lane].push_back(buffer);
            }
        }
    }

    /// Makes sure that a lane has the group at `offset`, and tells the offset that it ends at.
    fn need(&mut self, lane: usize, epoch: u64, offset: usize) -> usize {
        let place = place(&self.lanes[lane], epoch, offset);
        if !self.lanes[lane].get(place).is_some_and(|buffer| buffer.holds(epoch, offset)) {
            let buffer = self.request(lane, (epoch, offset), Urgency::Now);
            self.lanes[lane].insert(place, buffer);
        }
        self.lanes[lane][place].group.offsets.end
    }

    /// Asks for the group at an offset of a lane.
    fn request(
        &mut self,
        lane: usize,
        (epoch, offset): (u64, usize),
        urgency: Urgency,
    ) -> Arc<Buffer> {
        let known =
            self.orders.iter().position(|(known, _)| *known == epoch).unwrap_or_else(|| {
                self.orders.push((epoch, Lanes::new(&self.window, self.seed, epoch)));
                self.orders.len() - 1
            });
        self.readers.request(epoch, self.orders[known].1.group(lane, offset), urgency)
    }

    /// Lets go of a lane's groups that end at or before `offset` of `epoch`.
    fn retire(&mut self, lane: usize, epoch: u64, offset: usize) {
        let passed = place(&self.lanes[lane], epoch, offset);
        self.lanes[lane].drain(..passed);
    }
}

/// Where the group at `offset` of `epoch` belongs among a lane's buffers.
fn place(buffers: &VecDeque<Arc<Buffer>>, epoch: u64, offset: usize) -> usize {
    buffers.partition_point(|it| (it.epoch, it.group.offsets.end) <= (epoch, offset))
}
