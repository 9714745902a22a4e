//! The choices that opening a dataset can take.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Dataset, Provenance, find};
use crate::error::{At, Result, ensure};
use crate::format::DenseLayout;
use crate::source::{ChunkSource, Custom};
use crate::tensors::Tensors;
use crate::view::Plan;

/// Orders past the budget depend on it, so this never changes.
pub(super) const DEFAULT_BUDGET: u64 = 1 << 30;

/// How to open a dataset; from [`Dataset::options`].
///
/// ```
/// use ndbatch::Dataset;
///
/// let labels = Dataset::options().split("test").fields(["labels"]).open("data/mnist")?;
/// assert_eq!(labels.len(), 10_000);
/// # Ok::<(), ndbatch::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct OpenOptions {
    pub(super) split: Option<String>,
    pub(super) fields: Option<Vec<String>>,
    pub(super) layout: Option<DenseLayout>,
    pub(super) budget: u64,
}

impl Default for OpenOptions {
    fn default() -> Self {
        Self { split: None, fields: None, layout: None, budget: DEFAULT_BUDGET }
    }
}

impl OpenOptions {
    /// Chooses `train`, `val` (also `valid` or `validation`) or `test` (also `t10k`).
    pub fn split(self, split: impl Into<String>) -> Self {
        Self { split: Some(split.into()), ..self }
    }

    /// Chooses arrays, and their order. The others need not share their first axis.
    pub fn fields(self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self {
            fields: Some(names.into_iter().map(|name| name.as_ref().to_owned()).collect()),
            ..self
        }
    }

    /// Reads files as dense records, whatever they look like.
    pub fn dense(self, layout: DenseLayout) -> Self {
        Self { layout: Some(layout), ..self }
    }

    /// Sets the memory budget; the default is 1 GiB.
    ///
    /// Data that fits, with 4 bytes more for each sample, is read once and shuffled uniformly.
    /// Larger data streams through a window, and then the budget is part of its order. A sample or
    /// a chunk larger than half the budget is still read whole, two at a time.
    pub fn memory(self, bytes: u64) -> Self {
        Self { budget: bytes, ..self }
    }

    /// As [`Dataset::open`].
    pub fn open(&self, path: impl AsRef<Path>) -> Result<Dataset> {
        let path = path.as_ref();
        find::open(path, self).and_then(|(plan, provenance)| self.finish(plan, provenance)).at(path)
    }

    /// Opens files with the same fields as one dataset, in natural order: `2` before `10`.
    pub fn open_shards(
        &self,
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> Result<Dataset> {
        let paths: Vec<PathBuf> = paths.into_iter().map(|path| path.as_ref().to_owned()).collect();
        let (plan, provenance) = find::open_shards(paths, self)?;
        self.finish(plan, provenance)
    }

    /// As [`Dataset::from_tensors`], with these fields, split and budget.
    pub fn from_tensors(&self, tensors: Tensors) -> Result<Dataset> {
        let (plan, provenance) = find::in_tensors(&tensors, self).at(tensors.path())?;
        self.finish(plan, provenance).at(tensors.path())
    }

    /// As [`Dataset::from_source`], with these fields and budget.
    pub fn from_source(&self, source: impl ChunkSource) -> Result<Dataset> {
        ensure!(
            self.split.is_none(),
            Split,
            "a source of your own has no splits; leave the split out"
        );
        let (fields, source) = Custom::open(Box::new(source))?;
        self.finish(Plan::new(Arc::new(source), fields, None, self.budget)?, Provenance::default())
    }

    fn finish(&self, plan: Plan, provenance: Provenance) -> Result<Dataset> {
        let plan = match &self.fields {
            Some(names) => plan.shared().select(names)?,
            None => plan.shared().labels_last(),
        };
        Ok(Dataset { plan: Arc::new(plan.checked()?), provenance: Arc::new(provenance) })
    }
}
