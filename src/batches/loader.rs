//! Turns a step into its samples, from memory or through the window.

use std::ops::{Deref, Range};
use std::sync::Arc;

use super::settings::window;
use super::stream::Stream;
use crate::element::{Samples, lookahead};
use crate::error::Result;
use crate::order::{Key, Permutation, Position, Purpose, Schedule, Step, Window};
use crate::source::Grid;
use crate::view::Plan;

pub(crate) struct Loader {
    plan: Arc<Plan>,
    supply: Supply,
}

enum Supply {
    Memory(Memory),
    Window(Box<Stream>),
}

struct Memory {
    /// Each field's rows. Some views have none, and are read through for each batch.
    grids: Result<Option<Arc<[Grid]>>>,
    seed: Option<u64>,
    epoch: Option<u64>,
    order: Permutation,
}

/// A step's samples on this rank.
pub(super) struct Loaded {
    pub(super) indices: Indices,
    /// Every field, for samples whose bytes will not stay in memory.
    pub(super) fields: Option<Vec<Samples>>,
}

/// The indices of a batch, and after them the first few of the next, whose rows are prefetched.
#[derive(Clone)]
pub(super) struct Indices {
    all: Vec<usize>,
    len: usize,
}

impl Indices {
    pub(super) fn with_upcoming(&self) -> &[usize] {
        &self.all
    }
}

impl From<Vec<usize>> for Indices {
    fn from(all: Vec<usize>) -> Self {
        Self { len: all.len(), all }
    }
}

impl Deref for Indices {
    type Target = [usize];

    fn deref(&self) -> &[usize] {
        &self.all[..self.len]
    }
}

impl Loader {
    pub(super) fn new(
        plan: &Arc<Plan>,
        seed: Option<u64>,
        window: Option<Window>,
        threads: Option<usize>,
    ) -> Self {
        let supply = match window {
            Some(window) => Supply::Window(Box::new(Stream::new(plan, window, seed, threads))),
            None => {
                let grids = plan.keep().map(|grids| grids.map(Arc::from));
                Supply::Memory(Memory { grids, seed, epoch: None, order: Permutation::default() })
            }
        };
        Self { plan: Arc::clone(plan), supply }
    }

    /// A loader for [`Self::positions`] of the first epoch of `seed`.
    pub(crate) fn shuffled(plan: &Arc<Plan>, seed: u64) -> Result<Self> {
        Ok(Self::new(plan, Some(seed), window(plan, true)?, None))
    }

    /// The indices and the fields at some positions. Successive calls ascend.
    pub(crate) fn positions(
        &mut self,
        positions: Range<usize>,
    ) -> Result<(Vec<usize>, Vec<Samples>)> {
        let (len, step_len, next) = (self.plan.len(), positions.len(), Position::default());
        let schedule =
            Schedule { len, step_len, drop_last: false, rank: 0, world: 1, next, end_epoch: 1 };
        let Loaded { indices, fields } =
            self.load(&schedule, &Step { epoch: 0, positions, after: next })?;
        let fields = fields.map_or_else(|| self.plan.fetch(&indices), Ok)?;
        Ok((indices.to_vec(), fields))
    }

    pub(super) fn grids(&self) -> Option<Arc<[Grid]>> {
        match &self.supply {
            Supply::Memory(memory) => memory.grids.clone().ok().flatten(),
            Supply::Window(_) => None,
        }
    }

    pub(super) fn load(&mut self, schedule: &Schedule, step: &Step) -> Result<Loaded> {
        let memory = match &mut self.supply {
            Supply::Window(stream) => return stream.load(schedule, step),
            Supply::Memory(memory) => memory,
        };
        memory.grids.as_ref().map_err(Clone::clone)?;
        if memory.epoch != Some(step.epoch) {
            let key =
                memory.seed.map(|seed| Key::new(Purpose::Samples).with(seed).with(step.epoch));
            memory.order.shuffle(schedule.len, key)?;
            memory.epoch = Some(step.epoch);
        }
        let own = schedule.deal(step);
        let next = own.start.saturating_add(schedule.step_len).min(schedule.len);
        let upcoming = next..schedule.len.min(next + lookahead(0));
        let (len, mut all) = (own.len(), Vec::with_capacity(own.len() + upcoming.len()));
        memory.order.extend(&mut all, own);
        memory.order.extend(&mut all, upcoming);
        Ok(Loaded { indices: Indices { all, len }, fields: None })
    }
}
