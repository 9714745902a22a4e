//! The front door: the user's methods, and saving.

mod arrays;
#[cfg(feature = "audio")]
mod audio;
mod batches;
#[cfg(any(feature = "audio", feature = "image"))]
mod decode;
mod holdout;
#[cfg(feature = "image")]
mod images;
mod index;
mod info;
mod options;
mod preprocessor;
mod save;
mod statistics;
mod tokenizer;
mod views;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use ndarray::{Array, ArrayBase, Data, Dimension};

use crate::element::{Element, into_array};
use crate::error::{At, Result};
use crate::field::Field;
use crate::find::{Opened, Provenance};
use crate::format::UNNAMED;
use crate::load;
use crate::shared_list::SharedList;
use crate::source::ChunkSource;
use crate::tensors::Tensors;
use crate::view::{Plan, SharedPlan};

pub use batches::Mixture;
#[cfg(any(feature = "audio", feature = "image"))]
pub use decode::Decode;
pub use info::Info;
pub use options::OpenOptions;
pub use preprocessor::{Preprocessor, PreprocessorOptions};
pub use save::{SaveOptions, Writer};
pub use statistics::Statistics;
pub use tokenizer::Tokenizer;

/// A number of samples with the same named fields, in files or in memory.
///
/// Data that fits the [memory budget](OpenOptions::memory) is read once, at first use, and kept as
/// it is stored. Anything larger streams. Clones and views share the data; views are lazy, compose,
/// and work at any size.
///
/// ```
/// use ndbatch::Dataset;
/// use ndbatch::ndarray::{Array1, Array4};
///
/// let test = Dataset::options().split("test").open("data/mnist")?;
/// let test = test.normalize("images", 0.0, 255.0)?.reshape("images", &[1, 28, 28])?;
/// for batch in test.batches(1000).sequential() {
///     let (images, labels): (Array4<f32>, Array1<usize>) = batch?.take_pair()?;
///     assert_eq!(images.dim(), (1000, 1, 28, 28));
/// }
/// # Ok::<(), ndbatch::Error>(())
/// ```
#[derive(Clone)]
pub struct Dataset {
    plan: SharedPlan,
    /// That of each opened dataset that this one is made of.
    provenances: SharedList<Arc<Provenance>>,
}

impl Dataset {
    /// Opens a file, a folder, a URL, or a pattern such as `train-{000..146}.tar`. It reads
    /// headers, and scans text and tar files, which have none. Where there are splits this is
    /// `train`; [`options`](Self::options) chooses another.
    ///
    /// A folder may hold an MNIST-style pair, CIFAR's binary files, a file or a folder for each
    /// field, tables, images, a Hugging Face dataset, or shards: files whose names differ only in
    /// a number. An array named `y`, `label(s)` or `target(s)` goes last. If a choice is left, the
    /// error lists what is there; [`Info::notes`] tells what was left out or is in doubt.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::options().open(path)
    }

    /// Opens with a choice of split, fields, target, memory budget and more.
    pub fn options() -> OpenOptions {
        OpenOptions::default()
    }

    /// The fields `data` and `labels`, from arrays with a row for each sample. Owned arrays in
    /// standard layout are not copied.
    pub fn from_arrays<X, Y, DX, DY>(
        data: ArrayBase<impl Data<Elem = X>, DX>,
        labels: ArrayBase<impl Data<Elem = Y>, DY>,
    ) -> Result<Self>
    where
        X: Element,
        Y: Element,
        DX: Dimension,
        DY: Dimension,
    {
        Self::from_tensors(Tensors::new().with(UNNAMED, data).with("labels", labels))
    }

    /// A field for each array. They must have the same first axis, which counts the samples.
    pub fn from_tensors(tensors: Tensors) -> Result<Self> {
        Self::options().from_tensors(tensors)
    }

    /// Data in a format of your own, within the default budget.
    pub fn from_source(source: impl ChunkSource) -> Result<Self> {
        Self::options().from_source(source)
    }

    /// The number of samples.
    pub fn len(&self) -> usize {
        self.plan.len()
    }

    /// Whether there are no samples.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The fields, each with the shape of one sample.
    pub fn fields(&self) -> &[Field] {
        self.plan.fields()
    }

    /// The field of this name, for its shape, its type or the names of its classes.
    pub fn field(&self, name: &str) -> Result<&Field> {
        self.plan.field(name)
    }

    /// One field of every sample, in any type and rank that [`Batch::take`](crate::Batch::take) allows. The array is
    /// not bound by the budget.
    pub fn array<T: Element, D: Dimension>(&self, name: &str) -> Result<Array<T, D>> {
        let plan = self.plan.only(name)?;
        let (values, shape) = arrays::read_all(&plan, T::DTYPE, D::NDIM)?;
        into_array(values, &shape)
    }

    /// Reads every sample and checks every checksum, in bounded memory, stopping at the first
    /// fault. `progress` gets the number of samples done so far.
    pub fn verify(&self, mut progress: impl FnMut(usize)) -> Result<()> {
        // It is the files that are checked, and not what opening them kept.
        crate::format::text::forget_parsed_past(0);
        let mut done = 0;
        load::scan(&self.plan, 0..self.len(), |_, indices| {
            done += indices.len();
            progress(done);
            Ok(())
        })?;
        // Streaming reads a member in pieces, and no field covers a header or another split.
        self.provenance().inputs.iter().try_for_each(|file| file.verify_parts().at(file.path()))
    }

    fn provenance(&self) -> Arc<Provenance> {
        match &self.provenances.items()[..] {
            [only] => Arc::clone(only),
            parts => Arc::new(Provenance::of_all(&Vec::from_iter(parts.iter().map(|it| &***it)))),
        }
    }

    /// The split as checkpoints know it, which is empty for `train`.
    fn other_split(&self) -> &str {
        let split = self.provenances.items()[0].split.as_deref();
        split.filter(|&split| split != "train").unwrap_or("")
    }

    fn of(Opened { mut plan, provenance }: Opened) -> Self {
        plan.files = provenance.inputs.iter().filter(|it| it.path().is_some()).cloned().collect();
        Self {
            plan: SharedPlan::new(plan),
            provenances: SharedList::from_iter([Arc::new(provenance)]),
        }
    }

    /// A view of several `parts`, of which there is at least one unless `plan` failed.
    fn joined(parts: &[&Self], plan: Result<Plan>) -> Result<Self> {
        let mut plan = plan?.checked()?;
        plan.files = SharedList::join(parts.iter().map(|part| &part.plan.files));
        let provenances = SharedList::join(parts.iter().map(|part| &part.provenances));
        Ok(Self { plan: SharedPlan::new(plan), provenances })
    }

    /// A view that changes the values, the type or the shape of one field.
    fn edit(&self, name: &str, edit: impl FnOnce(&Plan) -> Result<Plan>) -> Result<Self> {
        Ok(Self { plan: self.plan.with_edit(name, edit)?, provenances: self.provenances.clone() })
    }

    /// What the numbers of a field count, if its file says that they are times.
    fn time_unit(&self, name: &str) -> Option<String> {
        let key = format!("{name}.unit");
        self.provenances.items().iter().find_map(|it| it.metadata.get(&key).cloned())
    }

    fn view(&self, plan: Result<Plan>) -> Result<Self> {
        let mut plan = plan?.checked()?;
        plan.files = self.plan.files.clone();
        Ok(Self { plan: SharedPlan::new(plan), provenances: self.provenances.clone() })
    }
}

impl fmt::Debug for Dataset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fields = Vec::from_iter(self.fields().iter().map(Field::to_string));
        f.debug_struct("Dataset").field("len", &self.len()).field("fields", &fields).finish()
    }
}
