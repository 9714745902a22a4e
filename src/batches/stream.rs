//! Draws batches from the window: for each lane, the group in use and the one being read.
//!
//! Batches are gathered here, on the calling thread, so that none pins a group, and a lane's
//! next group is asked for only once the one before has been let go.

use std::collections::VecDeque;
use std::sync::Arc;

use super::loader::Loaded;
use super::readers::{Buffer, Readers, Urgency};
use super::workers::cores;
use crate::error::Result;
use crate::order::{Lanes, Schedule, Step, Window};
use crate::view::Plan;

pub(super) struct Stream {
    plan: Arc<Plan>,
    window: Window,
    seed: Option<u64>,
    /// The order of the present epoch, and of the next once reading has reached it.
    orders: Vec<(u64, Lanes)>,
    /// Each lane's buffers, in the order of their use.
    lanes: Vec<VecDeque<Arc<Buffer>>>,
    readers: Readers,
}

impl Stream {
    pub(super) fn new(
        plan: &Arc<Plan>,
        window: Window,
        seed: Option<u64>,
        threads: Option<usize>,
    ) -> Self {
        // Four keep a disk busy, but more than there are cores starve the calling thread.
        let wanted = threads.map_or_else(|| cores().clamp(2, 4), |count| count.min(256));
        // Each may hold a chunk of a user's source beside the budget.
        let count = wanted.min(((16 << 20) / window.chunk_bytes.max(1)).max(1) as usize);
        let (lanes, readers) = (vec![VecDeque::new(); window.lanes], Readers::new(plan, count));
        Self { plan: Arc::clone(plan), window, seed, orders: Vec::new(), lanes, readers }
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
        while self.lanes[lane]
            .front()
            .is_some_and(|it| (it.epoch, it.group.offsets.end) <= (epoch, offset))
        {
            self.lanes[lane].pop_front();
        }
    }

    pub(super) fn load(&mut self, schedule: &Schedule, step: &Step) -> Result<Loaded> {
        let (count, epoch) = (self.lanes.len(), step.epoch);
        let places = schedule.deal_lanes(step, count);

        let mut moved = Vec::new();
        for &(lane, offset) in &places {
            if self.lanes[lane].front().is_some_and(|buffer| buffer.holds(epoch, offset)) {
                continue;
            }
            moved.push((lane, offset));
            self.retire(lane, epoch, step.positions.start.saturating_sub(lane).div_ceil(count));
            let buffers = &self.lanes[lane];
            let place =
                buffers.partition_point(|it| (it.epoch, it.group.offsets.end) <= (epoch, offset));
            if !buffers.get(place).is_some_and(|buffer| buffer.holds(epoch, offset)) {
                let buffer = self.request(lane, (epoch, offset), Urgency::Now);
                self.lanes[lane].insert(place, buffer);
            }
        }
        let loaded = self.gather(epoch, &places);

        self.orders.retain(|(known, _)| *known >= epoch);
        moved.iter().for_each(|&(lane, offset)| self.retire(lane, epoch, offset));
        for (lane, _) in moved {
            if let (1, Some(buffer)) = (self.lanes[lane].len(), self.lanes[lane].front())
                && let Some(next) = schedule.next_use(step, count, lane, buffer.group.offsets.end)
            {
                let buffer = self.request(lane, next, Urgency::Later);
                self.lanes[lane].push_back(buffer);
            }
        }
        loaded
    }

    fn gather(&self, epoch: u64, places: &[(usize, usize)]) -> Result<Loaded> {
        let (mut indices, mut found) =
            (Vec::with_capacity(places.len()), Vec::with_capacity(places.len()));
        for &(lane, offset) in places {
            let buffers = &self.lanes[lane];
            let buffer = match &buffers[0] {
                front if front.holds(epoch, offset) => front,
                _ => {
                    &buffers[buffers
                        .partition_point(|it| (it.epoch, it.group.offsets.end) <= (epoch, offset))]
                }
            };
            let contents = buffer.contents()?;
            let offset = offset - buffer.group.offsets.start;
            let row = contents.order.get_in_turn(offset);
            indices.push(buffer.group.index(row));
            found.push((contents, offset, row));
        }
        let mut rows = Vec::with_capacity(places.len());
        let assemble = |field: usize| {
            rows.clear();
            let column = self.plan.column(field);
            for &(contents, offset, row) in &found {
                rows.push(contents.row(field, column, offset, row)?);
            }
            self.plan.assemble(field, &rows, &indices, self.plan.output(field))
        };
        let fields = (0..self.plan.fields().len()).map(assemble).collect::<Result<_>>()?;
        Ok(Loaded { indices: indices.into(), fields: Some(fields) })
    }
}
