//! One field of some samples, decoded: values, with lengths if ragged and a null mask if any is missing.

use std::borrow::Cow;
use std::ops::{AddAssign, Range};

use super::affine::Affine;
use super::column::Column;
use super::dictionary::Term;
use super::encoding::Encoding;
use super::gather::{ConvertError, convert, gather};
use super::nulls::{NullMask, interleave, separate};
use super::rows::join_sequences;
use super::sparse::{Pattern, SparseRecord};
use super::values::{Element, Sealed, Values, reserve, with_values, zeros};
use crate::error::{Result, ensure, error};
use crate::field::{DType, Form, check_shape};

/// The values of some samples, end to end, with neither padding nor the zeros of sparse steps.
#[derive(Clone)]
pub(crate) struct Samples {
    pub(crate) values: Values,
    /// The steps in each sample of a sequence field.
    pub(crate) lengths: Option<Vec<usize>>,
    pub(crate) pattern: Option<Box<Pattern>>,
    /// `None` if nothing is missing.
    pub(crate) nulls: Option<Box<NullMask>>,
}

impl From<Values> for Samples {
    fn from(values: Values) -> Self {
        Self { values, lengths: None, pattern: None, nulls: None }
    }
}

impl Samples {
    /// Fills empty samples from `rows`, in the type that they have. The slice of a dense sequence
    /// may run on past its row.
    pub(crate) fn decode(
        &mut self,
        column: &Column,
        rows: &[&[u8]],
        affine: Option<&Affine>,
    ) -> Result<(), ConvertError> {
        if column.form == Form::Plain {
            return self.decode_values(column.encoding, rows, affine, Vec::new());
        }
        let lengths = self.lengths.insert(rows.iter().map(|row| Column::steps(row)).collect());
        let mut absent = Vec::new();
        if lengths.contains(&0) {
            absent.extend(rows.iter().map(|row| row.starts_with(&Column::MISSING)));
        }
        if let Values::U8(bytes) = &mut self.values
            && column.encoding == Encoding::native(DType::U8)
        {
            join_sequences(rows, lengths, column.width, bytes)?;
            self.nulls = NullMask::new(Vec::new(), absent);
            return Ok(());
        }
        let elements: Vec<&[u8]> = if column.form == Form::Sparse {
            let split = |row| SparseRecord::new(row, column.encoding.size());
            let records: Vec<_> = rows.iter().copied().map(split).collect();
            self.pattern = Some(Box::new(Pattern::new(&records)));
            records.iter().map(|record| record.values).collect()
        } else {
            rows.iter().map(|row| &column.row(row)[4..]).collect()
        };
        self.decode_values(column.encoding, &elements, affine, absent)
    }

    /// `absent` marks the sequences that are missing as a whole.
    #[inline]
    fn decode_values(
        &mut self,
        encoding: Encoding,
        rows: &[&[u8]],
        affine: Option<&Affine>,
        absent: Vec<bool>,
    ) -> Result<(), ConvertError> {
        if !encoding.nulls {
            if !absent.is_empty() {
                self.nulls = NullMask::new(Vec::new(), absent);
            }
            return gather(encoding, rows, affine, &mut self.values);
        }
        let encoding = encoding.with_nulls(false);
        let (values, missing) = separate(rows, encoding.size())?;
        self.nulls = NullMask::new(missing, absent);
        gather(encoding, &[&values], affine, &mut self.values)
    }

    /// The values, which have the type of `encoding`, as it stores them.
    pub(crate) fn encode(&self, encoding: Encoding) -> Result<Cow<'_, [u8]>> {
        let bare = encoding.with_nulls(false);
        let mut bytes = Cow::Borrowed(self.values.bytes());
        if bare.is_swapped() {
            let mut swapped = Vec::new();
            bare.encode(&self.values, &mut swapped).expect("a whole type");
            bytes = swapped.into();
        }
        let missing = self.missing_values();
        if encoding.nulls {
            return interleave(&bytes, bare.size(), missing).map(Cow::Owned);
        }
        ensure!(missing.is_empty(), Missing, "found a missing value where none can be stored");
        Ok(bytes)
    }

    /// For each value, whether it is missing; empty if none is.
    pub(crate) fn missing_values(&self) -> &[bool] {
        self.nulls.as_ref().map_or(&[], |nulls| &nulls.values)
    }

    /// Whether a sequence, a text or some bytes are missing as a whole.
    pub(crate) fn is_absent(&self, sample: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.samples.get(sample) == Some(&true))
    }

    /// Fails if anything is missing from these samples of `field`, which have these `indices`.
    #[inline]
    pub(crate) fn check_present(
        &self,
        field: &str,
        indices: impl FnOnce(usize) -> usize,
        count: usize,
    ) -> Result<()> {
        let Some(nulls) = &self.nulls else { return Ok(()) };
        let first = |marks: &[bool]| marks.iter().position(|&missing| missing);
        let value = first(&nulls.values);
        let len = nulls.values.len();
        let of_value = value.map(|at| self.sample_of(count, at, len));
        let Some(sample) = of_value.into_iter().chain(first(&nulls.samples)).min() else {
            return Ok(());
        };
        // Among stacked features, the position tells the column.
        let which = match value.filter(|_| self.lengths.is_none() && len > count) {
            Some(at) => format!(" at position {} of its {}", at % (len / count), len / count),
            None => String::new(),
        };
        let sample = indices(sample);
        let error = error!(Missing, "field {field:?}, sample {sample}: a value is missing{which}");
        Err(error.hint("give it one with `fill`, or leave such samples out with `drop_missing`"))
    }

    /// The bytes of each sample of a text or bytes field. A missing one is empty.
    pub(crate) fn byte_runs(&self) -> impl Iterator<Item = &[u8]> {
        let mut rest = self.values.bytes();
        self.lengths.iter().flatten().map(move |&len| rest.split_off(..len).unwrap_or_default())
    }

    /// Where the values of each of `count` samples are.
    pub(crate) fn spans(&self, count: usize) -> impl Iterator<Item = Range<usize>> {
        let lengths = self.lengths.as_deref();
        let width = self.values.len() / lengths.map_or(count, |it| it.iter().sum()).max(1);
        let offsets = self.pattern.as_ref().map(|pattern| &pattern.offsets[..]);
        let mut step = 0;
        (0..count).map(move |sample| {
            let first = step;
            step += lengths.map_or(1, |lengths| lengths[sample]);
            offsets.map_or(first * width..step * width, |it| it[first]..it[step])
        })
    }

    /// A key for each of `count` dense samples, which stands for its bytes, unless it is absent.
    pub(crate) fn keys(&self, count: usize) -> impl Iterator<Item = Option<Term<'_>>> {
        let (bytes, size) = (self.values.bytes(), self.values.dtype().size());
        let absent = self.nulls.as_ref().map_or(&[][..], |nulls| &nulls.samples);
        self.spans(count).enumerate().map(move |(sample, span)| {
            let key = Term::leading(&bytes[span.start * size..], span.len() * size);
            (absent.get(sample) != Some(&true)).then_some(key)
        })
    }

    /// A copy of some of these samples, whose shape or step has `width` values.
    pub(crate) fn slice(&self, samples: Range<usize>, width: usize) -> Self {
        let steps = self.lengths.as_ref().map_or(samples.clone(), |lengths| {
            let before = lengths[..samples.start].iter().sum();
            before..before + lengths[samples.clone()].iter().sum::<usize>()
        });
        let (pattern, values) = match self.pattern.as_ref().map(|it| it.slice(steps.clone())) {
            Some((pattern, values)) => (Some(Box::new(pattern)), values),
            None => (None, steps.start * width..steps.end * width),
        };
        Self {
            values: with_values!(&self.values, all => Values::of(all[values.clone()].to_vec())),
            lengths: self.lengths.as_ref().map(|lengths| lengths[samples.clone()].to_vec()),
            pattern,
            nulls: self.nulls.as_ref().and_then(|nulls| nulls.slice(values, samples)),
        }
    }

    /// Hands `each` the row of each sample of a sequence `column`, in order: the reverse of
    /// [`Self::decode`]. The values have the column's type.
    pub(crate) fn encode_rows(
        &self,
        column: &Column,
        mut each: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let elements = self.encode(column.encoding)?;
        let mut row = Vec::new();
        let mut step = 0;
        let size = column.encoding.size();
        let count = |count: usize| match i32::try_from(count) {
            Ok(count) => Ok(count.to_le_bytes()),
            Err(_) => Err(error!(Unsupported, "a sequence of {count} is past the limit of 2^31")),
        };
        for (sample, &steps) in self.lengths.iter().flatten().enumerate() {
            row.clear();
            row.extend(if self.is_absent(sample) { Column::MISSING } else { count(steps)? });
            if let Some(pattern) = &self.pattern {
                let offsets = &pattern.offsets[step..=step + steps];
                let start = offsets[0];
                let end = offsets[steps];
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
    pub(crate) fn append(&mut self, later: &Self) -> Result<()> {
        let counts = |it: &Self| [it.values.len(), it.lengths.as_ref().map_or(0, Vec::len)];
        if self.nulls.is_some() || later.nulls.is_some() {
            let before = counts(self);
            let more = counts(later);
            let after = [before[0] + more[0], before[1] + more[1]];
            self.nulls.get_or_insert_default().append(
                later.nulls.as_deref().unwrap_or(&NullMask::default()),
                before,
                after,
            );
        }
        self.values.append(&later.values)?;
        if let Some(lengths) = &later.lengths {
            self.lengths.get_or_insert_default().extend(lengths);
        }
        match (&mut self.pattern, &later.pattern) {
            (Some(pattern), Some(later)) => pattern.append(later),
            (pattern, later) => pattern.clone_from(later),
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

    /// The values with every sequence as long as the longest, if at most `limit` bytes of
    /// `padding` make them so.
    pub(crate) fn pad(mut self, width: usize, padding: f64, limit: u64) -> Result<Values> {
        fn pad<T: Element + Default>(
            mut values: &[T],
            lengths: &[usize],
            [longest, width]: [usize; 2],
            padding: &Values,
        ) -> Result<Vec<T>> {
            let mut padded = Vec::new();
            reserve(&mut padded, lengths.len() * longest * width)?;
            let padding = Sealed::slice(padding).map_or(T::default(), |it| it[0]);
            for (sample, steps) in lengths.iter().enumerate() {
                padded.extend_from_slice(values.split_off(..steps * width).unwrap_or_default());
                padded.resize((sample + 1) * longest * width, padding);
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
        let dtype = self.values.dtype();
        let padding = convert(&Values::F64(vec![padding]), dtype)
            .map_err(|_| error!(Conversion, "the padding {padding} does not fit in {dtype}"))?;
        with_values!(&self.values, values => {
            pad(values, lengths, [longest, width], &padding).map(Values::of)
        })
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
