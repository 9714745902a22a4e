//! Dates as seconds since 1970.

use std::sync::Arc;

use super::lookup::{each_text, whole_numbers};
use super::op::{Encode, Encoder, FieldOp};
use super::plan::Plan;
use crate::element::{ConvertError, NullMask, Samples, Values};
use crate::error::{Result, error};
use crate::field::{DType, Field};
use crate::time::Spelling;

/// Gives the times in a field of texts or whole numbers.
pub(crate) struct TimeReader {
    field: Field,
    spelling: Spelling,
    /// So many seconds are so many of the numbers, if those count time.
    unit: Option<(i128, i128)>,
}

impl TimeReader {
    /// The `unit` is as NumPy names it.
    pub(crate) fn new(field: &Field, spelling: Spelling, unit: Option<&str>) -> Self {
        let units = [
            ("D", 86_400, 1),
            ("s", 1, 1),
            ("ms", 1, 1000),
            ("us", 1, 1_000_000),
            ("ns", 1, 1_000_000_000),
        ];
        let unit = units.into_iter().find(|known| Some(known.0) == unit && !field.is_text());
        Self {
            field: field.clone(),
            spelling,
            unit: unit.map(|(_, seconds, count)| (seconds, count)),
        }
    }

    pub(crate) fn seconds(&self, samples: &mut Samples) -> Result<Vec<Option<i64>>, ConvertError> {
        if let Some((seconds, count)) = self.unit {
            let convert =
                |number: Option<i128>| i64::try_from((number? * seconds).div_euclid(count)).ok();
            return Ok(whole_numbers(samples)?.map(convert).collect());
        }
        let mut times = Vec::new();
        each_text(&self.field, samples, |sample, text| {
            let text = text.unwrap_or_default();
            let explain = |why| ConvertError::Sample {
                sample,
                error: error!(
                    Conversion,
                    "the value {:?} {why}",
                    String::from_iter(text.chars().take(60))
                ),
            };
            times.push(self.spelling.seconds(text).map_err(explain)?);
            Ok(())
        })?;
        Ok(times)
    }
}

impl Encode for TimeReader {
    fn encode(&self, samples: &mut Samples) -> Result<Samples, ConvertError> {
        let times = self.seconds(samples)?;
        let nulls = NullMask::new(times.iter().map(Option::is_none).collect(), Vec::new());
        Ok(Samples {
            nulls,
            ..Values::I64(times.into_iter().map(Option::unwrap_or_default).collect()).into()
        })
    }
}

impl Plan {
    pub(crate) fn parse_time(&self, at: usize, reader: TimeReader) -> Result<Self> {
        let name = self.fields[at].name();
        let plan = self.edit(name, |field| {
            *field = Field::new(name, DType::I64, []);
            Ok(Some(FieldOp::Encode(Encoder(Arc::new(reader)))))
        })?;
        Ok(plan.finished(at, self.fields[at].is_text() || self.has_nulls(at)))
    }
}
