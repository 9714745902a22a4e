//! Puts a value in the place of those that are missing.

use std::iter::zip;

use crate::element::{ConvertError, Element, Samples, Values, convert, with_values};
use crate::error::{Result, error};
use crate::field::DType;

/// `value` as the one element of a `dtype`, by the rule of every conversion.
pub(super) fn element(value: f64, dtype: DType) -> Result<Values> {
    convert(&Values::F64(vec![value]), dtype).map_err(|_| {
        error!(Conversion, "the value {value} does not fit in {dtype}")
            .hint("choose one that does, or `cast` the field first")
    })
}

/// Leaves no missing value and no NaN. A sequence that is missing as a whole becomes empty.
pub(super) fn fill(samples: &mut Samples, value: f64) -> Result<(), ConvertError> {
    fn nans<T: Element + PartialOrd>(values: &mut [T], value: &Values) {
        let value = T::slice(value).expect("of the same type")[0];
        if values.iter().fold(false, |any, own| any | is_nan(own)) {
            values.iter_mut().filter(|own| is_nan(*own)).for_each(|own| *own = value);
        }
    }

    let value = element(value, samples.values.dtype())?;
    overwrite(samples, &value);
    if value.dtype().is_float() {
        with_values!(&mut samples.values, values => nans(values, &value));
    }
    samples.nulls = None;
    Ok(())
}

/// Sets missing values to 0 again, so that what an earlier op made of them fails no conversion.
pub(super) fn blank(samples: &mut Samples) -> Result<(), ConvertError> {
    if samples.nulls.is_some() {
        overwrite(samples, &element(0.0, samples.values.dtype())?);
    }
    Ok(())
}

fn overwrite(samples: &mut Samples, value: &Values) {
    fn typed<T: Element>(values: &mut [T], missing: &[bool], value: &Values) {
        let value = T::slice(value).expect("of the same type")[0];
        for (own, &is_missing) in zip(values, missing) {
            *own = std::hint::select_unpredictable(is_missing, value, *own);
        }
    }

    if let Some(nulls) = &samples.nulls {
        with_values!(&mut samples.values, values => typed(values, &nulls.values, value));
    }
}

pub(crate) fn is_nan<T: PartialOrd>(value: &T) -> bool {
    value.partial_cmp(value).is_none()
}
