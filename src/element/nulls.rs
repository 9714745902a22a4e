//! Which values of some samples are missing.

use std::ops::Range;

use super::values::zeros;
use crate::error::Result;

/// Either list is empty where it would mark nothing.
#[derive(Clone, Debug, Default)]
pub(crate) struct NullMask {
    /// For each value, whether it is missing. A missing value is 0 until a step changes it.
    pub(crate) values: Vec<bool>,
    /// For each sample of a sequence field, whether it is missing as a whole. It then has no steps.
    pub(crate) samples: Vec<bool>,
}

impl NullMask {
    /// `None` if nothing is missing.
    pub(crate) fn new(mut values: Vec<bool>, mut samples: Vec<bool>) -> Option<Box<Self>> {
        for marks in [&mut values, &mut samples] {
            if !marks.contains(&true) {
                *marks = Vec::new();
            }
        }
        (!values.is_empty() || !samples.is_empty()).then(|| Box::new(Self { values, samples }))
    }

    /// Those of a part of the values and of the samples.
    pub(super) fn slice(&self, values: Range<usize>, samples: Range<usize>) -> Option<Box<Self>> {
        let part = |marks: &[bool], part| marks.get(part).map(<[bool]>::to_vec).unwrap_or_default();
        Self::new(part(&self.values, values), part(&self.samples, samples))
    }

    /// Adds `later` ones. `before` and `after` count the values and the samples.
    pub(super) fn append(&mut self, later: &Self, before: [usize; 2], after: [usize; 2]) {
        let pairs = [(&mut self.values, &later.values), (&mut self.samples, &later.samples)];
        for (at, (marks, later)) in pairs.into_iter().enumerate() {
            if !marks.is_empty() || !later.is_empty() {
                marks.resize(before[at], false);
                marks.extend(later);
                marks.resize(after[at], false);
            }
        }
    }
}

/// Compiles `$body` apart for the usual sizes of a value, which is then copied with no call.
macro_rules! with_size {
    ($size:expr, $name:ident => $body:expr) => {
        match $size {
            8 => {
                let $name = 8;
                $body
            }
            4 => {
                let $name = 4;
                $body
            }
            $name => $body,
        }
    };
}

/// The values alone, end to end, of `rows` that have a mark after each value of `size` bytes; and
/// which of them are missing.
pub(super) fn separate(rows: &[&[u8]], size: usize) -> Result<(Vec<u8>, Vec<bool>)> {
    let len = rows.iter().map(|row| row.len() / (size + 1)).sum::<usize>();
    let mut values = zeros(len * size)?;
    let mut missing = Vec::with_capacity(len);
    for row in rows {
        let values = &mut values[missing.len() * size..];
        with_size!(size, size => {
            for (element, value) in row.chunks_exact(size + 1).zip(values.chunks_exact_mut(size)) {
                value.copy_from_slice(&element[..size]);
            }
            missing.extend(row.chunks_exact(size + 1).map(|element| element[size] == 0));
        });
    }
    Ok((values, missing))
}

/// The reverse of [`separate`].
pub(crate) fn interleave(values: &[u8], size: usize, missing: &[bool]) -> Result<Vec<u8>> {
    let mut elements = zeros(values.len() / size * (size + 1))?;
    with_size!(size, size => {
        let pairs = elements.chunks_exact_mut(size + 1).zip(values.chunks_exact(size));
        for (at, (element, value)) in pairs.enumerate() {
            if missing.get(at) != Some(&true) {
                element[..size].copy_from_slice(value);
                element[size] = 1;
            }
        }
    });
    Ok(elements)
}
