//! From a raw table to a model's input, by what was learnt of the training data once.
//!
//! [`fit`] finds an [`ColumnEncoding`] for each column. That works on [`cells`] by their values and not
//! by their column's type, which each file infers anew.

mod cells;
mod encoding;
mod fit;
mod frequent;
mod median;
mod stored;

use std::path::Path;
use std::sync::Arc;

use super::Dataset;
use crate::error::{ErrorKind, Result, error, list};
use crate::field::{DType, Field, check_distinct};
use crate::format::text::{ColumnNames, CsvOptions};
use crate::view::{Classes, Encode, EncodedField, Plan};
use encoding::{ColumnEncoder, ColumnEncoding};

pub use fit::PreprocessorOptions;

const DATA: &str = "data";
const LABELS: &str = "labels";

/// Turns the columns of a table into one vector of `f32`, in the same way for training and for
/// inference. A row gives the same numbers alone in a file as among others.
///
/// | Column | Becomes |
/// | --- | --- |
/// | Numbers or booleans | Standardised. A missing value gets the median first |
/// | Text or classes | One-hot over its 100 most frequent values. Any other is all zeros |
/// | Dates | The time, standardised, and the sine and cosine of its place in the year, week and day |
///
/// It prints as JSON, which every later release parses to the same numbers.
///
/// ```
/// use ndbatch::{Dataset, Preprocessor};
///
/// let table = Dataset::open("data/penguins/penguins.csv")?;
/// let preprocessor = Preprocessor::options().target("species").ignore(["year"]).fit(&table)?;
/// let train = preprocessor.apply(&table)?;
/// assert_eq!(train.field("data")?.shape(), [preprocessor.names().len()]);
///
/// let stored: Preprocessor = preprocessor.to_string().parse()?;
/// assert_eq!(stored.open("data/penguins/penguins.csv")?.len(), 344);
/// # Ok::<(), ndbatch::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Preprocessor {
    columns: Vec<(String, Arc<ColumnEncoding>)>,
    target: Option<Target>,
    /// What the training file was read with.
    csv: CsvOptions,
    names: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
struct Target {
    name: String,
    /// `None` if it is numbers, which stay as they are.
    classes: Option<Vec<String>>,
}

impl Preprocessor {
    /// Says what the columns are for, before [`fit`](PreprocessorOptions::fit).
    pub fn options() -> PreprocessorOptions {
        PreprocessorOptions::default()
    }

    /// The name of each value of `data`, such as `age`, `port=Cobh` and `date.week_sin`.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The names behind the `labels`, if the target is classes.
    pub fn classes(&self) -> Option<&[String]> {
        self.target.as_ref()?.classes.as_deref()
    }

    /// A view with the fields `data`, one for each column of [codes](PreprocessorOptions::codes),
    /// and `labels` if the target is there. Other columns are left out.
    ///
    /// A column that is absent is an error. A word among numbers fails its batch.
    pub fn apply(&self, dataset: &Dataset) -> Result<Dataset> {
        let known = ColumnNames::new(dataset.fields().iter().map(Field::name));
        let target = self.target.as_ref().and_then(|it| Some((it, known.position(&it.name)?)));
        let mut plan = Plan::clone(&dataset.plan);
        if let Some((target, at)) = target {
            plan = target.apply(&plan, at)?;
        }

        let data = Field::new(DATA, DType::F32, [self.names.len()]);
        let mut fields = vec![EncodedField { field: data, parts: Vec::new() }];
        let mut positions = Vec::from_iter(target.map(|(_, at)| dataset.fields()[at].name()));
        for (name, encoding) in &self.columns {
            let at = known.position(name).ok_or_else(|| {
                let found = list(dataset.fields().iter().map(|field| format!("{:?}", field.name)));
                error!(
                    Field,
                    "the preprocessor was fitted on a column {name:?}, but found only {found}"
                )
                .at(plan.origin(0))
            })?;
            let field = &dataset.fields()[at];
            positions.push(field.name());
            let encoder =
                ColumnEncoder::new(field, Arc::clone(encoding), dataset.time_unit(field.name()));
            let part = (
                at,
                Arc::new(encoder.map_err(|error| error.at(plan.origin(at)))?) as Arc<dyn Encode>,
            );
            match &**encoding {
                ColumnEncoding::Codes(values) => {
                    let classes =
                        std::iter::once("<unseen>").chain(values.names.iter().map(String::as_str));
                    fields.push(EncodedField {
                        field: Field::new(name, DType::I64, []).with_classes(classes),
                        parts: vec![part],
                    });
                }
                _ => fields[0].parts.push(part),
            }
        }
        check_distinct(positions)?;
        fields.retain(|field| !field.parts.is_empty());

        let plan = plan.encoded(fields, target.map(|(_, at)| (at, LABELS)));
        check_distinct(plan.fields().iter().map(Field::name))?;
        dataset.view(Ok(plan))
    }

    /// Opens a table with the column types and the [CSV options](CsvOptions) of the training data,
    /// and [applies](Self::apply) this to it.
    pub fn open(&self, path: impl AsRef<Path>) -> Result<Dataset> {
        let open = |target: Option<&Target>| {
            let is_numbers =
                |encoding: &ColumnEncoding| matches!(encoding, ColumnEncoding::Numbers(_));
            let (numbers, texts): (Vec<_>, Vec<_>) =
                self.columns.iter().partition(|(_, it)| is_numbers(it));
            let texts = texts.iter().map(|column| &column.0).chain(target.map(|it| &it.name));
            let csv = self.csv.clone().texts(texts).numbers(numbers.iter().map(|column| &column.0));
            Dataset::options().csv(csv).open(&path)
        };
        let target = self.target.as_ref().filter(|target| target.classes.is_some());
        let table = match open(target) {
            // New data comes without its answers.
            Err(error) if error.kind() == ErrorKind::Field && target.is_some() => open(None),
            table => table,
        };
        self.apply(&table?)
    }

    fn new(
        columns: Vec<(String, Arc<ColumnEncoding>)>,
        target: Option<Target>,
        csv: CsvOptions,
    ) -> Self {
        let names = columns.iter().flat_map(|(name, encoding)| encoding.names(name)).collect();
        Self { columns, target, csv, names }
    }
}

impl Target {
    fn apply(&self, plan: &Plan, at: usize) -> Result<Plan> {
        let field = &plan.fields()[at];
        match &self.classes {
            Some(names) if field.classes() != Some(names) => plan.categorize_as(field.name(), Classes { names: names.clone(), nulls: true }),
            None if field.is_text() => Err(error!(Mismatch, "the target {:?} was numbers in training, but here it has a word; correct that, or leave the column out", self.name).at(plan.origin(at))),
            _ => Ok(plan.clone()),
        }
    }
}
