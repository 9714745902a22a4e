//! Moves the window along: for each lane, the group in use and the one being read.
//!
//! Batches are gathered here, on the calling thread, so that none pins a group, and a lane's
//! next group is asked for only once the one before has been let go.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::contents::narrow_bytes;
use super::indices::{Indices, PAGE_LEN, Page};
use super::loader::Loaded;
use super::readers::{Buffer, Readers, Urgency};
use super::tile::Tile;
use crate::error::Result;
use crate::order::{Lanes, Schedule, Step, Window};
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
    /// The most positions that a tile is for, unless one step has more.
    tile_len: usize,
    /// The positions to go until every lane has had a turn.
    unseen: usize,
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
        let layout = plan.layout();
        // A tile is a small part of the window, or it would need the next groups too early.
        let tile_len = (window.samples() / 8).min(PAGE_LEN);
        let tile_len = tile_len.min(TILE_BYTES / narrow_bytes(&layout).max(1));
        Self {
            plan: Arc::clone(plan),
            seed,
            orders: Vec::new(),
            lanes: vec![VecDeque::new(); window.lanes],
            tile_len: if steady { tile_len } else { 0 },
            unseen: window.lanes,
            tile: Tile::new(layout),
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
        let positions = schedule.positions(start, (self.reach(step) / schedule.step_len).max(1));
        let (end, (strands, places)) = (positions.end, schedule.strands(positions, count));
        self.unseen = self.unseen.saturating_sub(end - start);
        self.tile.begin(places.len())?;

        let mut moved = Vec::new();
        for (lane, Range { start: mut offset, end }) in strands.iter().cloned() {
            let holds = |it: &Arc<Buffer>| it.holds(epoch, offset) && it.holds(epoch, end - 1);
            if !self.lanes[lane].front().is_some_and(holds) {
                moved.push((lane, end - 1));
                self.retire(lane, epoch, start.saturating_sub(lane).div_ceil(count));
                while offset < end {
                    offset = self.need(lane, epoch, offset);
                }
            }
        }
        let (mut indices, mut places) = (vec![0; places.len()], &places[..]);
        for (lane, Range { start: mut offset, end }) in strands {
            while offset < end {
                let buffer = &self.lanes[lane][place(&self.lanes[lane], epoch, offset)];
                let own;
                (own, places) = places.split_at(end.min(buffer.group.offsets.end) - offset);
                self.readers.help_until(buffer);
                self.tile.draw(buffer, offset, own, &mut indices);
                offset += own.len();
            }
        }
        Ok(Drawn { page: Arc::new(Page { indices, ticket: None }), dealt: 0, end, moved })
    }

    /// The positions from `step` on that a tile may be for. It keeps to the groups that have been
    /// asked for, since the budget has room for no others.
    fn reach(&self, step: &Step) -> usize {
        let ends = self.lanes.iter().enumerate().filter_map(|(lane, buffers)| {
            let last = buffers.back().filter(|last| last.epoch == step.epoch)?;
            // A lane that has fallen behind is another rank's by now.
            (last.group.offsets.end * self.lanes.len() + lane).checked_sub(step.positions.start)
        });
        if self.unseen > 0 { 0 } else { ends.fold(self.tile_len, usize::min) }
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
