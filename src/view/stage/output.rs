//! Where a map writes the fields of one sample.

use std::fmt;

use ndarray::{ArrayBase, Data, Dimension};

use crate::element::{Element, Encoding, Samples, Values, gather};
use crate::error::{Error, Result, ensure, error, list};
use crate::field::{DType, Field, Form, Meaning, check_shape};

/// Takes the outputs of a [`map`](crate::Dataset::map) for one sample.
///
/// The first sample fixes their names, types and shapes. Every later one must give the same, each
/// once, in any order. One that does not is an error that names it.
pub struct Output {
    columns: Vec<OutputColumn>,
    /// Whether this is the first sample, which may add fields.
    is_first: bool,
    /// How many outputs the present sample has given.
    given: usize,
    /// The samples before the present one.
    finished: usize,
    /// The first thing that was wrong with the present sample's outputs.
    error: Option<Error>,
}

struct OutputColumn {
    field: Field,
    samples: Samples,
    /// How many samples it has.
    len: usize,
}

/// What a call says that its output is.
#[derive(Clone, Copy)]
struct Declared<'a> {
    name: &'a str,
    dtype: DType,
    shape: &'a [usize],
    /// The length of a sequence.
    steps: Option<usize>,
    meaning: &'a Meaning,
}

impl Output {
    /// One number, which makes a field of shape `[]`.
    #[inline]
    pub fn value<T: Element>(&mut self, name: &str, value: T) {
        self.numbers(name, &[], None, &[value]);
    }

    /// An array, whose shape is the same for every sample.
    pub fn array<T: Element, D: Dimension>(
        &mut self,
        name: &str,
        array: ArrayBase<impl Data<Elem = T>, D>,
    ) {
        let standard = array.as_standard_layout();
        self.numbers(name, array.shape(), None, standard.as_slice().expect("standard layout"));
    }

    /// An array whose first axis may differ between samples. Batches pad it, as any sequence.
    pub fn sequence<T: Element, D: Dimension>(
        &mut self,
        name: &str,
        array: ArrayBase<impl Data<Elem = T>, D>,
    ) {
        let Some((&steps, step)) = array.shape().split_first() else {
            return self.fail(error!(Mismatch, "the sequence {name:?} has no axis; use `value`"));
        };
        let standard = array.as_standard_layout();
        self.numbers(name, step, Some(steps), standard.as_slice().expect("standard layout"));
    }

    /// A text, which makes a field for [`Batch::texts`](crate::Batch::texts).
    pub fn text(&mut self, name: &str, text: &str) {
        self.run_of_bytes(name, &Meaning::Text, text.as_bytes());
    }

    /// Any bytes, such as an encoded image.
    pub fn bytes(&mut self, name: &str, bytes: &[u8]) {
        self.run_of_bytes(name, &Meaning::Bytes, bytes);
    }

    #[inline]
    fn numbers<T: Element>(
        &mut self,
        name: &str,
        shape: &[usize],
        steps: Option<usize>,
        values: &[T],
    ) {
        let declared = Declared { name, dtype: T::DTYPE, shape, steps, meaning: &Meaning::Numbers };
        if let Some(all) = self.admit(declared) {
            T::extend(all, values);
        }
    }

    fn run_of_bytes(&mut self, name: &str, meaning: &Meaning, bytes: &[u8]) {
        let declared =
            Declared { name, dtype: DType::U8, shape: &[], steps: Some(bytes.len()), meaning };
        if let Some(Values::U8(all)) = self.admit(declared) {
            all.extend_from_slice(bytes);
        }
    }

    /// The values to add an output to, unless something is wrong with it.
    fn admit(&mut self, declared: Declared) -> Option<&mut Values> {
        // Outputs mostly come in the order of the first sample's.
        let is_expected =
            |column: &OutputColumn| column.len == self.finished && declared.is(&column.field);
        let at = if self.columns.get(self.given).is_some_and(is_expected) {
            self.given
        } else {
            self.find(declared).map_err(|error| self.fail(error)).ok()?
        };
        self.given += 1;
        let column = &mut self.columns[at];
        column.len += 1;
        if let (Some(lengths), Some(steps)) = (&mut column.samples.lengths, declared.steps) {
            lengths.push(steps);
        }
        Some(&mut column.samples.values)
    }

    #[cold]
    fn find(&mut self, declared: Declared) -> Result<usize> {
        let name = declared.name;
        let Some(at) = self.columns.iter().position(|column| column.field.name == name) else {
            ensure!(
                self.is_first,
                Mismatch,
                "the map gave {name:?}, but for the first sample only {}; give the same for all",
                list(self.columns.iter().map(|column| format!("{:?}", column.field.name)))
            );
            check_shape(declared.shape)?;
            self.columns.push(OutputColumn::new(declared.field()));
            return Ok(self.columns.len() - 1);
        };
        let OutputColumn { field: first, len, .. } = &self.columns[at];
        ensure!(*len == self.finished, Mismatch, "the map gave {name:?} twice; give it once");
        if declared.is(first) {
            return Ok(at);
        }
        let found = declared.field();
        let error = error!(Mismatch, "the map gave {found}, but for the first sample {first}");
        let differs_in_length = !first.is_sequence() && found.shape.first() != first.shape.first();
        Err(if differs_in_length { error.hint("`out.sequence` takes any length") } else { error })
    }

    fn fail(&mut self, error: Error) {
        self.error.get_or_insert(error);
    }

    /// Takes the first sample, whose outputs may be any.
    pub(in crate::view) fn for_first() -> Self {
        Self { columns: Vec::new(), is_first: true, given: 0, finished: 0, error: None }
    }

    /// Takes these `fields`, with room for `count` samples.
    pub(super) fn expecting(fields: &[Field], count: usize) -> Result<Self> {
        let mut columns = Vec::from_iter(fields.iter().cloned().map(OutputColumn::new));
        for OutputColumn { field, samples, .. } in &mut columns {
            if !field.is_sequence() {
                samples.values.reserve(count.saturating_mul(field.width()))?;
            }
        }
        Ok(Self { columns, is_first: false, ..Self::for_first() })
    }

    /// The number of outputs that are expected.
    #[cfg(feature = "image")]
    pub(crate) fn expected(&self) -> usize {
        self.columns.len()
    }

    /// Gives the output at this position, which is plain `u8` or `u16`, as zeros to be overwritten.
    #[cfg(feature = "image")]
    pub(crate) fn pixels(&mut self, at: usize) -> &mut [u8] {
        fn grow<T: bytemuck::Pod>(all: &mut Vec<T>, more: usize) -> &mut [u8] {
            let start = all.len();
            all.resize(start + more, T::zeroed());
            bytemuck::cast_slice_mut(&mut all[start..])
        }
        self.given += 1;
        let OutputColumn { field, samples, len } = &mut self.columns[at];
        *len += 1;
        match &mut samples.values {
            Values::U8(all) => grow(all, field.width()),
            Values::U16(all) => grow(all, field.width()),
            _ => unreachable!("pixels are u8 or u16"),
        }
    }

    /// Gives the output at this position, which is of `f32`, as its values in order.
    #[cfg(feature = "audio")]
    pub(crate) fn floats(&mut self, at: usize, values: &[f32]) {
        self.given += 1;
        let OutputColumn { field, samples, len } = &mut self.columns[at];
        *len += 1;
        samples.lengths.iter_mut().for_each(|lengths| lengths.push(values.len() / field.width()));
        let Values::F32(all) = &mut samples.values else { unreachable!("the output is of f32") };
        all.extend_from_slice(values);
    }

    /// Gives the output at this position, which is a sequence, as the bytes of each of its `steps`.
    pub(crate) fn steps<'a>(
        &mut self,
        at: usize,
        steps: impl IntoIterator<Item = &'a [u8]>,
    ) -> Result<()> {
        let steps = Vec::from_iter(steps);
        self.given += 1;
        let OutputColumn { field, samples, len } = &mut self.columns[at];
        *len += 1;
        samples.lengths.get_or_insert_default().push(steps.len());
        gather(Encoding::native(field.dtype), &steps, None, &mut samples.values)
            .map_err(|it| it.within_sample(&field.name))
    }

    pub(super) fn first_values(&mut self) -> &mut Values {
        &mut self.columns[0].samples.values
    }

    #[inline]
    pub(super) fn finish_sample(&mut self) -> Result<()> {
        if self.error.is_some() || self.given != self.columns.len() {
            return Err(self.error.take().unwrap_or_else(|| self.lacking()));
        }
        self.finished += 1;
        self.given = 0;
        Ok(())
    }

    #[cold]
    fn lacking(&self) -> Error {
        let lacking = self.columns.iter().filter(|column| column.len == self.finished);
        let names = list(lacking.map(|column| format!("{:?}", column.field.name)));
        error!(
            Mismatch,
            "the map gave no {names}, as it did for the first sample; give the same for all"
        )
    }

    pub(in crate::view) fn fields(&self) -> Vec<Field> {
        self.columns.iter().map(|column| column.field.clone()).collect()
    }

    pub(in crate::view) fn into_samples(self) -> Vec<Samples> {
        self.columns.into_iter().map(|column| column.samples).collect()
    }
}

impl OutputColumn {
    fn new(field: Field) -> Self {
        let lengths = field.is_sequence().then(Vec::new);
        Self { samples: Samples { lengths, ..Values::new(field.dtype).into() }, field, len: 0 }
    }
}

impl Declared<'_> {
    #[inline]
    fn is(&self, field: &Field) -> bool {
        field.dtype == self.dtype
            && field.is_sequence() == self.steps.is_some()
            && field.meaning == *self.meaning
            && field.shape.iter().eq(self.shape)
            && field.name == self.name
    }

    fn field(&self) -> Field {
        let form = if self.steps.is_some() { Form::Sequence } else { Form::Plain };
        Field {
            form,
            meaning: self.meaning.clone(),
            ..Field::new(self.name, self.dtype, self.shape)
        }
    }
}

impl fmt::Debug for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fields = Vec::from_iter(self.columns.iter().map(|column| column.field.to_string()));
        f.debug_struct("Output").field("fields", &fields).finish()
    }
}
