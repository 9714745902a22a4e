//! Summaries of a field, each in one pass and bounded memory.

#[cfg(feature = "cli")]
mod all;
mod moments;
mod summary;

use std::collections::BTreeMap;

use super::Dataset;
use crate::element::{Samples, Values, zeros};
use crate::error::{At, Result, ensure};
use crate::field::DType;
use crate::load::{self, OnBadSample};
use crate::view::{Plan, channels};

pub(super) use moments::Moments;
pub use summary::Statistics;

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
        let plan = self.as_floats(name)?;
        let width = plan.fields()[0].width();
        let of_some = move |samples| {
            let mut moments = Moments::default();
            add_values(&mut moments, samples, width);
            Ok(vec![moments])
        };
        Ok(add_up(&plan, 1, of_some)?[0])
    }

    /// A summary for each index along `axis`, which counts within one sample. A field of
    /// single values has one channel, along axis 0.
    pub fn channel_statistics(&self, name: &str, axis: usize) -> Result<Vec<Statistics>> {
        let plan = self.as_floats(name)?;
        let field = &plan.fields()[0];
        let (channels, run) =
            channels(field, axis).map_err(|it| it.within(format_args!("field {name:?}")))?;
        let zero_limit = plan.zero_limit();
        let limit = zero_limit / size_of::<Statistics>() as u64;
        ensure!(
            channels as u64 <= limit,
            TooLarge,
            "field {name:?}: {channels} channels are past the limit of {limit}"
        );
        let width = field.width();
        add_up(&plan, channels, move |mut samples| {
            samples.densify(width, zero_limit)?;
            mark_gaps(&mut samples);
            let mut nulls = vec![0; channels];
            let missing =
                samples.missing_values().iter().enumerate().filter(|(_, is_missing)| **is_missing);
            missing.for_each(|(position, _)| nulls[position / run % channels] += 1);
            let absent = count_absent(&samples);
            let all = moments_of(&samples.values, channels, run).into_iter().zip(nulls);
            Ok(all.map(|(moments, nulls)| moments.with_missing(nulls, absent)).collect())
        })
    }

    /// How often each value occurs in a field of whole numbers. Missing values are left out.
    pub fn class_counts(&self, name: &str) -> Result<BTreeMap<i64, u64>> {
        let mut counts = foldhash::HashMap::default();
        let plan = self.plan.only(name)?;
        plan.numeric(name)?;
        load::scan_field(&plan.cast(name, DType::I64)?, 0, |samples, _| {
            let Values::I64(labels) = &samples.values else { unreachable!("asked for i64") };
            let missing = samples.missing_values();
            let present = labels.iter().enumerate().filter(|it| missing.get(it.0) != Some(&true));
            present.for_each(|(_, &label)| *counts.entry(label).or_default() += 1);
            Ok(())
        })?;
        Ok(counts.into_iter().collect())
    }

    /// One field alone, as floats that hold its values.
    fn as_floats(&self, name: &str) -> Result<Plan> {
        let plan = self.plan.only(name)?;
        plan.numeric(name)?;
        let field = &plan.fields()[0];
        plan.cast(
            name,
            if field.fits_f32() && !field.is_sparse() { DType::F32 } else { DType::F64 },
        )
    }
}

/// Adds up what `work` finds for `count` channels in a few samples at a time.
fn add_up(
    plan: &Plan,
    count: usize,
    work: impl Fn(Samples) -> Result<Vec<Moments>> + Send + Sync + 'static,
) -> Result<Vec<Statistics>> {
    let mut all: Vec<Moments> = zeros(count)?;
    let add = |some: Vec<Moments>| {
        all.iter_mut().zip(some).for_each(|(all, some)| all.merge(some));
        Ok(())
    };
    load::summarize(plan, OnBadSample::Fail, move |mut fields, _| work(fields.remove(0)), add)
        .at(plan.origin(0))?;
    Ok(all.into_iter().map(Moments::finish).collect())
}

fn moments_of(floats: &Values, channels: usize, run: usize) -> Vec<Moments> {
    match floats {
        Values::F32(values) => Moments::of_channels(values, channels, run),
        Values::F64(values) => Moments::of_channels(values, channels, run),
        _ => unreachable!("asked for floats"),
    }
}

/// Adds floats, in steps of `width`. Sparse ones are `f64`.
fn add_values(tally: &mut Moments, mut samples: Samples, width: usize) {
    let absent = count_absent(&samples);
    let (Some(pattern), Values::F64(stored)) = (&samples.pattern, &samples.values) else {
        // Marking them as NaN would take the vector kernel's slow path.
        let missing = samples.nulls.take().map(|nulls| nulls.values).unwrap_or_default();
        let before = samples.values.len();
        if !missing.is_empty() {
            match &mut samples.values {
                Values::F32(values) => remove_missing(values, &missing),
                Values::F64(values) => remove_missing(values, &missing),
                _ => unreachable!("asked for floats"),
            }
        }
        let nulls = (before - samples.values.len()) as u64;
        tally.merge(moments_of(&samples.values, 1, 1)[0].with_missing(0, nulls + absent));
        return;
    };
    *tally = tally.with_missing(0, absent);
    for step in pattern.offsets.windows(2) {
        let mut sums = BTreeMap::<u32, f64>::new();
        (step[0]..step[1])
            .for_each(|at| *sums.entry(pattern.indices[at]).or_default() += stored[at]);
        tally.merge(Moments::of(sums.values().copied()));
        tally.merge(Moments::of_equal(0.0, (width - sums.len()) as u64));
    }
}

/// It has no branch that could be mispredicted, as `retain` has.
fn remove_missing<T: Copy>(values: &mut Vec<T>, missing: &[bool]) {
    let (all, mut kept) = (&mut values[..missing.len()], 0);
    for (at, &is_missing) in missing.iter().enumerate() {
        all[kept] = all[at];
        kept += usize::from(!is_missing);
    }
    values.truncate(kept);
}

/// Makes the missing values among floats into NaNs, and counts them.
pub(super) fn mark_gaps(samples: &mut Samples) -> u64 {
    let Some(nulls) = &samples.nulls else { return 0 };
    let missing = || nulls.values.iter().enumerate().filter(|it| *it.1).map(|it| it.0);
    match &mut samples.values {
        Values::F32(values) => missing().for_each(|at| values[at] = f32::NAN),
        Values::F64(values) => missing().for_each(|at| values[at] = f64::NAN),
        _ => unreachable!("asked for floats"),
    }
    missing().count() as u64
}

fn count_absent(samples: &Samples) -> u64 {
    samples.nulls.iter().flat_map(|nulls| &nulls.samples).filter(|&&absent| absent).count() as u64
}
