//! Work that is done sample by sample, such as a user's map or the decoding of an image.
//!
//! A stage makes some fields from others. It runs as a batch is assembled, after the rows have
//! been shuffled, so it changes no order and its results take none of the budget.

mod output;
mod sample;
mod wiring;

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use super::recipe::Recipe;
use crate::element::{Affine, ConvertError, Encoding, Samples, Values, gather};
use crate::error::Result;
use crate::field::{DType, Field};
use crate::random::Key;

pub use output::Output;
pub use sample::Sample;

pub(super) use sample::InputField;
pub(super) use wiring::Wiring;

pub(crate) trait PerSample: Any + Send + Sync {
    /// Writes every output for one sample. `draws` stands for the seed, the epoch, the sample and
    /// the stage.
    fn run(&self, sample: &Sample, out: &mut Output, draws: Key) -> Result<()>;

    /// The items in a sample's only output, which is a sequence, if they can be told without making it.
    fn steps(&self, _sample: &Sample) -> Option<Result<usize>> {
        None
    }

    /// Whether [`Self::run`] uses its draws.
    fn is_random(&self) -> bool;

    fn kind(&self) -> WorkKind;

    /// Whether `other` is work that does the same.
    fn is_same(&self, other: &dyn Any) -> bool;
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum WorkKind {
    Map,
    /// It makes one or more views of the image in its first input.
    Image,
    /// It does so for a field that labels the pixels of another.
    Mask,
    /// It decodes the recording in its input, and [knows](PerSample::items) the length of that.
    Sound,
}

#[derive(Clone)]
pub(super) struct Stage {
    /// The fields as the work sees them, each with its recipe.
    pub(super) inputs: Vec<(Field, Recipe)>,
    pub(super) outputs: Arc<[Field]>,
    pub(super) work: Arc<dyn PerSample>,
    /// Stages draw alike as long as their streams are equal; see [`draws`](super::draws).
    pub(super) stream: u64,
    pub(super) estimate: Estimate,
}

/// What one sample of a stage is expected to take.
#[derive(Clone, Copy, Default)]
pub(crate) struct Estimate {
    pub(crate) time: Duration,
    /// The memory of its outputs.
    pub(crate) bytes: u64,
}

impl Stage {
    pub(super) fn is_map(&self) -> bool {
        self.work.kind() == WorkKind::Map
    }

    /// Whether `other` makes the same of the same inputs.
    pub(super) fn does_same(&self, other: &Self) -> bool {
        self.stream == other.stream && self.work.is_same(&*other.work)
    }

    /// Makes every output for `count` samples. An `affine` is for the only output, and is applied
    /// to each sample while that is still in the cache.
    pub(super) fn run(
        &self,
        inputs: &[InputField],
        count: usize,
        draws: impl Fn(usize) -> Key,
        affine: Option<&Affine>,
    ) -> Result<Vec<Samples>, ConvertError> {
        let mut out = Output::expecting(&self.outputs, affine.map_or(count, |_| 1))?;
        let mut normalized = Values::new(DType::F32);
        normalized.reserve(affine.map_or(0, |_| count.saturating_mul(self.outputs[0].width())))?;
        let is_random = self.work.is_random();
        for place in 0..count {
            let draws = if is_random { draws(place) } else { Key(0) };
            run_one(&*self.work, Sample::new(inputs, place), &mut out, draws)
                .map_err(|error| ConvertError::Sample { sample: place, error })?;
            if affine.is_some() {
                let made = out.first_values();
                gather(Encoding::native(made.dtype()), &[made.bytes()], affine, &mut normalized)?;
                made.clear();
            }
        }
        Ok(if affine.is_some() { vec![normalized.into()] } else { out.into_samples() })
    }
}

#[inline]
pub(super) fn run_one(
    work: &dyn PerSample,
    sample: Sample,
    out: &mut Output,
    draws: Key,
) -> Result<()> {
    work.run(&sample, out, draws)?;
    sample.finish()?;
    out.finish_sample()
}
