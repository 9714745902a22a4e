//! What one column becomes.

use std::f64::consts::TAU;
use std::sync::Arc;

use super::cells;
use crate::element::{ConvertError, Samples, Values, zeros};
use crate::error::{Result, ensure};
use crate::field::Field;
use crate::time::Spelling;
use crate::view::{Encode, TimeReader};

pub(super) const DAY: f64 = 86_400.0;

/// The name of each cycle of the calendar, its length, and when one began. 1970 began on a
/// Thursday, and a year is the mean one of the Gregorian calendar.
const CYCLES: [(&str, f64, f64); 3] =
    [("year", 365.2425 * DAY, 0.0), ("week", 7.0 * DAY, 4.0 * DAY), ("day", DAY, 0.0)];

#[derive(Debug, PartialEq)]
pub(super) enum ColumnEncoding {
    /// A scale for each value of a sample.
    Numbers(Vec<Scale>),
    OneHot(Categories),
    Codes(Categories),
    Time {
        spelling: Spelling,
        scale: Scale,
        /// Whether any time was not at midnight.
        has_clock: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Scale {
    pub(super) median: f64,
    /// Those of the column with its missing values filled.
    pub(super) mean: f64,
    pub(super) std: f64,
}

#[derive(Debug, PartialEq)]
pub(super) struct Categories {
    pub(super) names: Vec<String>,
    places: foldhash::HashMap<String, usize>,
}

/// An encoding of the field that one dataset has for its column.
pub(super) struct ColumnEncoder {
    field: Field,
    encoding: Arc<ColumnEncoding>,
    unit: Option<String>,
}

impl Scale {
    fn filled(&self, value: f64) -> f64 {
        if value.is_nan() { self.median } else { value }
    }

    /// A column that was constant becomes 0.
    fn apply(&self, value: f64) -> f32 {
        if self.std > 0.0 { ((self.filled(value) - self.mean) / self.std) as f32 } else { 0.0 }
    }
}

impl Categories {
    pub(super) fn new(names: Vec<String>) -> Self {
        Self { places: names.iter().cloned().zip(0..).collect(), names }
    }
}

fn cycles(has_clock: bool) -> &'static [(&'static str, f64, f64)] {
    &CYCLES[..2 + usize::from(has_clock)]
}

impl ColumnEncoding {
    /// The names of the values that a `column` adds to `data`.
    pub(super) fn names(&self, column: &str) -> Vec<String> {
        match self {
            Self::Numbers(scales) if scales.len() == 1 => vec![column.to_owned()],
            Self::Numbers(scales) => (0..scales.len()).map(|at| format!("{column}_{at}")).collect(),
            Self::OneHot(values) => {
                values.names.iter().map(|value| format!("{column}={value}")).collect()
            }
            Self::Codes(_) => Vec::new(),
            Self::Time { has_clock, .. } => {
                let waves = cycles(*has_clock).iter().flat_map(|(cycle, ..)| {
                    ["sin", "cos"].map(|wave| format!("{column}.{cycle}_{wave}"))
                });
                std::iter::once(format!("{column}.time")).chain(waves).collect()
            }
        }
    }
}

impl ColumnEncoder {
    pub(super) fn new(
        field: &Field,
        encoding: Arc<ColumnEncoding>,
        unit: Option<String>,
    ) -> Result<Self> {
        let width = if let ColumnEncoding::Numbers(scales) = &*encoding { scales.len() } else { 1 };
        let fits = (field.is_text() || !field.is_sequence()) && field.width() == width;
        ensure!(
            fits,
            Mismatch,
            "found {field}, but in training that column had {width} value(s) for each sample"
        );
        Ok(Self { field: field.clone(), encoding, unit })
    }
}

/// Each time in seconds, with NaN for a missing value.
pub(super) fn seconds(
    reader: &TimeReader,
    samples: &mut Samples,
) -> Result<Vec<f64>, ConvertError> {
    Ok(reader
        .seconds(samples)?
        .into_iter()
        .map(|time| time.map_or(f64::NAN, |it| it as f64))
        .collect())
}

impl Encode for ColumnEncoder {
    fn encode(&self, samples: &mut Samples) -> Result<Samples, ConvertError> {
        let count = samples.lengths.as_ref().map_or(samples.values.len(), Vec::len);
        let values = match &*self.encoding {
            ColumnEncoding::Numbers(scales) => {
                let numbers = cells::numbers(&self.field, samples)?;
                Values::F32(match &scales[..] {
                    [scale] => numbers.iter().map(|&number| scale.apply(number)).collect(),
                    _ => numbers
                        .iter()
                        .zip(scales.iter().cycle())
                        .map(|(&number, scale)| scale.apply(number))
                        .collect(),
                })
            }
            ColumnEncoding::OneHot(Categories { names, places }) => {
                let mut hot = zeros(count * names.len())?;
                cells::categories(&self.field, samples, |sample, category| {
                    places
                        .get(category)
                        .into_iter()
                        .for_each(|place| hot[sample * names.len() + place] = 1.0);
                })?;
                Values::F32(hot)
            }
            ColumnEncoding::Codes(Categories { places, .. }) => {
                let mut codes = zeros(count)?;
                cells::categories(&self.field, samples, |sample, category| {
                    codes[sample] = places.get(category).map_or(0, |&place| place as i64 + 1);
                })?;
                Values::I64(codes)
            }
            ColumnEncoding::Time { spelling, scale, has_clock } => {
                let reader = TimeReader::new(&self.field, spelling.clone(), self.unit.as_deref());
                let mut features = Vec::new();
                for time in seconds(&reader, samples)? {
                    features.push(scale.apply(time));
                    for (_, length, start) in cycles(*has_clock) {
                        let (sin, cos) = (TAU
                            * ((scale.filled(time) - start) / length).rem_euclid(1.0))
                        .sin_cos();
                        features.extend([sin as f32, cos as f32]);
                    }
                }
                Values::F32(features)
            }
        };
        Ok(values.into())
    }
}
