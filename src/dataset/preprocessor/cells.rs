//! The cells of a column by their values. `1.0`, `NA` and `True` are text among words and no text
//! by themselves, and must mean the same in both places.

use std::borrow::Cow;

use crate::dataset::statistics::mark_gaps;
use crate::element::{ConvertError, Samples, Values, convert};
use crate::error::error;
use crate::field::{DType, Field};
use crate::format::text::{CellValue, cell_value};
use crate::view::each_text;

/// The category of a missing value, however it is spelled.
pub(super) const GAP: &str = "NA";

/// Every value, with NaN for a missing value. None is infinite.
pub(super) fn numbers(field: &Field, samples: &mut Samples) -> Result<Vec<f64>, ConvertError> {
    let numbers = if field.is_text() || field.classes().is_some() {
        parsed(field, samples)?
    } else {
        floats(samples)?
    };
    match numbers.iter().position(|number| number.is_infinite()) {
        None => Ok(numbers),
        Some(position) => {
            let why = format!(
                "{} cannot be standardised; make it a missing value, or a finite number",
                numbers[position]
            );
            Err(ConvertError::Value { position, len: numbers.len(), why })
        }
    }
}

fn floats(samples: &mut Samples) -> Result<Vec<f64>, ConvertError> {
    if samples.values.dtype() != DType::F64 {
        samples.values = convert(&samples.values, DType::F64)?;
    }
    mark_gaps(samples);
    let Values::F64(floats) = &mut samples.values else { unreachable!("asked for f64") };
    Ok(std::mem::take(floats))
}

fn parsed(field: &Field, samples: &mut Samples) -> Result<Vec<f64>, ConvertError> {
    let mut numbers = Vec::new();
    each_text(field, samples, |sample, text| {
        let text = text.unwrap_or_default().trim();
        let number = match cell_value(text) {
            CellValue::Missing => Some(f64::NAN),
            CellValue::Bool(truth) => Some(u8::from(truth).into()),
            CellValue::Integer(integer) => Some(integer as f64),
            CellValue::Float(float) => Some(float),
            CellValue::Code | CellValue::Word => text.parse().ok(),
        };
        numbers.push(number.ok_or_else(|| {
            let word = String::from_iter(text.chars().take(60));
            ConvertError::Sample { sample, error: error!(Conversion, "found {word:?} in a column that was numbers in training; correct it, or leave the cell empty") }
        })?);
        Ok(())
    })?;
    Ok(numbers)
}

/// Hands `each` every sample's place, and its category.
pub(super) fn categories(
    field: &Field,
    samples: &mut Samples,
    mut each: impl FnMut(usize, &str),
) -> Result<(), ConvertError> {
    if field.dtype.is_float() {
        floats(samples)?
            .into_iter()
            .enumerate()
            .for_each(|(sample, float)| each(sample, &of_float(float)));
        return Ok(());
    }
    let is_digits = !field.is_text() && field.classes().is_none();
    each_text(field, samples, |sample, text| {
        match text {
            Some(digits) if is_digits => each(sample, digits),
            text => each(sample, &category(text.unwrap_or_default().trim())),
        }
        Ok(())
    })
}

fn category(text: &str) -> Cow<'_, str> {
    match cell_value(text) {
        CellValue::Code | CellValue::Word => text.into(),
        CellValue::Missing => GAP.into(),
        CellValue::Bool(truth) => truth.to_string().into(),
        CellValue::Integer(integer) => integer.to_string().into(),
        CellValue::Float(float) => of_float(float),
    }
}

fn of_float(float: f64) -> Cow<'static, str> {
    // Adding zero makes -0.0 into 0.0. A whole float prints as its integer does.
    if float.is_nan() { GAP.into() } else { (float + 0.0).to_string().into() }
}
