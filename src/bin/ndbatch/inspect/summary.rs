//! What `--stats` measures of each field.

use std::collections::BTreeMap;

use ndarray::Ix1;
use ndbatch::{Dataset, ErrorKind, Field, Format, Result, Statistics, Tensors};

use crate::data::is_numbers;
use crate::labels;
use crate::size::values_in;

/// Numbers that spread wider than this are no classes, and counting each would take too much memory.
const MOST_CLASSES: f64 = 100_000.0;

/// The same for one-hot rows, each of whose columns is summed.
const MOST_COLUMNS: usize = 1000;

pub struct Summary {
    /// For texts and bytes, of their lengths.
    pub values: Statistics,
    /// How often each class occurs, in order, if the field holds classes.
    pub classes: Option<Vec<(String, u64)>>,
}

impl Summary {
    pub fn of_fields(dataset: &Dataset) -> Result<Vec<Self>> {
        let format = dataset.info().format();
        // Counting takes a pass for each field, and a table can have thousands of integer columns.
        let is_table = format.is_some_and(Format::is_text)
            || matches!(format, Some(Format::Parquet | Format::Arrow));
        let summary =
            |(field, (values, texts)): (&Field, (Statistics, Option<BTreeMap<_, u64>>))| {
                let is_label = field.classes().is_some()
                    || labels::is_named(field)
                    || labels::is_one_integer(field) && !is_table;
                let counts = match values_in(field) {
                    _ if !is_numbers(field) || !is_label => None,
                    _ if values.count() == 0 || values.max() - values.min() >= MOST_CLASSES => None,
                    1 => whole_numbers(dataset, field)?,
                    _ => one_hot(dataset, field, &values)?,
                };
                let named = |(class, count)| (labels::class_name(field, class), count);
                let classes = match counts {
                    Some(counts) => Some(counts.into_iter().map(named).collect()),
                    // Where no text comes twice, they are names or prose.
                    None => {
                        texts.filter(|it| it.values().any(|&count| count > 1)).map(Vec::from_iter)
                    }
                };
                Ok(Self { values, classes })
            };
        dataset.fields().iter().zip(dataset.all_statistics()?).map(summary).collect()
    }

    pub fn of_array(tensors: &Tensors, array: &Field, memory: u64) -> Result<Self> {
        let name = array.name();
        let alone = match array.shape() {
            // A scalar has no axis to count samples by.
            [] => Tensors::new().with(name, tensors.array::<f64, Ix1>(name)?),
            _ => tensors.select([name])?,
        };
        let dataset = Dataset::options().memory(memory).fields([name]).from_tensors(alone)?;
        Ok(Self { values: dataset.all_statistics()?[0].0, classes: None })
    }
}

/// Labels are often stored as floats; only the attempt tells them from a regression's targets.
fn whole_numbers(dataset: &Dataset, field: &Field) -> Result<Option<BTreeMap<i64, u64>>> {
    match dataset.class_counts(field.name()) {
        Err(error) if error.kind() == ErrorKind::Conversion => Ok(None),
        counts => counts.map(Some),
    }
}

/// The ones in each column, if the rows hold only zeros and ones.
fn one_hot(
    dataset: &Dataset,
    field: &Field,
    values: &Statistics,
) -> Result<Option<BTreeMap<i64, u64>>> {
    // Between 0 and 1, only values at the two ends reach this variance.
    let widest = values.mean() * (1.0 - values.mean());
    let is_binary =
        (values.min(), values.max()) == (0.0, 1.0) && values.std().powi(2) > widest * (1.0 - 1e-9);
    if !is_binary || !matches!(field.shape(), [..=MOST_COLUMNS]) {
        return Ok(None);
    }
    let ones = |column: &Statistics| (column.mean() * column.count() as f64).round() as u64;
    Ok(Some((0..).zip(dataset.channel_statistics(field.name(), 0)?.iter().map(ones)).collect()))
}
