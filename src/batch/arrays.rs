//! A batch's fields as arrays.
//!
//! Only the last wrapping is generic, so the work is compiled, and optimised, with this crate.

use ndarray::{Array, ArrayView, ArrayViewMut, Dimension, IxDyn};

use super::batch::Batch;
use super::slot::Slot;
use crate::element::{
    Element, Samples, Values, convert, dimension, into_array, shape_for, too_large,
};
use crate::error::{At, Result, error};
use crate::field::{DType, Field, check_shape};
use crate::view::pair;

/// The type and the rank that an array is asked for in.
type ArrayType = (DType, Option<usize>);

impl Batch {
    /// Takes the only two fields, as input and label. If either fails, neither is taken.
    ///
    /// Something must say which is the label: a name such as `labels`, `y` or `target`, or an
    /// order given by you, a layout or a constructor. A file's own order does not count.
    pub fn take_pair<X: Element, DX: Dimension, Y: Element, DY: Dimension>(
        &mut self,
    ) -> Result<(Array<X, DX>, Array<Y, DY>)> {
        let [(x, x_shape), (y, y_shape)] =
            self.take_two([(X::DTYPE, DX::NDIM), (Y::DTYPE, DY::NDIM)])?;
        Ok((into_array(x, &x_shape)?, into_array(y, &y_shape)?))
    }

    /// Takes a field out of the batch, without a copy where it has that type already.
    ///
    /// The array is in standard layout at offset 0, so its `Vec` can go into another library as it is.
    pub fn take<T: Element, D: Dimension>(&mut self, name: &str) -> Result<Array<T, D>> {
        let (values, shape) = self.take_one(name, (T::DTYPE, D::NDIM))?;
        into_array(values, &shape)
    }

    /// Borrows a field, in its own type only.
    pub fn view<T: Element, D: Dimension>(&self, name: &str) -> Result<ArrayView<'_, T, D>> {
        let (at, shape) = self.viewable(name, (T::DTYPE, D::NDIM))?;
        let values = T::slice(self.values(at)?).expect("the field's own type");
        ArrayView::from_shape(dimension::<D>(&shape), values).map_err(|_| too_large(&shape))
    }

    /// Borrows a field to change it, in its own type only. The dataset is not changed.
    pub fn view_mut<T: Element, D: Dimension>(
        &mut self,
        name: &str,
    ) -> Result<ArrayViewMut<'_, T, D>> {
        let (at, shape) = self.viewable(name, (T::DTYPE, D::NDIM))?;
        let values = T::slice_mut(self.slots[at].array_mut()).expect("the field's own type");
        ArrayViewMut::from_shape(dimension::<D>(&shape), values).map_err(|_| too_large(&shape))
    }

    /// Adds a field with a row for each sample, or replaces the one of that name in its place.
    ///
    /// What replaces a sequence field keeps its [`lengths`](Self::lengths) and [`mask`](Self::mask)
    /// only if it is padded in the same places: it has as many items, and one value fills all that
    /// were padding. Otherwise asking for them is an error.
    pub fn insert<T: Element, D: Dimension>(
        &mut self,
        name: &str,
        array: Array<T, D>,
    ) -> Result<()> {
        self.insert_values(Field::new(name, T::DTYPE, array.shape()), Values::from_array(array))
    }

    /// The array in the field's own type.
    pub(super) fn values(&self, at: usize) -> Result<&Values> {
        let slot = &self.slots[at];
        if let Some(values) = slot.array() {
            return Ok(values);
        }
        let field = &self.fields()[at];
        let (array, values) = match slot {
            Slot::Stored { own, .. } => (own, self.gather_as(at, field.dtype)),
            Slot::Ragged { samples, padded } => (padded, self.pad(at, samples)),
            _ => unreachable!("the field is present, and no array yet"),
        };
        let values = values.at(self.path(at))?;
        Ok(array.get_or_init(|| values))
    }

    fn pad(&self, at: usize, samples: &Samples) -> Result<Values> {
        let field = &self.fields()[at];
        let plan = self.context.plan();
        samples.check_present(&field.name, |at| self.indices()[at], self.len())?;
        let padded = samples.clone().pad(field.width(), plan.padding(at), plan.zero_limit());
        padded.map_err(|error| error.within(format_args!("field {:?}", field.name)))
    }

    #[inline]
    fn gather_as(&self, at: usize, dtype: DType) -> Result<Values> {
        self.context.assembler.gather_on_demand(&self.picks, at, dtype)
    }

    #[inline]
    fn shape(&self, at: usize, (dtype, rank): ArrayType) -> Result<IxDyn> {
        let field = &self.fields()[at];
        field.check_numbers(dtype)?;
        shape_for(field, self.len(), self.slots[at].lengths().filter(|_| field.is_sequence()), rank)
    }

    /// Does all of taking an array that can fail, and changes nothing. It gives no values where the
    /// slot's own can be moved.
    fn prepare(&self, at: usize, wanted: ArrayType) -> Result<(Option<Values>, IxDyn)> {
        let slot = &self.slots[at];
        let field = &self.fields()[at];
        let dtype = wanted.0;
        let prepare = || {
            let shape = self.shape(at, wanted)?;
            let converted = match slot {
                Slot::Stored { expected: Some(values), .. } if values.dtype() == dtype => None,
                Slot::Stored { own, .. } if own.get().is_none() => Some(self.gather_as(at, dtype)?),
                _ if dtype == field.dtype => self.values(at).map(|_| None)?,
                _ => Some(convert(self.values(at)?, dtype).map_err(|failure| {
                    failure.explain(&field.name, |place, len| {
                        self.indices()[place / (len / self.len())]
                    })
                })?),
            };
            Ok((converted, shape))
        };
        prepare().map_err(|error: crate::Error| error.at(self.path(at)))
    }

    fn take_one(&mut self, name: &str, wanted: ArrayType) -> Result<(Values, IxDyn)> {
        let at = self.present(name)?;
        let (converted, shape) = self.prepare(at, wanted)?;
        Ok((self.slots[at].take(converted, wanted.0), shape))
    }

    fn take_two(&mut self, [x, y]: [ArrayType; 2]) -> Result<[(Values, IxDyn); 2]> {
        let fields = self.remaining().map(|(at, field)| (at, field.name()));
        let chosen = pair(fields, self.context.plan().ordered);
        let [input, label] = chosen.map_err(|error| error.at(self.path(0)))?;
        let first = self.prepare(input, x)?;
        let second = self.prepare(label, y)?;
        Ok([
            (self.slots[input].take(first.0, x.0), first.1),
            (self.slots[label].take(second.0, y.0), second.1),
        ])
    }

    /// Makes the field's array, and tells its place and its shape.
    fn viewable(&self, name: &str, wanted: ArrayType) -> Result<(usize, IxDyn)> {
        let at = self.present(name)?;
        let own = self.fields()[at].dtype;
        let dtype = wanted.0;
        if own != dtype {
            let error =
                error!(Mismatch, "field {name:?} is {own}, so it cannot be viewed as {dtype}");
            return Err(error
                .hint("`take` converts, and `Dataset::cast` changes its type")
                .at(self.path(at)));
        }
        let shape = self.shape(at, wanted).at(self.path(at))?;
        self.values(at).map(|_| (at, shape))
    }

    fn insert_values(&mut self, array: Field, values: Values) -> Result<()> {
        let len = self.len();
        let Field { name, shape, .. } = &array;
        check_shape(shape)?;
        let (_, field) = array.of_samples().filter(|(rows, _)| *rows == len).ok_or_else(|| {
            error!(
                Mismatch,
                "field {name:?} has shape {shape:?}, expected a row for each of {len} samples"
            )
        })?;
        let at = self.position(name).ok();
        let sequence = at.filter(|&at| self.is_padded_alike(at, shape, &values));
        let lengths = sequence.and_then(|at| self.slots[at].lengths()).map(Box::from);
        let slot = Slot::Array { values, lengths, is_inserted: true };
        let mut fields = self.fields.take().map_or_else(|| self.fields().to_vec(), Vec::from);
        match at {
            Some(at) => (fields[at], self.slots[at]) = (field, slot),
            None => {
                fields.push(field);
                self.slots.push(slot);
            }
        }
        self.fields = Some(fields.into());
        Ok(())
    }

    /// Whether an array of this `shape` is padded where the sequence field `at` is.
    fn is_padded_alike(&self, at: usize, shape: &[usize], values: &Values) -> bool {
        let Some(lengths) = self.slots[at].lengths() else { return false };
        let longest = lengths.iter().copied().max().unwrap_or(0);
        if shape.get(1) != Some(&longest) {
            return false;
        }
        let bytes = values.bytes();
        if bytes.is_empty() {
            return true;
        }
        let step_bytes = bytes.len() / lengths.len() / longest;
        let rows = || bytes.chunks(longest * step_bytes).zip(lengths);
        let ends = || rows().flat_map(|(row, &len)| row.chunks(step_bytes).skip(len));
        let starts = || rows().flat_map(|(row, &len)| row.chunks(step_bytes).take(longest - len));

        // Rows that are padded on the left may well end alike, as with an end token.
        let old = Values::F64(vec![self.context.plan().padding(at)]);
        if let Ok(old) = convert(&old, values.dtype()) {
            let is_old = |step: &[u8]| step.chunks(old.bytes().len()).all(|it| it == old.bytes());
            if starts().all(is_old) {
                return ends().all(is_old);
            }
        }
        let first = ends().next();
        ends().all(|step| Some(step) == first)
    }
}
