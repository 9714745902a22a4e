//! One thing done to a field's values.
//!
//! An op sees a flat run of values and repeats with some period, so it does not care where one
//! sample ends. That is what lets `reshape`, `windows` and `unbatch` leave it as it is. The few
//! that see samples have no [`FieldOp::output_width`].

use std::iter::{repeat_n, zip};
use std::ops::Range;
use std::sync::Arc;

use super::fill::{blank, fill};
use super::lookup::Lookup;
use crate::element::{
    Affine, ConvertError, Encoding, NullMask, Samples, Values, convert, gather, reserve,
    with_values, zeros,
};
use crate::error::Result;
use crate::field::DType;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum FieldOp {
    Cast(DType),
    /// Converts 64-bit integers to `f64`, and fails where that would round.
    ToExactF64,
    /// Converts to `f32` on the way.
    Normalize(Affine),
    /// Normalizes in `f64`, where the mean would swamp the deviation in `f32`.
    Standardize(Standard),
    /// The bits of an `f64`, so that a NaN equals itself.
    Fill(u64),
    Categorize(Arc<Lookup>),
    Encode(Encoder),
    /// Keeps the first steps of each sequence; of a `text`, whole characters.
    Truncate {
        longest: usize,
        text: bool,
    },
    OneHot {
        classes: usize,
    },
    Reorder(Reorder),
    /// Fills in the zeros of sparse steps of this width.
    Densify {
        width: usize,
    },
}

/// Makes plain samples of another type and shape from those of one field.
pub(crate) trait Encode: Send + Sync {
    fn encode(&self, samples: &mut Samples) -> Result<Samples, ConvertError>;
}

/// It equals only its own clones.
#[derive(Clone)]
pub(crate) struct Encoder(pub(crate) Arc<dyn Encode>);

impl PartialEq for Encoder {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl std::fmt::Debug for Encoder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Encoder")
    }
}

/// From every `period` values, those of a strided view: a transposition, or one column.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Reorder {
    pub(super) period: usize,
    pub(super) start: usize,
    /// The length and stride of each axis of the view.
    pub(super) axes: Vec<(usize, usize)>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Standard {
    /// Each one's mean and deviation.
    pub(super) channels: Vec<(f64, f64)>,
    /// The consecutive values that are of one channel.
    pub(super) run: usize,
}

impl FieldOp {
    /// The number of values that `width` values become, if they are a whole number of periods.
    pub(super) fn output_width(&self, width: usize) -> Option<usize> {
        let (period, output) = match self {
            Self::Categorize(_) | Self::Encode(_) | Self::Truncate { .. } => return None,
            Self::Cast(_) | Self::ToExactF64 | Self::Fill(_) | Self::Densify { .. } => (1, 1),
            Self::Standardize(Standard { channels, run }) => {
                let period = (channels.len() * run).max(1);
                (period, period)
            }
            Self::Normalize(affine) => (affine.period(), affine.period()),
            Self::OneHot { classes } => (1, *classes),
            Self::Reorder(reorder) => (reorder.period.max(1), reorder.output_width()),
        };
        width.is_multiple_of(period).then(|| width / period * output)
    }

    pub(super) fn apply(&self, samples: &mut Samples, limit: u64) -> Result<(), ConvertError> {
        if matches!(self, Self::Cast(_) | Self::ToExactF64 | Self::OneHot { .. }) {
            blank(samples)?;
        }
        let values = &samples.values;
        samples.values = match self {
            Self::Densify { width } => return Ok(samples.densify(*width, limit)?),
            Self::Fill(bits) => return fill(samples, f64::from_bits(*bits)),
            Self::Categorize(lookup) => return lookup.apply(samples),
            Self::Encode(encoder) => return encoder.0.encode(samples).map(|made| *samples = made),
            Self::Truncate { longest, text } => return Ok(truncate(samples, *longest, *text)?),
            Self::Standardize(standard) => standard.apply(values)?,
            Self::Cast(dtype) => convert(values, *dtype)?,
            Self::ToExactF64 => to_exact_f64(values)?,
            Self::Normalize(affine) => {
                let mut out = Values::new(DType::F32);
                gather(
                    Encoding::native(values.dtype()),
                    &[values.bytes()],
                    Some(affine),
                    &mut out,
                )?;
                out
            }
            Self::OneHot { classes } => one_hot(values, *classes)?,
            Self::Reorder(reorder) => {
                with_values!(values, values => Values::of(reorder.apply(values)?))
            }
        };
        if let Some(missing) = samples.nulls.as_mut().map(|nulls| &mut nulls.values) {
            match self {
                Self::OneHot { classes } => {
                    *missing = missing.iter().flat_map(|&it| repeat_n(it, *classes)).collect();
                }
                Self::Reorder(reorder) => *missing = reorder.apply(missing)?,
                _ => {}
            }
            // A column that is chosen may have none of them.
            samples.nulls =
                samples.nulls.take().and_then(|it| NullMask::new(it.values, it.samples));
        }
        Ok(())
    }
}

fn to_exact_f64(values: &Values) -> Result<Values, ConvertError> {
    let Values::F64(floats) = convert(values, DType::F64)? else { unreachable!("asked for f64") };
    let is_rounded = |at: usize| match values {
        Values::I64(integers) => floats[at] as i128 != integers[at].into(),
        Values::U64(integers) => floats[at] as i128 != integers[at].into(),
        _ => false,
    };
    let may_be_rounded = |at: usize| floats[at].abs() >= (1_u64 << 53) as f64;
    // The first pass makes vector instructions, and seldom finds any.
    if (0..floats.len()).fold(false, |any, at| any | may_be_rounded(at))
        && let Some(position) = (0..floats.len()).find(|&at| is_rounded(at))
    {
        let why = format!(
            "{} would be rounded in a stack of f64; leave the field out, or allow that with \
             `cast(name, DType::F64)` first",
            values.show(position)
        );
        return Err(ConvertError::Value { position, len: floats.len(), why });
    }
    Ok(Values::F64(floats))
}

fn one_hot(values: &Values, classes: usize) -> Result<Values, ConvertError> {
    let Values::F64(labels) = convert(values, DType::F64)? else { unreachable!("asked for f64") };
    let mut hot = zeros(labels.len().saturating_mul(classes))?;
    for (position, &label) in labels.iter().enumerate() {
        let class = label as usize;
        if class as f64 != label || class >= classes {
            let label = values.show(position);
            let why = format!("{label} is none of the {classes} classes 0 to {}", classes - 1);
            return Err(ConvertError::Value { position, len: labels.len(), why });
        }
        hot[position * classes + class] = 1.0;
    }
    Ok(Values::F32(hot))
}

fn truncate(samples: &mut Samples, longest: usize, text: bool) -> Result<()> {
    fn kept<T: Copy>(values: &[T], spans: &[Range<usize>]) -> Result<Vec<T>> {
        let mut kept = Vec::new();
        reserve(&mut kept, spans.iter().map(Range::len).sum())?;
        spans.iter().for_each(|span| kept.extend_from_slice(&values[span.clone()]));
        Ok(kept)
    }

    let Some(lengths) = samples.lengths.as_mut().filter(|it| it.iter().any(|&it| it > longest))
    else {
        return Ok(());
    };
    let width = samples.values.len() / lengths.iter().sum::<usize>();
    let mut start = 0;
    let cut = |length: &mut usize| {
        let first = start;
        let mut steps = longest.min(*length);
        // The later bytes of a character are 0b10xxxxxx.
        while text
            && (1..*length).contains(&steps)
            && samples.values.bytes()[first + steps] >> 6 == 2
        {
            steps -= 1;
        }
        start += std::mem::replace(length, steps) * width;
        first..first + steps * width
    };
    let spans = Vec::from_iter(lengths.iter_mut().map(cut));
    samples.values = with_values!(&samples.values, values => Values::of(kept(values, &spans)?));
    if let Some(nulls) = samples.nulls.take() {
        let values =
            if nulls.values.is_empty() { nulls.values } else { kept(&nulls.values, &spans)? };
        samples.nulls = NullMask::new(values, nulls.samples);
    }
    Ok(())
}

impl Standard {
    fn apply(&self, values: &Values) -> Result<Values, ConvertError> {
        let Values::F64(values) = convert(values, DType::F64)? else {
            unreachable!("asked for f64")
        };
        let mut out = Vec::new();
        reserve(&mut out, values.len())?;
        for (run, (mean, deviation)) in
            zip(values.chunks(self.run.max(1)), self.channels.iter().cycle())
        {
            out.extend(run.iter().map(|value| ((value - mean) / deviation) as f32));
        }
        Ok(Values::F32(out))
    }
}

impl Reorder {
    pub(super) fn output_width(&self) -> usize {
        self.axes.iter().map(|(len, _)| len).product()
    }

    fn apply<T: Copy>(&self, values: &[T]) -> Result<Vec<T>> {
        fn walk<T: Copy>(values: &[T], axes: &[(usize, usize)], out: &mut Vec<T>) {
            match *axes {
                [] => out.push(values[0]),
                [(len, 1)] => out.extend_from_slice(&values[..len]),
                [(len, stride)] => out.extend((0..len).map(|at| values[at * stride])),
                [(len, stride), ref inner @ ..] => {
                    (0..len).for_each(|at| walk(&values[at * stride..], inner, out))
                }
            }
        }

        let periods = values.chunks(self.period.max(1));
        let mut out = Vec::new();
        reserve(&mut out, periods.len() * self.output_width())?;
        if periods.len() > 8 && self.axes.last().is_some_and(|&(len, _)| len < 64) {
            // A walk with such short rows is mostly calls, so it is made only once.
            let mut places = Vec::new();
            walk(&Vec::from_iter(self.start..self.period), &self.axes, &mut places);
            let (eights, rest) = places.as_chunks::<8>();
            for values in periods {
                eights.iter().for_each(|eight| out.extend(eight.map(|at| values[at])));
                out.extend(rest.iter().map(|&at| values[at]));
            }
        } else {
            periods.for_each(|values| walk(&values[self.start..], &self.axes, &mut out));
        }
        Ok(out)
    }
}
