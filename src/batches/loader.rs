//! Turns a step into its samples, from memory or through the window.

use std::ops::Range;
use std::sync::Arc;

use super::indices::Indices;
use super::packer::Packer;
use super::resident::Resident;
use super::settings::window;
use super::stream::Stream;
use crate::element::Samples;
use crate::error::Result;
use crate::order::{Position, Schedule, Step, Window};
use crate::source::Grid;
use crate::view::Plan;

pub(crate) struct Loader {
    plan: Arc<Plan>,
    supply: Supply,
}

enum Supply {
    /// With each field's rows. Some views have none, and are read through for each batch.
    Memory(Box<Resident>, Result<Option<Arc<[Grid]>>>),
    Window(Box<Stream>),
}

/// A step's samples on this rank.
pub(super) struct Loaded {
    pub(super) indices: Indices,
    /// Every field, for samples whose bytes will not stay in memory.
    pub(super) fields: Option<Vec<Samples>>,
}

impl Loader {
    pub(super) fn new(
        plan: &Arc<Plan>,
        seed: Option<u64>,
        window: Option<Window>,
        threads: Option<usize>,
    ) -> Self {
        Self::with(plan, seed, window, threads, true)
    }

    /// A loader for [`Self::positions`] of the first epoch of `seed`.
    pub(crate) fn shuffled(plan: &Arc<Plan>, seed: u64) -> Result<Self> {
        Ok(Self::with(plan, Some(seed), window(plan, true)?, None, false))
    }

    /// With `steady`, each step that is loaded follows the one before, and has its size.
    fn with(
        plan: &Arc<Plan>,
        seed: Option<u64>,
        window: Option<Window>,
        threads: Option<usize>,
        steady: bool,
    ) -> Self {
        let supply = match window {
            Some(window) => {
                Supply::Window(Box::new(Stream::new(plan, window, seed, threads, steady)))
            }
            None => Supply::Memory(
                Box::new(Resident::new(plan, seed, steady)),
                plan.keep().map(|grids| grids.map(Arc::from)),
            ),
        };
        Self { plan: Arc::clone(plan), supply }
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
            Supply::Memory(_, grids) => grids.clone().ok().flatten(),
            Supply::Window(_) => None,
        }
    }

    pub(super) fn pack_with(&mut self, packer: Option<Packer>) {
        if let Supply::Memory(resident, _) = &mut self.supply {
            resident.pack_with(packer);
        }
    }

    pub(super) fn load(&mut self, schedule: &Schedule, step: &Step) -> Result<Loaded> {
        match &mut self.supply {
            Supply::Window(stream) => stream.load(schedule, step),
            Supply::Memory(_, Err(error)) => Err(error.clone()),
            Supply::Memory(resident, _) => {
                Ok(Loaded { indices: resident.indices(schedule, step)?, fields: None })
            }
        }
    }
}
