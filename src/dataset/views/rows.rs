//! The views that choose a table's rows.

use std::borrow::Borrow;
use std::ops::RangeBounds;

use crate::dataset::Dataset;
use crate::element::Element;
use crate::error::{Result, ensure};
use crate::load;
use crate::view::Plan;

/// Views of a table's rows. Those that read keep 8 bytes for each chosen sample beside the budget.
impl Dataset {
    /// The samples in `range`. No list is kept, at any length.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        self.view(self.plan.slice(range))
    }

    /// The samples whose values in the field `name` pass a test. This reads that field alone.
    ///
    /// A text comes as its bytes, and a missing one as none. A missing number is an error.
    /// Classes come as their numbers; [`filter_text`](Self::filter_text) tests their names.
    ///
    /// ```
    /// # use ndbatch::{Dataset, ndarray::array};
    /// let dataset = Dataset::from_arrays(array![0.5_f32, 1.5, 2.5], array![3_u8, 7, 3])?;
    /// assert_eq!(dataset.filter::<u8>("labels", |label| label[0] == 3)?.len(), 2);
    /// # Ok::<(), ndbatch::Error>(())
    /// ```
    pub fn filter<T: Element>(
        &self,
        name: &str,
        mut keeps: impl FnMut(&[T]) -> bool,
    ) -> Result<Self> {
        self.view(load::filter(&self.plan, name, T::DTYPE, &mut |values, bounds| {
            let values = T::slice(values).expect("values of the type asked for");
            match bounds {
                Some(all) => all.windows(2).map(|ends| keeps(&values[ends[0]..ends[1]])).collect(),
                None => values.iter().map(|value| keeps(std::slice::from_ref(value))).collect(),
            }
        }))
    }

    /// The samples whose text in the field `name`, or the name of whose class, passes a test.
    /// A missing one is empty. This reads that field alone.
    pub fn filter_text(&self, name: &str, mut keeps: impl FnMut(&str) -> bool) -> Result<Self> {
        self.view(load::filter_text(&self.plan, name, &mut keeps))
    }

    /// The samples with no missing value and no NaN in any field. This reads the fields that can
    /// have either, so [`select`](Self::select) first.
    pub fn drop_missing(&self) -> Result<Self> {
        self.view(load::drop_missing(&self.plan))
    }

    /// As [`concat`](Self::concat), of one or more datasets, in time linear in that number.
    pub fn concat_all(parts: impl IntoIterator<Item = impl Borrow<Self>>) -> Result<Self> {
        let parts = Vec::from_iter(parts);
        ensure!(!parts.is_empty(), Invalid, "found no datasets to join, expected at least one");
        let parts = Vec::from_iter(parts.iter().map(Borrow::<Self>::borrow));
        Self::joined(&parts, Plan::concat(&Vec::from_iter(parts.iter().map(|it| &**it.plan))))
    }

    /// The samples in ascending order of the first of these fields, then of the second, and so on.
    /// Equal ones keep their order, and missing values come last. Each field is a text, which
    /// sorts by its bytes, or one number. This reads those fields alone.
    pub fn sort_by(&self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        self.view(load::sort_by(&self.plan, &Vec::from_iter(names)))
    }

    /// Adds to each sample the other fields of the one in `other` that has the same `key`. The
    /// samples and their order stay. Where one has no partner, the new fields are missing.
    ///
    /// The key is a text, a class or a whole number. It is an error if `other` has a key twice, or
    /// none of this side's. This reads the key on both sides, and holds those of `other` meanwhile.
    ///
    /// ```
    /// # use ndbatch::{Dataset, Tensors, ndarray::array};
    /// let ratings = Dataset::from_tensors(Tensors::new().with("film", array![7, 3, 7]))?;
    /// let films = Tensors::new().with("film", array![3, 7]).with("year", array![1995, 2001]);
    /// let joined = ratings.join(&Dataset::from_tensors(films)?, "film")?;
    /// assert_eq!(joined.array::<i32, _>("year")?, array![2001, 1995, 2001]);
    /// # Ok::<(), ndbatch::Error>(())
    /// ```
    pub fn join(&self, other: &Self, key: &str) -> Result<Self> {
        Self::joined(&[self, other], load::join(&self.plan, &other.plan, key))
    }

    /// As [`windows`](Self::windows), inside each run of neighbours that have the same value in the
    /// field `name`, so that no window spans two series. Series whose samples take turns are an
    /// error; [`sort_by`](Self::sort_by) puts each together.
    ///
    /// This reads that field, and [categorizes](Self::categorize) it if it is a text.
    pub fn windows_within(&self, name: &str, len: usize, stride: usize) -> Result<Self> {
        let is_text = self.fields()[self.plan.position(name)?].is_text();
        let plan = if is_text { &load::categorize(&self.plan, name)? } else { &**self.plan };
        self.view(plan.windows_within(name, len, stride, || load::series(plan, name)))
    }

    /// Lets windows run across the samples that a random split or
    /// [`drop_missing`](Self::drop_missing) has left out, which is otherwise an error.
    pub fn assume_consecutive(&self) -> Result<Self> {
        self.view(Ok(self.plan.assume_consecutive()))
    }
}
