//! Summaries of a field, each in one pass and bounded memory.

use std::collections::BTreeMap;

use super::Dataset;
use crate::element::{Samples, Values, zeros};
use crate::error::{At, Result, ensure};
use crate::field::DType;

/// A summary of some values, from [`Dataset::statistics`].
///
/// NaNs are counted and otherwise left out. The padding of sequences is no part of it, and the
/// zeros of sparse steps are. With no values, the mean, deviation and extremes are NaN.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Statistics {
    count: u64,
    nans: u64,
    mean: f64,
    /// The sum of squared distances from the mean.
    spread: f64,
    range: Option<(f64, f64)>,
}

impl Statistics {
    /// The number of values that are not NaN.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// The number of NaNs.
    pub fn nans(&self) -> u64 {
        self.nans
    }

    /// The arithmetic mean.
    pub fn mean(&self) -> f64 {
        if self.count == 0 { f64::NAN } else { self.mean }
    }

    /// The population standard deviation, which divides by the count as NumPy's does.
    pub fn std(&self) -> f64 {
        (self.spread / self.count as f64).sqrt()
    }

    /// The least value.
    pub fn min(&self) -> f64 {
        self.range.map_or(f64::NAN, |range| range.0)
    }

    /// The greatest value.
    pub fn max(&self) -> f64 {
        self.range.map_or(f64::NAN, |range| range.1)
    }

    /// Two passes over a block, so that a large mean cannot swamp a small deviation.
    fn of(values: impl Iterator<Item = f64> + Clone) -> Self {
        let numbers = values.clone().filter(|value| !value.is_nan());
        let (count, sum, min, max) = numbers.clone().fold(
            (0, 0.0, f64::INFINITY, f64::NEG_INFINITY),
            |(count, sum, min, max), value| {
                (
                    count + 1,
                    sum + value,
                    if value < min { value } else { min },
                    if value > max { value } else { max },
                )
            },
        );
        let rough = sum / count as f64;
        let (drift, squares) = numbers.fold((0.0, 0.0), |(drift, squares), value| {
            (drift + (value - rough), squares + (value - rough) * (value - rough))
        });
        // What the first sum lost to rounding. An infinite mean has no such remainder.
        let lost = if rough.is_finite() { drift / count as f64 } else { 0.0 };
        let spread = if squares < drift * lost { 0.0 } else { squares - drift * lost };
        Self {
            count,
            nans: values.count() as u64 - count,
            mean: rough + lost,
            spread,
            range: (count > 0).then_some((min, max)),
        }
    }

    /// Chan, Golub and LeVeque's update for two groups.
    fn merge(&mut self, other: Self) {
        let nans = self.nans + other.nans;
        *self = match (self.range, other.range) {
            (_, None) => Self { nans, ..*self },
            (None, _) => Self { nans, ..other },
            (Some(own), Some(others)) => {
                let (count, distance) =
                    (self.count.saturating_add(other.count), other.mean - self.mean);
                let share = other.count as f64 / count as f64;
                Self {
                    count,
                    nans,
                    mean: if distance.is_finite() {
                        self.mean + distance * share
                    } else {
                        self.mean + other.mean
                    },
                    spread: self.spread
                        + other.spread
                        + distance * distance * self.count as f64 * share,
                    range: Some((own.0.min(others.0), own.1.max(others.1))),
                }
            }
        };
    }
}

/// Summaries. Each reads the field once, in bounded memory.
impl Dataset {
    /// Summarises all the values of a field.
    ///
    /// ```
    /// # use ndbatch::{Dataset, ndarray::array};
    /// let dataset = Dataset::from_arrays(array![[0_u8, 2], [4, 6]], array![0_u8, 1])?;
    /// let statistics = dataset.statistics("data")?;
    /// assert_eq!((statistics.mean(), statistics.max()), (3.0, 6.0));
    /// let standard = dataset.normalize("data", statistics.mean() as f32, statistics.std() as f32)?;
    /// # Ok::<(), ndbatch::Error>(())
    /// ```
    pub fn statistics(&self, name: &str) -> Result<Statistics> {
        let (mut whole, width) =
            (Statistics::default(), self.fields()[self.plan.position(name)?].width());
        self.scan_as(name, DType::F64, |samples| {
            let Values::F64(stored) = &samples.values else { unreachable!("asked for f64") };
            let Some(pattern) = &samples.pattern else {
                stored
                    .chunks(4096)
                    .for_each(|block| whole.merge(Statistics::of(block.iter().copied())));
                return Ok(());
            };
            for step in pattern.offsets.windows(2) {
                let mut sums = BTreeMap::<u32, f64>::new();
                (step[0]..step[1])
                    .for_each(|at| *sums.entry(pattern.indices[at]).or_default() += stored[at]);
                let count = (width - sums.len()) as u64;
                whole.merge(Statistics::of(sums.values().copied()));
                whole.merge(Statistics {
                    count,
                    range: (count > 0).then_some((0.0, 0.0)),
                    ..Statistics::default()
                });
            }
            Ok(())
        })?;
        Ok(whole)
    }

    /// A summary for each index along `axis`, which counts within one sample.
    pub fn channel_statistics(&self, name: &str, axis: usize) -> Result<Vec<Statistics>> {
        let at = self.plan.position(name)?;
        let field = &self.fields()[at];
        let (channels, run) =
            field.channels(axis).map_err(|it| it.within(format_args!("field {name:?}")))?;
        let limit = self.plan.zero_limit() / size_of::<Statistics>() as u64;
        ensure!(
            channels as u64 <= limit,
            TooLarge,
            "field {name:?}: {channels} channels are past the limit of {limit}"
        );
        let mut all: Vec<Statistics> = zeros(channels)?;
        self.scan_as(name, DType::F64, |mut samples| {
            samples.densify(field.width(), self.plan.zero_limit())?;
            let Values::F64(values) = &samples.values else { unreachable!("asked for f64") };
            for (channel, statistics) in all.iter_mut().enumerate().filter(|_| !values.is_empty()) {
                let runs = values.chunks(run).skip(channel).step_by(channels);
                statistics.merge(Statistics::of(runs.flatten().copied()));
            }
            Ok(())
        })?;
        Ok(all)
    }

    /// How often each value occurs in a field of whole numbers.
    pub fn class_counts(&self, name: &str) -> Result<BTreeMap<i64, u64>> {
        let mut counts = BTreeMap::new();
        self.scan_as(name, DType::I64, |samples| {
            let Values::I64(labels) = samples.values else { unreachable!("asked for i64") };
            labels.into_iter().for_each(|label| *counts.entry(label).or_default() += 1);
            Ok(())
        })?;
        Ok(counts)
    }

    fn scan_as(
        &self,
        name: &str,
        dtype: DType,
        mut each: impl FnMut(Samples) -> Result<()>,
    ) -> Result<()> {
        let plan = self.plan.select(&[name])?.cast(name, dtype)?;
        plan.scan(0..plan.len(), |mut fields, _| each(fields.remove(0))).at(plan.origin(0))
    }
}
