//! One field of some samples, decoded, and the rules for the shape of the array that it makes.

use std::iter::zip;
use std::ops::AddAssign;

use ndarray::{Array, Dimension, IxDyn};

use super::affine::Affine;
use super::column::Column;
use super::gather::{Misfit, gather};
use super::sparse::{Pattern, SparseRecord};
use super::values::{Element, Values, with_values, zeros};
use crate::error::{Error, Result, ensure, error};
use crate::field::{Field, Form, check_shape};

/// The values of some samples, end to end, with neither padding nor the zeros of sparse steps.
#[derive(Clone)]
pub(crate) struct Samples {
    pub(crate) values: Values,
    /// The steps in each sample of a sequence field.
    pub(crate) lengths: Option<Vec<usize>>,
    pub(crate) pattern: Option<Box<Pattern>>,
}

impl From<Values> for Samples {
    fn from(values: Values) -> Self {
        Self { values, lengths: None, pattern: None }
    }
}

impl Samples {
    /// Fills empty samples from `rows`, in the type that they have.
    pub(crate) fn decode(
        &mut self,
        column: &Column,
        rows: &[&[u8]],
        affine: Option<&Affine>,
    ) -> Result<(), Misfit> {
        if column.form == Form::Plain {
            return gather(column.encoding, rows, affine, &mut self.values);
        }
        self.lengths = Some(rows.iter().map(|row| Column::steps(row)).collect());
        let elements: Vec<&[u8]> = if column.form == Form::Sparse {
            let split = |row| SparseRecord::new(row, column.encoding.size());
            let records: Vec<_> = rows.iter().copied().map(split).collect();
            self.pattern = Some(Box::new(Pattern::new(&records)));
            records.iter().map(|record| record.values).collect()
        } else {
            rows.iter().map(|row| &row[4..]).collect()
        };
        gather(column.encoding, &elements, affine, &mut self.values)
    }

    /// Hands `each` the row of each sample of a sequence `column`, in order: the reverse of
    /// [`Self::decode`]. The values have the column's type.
    pub(crate) fn encode_rows(
        &self,
        column: &Column,
        mut each: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let (mut elements, mut row, mut step) = (Vec::new(), Vec::new(), 0);
        column.encoding.encode(&self.values, &mut elements).expect("sequences have whole types");
        let size = column.encoding.size();
        let count = |count: usize| match i32::try_from(count) {
            Ok(count) => Ok(count.to_le_bytes()),
            Err(_) => Err(error!(Unsupported, "a sequence of {count} is past the limit of 2^31")),
        };
        for &steps in self.lengths.iter().flatten() {
            row.clear();
            row.extend(count(steps)?);
            if let Some(pattern) = &self.pattern {
                let offsets = &pattern.offsets[step..=step + steps];
                let (start, end) = (offsets[0], offsets[steps]);
                row.extend(count(end - start)?);
                row.extend(&elements[start * size..end * size]);
                row.extend(pattern.indices[start..end].iter().flat_map(|it| it.to_le_bytes()));
                row.extend(
                    offsets.windows(2).flat_map(|it| ((it[1] - it[0]) as u32).to_le_bytes()),
                );
            } else {
                row.extend(&elements[step * column.bytes()..][..steps * column.bytes()]);
            }
            step += steps;
            each(&row)?;
        }
        Ok(())
    }

    /// Which of these `count` samples holds the value at `position` of `len`.
    pub(crate) fn sample_of(&self, count: usize, position: usize, len: usize) -> usize {
        let Some(lengths) = &self.lengths else { return position / (len / count) };
        let step = match &self.pattern {
            Some(pattern) => pattern.offsets.partition_point(|&start| start <= position) - 1,
            None => position / (len / lengths.iter().sum::<usize>()),
        };
        let mut end = 0;
        let before = |steps: &&usize| {
            end += **steps;
            end <= step
        };
        lengths.iter().take_while(before).count()
    }

    /// Adds later samples of the same field.
    pub(crate) fn append(&mut self, later: Self) -> Result<()> {
        self.values.append(&later.values)?;
        if let Some(lengths) = later.lengths {
            self.lengths.get_or_insert_default().extend(lengths);
        }
        match (&mut self.pattern, later.pattern) {
            (Some(pattern), Some(later)) => pattern.append(&later),
            (pattern, later) => *pattern = later,
        }
        Ok(())
    }

    /// Fills in the zeros of sparse steps of `width` elements, using at most `limit` bytes.
    /// Values at one index add up.
    pub(crate) fn densify(&mut self, width: usize, limit: u64) -> Result<()> {
        fn spread<T: Copy + Default + AddAssign>(
            values: &[T],
            pattern: &Pattern,
            width: usize,
        ) -> Result<Vec<T>> {
            let mut dense = zeros((pattern.offsets.len() - 1) * width)?;
            for (step, stored) in pattern.offsets.windows(2).enumerate() {
                for at in stored[0]..stored[1] {
                    dense[step * width + pattern.indices[at] as usize] += values[at];
                }
            }
            Ok(dense)
        }

        let Some(pattern) = &self.pattern else { return Ok(()) };
        self.check_zeros(&[pattern.offsets.len() - 1, width], limit)
            .map_err(|error| error.hint("`Batch::sparse` gives the values without the zeros"))?;
        self.values = match &self.values {
            Values::F32(values) => Values::F32(spread(values, pattern, width)?),
            Values::F64(values) => Values::F64(spread(values, pattern, width)?),
            _ => unreachable!("only f32 and f64 fields stay sparse"),
        };
        self.pattern = None;
        Ok(())
    }

    /// The values with every sequence as long as the longest, if at most `limit` bytes of zeros
    /// make them so.
    pub(crate) fn pad(mut self, width: usize, limit: u64) -> Result<Values> {
        fn pad<T: Copy + Default>(
            mut values: &[T],
            lengths: &[usize],
            longest: usize,
            width: usize,
        ) -> Result<Vec<T>> {
            let mut padded = zeros(lengths.len() * longest * width)?;
            for (sample, steps) in lengths.iter().enumerate() {
                let own;
                (own, values) = values.split_at(steps * width);
                padded[sample * longest * width..][..own.len()].copy_from_slice(own);
            }
            Ok(padded)
        }

        self.densify(width, limit)?;
        let lengths = self.lengths.as_deref().unwrap_or_default();
        let longest = lengths.iter().copied().max().unwrap_or(0);
        if lengths.iter().all(|&steps| steps == longest) {
            return Ok(self.values);
        }
        self.check_zeros(&[lengths.len(), longest, width], limit)?;
        with_values!(&self.values, values => pad(values, lengths, longest, width).map(Values::of))
    }

    /// A few stored bytes can stand for any number of zeros, so the file is no bound on them.
    fn check_zeros(&self, shape: &[usize], limit: u64) -> Result<()> {
        let zeros = check_shape(shape)?.saturating_sub(self.values.len());
        let bytes = (zeros * self.values.dtype().size()) as u64;
        ensure!(
            bytes <= limit,
            TooLarge,
            "an array of shape {shape:?} would hold {bytes} bytes of zeros, past the limit of \
             {limit}; read fewer samples at a time, or raise the memory budget"
        );
        Ok(())
    }
}

/// The shape that `count` samples of `field` have in an array of `rank` axes, or of any rank.
/// `lengths` are those of a sequence field.
pub(crate) fn shape_for(
    field: &Field,
    count: usize,
    lengths: Option<&[usize]>,
    rank: Option<usize>,
) -> Result<IxDyn> {
    let longest = lengths.map(|lengths| lengths.iter().copied().max().unwrap_or(0));
    let shape = |leading: &[usize], rest: &[usize]| {
        let mut shape = IxDyn::zeros(leading.len() + rest.len());
        zip(shape.slice_mut(), leading.iter().chain(rest)).for_each(|(axis, len)| *axis = *len);
        shape
    };
    let stored = || match longest {
        Some(longest) => shape(&[count, longest], &field.shape),
        None => shape(&[count], &field.shape),
    };
    let own = 1 + usize::from(longest.is_some()) + field.shape.len();
    let single_steps = lengths.is_none_or(|lengths| lengths.iter().all(|&steps| steps == 1));
    match rank.unwrap_or(own) {
        rank if rank == own => Ok(stored()),
        rank if single_steps && rank == 1 + field.shape.len() => Ok(shape(&[count], &field.shape)),
        2 if single_steps => Ok(shape(&[count, field.width()], &[])),
        1 if single_steps && field.width() == 1 => Ok(shape(&[count], &[])),
        rank => {
            let (name, stored) = (&field.name, stored());
            let stored = stored.slice();
            let flat = if single_steps && own != 2 { ", or 2 to flatten each sample" } else { "" };
            Err(error!(
                Mismatch,
                "field {name:?} has shape {stored:?}, which is no array of rank {rank}; \
                 ask for rank {own}{flat}"
            ))
        }
    }
}

/// `shape` as a `D`, whose rank [`shape_for`] was given.
pub(crate) fn dimension<D: Dimension>(shape: &IxDyn) -> D {
    let mut dimension = D::zeros(shape.ndim());
    dimension.slice_mut().copy_from_slice(shape.slice());
    dimension
}

/// Wraps values of `T` that fill `shape`.
pub(crate) fn into_array<T: Element, D: Dimension>(
    values: Values,
    shape: &IxDyn,
) -> Result<Array<T, D>> {
    let values = T::unwrap(values).expect("values of the type asked for");
    Array::from_shape_vec(dimension::<D>(shape), values).map_err(|_| too_large(shape))
}

/// Only a shape with a zero axis can be refused although its values exist.
pub(crate) fn too_large(shape: &IxDyn) -> Error {
    error!(TooLarge, "shape {:?} has more elements than can be addressed", shape.slice())
}
