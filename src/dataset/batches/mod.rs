//! The ways to ask a dataset for batches.

mod mixture;

use std::sync::Arc;

use super::Dataset;
use crate::batch::{Batch, Batches, RunData, Sampling};
use crate::error::Result;

pub use mixture::Mixture;

impl Dataset {
    /// Iterates over one epoch in a random order, `size` samples at a time. The last batch may be
    /// shorter. [`Batches`] has the settings.
    pub fn batches(&self, size: usize) -> Batches {
        self.sampled(size, Sampling::Once)
    }

    /// As [`batches`](Self::batches) with [`by_length`](Batches::by_length), but each batch has as
    /// many samples as keep the padded field `name` within `budget` items: rows × longest ≤ budget.
    /// The field may also be one number, which then stands for the length.
    /// A longer sample is an error. A checkpoint resumes with the same budget and world.
    pub fn token_batches(&self, name: &str, budget: usize) -> Batches {
        let sampling = Sampling::by_length(&self.plan, name, true);
        sampling.map_or_else(Batches::failed, |sampling| self.sampled(budget, sampling))
    }

    fn sampled(&self, size: usize, sampling: Sampling) -> Batches {
        Batches::new(RunData::of_plan(self.other_split(), Arc::clone(&self.plan)), size, sampling)
    }

    /// These samples in this order. Past the budget, only they (or their chunks) are read.
    pub fn get(&self, indices: &[usize]) -> Result<Batch> {
        Batch::get(&self.plan, indices)
    }
}
