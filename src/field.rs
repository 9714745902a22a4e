//! What a field is: a name, an element type and a shape.

use std::fmt::{self, Display};
use std::str::FromStr;
use std::sync::Arc;

use crate::error::{Error, Result, ensure, error, list};

/// The most axes that an array may have, as in NumPy.
pub(crate) const MAX_RANK: usize = 64;

/// The element type of a field. It prints and parses as the Rust type's name.
///
/// Stored types that Rust lacks appear as the next wider one: 8-bit floats as `F32`,
/// 3-byte integers as `U32`, and those of 5 to 7 bytes as `U64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant is the Rust type of its name")]
pub enum DType {
    Bool,
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    U64,
    I64,
    F16,
    BF16,
    F32,
    F64,
}

impl DType {
    pub(crate) const ALL: [Self; 13] = {
        use DType::*;
        [Bool, U8, I8, U16, I16, U32, I32, U64, I64, F16, BF16, F32, F64]
    };

    /// Bytes per element.
    pub const fn size(self) -> usize {
        match self {
            Self::Bool | Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 | Self::F16 | Self::BF16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
        }
    }

    /// The least type for the numbers of both, or the widest of its kind where none holds them all.
    pub(crate) fn widened_for(self, other: Self) -> Self {
        use DType::*;
        let is_unsigned = |it: Self| matches!(it, Bool | U8 | U16 | U32 | U64);
        let holds = |wide: Self, own: Self| match (wide.is_float(), own.is_float()) {
            _ if wide == own => true,
            (false, true) => false,
            _ => wide.size() > own.size() && (is_unsigned(own) || !is_unsigned(wide)),
        };
        let widest = if self.is_float() || other.is_float() { F64 } else { I64 };
        let mut choices = [self, other, I16, I32, I64, F32]
            .into_iter()
            .filter(|it| it.is_float() == widest.is_float());
        choices.find(|&wide| holds(wide, self) && holds(wide, other)).unwrap_or(widest)
    }

    /// Whether this is a floating-point type, to which every value converts.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::BF16 | Self::F32 | Self::F64)
    }
}

impl Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_ascii_lowercase())
    }
}

impl FromStr for DType {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        (Self::ALL.into_iter())
            .find(|dtype| dtype.to_string().eq_ignore_ascii_case(text))
            .ok_or_else(|| error!(Invalid, "{text:?} is no type; there are {}", list(Self::ALL)))
    }
}

/// How the values of one sample are arranged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Form {
    /// One array of the field's shape.
    Plain,
    /// Any number of items, each of the field's shape.
    Sequence,
    /// A sequence that stores only some values of each item; the rest are zero.
    Sparse,
}

/// What the values of a field stand for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Meaning {
    Numbers,
    /// Each number is a place in this list.
    Classes(Arc<[String]>),
    /// Each sequence of bytes is UTF-8.
    Text,
    /// Each sequence of bytes is a file, such as an encoded image.
    Bytes,
}

/// What fills up the shorter sequences of a batch. It prints as text that parses to the same value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Padding {
    /// Of an `f64`, so that a NaN equals itself.
    bits: u64,
}

impl Padding {
    pub(crate) const ZERO: Self = Self { bits: 0 };

    pub(crate) fn new(value: f64) -> Self {
        Self { bits: value.to_bits() }
    }

    pub(crate) fn parse(text: &str) -> Result<Self> {
        let value = text.parse();
        value
            .map(Self::new)
            .map_err(|_| error!(Corrupt, "found the padding {text:?}, expected a number"))
    }

    pub(crate) fn value(self) -> f64 {
        f64::from_bits(self.bits)
    }

    /// The text that a file stores, unless this is the default.
    pub(crate) fn stored(self) -> Option<String> {
        (self != Self::ZERO).then(|| self.to_string())
    }
}

impl Display for Padding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.value())
    }
}

/// What a field was in a nested column, so that it can be saved nested again. It is no part of
/// whether two fields are equal.
#[derive(Clone, Debug, Default)]
pub(crate) struct Nesting {
    /// Whether the field is the whole column, as JSON text. Otherwise it is one leaf.
    pub(crate) is_json: bool,
    pub(crate) column: Option<Arc<NestedColumn>>,
}

#[derive(Debug)]
pub(crate) struct NestedColumn {
    pub(crate) name: String,
    /// The leaves that are no fields only because their inner lists differ in length.
    pub(crate) ragged_leaves: Vec<String>,
    /// The column's type, as the format that read it or a pass over its values describes it.
    #[cfg_attr(
        not(feature = "parquet"),
        expect(dead_code, reason = "only Arrow is nested by types")
    )]
    pub(crate) description: Box<dyn std::any::Any + Send + Sync>,
}

impl PartialEq for Nesting {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Nesting {}

impl std::hash::Hash for Nesting {
    fn hash<H: std::hash::Hasher>(&self, _: &mut H) {}
}

/// One named part of every sample, or one array of a file. It prints as `images: u8[28, 28]`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    pub(crate) name: String,
    pub(crate) dtype: DType,
    pub(crate) shape: Vec<usize>,
    pub(crate) form: Form,
    pub(crate) meaning: Meaning,
    /// Of a sequence on its way to or from a file. A plan keeps it in the field's recipe instead.
    pub(crate) padding: Padding,
    pub(crate) nesting: Nesting,
}

impl Field {
    /// A field whose samples all have this shape; `[]` is one value per sample.
    pub fn new(name: impl Into<String>, dtype: DType, shape: impl AsRef<[usize]>) -> Self {
        let name = name.into();
        let shape = shape.as_ref().to_vec();
        Self {
            name,
            dtype,
            shape,
            form: Form::Plain,
            meaning: Meaning::Numbers,
            padding: Padding::ZERO,
            nesting: Nesting::default(),
        }
    }

    /// A field whose samples are any number of items, each of this shape.
    pub fn sequence(name: impl Into<String>, dtype: DType, step: impl AsRef<[usize]>) -> Self {
        Self { form: Form::Sequence, ..Self::new(name, dtype, step) }
    }

    /// A field with a text for each sample: a sequence of `u8` that is UTF-8.
    pub fn text(name: impl Into<String>) -> Self {
        Self { meaning: Meaning::Text, ..Self::sequence(name, DType::U8, []) }
    }

    /// A field with any number of bytes for each sample, such as an encoded image.
    pub fn bytes(name: impl Into<String>) -> Self {
        Self { meaning: Meaning::Bytes, ..Self::sequence(name, DType::U8, []) }
    }

    /// This field of integers, with a name for each of `0..classes.len()`.
    #[must_use]
    pub fn with_classes(self, classes: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let classes = classes.into_iter().map(|name| name.as_ref().to_owned()).collect();
        Self { meaning: Meaning::Classes(classes), ..self }
    }

    /// The name that other methods know the field by.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The field's own type, which can be viewed or taken without a conversion.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// In a dataset, the shape of one sample, or of one item of a sequence.
    /// [`Tensors`](crate::Tensors) put the number of samples in front of that.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// Whether samples differ in length, and are [padded](crate::Dataset::pad) to make a batch.
    pub fn is_sequence(&self) -> bool {
        self.form != Form::Plain
    }

    /// Whether [`Batch::sparse`](crate::Batch::sparse) can give the field as compressed rows.
    pub fn is_sparse(&self) -> bool {
        self.form == Form::Sparse
    }

    /// Whether [`Batch::texts`](crate::Batch::texts) can give the field.
    pub fn is_text(&self) -> bool {
        self.meaning == Meaning::Text
    }

    /// Whether the field is a nested column as text, for [`Batch::json`](crate::Batch::json).
    pub fn is_json(&self) -> bool {
        self.is_text() && self.nesting.is_json
    }

    /// Whether each sample is a run of bytes that is not text, for [`Batch::bytes`](crate::Batch::bytes).
    pub fn is_bytes(&self) -> bool {
        self.meaning == Meaning::Bytes
    }

    /// The names behind an integer label: class `i` is `classes()[i]`.
    pub fn classes(&self) -> Option<&[String]> {
        if let Meaning::Classes(classes) = &self.meaning { Some(classes) } else { None }
    }

    /// Checks that an array of `dtype` would not pass off a text's or a file's bytes as numbers.
    #[inline]
    pub(crate) fn check_numbers(&self, dtype: DType) -> Result<()> {
        let name = &self.name;
        match self.meaning {
            Meaning::Text if dtype != DType::U8 => {
                Err(error!(Mismatch, "field {name:?} is text, so it makes no array of {dtype}")
                    .hint("`texts` gives the text, and `categorize` numbers it"))
            }
            Meaning::Bytes => Err(error!(Mismatch, "field {name:?} is bytes that are not decoded")
                .hint("for images add `decode(name, Image::rgb().resize_exact(height, width))`, with the `image` feature; `bytes` gives them as they are")),
            _ => Ok(()),
        }
    }

    /// Whether `f32` holds every value of the field exactly.
    pub(crate) fn fits_f32(&self) -> bool {
        self.dtype.size() <= 2
            || self.dtype == DType::F32
            || self.classes().is_some_and(|classes| classes.len() <= 1 << 24)
    }

    /// The number of elements in the shape, which has passed [`check_shape`].
    pub(crate) fn width(&self) -> usize {
        self.shape.iter().product()
    }

    /// The length of `axis`, and the consecutive elements that share an index along it.
    pub(crate) fn channels(&self, axis: usize) -> Result<(usize, usize)> {
        let shape = &self.shape;
        let rank = self.shape.len();
        ensure!(
            axis < rank,
            Invalid,
            "axis {axis} is out of range; a sample of shape {shape:?} has 0..{rank}"
        );
        Ok((shape[axis], shape[axis + 1..].iter().product()))
    }

    /// The field of one sample, and the number of samples, of an array. A scalar has neither.
    pub(crate) fn of_samples(&self) -> Option<(usize, Self)> {
        let (&len, shape) = self.shape.split_first()?;
        Some((len, Self { shape: shape.to_vec(), ..self.clone() }))
    }

    /// The array that `len` samples of this field make.
    pub(crate) fn times(&self, len: usize) -> Self {
        Self { shape: [&[len], &self.shape[..]].concat(), ..self.clone() }
    }
}

impl Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_text() || self.is_bytes() {
            write!(f, "{}: {}", self.name, if self.is_text() { "text" } else { "bytes" })?;
            // Only an array of `Tensors` has a shape, which counts its samples.
            return if self.shape.is_empty() { Ok(()) } else { write!(f, "{:?}", self.shape) };
        }
        let form = match self.form {
            Form::Plain => "",
            Form::Sequence => "sequence of ",
            Form::Sparse => "sparse sequence of ",
        };
        write!(f, "{}: {form}{}{:?}", self.name, self.dtype, self.shape)
    }
}

/// Checks that an array of this shape can exist, and counts its elements.
///
/// Axes of 0 count as 1 here, so that any part of an accepted shape, in elements of any type,
/// can be multiplied out without overflow.
pub(crate) fn check_shape(shape: &[usize]) -> Result<usize> {
    let rank = shape.len();
    ensure!(
        rank <= MAX_RANK,
        Unsupported,
        "a shape of {rank} axes is past the limit of {MAX_RANK}"
    );
    let bytes = shape.iter().try_fold(8_usize, |bytes, &axis| bytes.checked_mul(axis.max(1)));
    let fits = bytes.is_some_and(|bytes| isize::try_from(bytes).is_ok());
    ensure!(fits, TooLarge, "shape {shape:?} has more elements than can be addressed");
    Ok(shape.iter().product())
}

/// Whether a field of this name holds the labels.
pub(crate) fn is_label(name: &str) -> bool {
    ["y", "label", "labels", "target", "targets"].iter().any(|it| it.eq_ignore_ascii_case(name))
}

/// Whether a word of a name is one of the `known` ones, in the singular or the plural.
#[cfg(any(feature = "cli", feature = "image"))]
pub(crate) fn has_word(name: &str, known: &[&str]) -> bool {
    name.split(|it: char| !it.is_alphabetic()).any(|word| {
        let singular = word.strip_suffix(['s', 'S']).unwrap_or(word);
        known.iter().any(|it| it.eq_ignore_ascii_case(word) || it.eq_ignore_ascii_case(singular))
    })
}

/// The words in the name of a field that has a class for each pixel of another, and in that of
/// one that has a measure.
#[cfg(any(feature = "cli", feature = "image"))]
pub(crate) const MASK_WORDS: [&[&str]; 2] = [
    &["ann", "annotation", "gt", "label", "mask", "seg", "segmentation", "trimap"],
    &["alpha", "depth", "matte"],
];

/// Checks that no name is given twice.
pub(crate) fn check_distinct<'a>(names: impl IntoIterator<Item = &'a str>) -> Result<()> {
    let mut seen = std::collections::HashSet::new();
    for name in names {
        ensure!(seen.insert(name), Field, "the name {name:?} is there twice; names must differ");
    }
    Ok(())
}
