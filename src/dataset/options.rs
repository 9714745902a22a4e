//! The choices that opening a dataset can take.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Dataset;
use crate::error::{At, Result, ensure, error, list};
use crate::find::{self, Opened, Options, Provenance};
use crate::format::DenseLayout;
use crate::format::text::{CsvOptions, Text};
use crate::source::{ChunkSource, Custom};
use crate::storage::FileSystem;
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
pub struct OpenOptions(pub(super) Options);

impl Default for OpenOptions {
    fn default() -> Self {
        Self(Options { budget: DEFAULT_BUDGET, ..Options::default() })
    }
}

impl OpenOptions {
    /// Chooses a split by any name that the data gives it, in any letter case. `train`, `val`
    /// (also `valid`, `validation` or `dev`) and `test` (also `t10k`) find their other spellings.
    pub fn split(self, split: impl Into<String>) -> Self {
        Self(Options { split: Some(split.into()), ..self.0 })
    }

    /// Chooses arrays or columns, and their order. The others need not share their first axis.
    pub fn fields(self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let fields = Some(names.into_iter().map(|name| name.as_ref().to_owned()).collect());
        Self(Options { fields, ..self.0 })
    }

    /// Makes two fields of a table: `labels` of this column, and `data` of the others
    /// [stacked](Dataset::stack). A text target becomes [classes](crate::Field::classes), numbered alike in every
    /// split. [`fields`](Self::fields) narrows the other columns first.
    pub fn target(self, name: impl Into<String>) -> Self {
        Self(Options { target: Some(name.into()), ..self.0 })
    }

    /// Makes a field of bytes from the files that fit a template, in a folder or in a tar or zip
    /// archive.
    ///
    /// | In the template | Stands for |
    /// | --- | --- |
    /// | `{name}` | Some characters of one name, which become a field of text |
    /// | `{label}` | The same, as [classes](crate::Field::classes) that all splits share |
    /// | `{split}` | The [split](Self::split) |
    /// | `*`, `**` | Any characters of one name; any number of folders |
    ///
    /// Call it once for each field. The files are joined on the names that their templates share,
    /// and one with no partner is an error.
    ///
    /// ```no_run
    /// let scenes = ndbatch::Dataset::options()
    ///     .files("image", "leftImg8bit/{split}/{town}/{id}_leftImg8bit.png")
    ///     .files("mask", "gtFine/{split}/{town}/{id}_gtFine_labelIds.png")
    ///     .open("cityscapes")?;
    /// # Ok::<(), ndbatch::Error>(())
    /// ```
    pub fn files(mut self, field: impl Into<String>, template: impl Into<String>) -> Self {
        self.0.files.push((field.into(), template.into()));
        self
    }

    /// Chooses a config, also called a subset, of a Hugging Face dataset. In a JSON document that
    /// holds several lists of records, it is the key of one.
    pub fn config(self, name: impl Into<String>) -> Self {
        Self(Options { config: Some(name.into()), ..self.0 })
    }

    /// Says what a CSV file leaves in doubt.
    pub fn csv(self, csv: CsvOptions) -> Self {
        Self(Options { csv: Some(csv), ..self.0 })
    }

    /// Reads files as plain text, whatever they look like, into a field `text`. In a folder that is
    /// every `.txt` file. Without this, a `.txt` file that is no table gives its lines, and folders
    /// of classes give a sample for each file.
    ///
    /// With [`Text::Files`], the fields of [templates](Self::files) are text too, unless they are images.
    pub fn text(self, samples: Text) -> Self {
        Self(Options { text: Some(samples), ..self.0 })
    }

    /// Reads files as dense records. One with a header of its own gives only its values.
    pub fn dense(self, layout: DenseLayout) -> Self {
        Self(Options { layout: Some(layout), ..self.0 })
    }

    /// Reads two arrays as one sequence field, named as the values: sample `i` is
    /// `values[offsets[i]..offsets[i + 1]]`. Call it once for each such pair.
    pub fn sequences(mut self, values: impl Into<String>, offsets: impl Into<String>) -> Self {
        self.0.sequences.push((values.into(), offsets.into()));
        self
    }

    /// Takes each npy file of a folder, or each folder of them, for the class of its name. The
    /// fields are `data` and `label`. Each row of a file is a sample, unless
    /// [`sample_per_file`](Self::sample_per_file) is given too.
    pub fn classes_from_names(self) -> Self {
        Self(Options { classes_from_names: true, ..self.0 })
    }

    /// Takes each npy or npz file of a folder for one sample. Folders of such files are classes, or
    /// fields if they are named like fields or given to [`fields`](Self::fields). Arrays that
    /// differ in their first axis become sequences.
    pub fn sample_per_file(self) -> Self {
        Self(Options { sample_per_file: true, ..self.0 })
    }

    /// Counts samples along the last axis, as MATLAB and Julia do: `X [32, 32, 3, n]` has samples
    /// of `[32, 32, 3]`. An array such as `y [n, 1]` stays as it is.
    pub fn samples_on_last_axis(self) -> Self {
        Self(Options { samples_on_last_axis: true, ..self.0 })
    }

    /// Sets the memory budget; the default is 1 GiB.
    ///
    /// Data that fits, with 4 bytes more for each sample, is read once and shuffled uniformly.
    /// Larger data streams through a window, and then the budget is part of its order. A sample or
    /// a chunk larger than half the budget is still read whole, two at a time.
    pub fn memory(self, bytes: u64) -> Self {
        Self(Options { budget: bytes, ..self.0 })
    }

    /// Says that the samples are stored in a random order already. Chunks that are large beside
    /// the budget are then shuffled in memory, a few at a time, and not in scratch.
    pub fn preshuffled(self) -> Self {
        Self(Options { is_preshuffled: true, ..self.0 })
    }

    /// Keeps what is fetched from a URL, and what scans of tar and text files find, in `folder`,
    /// up to `bytes`. Processes may share it. When full it admits no more.
    pub fn cache(mut self, folder: impl Into<PathBuf>, bytes: u64) -> Self {
        self.0.fs.cache = Some((folder.into(), bytes));
        self
    }

    /// Looks for no credentials and sends none, as public buckets need.
    pub fn anonymous(mut self) -> Self {
        self.0.fs.anonymous = true;
        self
    }

    /// As [`Dataset::open`].
    pub fn open(&self, path: impl AsRef<Path>) -> Result<Dataset> {
        find::open(path.as_ref(), &self.0).map(Dataset::of)
    }

    /// Opens files with the same fields as one dataset, in natural order: `2` before `10`. Each
    /// path may be a pattern, as for [`Dataset::open`].
    pub fn open_shards(
        &self,
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> Result<Dataset> {
        let paths: Vec<PathBuf> = paths.into_iter().map(|path| path.as_ref().to_owned()).collect();
        find::open_shards(&paths, &self.0).map(Dataset::of)
    }

    /// As [`Tensors::open`], with these options for reading a file and for reaching a URL. It
    /// gives every array, so the options that choose among them are errors.
    pub fn open_tensors(&self, path: impl AsRef<Path>) -> Result<Tensors> {
        let Options { split, fields, target, config, sequences, .. } = &self.0;
        ensure!(
            [split, target, config].iter().all(|it| it.is_none()) && fields.is_none(),
            Invalid,
            "`open_tensors` gives every array of a file; leave out the split, config, fields and \
             target, or use `open`"
        );
        let fs = FileSystem::new(&self.0.fs);
        let tensors = Tensors::open_in(&fs, &fs.locate(path.as_ref())?, &self.0.read())?;
        let is_joined = |name: &str| {
            tensors.fields().iter().any(|field| field.name() == name && field.is_sequence())
        };
        match sequences.iter().find(|(values, _)| !is_joined(values)) {
            Some((values, offsets)) => {
                let found = list(tensors.fields().iter().map(|field| field.name()));
                Err(error!(Field, "expected the arrays {values:?} and {offsets:?}, found {found}"))
                    .at(tensors.path())
            }
            None => Ok(tensors),
        }
    }

    /// As [`Dataset::from_tensors`], with these fields, split, target and budget.
    pub fn from_tensors(&self, tensors: Tensors) -> Result<Dataset> {
        find::in_tensors(&tensors, &self.0).at(tensors.path()).map(Dataset::of)
    }

    /// As [`Dataset::from_source`], with these fields, target and budget.
    pub fn from_source(&self, source: impl ChunkSource) -> Result<Dataset> {
        ensure!(
            self.0.split.is_none(),
            Split,
            "a source of your own has no splits; leave the split out"
        );
        let (fields, source) = Custom::open(Box::new(source))?;
        let plan = Plan::new(Arc::new(source), fields, None, self.0.budget)?;
        let opened = Opened { plan, provenance: Provenance::default() };
        find::finish(opened, &self.0).map(Dataset::of)
    }
}
