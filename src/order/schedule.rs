//! Cuts epochs into steps, and deals each step to the ranks.

use std::ops::Range;

/// A point between two steps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Position {
    pub(crate) epoch: u64,
    /// Samples of that epoch, on all ranks together. The end of one epoch is the next one's 0.
    pub(crate) consumed: usize,
}

#[derive(Clone)]
pub(crate) struct Step {
    pub(crate) epoch: u64,
    /// Of all ranks together.
    pub(crate) positions: Range<usize>,
    pub(crate) after: Position,
}

/// Consecutive offsets of a lane, which are every `stride`th of some samples from the `first`.
#[derive(Clone)]
pub(crate) struct Strand {
    pub(crate) lane: usize,
    pub(crate) offsets: Range<usize>,
    first: usize,
    stride: usize,
}

impl Strand {
    /// Where each offset goes among the samples.
    #[inline]
    pub(crate) fn places(&self) -> impl Iterator<Item = usize> + use<> {
        let Self { first, stride, .. } = *self;
        (0..self.offsets.len()).map(move |at| first + at * stride)
    }

    /// Cuts off the part before the offset `end`.
    pub(crate) fn take_until(&mut self, end: usize) -> Self {
        let taken = Self { offsets: self.offsets.start..self.offsets.end.min(end), ..*self };
        self.offsets.start = taken.offsets.end;
        self.first += taken.offsets.len() * self.stride;
        taken
    }
}

/// The steps that are still to come.
#[derive(Clone)]
pub(crate) struct Schedule {
    pub(crate) len: usize,
    /// Samples in a full step, on all ranks together.
    pub(crate) step_len: usize,
    pub(crate) drop_last: bool,
    pub(crate) rank: usize,
    pub(crate) world: usize,
    pub(crate) next: Position,
    pub(crate) end_epoch: u64,
}

/// Steps searched for a rank's next use of a lane. A lane used more rarely is read on demand.
const HORIZON: usize = 64;

impl Schedule {
    fn steps_from(&self, consumed: usize) -> usize {
        let left = self.len - consumed;
        if self.drop_last { left / self.step_len } else { left.div_ceil(self.step_len) }
    }

    /// `None` if a `usize` cannot count them.
    pub(crate) fn steps_left(&self) -> Option<usize> {
        let Some(later) = (self.end_epoch - self.next.epoch).checked_sub(1) else { return Some(0) };
        let later = usize::try_from(u128::from(later) * self.steps_from(0) as u128).ok()?;
        later.checked_add(self.steps_from(self.next.consumed))
    }

    /// This rank's offsets in each lane during a step.
    ///
    /// The step's positions are lined up by lane and cut into equal parts. Lanes are lined up by
    /// their remainder modulo the world, so a rank has the same lanes in every step, but for a
    /// few that it shares with a neighbour, and reads little that it does not use.
    fn share(
        &self,
        positions: Range<usize>,
        lanes: usize,
    ) -> impl Iterator<Item = (usize, Range<usize>)> {
        let world = self.world;
        let cut = |rank: usize| (positions.len() as u128 * rank as u128 / world as u128) as usize;
        let (own, mut before) = (cut(self.rank)..cut(self.rank + 1), 0);
        let lined_up = (0..world.min(lanes)).flat_map(move |class| (class..lanes).step_by(world));
        lined_up.filter_map(move |lane| {
            let offset = |position: usize| position.saturating_sub(lane).div_ceil(lanes);
            let (first, count) =
                (offset(positions.start), offset(positions.end) - offset(positions.start));
            let within = |cut: usize| first + cut.saturating_sub(before).min(count);
            let offsets = within(own.start)..within(own.end);
            before += count;
            (!offsets.is_empty()).then_some((lane, offsets))
        })
    }

    /// This rank's part of the `positions` of a step, where there are no lanes to keep to.
    pub(crate) fn deal(&self, positions: Range<usize>) -> Range<usize> {
        match self.world {
            1 => positions,
            _ => self.share(positions, 1).next().map_or(0..0, |(_, own)| own),
        }
    }

    /// The positions of up to `steps` steps of an epoch, from the one at `start`.
    pub(crate) fn positions(&self, start: usize, steps: usize) -> Range<usize> {
        let len = steps.min(self.steps_from(start)).saturating_mul(self.step_len);
        start..start + len.min(self.len - start)
    }

    /// This rank's part of `positions`, by lane. With other ranks, they are those of one step.
    pub(crate) fn strands(&self, positions: Range<usize>, lanes: usize) -> Vec<Strand> {
        if self.world == 1 {
            let strand = |(first, position): (usize, usize)| {
                let (offset, len) = (position / lanes, (positions.end - position).div_ceil(lanes));
                Strand {
                    lane: position % lanes,
                    offsets: offset..offset + len,
                    first,
                    stride: lanes,
                }
            };
            return positions.clone().take(lanes).enumerate().map(strand).collect();
        }
        let spread =
            |(lane, offsets): (usize, Range<usize>)| offsets.map(move |offset| (offset, lane));
        let mut places: Vec<_> = self.share(positions, lanes).flat_map(spread).collect();
        places.sort_unstable();
        let single = |(first, (offset, lane))| Strand {
            lane,
            offsets: offset..offset + 1,
            first,
            stride: 1,
        };
        places.into_iter().enumerate().map(single).collect()
    }

    /// The epoch and offset at which this rank next uses `lane`, from `offset` on. `now` is the
    /// step that it is at.
    pub(crate) fn next_use(
        &self,
        now: &Step,
        lanes: usize,
        lane: usize,
        offset: usize,
    ) -> Option<(u64, usize)> {
        let (epoch, first_step, offset) = match offset * lanes + lane < self.len {
            true => (now.epoch, now.positions.start, offset),
            false => (now.epoch + 1, 0, 0),
        };
        if self.world == 1 {
            return (epoch < self.end_epoch).then_some((epoch, offset));
        }
        let position = offset * lanes + lane;
        let next = Position { epoch, consumed: position - (position - first_step) % self.step_len };
        Self { next, ..self.clone() }.take(HORIZON).find_map(|step| {
            let from = if step.epoch == epoch { offset } else { 0 };
            let (_, offsets) = self.share(step.positions, lanes).find(|(used, _)| *used == lane)?;
            (from < offsets.end).then_some((step.epoch, from.max(offsets.start)))
        })
    }
}

impl Iterator for Schedule {
    type Item = Step;

    fn next(&mut self) -> Option<Step> {
        let is_over =
            |consumed: usize| self.len - consumed < if self.drop_last { self.step_len } else { 1 };
        let following = |position: Position| Position { epoch: position.epoch + 1, consumed: 0 };
        // Resuming with a larger step can leave too little of an epoch for `drop_last`.
        if self.next.epoch < self.end_epoch && self.next.consumed > 0 && is_over(self.next.consumed)
        {
            self.next = following(self.next);
        }
        let Position { epoch, consumed: start } = self.next;
        if epoch >= self.end_epoch || is_over(start) {
            return None;
        }
        let end = start + self.step_len.min(self.len - start);
        self.next =
            if is_over(end) { following(self.next) } else { Position { epoch, consumed: end } };
        Some(Step { epoch, positions: start..end, after: self.next })
    }
}
