//! The views of sequences.

use std::iter::zip;

use crate::dataset::Dataset;
use crate::error::{Result, error};
use crate::load;
use crate::view::Plan;

/// The same sequences for a `view` that cuts them up. A map would run for their lengths, and again
/// for each piece, so its results are materialized.
pub(super) fn mapped_once(plan: &Plan, view: &str) -> Result<Plan> {
    if !plan.has_stages() && !plan.access().has_stages {
        return Ok(plan.clone());
    }
    plan.check_not_random(view)?;
    load::materialize(plan)
}

/// Views of a sequence field. The items of a text are its bytes.
impl Dataset {
    /// The number of items in each sample; 0 for a missing one. This reads the field once, unless
    /// its format has an index.
    pub fn lengths(&self, name: &str) -> Result<Vec<usize>> {
        load::lengths(&self.plan, self.plan.position(name)?)
    }

    /// Fills up the shorter sequences of a batch, and the rows of a later [`pack`](Self::pack),
    /// with `value` in place of 0. It must fit the field's type.
    pub fn pad(&self, name: &str, value: f64) -> Result<Self> {
        self.view(self.plan.pad(name, value))
    }

    /// Keeps the first `longest` items of each sequence. A text keeps whole characters.
    pub fn truncate(&self, name: &str, longest: usize) -> Result<Self> {
        self.view(self.plan.truncate(name, longest))
    }

    /// Fits the sequences of a field into rows of `len` items, which become the samples.
    ///
    /// The fields are `name`, and the `i32`s `positions`, which count from 0 in each document, and
    /// `segments`, which number a row's documents from 1. Both are 0 in the padding. A document
    /// stays whole unless it is longer than a row; it is then split into pieces that count as
    /// documents, and no item is lost.
    ///
    /// The rows depend on [`lengths`](Self::lengths) alone, so fields of equal lengths pack alike.
    /// Their list takes about 16 bytes a document and 24 a row beside the budget.
    ///
    /// ```
    /// use ndbatch::ndarray::{Array2, array};
    /// use ndbatch::{Dataset, Tensors};
    ///
    /// let documents = Tensors::new().with_sequences("tokens", [array![7_u16, 8, 9], array![5, 6]]);
    /// let packed = Dataset::from_tensors(documents)?.pack("tokens", 6)?;
    /// let row = |name| packed.array::<i64, _>(name).map(|rows: Array2<_>| rows.row(0).to_vec());
    /// assert_eq!(row("tokens")?, [7, 8, 9, 5, 6, 0]);
    /// assert_eq!(row("positions")?, [0, 1, 2, 0, 1, 0]);
    /// assert_eq!(row("segments")?, [1, 1, 1, 2, 2, 0]);
    /// # Ok::<(), ndbatch::Error>(())
    /// ```
    pub fn pack(&self, name: &str, len: usize) -> Result<Self> {
        self.pack_fields([name], len)
    }

    /// As [`pack`](Self::pack), for several fields that stay side by side, such as tokens and their
    /// labels. They must have equal lengths in every sample. Each is padded as [`pad`](Self::pad) says.
    pub fn pack_fields(
        &self,
        names: impl IntoIterator<Item = impl AsRef<str>>,
        len: usize,
    ) -> Result<Self> {
        let names = Vec::from_iter(names);
        let positions = self.plan.positions(&names)?;
        names.iter().try_for_each(|name| self.plan.sequence(name.as_ref()).map(drop))?;
        let documents = self.view(mapped_once(&self.plan.reordered(&positions), "packing"))?;
        self.view(documents.plan.pack(len, || documents.shared_lengths()))
    }

    /// The lengths that every field has.
    pub(super) fn shared_lengths(&self) -> Result<Vec<usize>> {
        let first = self.fields()[0].name();
        let expected = load::lengths(&self.plan, 0)?;
        for (at, field) in self.fields().iter().enumerate().skip(1) {
            let lengths = load::lengths(&self.plan, at)?;
            if let Some(sample) = zip(&lengths, &expected).position(|(own, first)| own != first) {
                let name = field.name();
                let found = lengths[sample];
                let expected = expected[sample];
                let has_text = field.is_text() || self.fields()[0].is_text();
                let why = if has_text { " (the steps of a text are its bytes)" } else { "" };
                let error = error!(
                    Mismatch,
                    "sample {sample} has {found} items in {name:?} but {expected} in {first:?}{why}; expected the same"
                );
                return Err(error.hint("choose the fields with `select`").at(self.plan.origin(at)));
            }
        }
        Ok(expected)
    }
}
