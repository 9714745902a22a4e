//! A batch's fields whose samples differ in length: texts, bytes, sequences and sparse rows.

use std::borrow::Cow;

use ndarray::{Array2, ArrayD, IxDyn};

use super::batch::Batch;
use crate::element::{
    Element, Samples, SparseRows, Values, convert, into_array, reserve, with_values,
};
use crate::error::{At, Result, ensure, error};
use crate::field::{DType, Field};
use crate::format::text::json_value;

impl Batch {
    /// The text of each sample of a text field. A missing one is empty.
    pub fn texts(&self, name: &str) -> Result<Vec<&str>> {
        let at = self.present(name)?;
        let all = self.bytes(name)?;
        let text = |(bytes, index)| {
            str::from_utf8(bytes).map_err(|cause| {
                error!(Conversion, "field {name:?}, sample {index}: found no UTF-8 text ({cause})")
                    .hint("`bytes` gives it as it is")
            })
        };
        all.into_iter().zip(self.indices()).map(text).collect::<Result<_>>().at(self.path(at))
    }

    /// Each sample of a text field, parsed as JSON, as a [nested column](Field::is_json) is. A missing
    /// one is `null`.
    pub fn json(&self, name: &str) -> Result<Vec<serde_json::Value>> {
        let at = self.present(name)?;
        let is_absent =
            |place| self.slots[at].samples().is_some_and(|samples| samples.is_absent(place));
        let parse = |(place, bytes)| {
            if is_absent(place) {
                return Ok(serde_json::Value::Null);
            }
            json_value(bytes).map_err(|cause| {
                error!(
                    Conversion,
                    "field {name:?}, sample {}: found no JSON ({})",
                    self.indices()[place],
                    cause.message()
                )
            })
        };
        self.bytes(name)?
            .into_iter()
            .enumerate()
            .map(parse)
            .collect::<Result<_>>()
            .at(self.path(at))
    }

    /// The bytes of each sample of a bytes or text field. Missing ones are empty.
    pub fn bytes(&self, name: &str) -> Result<Vec<&[u8]>> {
        let at = self.present(name)?;
        let field = &self.fields()[at];
        let is_bytes = field.is_sequence() && field.dtype == DType::U8 && field.shape.is_empty();
        match self.slots[at].samples() {
            Some(samples) if is_bytes => Ok(samples.byte_runs().collect()),
            None if is_bytes => Err(error!(Field, "field {name:?} has been changed as an array")),
            _ => Err(error!(Mismatch, "found {field}, expected text or bytes")
                .hint("`take` gives numbers")),
        }
        .at(self.path(at))
    }

    /// The items in each sample of a sequence field, also after it is taken.
    pub fn lengths(&self, name: &str) -> Result<Vec<usize>> {
        self.lengths_at(self.position(name)?).map(<[usize]>::to_vec)
    }

    /// Where a sequence field's array `[n, longest]` has real items, and not padding. It can be
    /// had also after the field is taken.
    pub fn mask(&self, name: &str) -> Result<Array2<bool>> {
        let at = self.position(name)?;
        let lengths = self.lengths_at(at)?;
        let longest = lengths.iter().copied().max().unwrap_or(0);
        let mut mask = Vec::new();
        reserve(&mut mask, lengths.len().saturating_mul(longest))?;
        for &steps in lengths {
            mask.resize(mask.len() + steps, true);
            mask.resize(mask.len() + longest - steps, false);
        }
        into_array(Values::of(mask), &IxDyn(&[lengths.len(), longest]))
    }

    /// Takes a sequence field without padding: an array `[items, ..shape]` for each sample.
    pub fn take_sequences<T: Element>(&mut self, name: &str) -> Result<Vec<ArrayD<T>>> {
        let sequences = self.take_unpadded(name, T::DTYPE)?;
        sequences.into_iter().map(|(values, shape)| into_array(values, &shape)).collect()
    }

    /// A sparse field as compressed rows, which never fills in the zeros. Call it before the field
    /// is taken or changed.
    pub fn sparse<T: Element>(&self, name: &str) -> Result<SparseRows<T>> {
        let at = self.present(name)?;
        let sparse = self.slots[at].samples().and_then(|it| Some((it, it.pattern.as_deref()?)));
        let not_one = || error!(Mismatch, "field {name:?} is not sparse, or has been changed");
        let (samples, pattern) = sparse.ok_or_else(not_one).at(self.path(at))?;
        let values = T::unwrap(self.converted(at, samples, T::DTYPE)?).expect("the type asked for");
        Ok(SparseRows { dim: self.fields()[at].width(), pattern: pattern.clone(), values })
    }

    /// The fields that have not been taken, as they are now, with no padding.
    pub(crate) fn samples(&self) -> Result<Vec<(Field, Samples)>> {
        let own =
            |(at, field): (usize, &Field)| Ok((field.clone(), self.unpadded(at)?.into_owned()));
        self.remaining().map(own).collect()
    }

    fn lengths_at(&self, at: usize) -> Result<&[usize]> {
        let name = &self.fields()[at].name;
        let not_one = || {
            if !self.slots[at].is_inserted() {
                return error!(Mismatch, "field {name:?} is no sequence, so it has no lengths");
            }
            error!(
                Mismatch,
                "field {name:?} has no lengths: an inserted array keeps those of a sequence only \
                 if it is padded in the same places; insert its mask as a field too, or call \
                 `batch.mask({name:?})?` first"
            )
        };
        self.slots[at].lengths().ok_or_else(not_one).at(self.path(at))
    }

    fn converted(&self, at: usize, samples: &Samples, dtype: DType) -> Result<Values> {
        let sample = |position, len| self.indices()[samples.sample_of(self.len(), position, len)];
        let converted = convert(&samples.values, dtype);
        converted
            .map_err(|failure| failure.explain(&self.fields()[at].name, sample).at(self.path(at)))
    }

    fn unpadded(&self, at: usize) -> Result<Cow<'_, Samples>> {
        fn cut<T: Copy>(padded: &[T], lengths: &[usize], width: usize) -> Vec<T> {
            let rows = padded.chunks((padded.len() / lengths.len().max(1)).max(1)).zip(lengths);
            rows.flat_map(|(row, steps)| &row[..steps * width]).copied().collect()
        }

        let slot = &self.slots[at];
        let field = &self.fields()[at];
        if let Some(samples) = slot.samples() {
            return Ok(Cow::Borrowed(samples));
        }
        let Some(lengths) = slot.lengths().filter(|_| field.is_sequence()) else {
            return Ok(Cow::Owned(self.values(at)?.clone().into()));
        };
        let values =
            with_values!(self.values(at)?, all => Values::of(cut(all, lengths, field.width())));
        Ok(Cow::Owned(Samples { lengths: Some(lengths.to_vec()), ..values.into() }))
    }

    fn take_unpadded(&mut self, name: &str, dtype: DType) -> Result<Vec<(Values, IxDyn)>> {
        let at = self.present(name)?;
        let field = &self.fields()[at];
        let path = self.path(at);
        ensure!(
            field.is_sequence(),
            Mismatch,
            "found {field}, expected a sequence; `take` gives it"
        );
        if dtype != DType::U8 {
            field.check_numbers(dtype).at(path)?;
        }
        let mut samples = self.unpadded(at)?;
        samples.check_present(name, |at| self.indices()[at], self.len()).at(path)?;
        if samples.pattern.is_some() {
            samples.to_mut().densify(field.width(), self.context.plan().zero_limit()).at(path)?;
        }
        let values = self.converted(at, &samples, dtype)?;
        let mut start = 0;
        let sequence = |&steps: &usize| {
            let part = start..start + steps * field.width();
            start = part.end;
            let own = with_values!(&values, all => Values::of(all[part].to_vec()));
            (own, IxDyn(&[&[steps], &field.shape[..]].concat()))
        };
        let sequences = samples.lengths.iter().flatten().map(sequence).collect();
        self.slots[at].take(Some(values), dtype);
        Ok(sequences)
    }
}
