//! Samples as a table in text.

use std::fmt::Debug;

use indicatif::HumanBytes;
use ndarray::{ArrayD, Axis};
use ndbatch::{Batch, DType, Dataset, Element, Field};

use crate::data::is_numbers;
use crate::failure::Result;
use crate::labels::class_name;
use crate::text::{counted, shorten, table};

/// The most fields, the most characters in a cell, and the most values that fit in those.
const MOST_FIELDS: usize = 30;
const LONGEST_CELL: usize = 48;
const MOST_VALUES: usize = LONGEST_CELL / 3 + 1;

const GAP: &str = "NA";

/// `read` gives the same samples of any view of `dataset`, which is the start of `len` samples.
pub fn render(
    dataset: &Dataset,
    len: usize,
    read: &dyn Fn(&Dataset) -> Result<Batch>,
) -> Result<String> {
    let fields = &dataset.fields()[..dataset.fields().len().min(MOST_FIELDS)];
    let shown = dataset.select(fields.iter().map(Field::name))?;
    // No array has missing values, so they are found as the values that follow what they are filled with.
    let filled = |with| {
        let mut numbers = fields.iter().filter(|field| is_numbers(field) && !field.is_sparse());
        read(&numbers.try_fold(shown.clone(), |all, field| all.fill(field.name(), with))?)
    };
    let mut batches = [filled(0.0)?, filled(1.0)?];

    let mut rows = vec![vec![String::new()]];
    rows.extend(batches[0].indices().iter().map(|index| vec![index.to_string()]));
    for field in fields {
        let column = [field.name().to_owned()].into_iter().chain(cells(&mut batches, field)?);
        rows.iter_mut().zip(column).for_each(|(row, cell)| row.push(shorten(&cell, LONGEST_CELL)));
    }
    let more = match dataset.fields().len() {
        all if all > MOST_FIELDS => format!(", {MOST_FIELDS} of {all} fields (use --fields)"),
        _ => String::new(),
    };
    Ok(format!("{}{} of {}{more}", table(&rows), rows.len() - 1, counted(len, "sample")))
}

fn cells(batches: &mut [Batch; 2], field: &Field) -> ndbatch::Result<Vec<String>> {
    let name = field.name();
    let size = |bytes: &&[u8]| HumanBytes(bytes.len() as u64).to_string();
    let text = |bytes: &&[u8]| String::from_utf8_lossy(bytes).into_owned();
    match field.dtype() {
        _ if field.is_text() => Ok(batches[0].bytes(name)?.iter().map(text).collect()),
        _ if field.is_bytes() => Ok(batches[0].bytes(name)?.iter().map(size).collect()),
        DType::Bool => numbers::<bool>(batches, field, plain),
        DType::U64 if field.classes().is_none() => numbers::<u64>(batches, field, plain),
        DType::F64 => numbers::<f64>(batches, field, plain),
        dtype if dtype.is_float() => numbers::<f32>(batches, field, plain),
        _ => numbers(batches, field, |&class| class_name(field, class)),
    }
}

/// In the fewest digits that give the value back.
fn plain(value: &impl Debug) -> String {
    format!("{value:?}")
}

fn numbers<T: Element + PartialEq>(
    [zeros, ones]: &mut [Batch; 2],
    field: &Field,
    show: impl Fn(&T) -> String,
) -> ndbatch::Result<Vec<String>> {
    let samples = |batch: &mut Batch| {
        if field.is_sequence() {
            batch.take_sequences::<T>(field.name())
        } else {
            (batch.take(field.name()))
                .map(|all: ArrayD<T>| all.axis_iter(Axis(0)).map(|it| it.to_owned()).collect())
        }
    };
    let cell = |(zeros, ones): (ArrayD<T>, ArrayD<T>)| {
        let value = |(own, other)| if own == other { show(own) } else { GAP.to_owned() };
        let values = Vec::from_iter(zeros.iter().zip(&ones).take(MOST_VALUES).map(value));
        if zeros.ndim() == 0 { values.concat() } else { format!("[{}]", values.join(", ")) }
    };
    Ok(samples(zeros)?.into_iter().zip(samples(ones)?).map(cell).collect())
}
