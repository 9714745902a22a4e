//! What is known of some values once they have been summed up.

/// A summary of some values, from [`Dataset::statistics`](crate::Dataset::statistics).
///
/// NaNs and missing values are counted and otherwise left out. The padding of sequences is no part
/// of it, and the zeros of sparse items are. With no values, the mean, deviation and extremes are
/// NaN.
///
/// With the `serde` feature it can be stored beside a model, as a struct with a field for each of
/// the methods from `count` to `max`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Statistics {
    pub(super) count: u64,
    pub(super) nans: u64,
    pub(super) missing: u64,
    // `None` stands for NaN, which JSON does not have.
    pub(super) mean: Option<f64>,
    pub(super) std: Option<f64>,
    pub(super) min: Option<f64>,
    pub(super) max: Option<f64>,
}

impl Statistics {
    /// The number of values that are neither NaN nor missing.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// The number of NaNs.
    pub fn nans(&self) -> u64 {
        self.nans
    }

    /// The number of missing values. A sequence that is missing as a whole counts as one, in
    /// each channel.
    pub fn missing(&self) -> u64 {
        self.missing
    }

    /// The arithmetic mean.
    pub fn mean(&self) -> f64 {
        self.mean.unwrap_or(f64::NAN)
    }

    /// The population standard deviation, which divides by the count as NumPy's does.
    pub fn std(&self) -> f64 {
        self.std.unwrap_or(f64::NAN)
    }

    /// The least value.
    pub fn min(&self) -> f64 {
        self.min.unwrap_or(f64::NAN)
    }

    /// The greatest value.
    pub fn max(&self) -> f64 {
        self.max.unwrap_or(f64::NAN)
    }

    /// What a `value` that [`Dataset::standardize`](crate::Dataset::standardize) has scaled by these statistics was before,
    /// such as a prediction in the target's own unit.
    pub fn unstandardize(&self, value: impl Into<f64>) -> f64 {
        let (mean, deviation) = self.moments();
        mean + value.into() * deviation
    }

    /// The mean and deviation to standardize by. Rounding gives no deviation to equal values.
    pub(crate) fn moments(&self) -> (f64, f64) {
        match self.count {
            0 => (0.0, 0.0),
            _ if self.min() == self.max() => (self.min(), 0.0),
            _ => (self.mean(), self.std()),
        }
    }
}
