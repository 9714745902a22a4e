//! Named arrays, in a file or in memory. Opening reads headers and no data.
//!
//! Reading and saving arrays needs sources, so those methods are with the datasets.

mod input;
mod open;

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use ndarray::{Array1, ArrayBase, Data, Dimension};

use crate::element::{Block, Element, Encoding, NullMask, Samples, Values};
use crate::error::{At, Error, Result, ensure, error, unknown_field};
use crate::field::{Field, check_distinct};
use crate::format::{Entry, Format, Header, Place, join_offsets, npy};
use crate::storage::Blob;

pub(crate) use input::{Omission, OpenFile, OpenFiles};

/// Named arrays of any shapes: a model's weights, a measured material, or a chunk of samples.
///
/// ```
/// use ndbatch::Tensors;
/// use ndbatch::ndarray::{Array2, array};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("layer.safetensors");
/// Tensors::new()
///     .with("weight", array![[1.0_f32, 2.0], [3.0, 4.0]])
///     .with_text("note", "trained overnight")
///     .save(&path)?;
///
/// let file = Tensors::open(&path)?;
/// let weight: Array2<f64> = file.array("weight")?; // reads this array and no other
/// assert_eq!(weight[[1, 0]], 3.0);
/// assert_eq!(file.text("note")?, "trained overnight");
/// # Ok::<(), ndbatch::Error>(())
/// ```
///
/// A clone shares the data. Arrays of a type that we do not read are left out of
/// [`fields`](Self::fields) and listed by [`skipped`](Self::skipped).
#[derive(Clone, Default)]
pub struct Tensors {
    fields: Vec<Field>,
    places: Vec<Place>,
    positions: HashMap<String, usize>,
    skipped: Vec<(String, String)>,
    on_request: Vec<Entry>,
    metadata: BTreeMap<String, String>,
    /// As in [`Header`]. A selection does not verify them.
    parts: Arc<[Arc<dyn Blob>]>,
    is_selection: bool,
    notes: Vec<String>,
    omitted: Vec<Omission>,
    unread: Arc<AtomicU64>,
    format: Option<Format>,
    path: Option<Arc<Path>>,
    /// What a relative path started from, which the process may leave.
    working_folder: Option<Arc<Path>>,
    /// What was wrong with an array that was added; the first use reports it.
    fault: Option<Error>,
}

impl Tensors {
    /// No arrays yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an array, in logical order whatever its strides. An owned array in standard layout
    /// is not copied. A name given twice is an error when the arrays are used.
    #[must_use]
    pub fn with<T: Element, S: Data<Elem = T>, D: Dimension>(
        self,
        name: impl Into<String>,
        array: ArrayBase<S, D>,
    ) -> Self {
        let shape = Vec::from_iter(array.shape().iter().map(|&axis| axis as u64));
        self.with_values(&name.into(), &shape, Values::from_array(array.into_owned()))
    }

    /// Adds text as an array of UTF-8 bytes, which is how tensor_file stores it.
    #[must_use]
    pub fn with_text(self, name: impl Into<String>, text: impl Into<String>) -> Self {
        self.with(name, Array1::from(text.into().into_bytes()))
    }

    /// Adds a sequence field from one `[steps, ..]` array for each sample. The arrays may differ
    /// only in their number of items.
    #[must_use]
    pub fn with_sequences<T: Element, S: Data<Elem = T>, D: Dimension>(
        self,
        name: impl Into<String>,
        arrays: impl IntoIterator<Item = ArrayBase<S, D>>,
    ) -> Self {
        let mut shapes = Vec::new();
        let mut values = Vec::new();
        for array in arrays {
            shapes.push(array.shape().to_vec());
            values.extend(array.iter());
        }
        self.push(sequences(name.into(), &shapes, D::NDIM.unwrap_or(1), Values::of::<T>(values)))
    }

    /// Adds a [text field](Field::text) from one string for each sample.
    #[must_use]
    pub fn with_texts(
        self,
        name: impl Into<String>,
        texts: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Self {
        self.with_runs(&Field::text(name), texts, |text| text.as_ref().as_bytes())
    }

    /// Adds a [bytes field](Field::bytes), such as encoded images, from one run for each sample.
    #[must_use]
    pub fn with_bytes(
        self,
        name: impl Into<String>,
        runs: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) -> Self {
        self.with_runs(&Field::bytes(name), runs, |run| run.as_ref())
    }

    /// Names the [classes](Field::classes) of an array of integers: `i` stands for `classes[i]`.
    /// The values are not checked against them. An array that is absent or not of integers is an
    /// error where these tensors are next used.
    #[must_use]
    pub fn with_classes(
        mut self,
        name: &str,
        classes: impl IntoIterator<Item = impl ToString>,
    ) -> Self {
        let named = self.entry(name).and_then(|Entry { field, .. }| {
            let is_integer = !field.dtype.is_float() && !field.is_text() && !field.is_bytes();
            ensure!(is_integer, Mismatch, "found {field}, but only integers can have classes");
            // What is only given on request is text.
            let at = self.positions[field.name()];
            self.fields[at] =
                field.with_classes(Vec::from_iter(classes.into_iter().map(|it| it.to_string())));
            Ok(())
        });
        Self { fault: named.err(), ..self }
    }

    /// Adds a field with one value for each sample, where `None` is a missing one.
    #[must_use]
    pub fn with_optional<T: Element + Default>(
        self,
        name: impl Into<String>,
        values: impl IntoIterator<Item = Option<T>>,
    ) -> Self {
        let (values, missing): (Vec<T>, Vec<bool>) =
            values.into_iter().map(|it| (it.unwrap_or_default(), it.is_none())).unzip();
        let field = Field::new(name, T::DTYPE, []);
        let len = values.len();
        let samples =
            Samples { nulls: NullMask::new(missing, Vec::new()), ..Values::of(values).into() };
        self.push(Entry::held(&field, len, &samples))
    }

    /// Only these arrays, in this order.
    pub fn select(&self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        let metadata = self.metadata.clone();
        let format = self.format;
        let path = self.path.clone();
        let notes = self.notes.clone();
        let unread = Arc::clone(&self.unread);
        let parts = Arc::clone(&self.parts);
        let is_selection = true;
        let mut selected =
            Self { metadata, parts, is_selection, notes, unread, format, path, ..Self::default() };
        selected.omitted.clone_from(&self.omitted);
        selected.working_folder.clone_from(&self.working_folder);
        for name in names {
            selected = selected.push(Ok(self.entry(name.as_ref())?));
        }
        selected.check()?;
        let fields = selected.fields.clone();
        Ok(selected.given(&fields.iter().map(Field::name).collect()))
    }

    /// The arrays, in the file's order. A sequence field's shape is its number of samples and
    /// then the shape of an item.
    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// The name and the type of each array that cannot be read: complex numbers, records,
    /// pickles and types smaller than a byte. NumPy's strings are listed too, but
    /// [`select`](Self::select) gives them as text.
    pub fn skipped(&self) -> &[(String, String)] {
        &self.skipped
    }

    /// A safetensors file's `__metadata__`, or an index's `metadata`.
    pub fn metadata(&self) -> &BTreeMap<String, String> {
        &self.metadata
    }

    /// What there is to know about the file beyond its arrays, such as bytes that are left over.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// The bytes of the file that no header accounts for, and that are therefore not read: rows
    /// that were appended, or a second array. Those after a gzip stream, or at the end of a CBF
    /// chunk, count once reading has reached them, as [`verify`](Self::verify) does.
    pub fn left_over(&self) -> u64 {
        self.unread.load(Ordering::Relaxed)
            + self.parts.iter().map(|part| part.left_over()).sum::<u64>()
    }

    /// The format that the arrays were read from.
    pub fn format(&self) -> Option<Format> {
        self.format
    }

    pub(crate) fn from_header(mut header: Header, path: Option<&Path>) -> Result<Self> {
        header.apply_schema()?;
        let Header {
            format,
            entries,
            skipped,
            on_request,
            metadata,
            parts,
            notes,
            omitted,
            unread,
        } = header;
        let unreadable = skipped.iter().map(|(name, what)| Omission::array(name, what));
        let omitted = unreadable.chain(omitted.into_iter().map(Omission::other)).collect();
        let relative = path.filter(|path| path.is_relative());
        let working_folder = relative.and_then(|_| std::env::current_dir().ok()).map(Arc::from);
        let format = Some(format);
        let path = path.map(Arc::from);
        let empty = Self {
            skipped,
            on_request,
            metadata,
            parts: parts.into(),
            notes,
            omitted,
            unread,
            format,
            path,
            working_folder,
            ..Self::default()
        };
        Ok(empty.with_entries(entries))
    }

    /// These arrays in place of those that it has.
    fn with_entries(self, entries: Vec<Entry>) -> Self {
        let fields = Default::default();
        let places = Default::default();
        let positions = Default::default();
        entries.into_iter().map(Ok).fold(Self { fields, places, positions, ..self }, Self::push)
    }

    /// These arrays and one more, which may be one that was skipped as it has no values.
    pub(crate) fn completed(mut self, entry: Result<Entry>, name: &str) -> Self {
        self.skipped.retain(|(skipped, _)| skipped != name);
        self.given(&[name].into()).push(entry)
    }

    pub(crate) fn renamed(self, from: &str, to: &str) -> Self {
        let mut entries = Vec::from_iter(self.entries());
        entries
            .iter_mut()
            .filter(|it| it.field.name == from)
            .for_each(|it| it.field.name = to.into());
        self.with_entries(entries)
    }

    /// Makes two arrays one sequence field, which has the name of the `values`.
    pub(crate) fn with_offsets(self, values: &str, offsets: &str) -> Result<Self> {
        let mut entries = Vec::from_iter(self.entries());
        join_offsets(&mut entries, values, offsets).at(self.path())?;
        Ok(self.with_entries(entries))
    }

    fn with_values(self, name: &str, shape: &[u64], values: Values) -> Self {
        let encoding = Encoding::native(values.dtype());
        let blob: Arc<dyn Blob> = Arc::new(Block::from(values));
        self.push(Entry::row_major(&blob, name, encoding, shape, 0).map(|(entry, _)| entry))
    }

    fn with_runs<T>(
        self,
        field: &Field,
        runs: impl IntoIterator<Item = T>,
        bytes_of: impl Fn(&T) -> &[u8],
    ) -> Self {
        let mut lengths = Vec::new();
        let mut bytes = Vec::new();
        for run in runs {
            lengths.push(bytes_of(&run).len());
            bytes.extend_from_slice(bytes_of(&run));
        }
        let len = lengths.len();
        let samples = Samples { lengths: Some(lengths), ..Values::U8(bytes).into() };
        self.push(Entry::held(field, len, &samples))
    }

    pub(crate) fn push(mut self, entry: Result<Entry>) -> Self {
        let added = entry.and_then(|Entry { field, place }| {
            if self.positions.insert(field.name.clone(), self.fields.len()).is_some() {
                return check_distinct([field.name(); 2]);
            }
            self.fields.push(field);
            self.places.push(place);
            Ok(())
        });
        self.fault = self.fault.or(added.err());
        self
    }

    pub(crate) fn check(&self) -> Result<()> {
        self.fault.clone().map_or(Ok(()), Err)
    }

    /// Checks the checksums that reading has not reached.
    pub(crate) fn verify_parts(&self) -> Result<()> {
        self.parts.iter().filter(|_| !self.is_selection).try_for_each(|part| part.verify())
    }

    pub(crate) fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = Entry> {
        let places = self.places.iter().cloned();
        self.fields.iter().cloned().zip(places).map(|(field, place)| Entry { field, place })
    }

    /// Like NumPy, this finds the array `x` under `x.npy` too.
    pub(crate) fn entry(&self, name: &str) -> Result<Entry> {
        self.check()?;
        let bare = name.strip_suffix(".npy").unwrap_or(name);
        if let Some(&at) = self.positions.get(name).or_else(|| self.positions.get(bare)) {
            return Ok(Entry { field: self.fields[at].clone(), place: self.places[at].clone() });
        }
        if let Some(entry) =
            self.on_request.iter().find(|it| [name, bare].contains(&it.field.name()))
        {
            return Ok(entry.clone());
        }
        let error =
            match self.skipped.iter().find(|(skipped, _)| skipped == name || skipped == bare) {
                Some(skipped) => unreadable(skipped),
                None => unknown_field(name, self.fields.iter().map(Field::name)),
            };
        Err(error.at(self.path()))
    }
}

/// The error for an array that was skipped.
pub(crate) fn unreadable((name, what): &(String, String)) -> Error {
    let (what, advice) = npy::explain(what);
    error!(Unsupported, "array {name:?} holds {what}, which cannot be read as numbers; {advice}")
}

fn sequences(name: String, shapes: &[Vec<usize>], rank: usize, values: Values) -> Result<Entry> {
    let first = shapes.first().cloned().unwrap_or_else(|| vec![0; rank]);
    let step = first.get(1..).unwrap_or_default();
    for (sample, shape) in shapes.iter().enumerate() {
        ensure!(
            shape.get(1..) == Some(step),
            Mismatch,
            "field {name:?}, sample {sample}: found shape {shape:?}, expected items of shape {step:?}"
        );
    }
    let field = Field::sequence(name, values.dtype(), step);
    let lengths = Some(shapes.iter().map(|shape| shape[0]).collect());
    Entry::held(&field, shapes.len(), &Samples { lengths, ..values.into() })
}

impl fmt::Debug for Tensors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tensors").field("fields", &self.fields).finish_non_exhaustive()
    }
}
