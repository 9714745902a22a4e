//! Writes samples as lines of text. What a line looks like is up to CSV and JSON.

use std::io::Write;
use std::ops::Range;

use crate::element::{Samples, Values, convert, with_values};
use crate::error::{At, Result, error};
use crate::field::{DType, Field};
use crate::format::Sink;
use crate::storage::Staged;
use crate::sync::{Threads, map_each};

/// The text that is gathered before it is written.
const BUFFER: usize = 1 << 20;

/// The bytes of values that one thread spells at a time.
const PORTION: usize = 64 << 10;

/// The spelling of one format.
pub(super) trait Lines: Send + Sync {
    /// Adds what comes before the `first` sample, which has no parts if there is none.
    fn start(&mut self, _first: &[SampleField], _out: &mut Vec<u8>) {}

    /// Adds the line of a sample, which has a part of each field.
    fn line(&self, parts: &[SampleField], out: &mut Vec<u8>) -> Result<()>;
}

/// One field of one sample.
#[derive(Clone)]
pub(super) struct SampleField<'a> {
    pub(super) field: &'a Field,
    samples: &'a Samples,
    /// All the values of a text field, if they are UTF-8. One check is far quicker than many.
    texts: &'a str,
    /// Whether each sample is one number that stands for no class.
    is_number: bool,
    width: usize,
    /// Where the sample is among the values of `samples`.
    pub(super) values: Range<usize>,
    /// The length of a sequence, unless it is missing.
    pub(super) steps: Option<usize>,
}

/// One value, as it is to be written.
pub(super) enum Value<'a> {
    Missing,
    Text(&'a str),
    /// A number or a boolean at this position.
    Plain(&'a Values, usize),
}

pub(super) struct TextSink<L> {
    file: Staged,
    fields: Vec<Field>,
    lines: L,
    has_started: bool,
    /// The text that waits to be written, after the bytes that are `written`.
    pending: Vec<Vec<u8>>,
    written: u64,
}

impl<L: Lines> TextSink<L> {
    pub(super) fn new(file: Staged, fields: &[Field], lines: L) -> Self {
        Self {
            file,
            fields: fields.to_vec(),
            lines,
            has_started: false,
            pending: Vec::new(),
            written: 0,
        }
    }

    fn start(&mut self, first: &[SampleField]) {
        if !std::mem::replace(&mut self.has_started, true) {
            let mut header = Vec::new();
            self.lines.start(first, &mut header);
            self.pending.push(header);
        }
    }

    fn pending_len(&self) -> usize {
        self.pending.iter().map(Vec::len).sum()
    }

    fn write_pending(&self) -> Result<()> {
        let mut offset = self.written;
        self.pending.iter().try_for_each(|text| {
            offset += text.len() as u64;
            self.file.write_at(offset - text.len() as u64, text)
        })
    }

    /// The lines of the samples with these `indices`, of which the first is at `first` in `parts`.
    fn spell(
        &self,
        mut parts: Vec<SampleField>,
        first: usize,
        indices: &[usize],
    ) -> Result<Vec<u8>> {
        let mut text = Vec::new();
        for (sample, index) in (first..).zip(indices) {
            parts.iter_mut().for_each(|part| part.move_to(sample));
            let line = self.lines.line(&parts, &mut text);
            line.map_err(|error| error.within(format_args!("sample {index}")))
                .at(self.file.target())?;
            if sample == first {
                text.reserve(text.len().min(PORTION) * indices.len().min(PORTION / 64));
            }
        }
        Ok(text)
    }
}

impl<L: Lines> Sink for TextSink<L> {
    fn write(&mut self, fields: &[Samples], indices: &[usize]) -> Result<()> {
        if indices.is_empty() {
            return Ok(());
        }
        let own = self.fields.clone();
        let widened = own.iter().zip(fields).map(|(field, samples)| widened(field, samples));
        let widened = widened.collect::<Result<Vec<_>>>()?;
        let all = Vec::from_iter(
            widened.iter().zip(fields).map(|(wide, own)| wide.as_ref().unwrap_or(own)),
        );
        let parts = own.iter().zip(&all).map(|(field, samples)| SampleField::new(field, samples));
        let parts = Vec::from_iter(parts);
        let before = |sample: usize| Vec::from_iter(parts.iter().map(|it| it.before(sample)));
        let mut first = before(0);
        first.iter_mut().for_each(|part| part.move_to(0));
        self.start(&first);

        // One thread writes the earlier text while the others spell this.
        let bytes: usize = fields.iter().map(|samples| samples.values.bytes().len()).sum();
        let per_portion = indices.len().div_ceil(bytes / PORTION + 1);
        let flushes = self.pending_len() >= BUFFER;
        let jobs = Vec::from_iter(
            flushes
                .then_some(None)
                .into_iter()
                .chain((0..indices.len()).step_by(per_portion).map(Some)),
        );
        let texts = map_each(Threads::Cores, &jobs, |&job| match job {
            None => self.write_pending().map(|()| Vec::new()),
            Some(first) => self.spell(
                before(first),
                first,
                &indices[first..indices.len().min(first + per_portion)],
            ),
        });
        if flushes {
            self.written += self.pending_len() as u64;
            self.pending.clear();
        }
        for text in texts {
            let text = text?;
            match self.pending.last_mut() {
                Some(last) if text.len() < PORTION / 4 => last.extend(text),
                _ => self.pending.push(text),
            }
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<Vec<Staged>> {
        self.start(&[]);
        self.write_pending()?;
        Ok(vec![self.file])
    }
}

/// Labels as `i64`, and half floats as the `f32` that prints them exactly.
fn widened(field: &Field, samples: &Samples) -> Result<Option<Samples>> {
    let dtype = match field.dtype {
        dtype if field.classes().is_some() && dtype != DType::I64 => DType::I64,
        DType::F16 | DType::BF16 => DType::F32,
        _ => return Ok(None),
    };
    let values = convert(&samples.values, dtype).map_err(|_| {
        error!(Conversion, "field {:?}: a label does not fit in {dtype}", field.name)
    })?;
    Ok(Some(Samples { values, ..samples.clone() }))
}

impl<'a> SampleField<'a> {
    fn new(field: &'a Field, samples: &'a Samples) -> Self {
        let texts = field.is_text().then(|| str::from_utf8(samples.values.bytes()).ok()).flatten();
        let is_number = field.shape.is_empty() && !field.is_sequence() && field.classes().is_none();
        let (texts, width) = (texts.unwrap_or_default(), field.width());
        Self { field, samples, texts, is_number, width, values: 0..0, steps: None }
    }

    /// A part that is ready to move to this `sample`.
    fn before(&self, sample: usize) -> Self {
        let steps = self.samples.lengths.as_ref().map_or(sample, |it| it[..sample].iter().sum());
        let start = steps * self.width;
        Self { values: start..start, ..*self }
    }

    /// The values and the position of the sample's one number, if that is all that it is.
    #[inline(always)]
    pub(super) fn lone_number(&self) -> Option<(&'a Values, usize)> {
        let at = self.values.start;
        (self.is_number && self.samples.missing_values().get(at) != Some(&true))
            .then_some((&self.samples.values, at))
    }

    /// Goes on to the next `sample`.
    #[inline]
    fn move_to(&mut self, sample: usize) {
        let steps = self.samples.lengths.as_ref().map(|lengths| lengths[sample]);
        let start = self.values.end;
        self.values = start..start + steps.unwrap_or(1) * self.width;
        self.steps = steps.filter(|_| !self.samples.is_absent(sample));
    }

    /// The text of a text field, or else each value.
    #[inline]
    pub(super) fn cells(&self) -> impl Iterator<Item = Result<Value<'a>>> {
        let is_text = self.field.is_text();
        let positions = if is_text { 0..1 } else { self.values.clone() };
        positions.map(move |at| if is_text { self.text() } else { self.value(at) })
    }
    /// Whether all its cells are.
    #[inline]
    pub(super) fn is_missing(&self) -> bool {
        self.cells().all(|value| matches!(value, Ok(Value::Missing)))
    }

    /// The whole value of a text field.
    #[inline]
    pub(super) fn text(&self) -> Result<Value<'a>> {
        let check = || str::from_utf8(&self.samples.values.bytes()[self.values.clone()]);
        let text = self.texts.get(self.values.clone()).map_or_else(check, Ok);
        let text = text.map_err(|_| error!(Corrupt, "field {:?} is not UTF-8", self.field.name))?;
        Ok(if self.steps.is_some() { Value::Text(text) } else { Value::Missing })
    }

    /// One of [`Self::values`]. A label is its class's name, and -1 is no label.
    #[inline]
    pub(super) fn value(&self, position: usize) -> Result<Value<'a>> {
        if self.samples.missing_values().get(position) == Some(&true) {
            return Ok(Value::Missing);
        }
        let (Some(classes), Values::I64(labels)) = (self.field.classes(), &self.samples.values)
        else {
            return Ok(Value::Plain(&self.samples.values, position));
        };
        let name = &self.field.name;
        let label = labels[position];
        let count = classes.len();
        match usize::try_from(label).ok().and_then(|label| classes.get(label)) {
            Some(class) => Ok(Value::Text(class)),
            None if label == -1 => Ok(Value::Missing),
            None => Err(error!(Mismatch, "field {name:?}: {label} is none of its {count} classes")),
        }
    }
}

/// Adds the fewest digits that give the value back. A float keeps its point.
#[inline(always)]
pub(super) fn print(values: &Values, position: usize, out: &mut Vec<u8>) {
    // Outside this range, the libraries spell exponents in another way than Rust does.
    let is_usual = |value: f64| (1.1e-4..1e12).contains(&value.abs());
    match values {
        Values::F64(all) if is_usual(all[position]) => {
            out.extend(zmij::Buffer::new().format_finite(all[position]).as_bytes())
        }
        Values::F32(all) if is_usual(all[position].into()) => {
            out.extend(zmij::Buffer::new().format_finite(all[position]).as_bytes())
        }
        Values::I64(all) => out.extend(itoa::Buffer::new().format(all[position]).as_bytes()),
        Values::I32(all) => out.extend(itoa::Buffer::new().format(all[position]).as_bytes()),
        Values::U8(all) => out.extend(itoa::Buffer::new().format(all[position]).as_bytes()),
        _ => print_unusual(values, position, out),
    }
}

#[inline(never)]
fn print_unusual(values: &Values, position: usize, out: &mut Vec<u8>) {
    with_values!(values, all => write!(out, "{:?}", all[position])).expect("writing to memory");
}
