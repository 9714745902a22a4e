//! The views of a dataset. Each checks its arguments at once, and reads nothing unless it says so.

mod columns;
mod files;
mod folds;
mod map;
mod rows;
mod sequences;

use super::Dataset;
use crate::error::Result;
use crate::field::{DType, Field};
use crate::find;
use crate::view::Plan;

/// Views of the fields. Axes count within one sample, or one item of a sequence.
impl Dataset {
    /// Only these fields, in this order. The others are not read where the layout allows.
    pub fn select(&self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        self.view(self.plan.select(&Vec::from_iter(names)))
    }

    /// All the fields but these.
    pub fn without(&self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        self.view(self.plan.without(&Vec::from_iter(names)))
    }

    /// The field `from` under the name `to`, which no other field may have.
    pub fn rename(&self, from: &str, to: &str) -> Result<Self> {
        self.view(self.plan.rename(from, to))
    }

    /// Gives a field another type, converting as [`Element`](crate::Element) says. A value that
    /// does not fit fails its batch.
    pub fn cast(&self, name: &str, dtype: DType) -> Result<Self> {
        self.edit(name, |plan| plan.cast(name, dtype))
    }

    /// Makes a field `(x - mean) * (1 / std)` in `f32`, in the same pass that gathers it.
    /// The padding of a sequence stays as it is.
    ///
    /// Decoded pixels run to 255, so a mean and a deviation below 1 are an error for them.
    pub fn normalize(&self, name: &str, mean: f32, std: f32) -> Result<Self> {
        self.edit(name, |plan| {
            plan.check_pixel_units(name, &[mean], &[std])?;
            plan.normalize(name, None, &[mean], &[std])
        })
    }

    /// As [`normalize`](Self::normalize), with a mean and a deviation for each index along `axis`.
    /// [`channel_statistics`](Self::channel_statistics) measures them, and
    /// [`standardize`](Self::standardize) takes those as they are.
    pub fn normalize_channels(
        &self,
        name: &str,
        axis: usize,
        means: &[f32],
        stds: &[f32],
    ) -> Result<Self> {
        self.edit(name, |plan| {
            plan.check_pixel_units(name, means, stds)?;
            plan.normalize(name, Some(axis), means, stds)
        })
    }

    /// Turns each value into `classes` `f32`s, along a new last axis. A value outside
    /// `0..classes` fails its batch.
    ///
    /// With `None` for their number, the classes are the field's [own](Field::classes).
    pub fn one_hot(&self, name: &str, classes: impl Into<Option<usize>>) -> Result<Self> {
        self.edit(name, |plan| plan.one_hot(name, classes.into()))
    }

    /// The same values in the same order under another shape, such as `[1, 28, 28]` for `[28, 28]`.
    pub fn reshape(&self, name: &str, shape: &[usize]) -> Result<Self> {
        self.view(self.plan.reshape(name, shape))
    }

    /// Axis `i` of the result is axis `axes[i]` of the field: `[2, 0, 1]` moves channels from last
    /// to first, and `[1, 0]` sets EMNIST's images upright.
    pub fn permute(&self, name: &str, axes: &[usize]) -> Result<Self> {
        self.view(self.plan.permute(name, axes))
    }

    /// One entry of the last axis, which goes. QMNIST's class is column 0 of its labels.
    pub fn column(&self, name: &str, index: usize) -> Result<Self> {
        self.view(self.plan.take_column(name, index))
    }
}

/// Views of the samples.
impl Dataset {
    /// The fields of both, side by side. The lengths must be equal and the names distinct. The
    /// smaller budget holds for the two together.
    ///
    /// It is an error if one side names the other's files in another order;
    /// [`read_files`](Self::read_files) pairs them by name.
    pub fn zip(&self, other: &Self) -> Result<Self> {
        find::check_names_agree(&self.plan, &other.plan)?;
        find::check_names_agree(&other.plan, &self.plan)?;
        Self::joined(&[self, other], Plan::zip(&[&self.plan, &other.plan]))
    }

    /// The samples of both, end to end. The fields, with their classes, must be equal but for
    /// their order. The smaller budget holds for the two together.
    pub fn concat(&self, other: &Self) -> Result<Self> {
        Self::concat_all([self, other])
    }

    /// These samples in this order, repeats included. The list takes 8 bytes a sample beside the
    /// budget. Past the budget, a list that would read its source many times is first copied to
    /// scratch, in one pass.
    pub fn subset(&self, indices: &[usize]) -> Result<Self> {
        self.view(self.plan.subset(indices.into()))
    }

    /// Makes `n` samples of shape `[seq, ..]` into `n * seq` samples, so that they shuffle token by
    /// token. Every field must have the same first axis.
    ///
    /// Sequences are laid end to end, ready for [`windows`](Self::windows). Every field must then
    /// be one, with the same [`lengths`](Self::lengths), which take 8 bytes each beside the budget.
    pub fn unbatch(&self) -> Result<Self> {
        if self.fields().iter().all(Field::is_sequence) {
            let documents = self.view(sequences::mapped_once(&self.plan, "unbatching"))?;
            self.view(documents.plan.flatten(documents.shared_lengths()?))
        } else {
            self.view(self.plan.unbatch())
        }
    }

    /// Makes each run of `len` consecutive samples one sample, with a new first axis. Runs start
    /// `stride` apart, and one that would pass the end is left out.
    ///
    /// After [`concat`](Self::concat), or over shards, windows run from one part into the next.
    /// [`windows_within`](Self::windows_within) keeps series apart. It is an error to take windows
    /// after a random split or `drop_missing` has left samples out between others.
    ///
    /// ```
    /// use ndbatch::ndarray::{Array1, Array2, array};
    /// use ndbatch::{Dataset, Tensors};
    ///
    /// let tokens = Dataset::from_tensors(Tensors::new().with("tokens", Array1::from_iter(0..8_u16)))?;
    /// let windows: Array2<u16> = tokens.windows(4, 3)?.array("tokens")?;
    /// assert_eq!(windows, array![[0, 1, 2, 3], [3, 4, 5, 6]]);
    /// # Ok::<(), ndbatch::Error>(())
    /// ```
    pub fn windows(&self, len: usize, stride: usize) -> Result<Self> {
        self.view(self.plan.windows(len, stride))
    }
}
