//! One sample, as a map reads it.

use std::cell::{Cell, OnceCell};
use std::fmt;
use std::ops::Range;

use ndarray::{Array, Dimension, IxDyn};

use crate::element::{Element, Samples, Values, convert, into_array, with_values};
use crate::error::{Error, Result, ensure, error, list};
use crate::field::{DType, Field};
use crate::format::text::json_value;
use crate::view::is_nan;

/// One input of a stage, for all the samples at hand.
pub(crate) struct InputField<'a> {
    field: &'a Field,
    samples: Samples,
    /// The values in a sample, or in one item of a sequence.
    width: usize,
    /// Where each sample of a sequence starts among the values, and where the last one ends.
    starts: Vec<usize>,
    /// All the values in the first other type that was asked for, unless one does not fit it.
    converted: OnceCell<Option<Values>>,
}

impl<'a> InputField<'a> {
    /// The `samples` are dense.
    pub(crate) fn new(field: &'a Field, samples: Samples) -> Self {
        let width = field.width();
        let mut starts = Vec::new();
        if let Some(lengths) = &samples.lengths {
            starts.push(0);
            lengths.iter().for_each(|steps| starts.push(starts[starts.len() - 1] + steps * width));
        }
        Self { field, samples, width, starts, converted: OnceCell::new() }
    }

    #[inline]
    fn span(&self, place: usize) -> Range<usize> {
        match self.starts.get(place..place + 2) {
            Some(ends) => ends[0]..ends[1],
            None => place * self.width..(place + 1) * self.width,
        }
    }

    #[inline]
    fn has_null(&self, place: usize) -> bool {
        let marks = || self.samples.missing_values().get(self.span(place));
        self.samples.nulls.is_some()
            && (self.samples.is_absent(place) || marks().is_some_and(|it| it.contains(&true)))
    }

    /// Checks that the sample can be given as numbers of `dtype`.
    #[inline]
    fn check(&self, place: usize, dtype: DType) -> Result<()> {
        if self.has_null(place) {
            let name = &self.field.name;
            return Err(error!(Missing, "field {name:?}: a value is missing")
                .hint("ask `is_missing` first, or put `fill` or `drop_missing` before the map"));
        }
        self.field.check_numbers(dtype)
    }

    /// A copy of one sample's values, as `dtype`.
    fn copy(&self, place: usize, dtype: DType) -> Result<Values> {
        let span = self.span(place);
        let own = with_values!(&self.samples.values, all => Values::of(all[span].to_vec()));
        if own.dtype() == dtype {
            return Ok(own);
        }
        convert(&own, dtype).map_err(|failure| failure.within_sample(&self.field.name))
    }
}

/// The fields of one sample that a [`map`](crate::Dataset::map) has named as its inputs.
///
/// Numbers come in any type, converting as [`Element`] says.
pub struct Sample<'a> {
    inputs: &'a [InputField<'a>],
    place: usize,
    /// An error of a method that has no way to return it. It fails the sample afterwards.
    deferred: Cell<Option<Error>>,
}

impl<'a> Sample<'a> {
    #[inline]
    pub(in crate::view) fn new(inputs: &'a [InputField<'a>], place: usize) -> Self {
        Self { inputs, place, deferred: Cell::new(None) }
    }

    /// The value of a field that has one for each sample. A missing one is an error.
    #[inline]
    pub fn value<T: Element>(&self, name: &str) -> Result<T> {
        let (values, position) = self.locate_value(name, T::DTYPE)?;
        match values.and_then(T::slice) {
            Some(values) => Ok(values[position]),
            None => {
                let own = self.input(name)?.copy(self.place, T::DTYPE)?;
                Ok(T::slice(&own).expect("the type asked for")[0])
            }
        }
    }

    /// A copy of a field's values, in the shape of one sample: `[steps, ..shape]` for a sequence.
    /// `Ix1` flattens them, and `Ix2` flattens each item of a sequence.
    pub fn array<T: Element, D: Dimension>(&self, name: &str) -> Result<Array<T, D>> {
        let (values, shape) = self.values(name, T::DTYPE, D::NDIM)?;
        into_array(values, &shape)
    }

    /// The text of a text field. A missing one is empty.
    pub fn text(&self, name: &str) -> Result<&'a str> {
        str::from_utf8(self.bytes(name)?).map_err(|cause| {
            error!(Conversion, "field {name:?}: found no UTF-8 text ({cause})")
                .hint("`bytes` gives it as it is")
        })
    }

    /// The bytes of a bytes or text field. Missing ones are empty.
    pub fn bytes(&self, name: &str) -> Result<&'a [u8]> {
        let input = self.input(name)?;
        let field = input.field;
        if !(field.is_sequence() && field.dtype == DType::U8 && field.shape.is_empty()) {
            return Err(error!(Mismatch, "found {field}, expected text or bytes")
                .hint("`value` and `array` give numbers"));
        }
        Ok(&input.samples.values.bytes()[input.span(self.place)])
    }

    /// A text field, parsed as JSON. A missing one is `null`.
    pub fn json(&self, name: &str) -> Result<serde_json::Value> {
        let bytes = self.bytes(name)?;
        if self.input(name)?.has_null(self.place) {
            return Ok(serde_json::Value::Null);
        }
        json_value(bytes).map_err(|cause| {
            error!(Conversion, "field {name:?}: found no JSON ({})", cause.message())
        })
    }

    /// Whether the field is missing from this sample, or has a missing value or a NaN.
    pub fn is_missing(&self, name: &str) -> bool {
        let input = match self.input(name) {
            Ok(input) => input,
            Err(error) => {
                self.deferred.set(Some(error));
                return true;
            }
        };
        input.has_null(self.place)
            || input.field.dtype.is_float()
                && with_values!(&input.samples.values, all => all[input.span(self.place)].iter().any(is_nan))
    }

    /// The bytes of each item of the sequence at this position among the inputs.
    #[cfg(feature = "image")]
    pub(crate) fn steps(&self, at: usize) -> Result<std::slice::ChunksExact<'a, u8>> {
        let input = &self.inputs[at];
        Ok(self.stored(at)?.chunks_exact((input.width * input.field.dtype.size()).max(1)))
    }

    /// The stored bytes of the input at this position, which must be there.
    #[inline]
    pub(crate) fn stored(&self, at: usize) -> Result<&'a [u8]> {
        let input = &self.inputs[at];
        if input.has_null(self.place) {
            return Err(error!(Missing, "a value is missing")
                .hint("give it one with `fill`, or leave such samples out with `drop_missing`"));
        }
        let span = input.span(self.place);
        let size = input.field.dtype.size();
        Ok(&input.samples.values.bytes()[span.start * size..span.end * size])
    }

    #[inline]
    pub(super) fn finish(self) -> Result<()> {
        self.deferred.into_inner().map_or(Ok(()), Err)
    }

    #[inline]
    fn input(&self, name: &str) -> Result<&'a InputField<'a>> {
        self.inputs.iter().find(|input| input.field.name == name).ok_or_else(|| {
            let names = list(self.inputs.iter().map(|input| format!("{:?}", input.field.name)));
            error!(Field, "{name:?} is none of the map's inputs, which are {names}; add it to them")
        })
    }

    /// The values of all the samples as `dtype`, if they are at hand, and where this one's is.
    fn locate_value(&self, name: &str, dtype: DType) -> Result<(Option<&'a Values>, usize)> {
        let input = self.input(name)?;
        input.check(self.place, dtype)?;
        let span = input.span(self.place);
        if span.len() != 1 {
            return Err(error!(Mismatch, "found {}, expected one value", input.field)
                .hint("`array` gives them all"));
        }
        let own = &input.samples.values;
        if own.dtype() == dtype {
            return Ok((Some(own), span.start));
        }
        Ok((input.converted.get_or_init(|| convert(own, dtype).ok()).as_ref(), span.start))
    }

    fn values(&self, name: &str, dtype: DType, rank: Option<usize>) -> Result<(Values, IxDyn)> {
        let input = self.input(name)?;
        input.check(self.place, dtype)?;
        let steps = input.samples.lengths.as_ref().map(|lengths| lengths[self.place]);
        let mut shape = Vec::from_iter(steps.iter().chain(&input.field.shape).copied());
        match (rank, steps) {
            (Some(1), _) => shape = vec![input.span(self.place).len()],
            (Some(2), Some(steps)) => shape = vec![steps, input.width],
            (Some(rank), _) => ensure!(
                rank == shape.len(),
                Mismatch,
                "field {name:?} has the shape {shape:?}, which makes no array of {rank} axes"
            ),
            (None, _) => {}
        }
        Ok((input.copy(self.place, dtype)?, IxDyn(&shape)))
    }
}

impl fmt::Debug for Sample<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fields = Vec::from_iter(self.inputs.iter().map(|input| input.field.to_string()));
        f.debug_struct("Sample").field("fields", &fields).finish()
    }
}
