//! Learns the encoding of each column: one pass over the texts, and one or a few over the numbers.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use super::cells::{self, GAP};
use super::encoding::{Categories, ColumnEncoding, DAY, Scale, seconds};
use super::frequent::Counts;
use super::median::Median;
use super::{Preprocessor, Target};
use crate::dataset::Dataset;
use crate::dataset::statistics::Moments;
use crate::element::{ConvertError, Samples};
use crate::error::{At, Error, Result, ensure, error, unknown_field};
use crate::field::Field;
use crate::format::text::{CellValue, ColumnNames, cell_value};
use crate::load::{self, OnBadSample};
use crate::sync::{Threads, lock_uninherited, map_each};
use crate::time::{DateEvidence, Spelling};
use crate::view::{Plan, TimeReader};

/// What the columns of a table are for; from [`Preprocessor::options`]. Every column that is not
/// named here becomes a part of `data`, as its type suggests.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct PreprocessorOptions {
    roles: Vec<(String, ColumnUse)>,
}

#[derive(Clone, Debug, PartialEq)]
enum ColumnUse {
    Target,
    Ignored,
    Categories,
    Codes,
    Times(String),
}

/// What a column is, before anything has been read.
#[derive(Clone, PartialEq)]
enum Kind {
    Numbers,
    Times(Spelling),
    /// Dates, if all its values are, and else categories.
    Text,
    Categories,
    Codes,
}

impl PreprocessorOptions {
    /// The column that becomes `labels`. Numbers stay as they are. Text, and numbers that are also
    /// among the [`categories`](Self::categories), become [classes](Preprocessor::classes).
    pub fn target(mut self, name: impl Into<String>) -> Self {
        self.roles.retain(|(_, role)| *role != ColumnUse::Target);
        self.with([name.into()], &ColumnUse::Target)
    }

    /// Columns that are left out, such as the number of a row.
    pub fn ignore(self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.with(names, &ColumnUse::Ignored)
    }

    /// Columns that are one-hot though they hold numbers or dates.
    pub fn categories(self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.with(names, &ColumnUse::Categories)
    }

    /// Columns of ids for an embedding. Each becomes an `i64` field of its own name, which numbers
    /// the values of the training data from 1. Any other value, and a missing value, is 0. The field's
    /// [classes](crate::Field::classes) list them all, and so tell the size of the embedding.
    pub fn codes(self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.with(names, &ColumnUse::Codes)
    }

    /// A column of times in a format of `strftime`, as for [`Dataset::parse_time_as`].
    pub fn times_as(self, name: impl Into<String>, format: impl Into<String>) -> Self {
        self.with([name.into()], &ColumnUse::Times(format.into()))
    }

    /// Reads the training data, in its memory budget beside the ids of any codes.
    pub fn fit(&self, train: &Dataset) -> Result<Preprocessor> {
        self.fit_plan(train).at(train.plan.origin(0))
    }

    fn with(mut self, names: impl IntoIterator<Item = impl AsRef<str>>, role: &ColumnUse) -> Self {
        self.roles.extend(names.into_iter().map(|name| (name.as_ref().to_owned(), role.clone())));
        self
    }

    fn fit_plan(&self, train: &Dataset) -> Result<Preprocessor> {
        ensure!(!train.is_empty(), Invalid, "found no samples to fit a preprocessor on");
        train.plan.check_not_random("fitting a preprocessor")?;
        let fields = train.fields();
        let known = ColumnNames::new(fields.iter().map(Field::name));
        let mut roles = vec![Vec::new(); fields.len()];
        for (name, role) in &self.roles {
            let at = known
                .position(name)
                .ok_or_else(|| unknown_field(name, fields.iter().map(Field::name)))?;
            if !roles[at].contains(&role) {
                roles[at].push(role);
            }
        }

        let mut target = None;
        let mut kinds = BTreeMap::new();
        for (at, field) in fields.iter().enumerate() {
            let kind = match roles[at][..] {
                [ColumnUse::Ignored] => continue,
                [ColumnUse::Target]
                | [ColumnUse::Target, ColumnUse::Categories]
                | [ColumnUse::Categories, ColumnUse::Target] => {
                    target = Some(fit_target(train, field, roles[at].len() > 1)?);
                    continue;
                }
                [ColumnUse::Categories] => Kind::Categories,
                [ColumnUse::Codes] => Kind::Codes,
                [ColumnUse::Times(format)] => Kind::Times(Spelling::of_format(format)?),
                [] if field.is_text() => Kind::Text,
                [] if field.classes().is_some() => Kind::Categories,
                [] if !field.dtype.is_float() && train.time_unit(field.name()).is_some() => {
                    Kind::Times(Spelling::ANY)
                }
                [] => Kind::Numbers,
                _ => {
                    return Err(error!(
                        Invalid,
                        "the column {:?} is named in several options; keep one", field.name
                    ));
                }
            };
            if field.is_sequence() && !field.is_text()
                || field.width() == 0
                || field.width() > 1 && kind != Kind::Numbers
            {
                return Err(error!(
                    Mismatch,
                    "found {field}, which makes no features; add `.ignore([{:?}])`", field.name
                ));
            }
            kinds.insert(at, kind);
        }

        let mut encodings = fit_categories(&train.plan, &mut kinds)?;
        encodings.append(&mut fit_scales(train, &kinds)?);
        let has_values = |encoding: &ColumnEncoding| !matches!(encoding, ColumnEncoding::OneHot(it) if it.names.is_empty());
        encodings.retain(|_, encoding| has_values(encoding));
        ensure!(
            !encodings.is_empty(),
            Field,
            "no column is left to make features of; expected at least one"
        );
        let columns = encodings
            .into_iter()
            .map(|(at, encoding)| (fields[at].name.clone(), Arc::new(encoding)));
        let csv = train.provenance().csv.clone().unwrap_or_default();
        Ok(Preprocessor::new(
            columns.collect(),
            target,
            super::CsvOptions::from_json(&csv.to_json()),
        ))
    }
}

fn fit_target(train: &Dataset, field: &Field, is_classes: bool) -> Result<Target> {
    let name = field.name();
    let classes = match field.classes() {
        Some(classes) => Some(classes.to_vec()),
        None if is_classes || field.is_text() => {
            train.select([name])?.categorize(name)?.fields()[0].classes().map(<[_]>::to_vec)
        }
        None => None,
    };
    if field.is_text() && !is_classes {
        check_no_stray_word(name, classes.iter().flatten().map(|class| (class.as_str(), 1)))?;
    }
    Ok(Target { name: name.to_owned(), classes })
}

/// Fails if measurements would each become a category because of a few words among them.
fn check_no_stray_word<'a>(name: &str, counts: impl Iterator<Item = (&'a str, u64)>) -> Result<()> {
    const MOST_NUMBERED_CLASSES: usize = 10;
    let is_number =
        |text: &str| matches!(cell_value(text), CellValue::Integer(_) | CellValue::Float(_));
    let (numbers, words): (Vec<_>, Vec<_>) =
        counts.filter(|it| it.0 != GAP).partition(|it| is_number(it.0));
    let total = |counts: &[(&str, u64)]| counts.iter().map(|it| it.1).sum::<u64>();
    match words.iter().filter(|it| matches!(cell_value(it.0), CellValue::Word)).min() {
        Some((word, _))
            if numbers.len() > MOST_NUMBERED_CLASSES && total(&numbers) > 10 * total(&words) =>
        {
            Err(error!(
                Mismatch,
                "the column {name:?} is numbers but for words such as {word:?}; open the table with \
             `CsvOptions::new().missing([{word:?}])` if that is a gap, or else add `.categories([{name:?}])`"
            ))
        }
        _ => Ok(()),
    }
}

fn explain(failure: ConvertError, field: &Field, indices: &[usize]) -> Error {
    match failure {
        ConvertError::Sample { sample, error } => {
            error.within(format_args!("field {:?}, sample {}", field.name, indices[sample]))
        }
        failure => {
            failure.explain(field.name(), |position, len| indices[position * indices.len() / len])
        }
    }
}

/// Encodes the columns of categories and codes. A text that turns out to be dates gets that kind.
fn fit_categories(
    plan: &Plan,
    kinds: &mut BTreeMap<usize, Kind>,
) -> Result<BTreeMap<usize, ColumnEncoding>> {
    let is_counted =
        |(_, kind): &(&usize, &Kind)| matches!(kind, Kind::Text | Kind::Categories | Kind::Codes);
    let positions = Vec::from_iter(kinds.iter().filter(is_counted).map(|(&at, _)| at));
    if positions.is_empty() {
        return Ok(BTreeMap::new());
    }
    let plan = plan.reordered(&positions);
    let columns = Vec::from_iter(
        plan.fields().iter().cloned().zip(positions.iter().map(|at| kinds[at] == Kind::Text)),
    );
    let count_some = move |fields: Vec<Samples>, indices: &[usize]| {
        let count = |((field, may_be_dates), mut samples): (&(Field, bool), Samples)| {
            let mut counts = Counts::default();
            let mut dates = DateEvidence::default();
            let add = |sample: usize, category: &str| {
                counts.add(category);
                if *may_be_dates {
                    dates.add(indices[sample], category);
                }
            };
            cells::categories(field, &mut samples, add)
                .map_err(|it| explain(it, field, indices))?;
            Ok((counts, dates))
        };
        columns.iter().zip(fields).map(count).collect::<Result<Vec<_>>>()
    };
    let mut all =
        Vec::from_iter(positions.iter().map(|_| (Counts::default(), DateEvidence::default())));
    load::summarize(&plan, OnBadSample::Fail, count_some, |some| {
        for (((counts, dates), (more, evidence)), at) in all.iter_mut().zip(some).zip(&positions) {
            counts.merge(more);
            dates.merge(evidence);
            if kinds[at] != Kind::Codes {
                counts.drop_rare();
            }
        }
        Ok(())
    })?;

    let mut encodings = BTreeMap::new();
    for ((at, (counts, dates)), field) in positions.into_iter().zip(all).zip(plan.fields()) {
        let name = field.name();
        if dates.are_all_times() {
            let spelling = dates.spelling(|format| format!("`.times_as({name:?}, {format:?})`"));
            kinds.insert(
                at,
                Kind::Times(spelling.map_err(|it| it.within(format_args!("column {name:?}")))?),
            );
        } else if kinds[&at] == Kind::Codes {
            encodings.insert(at, ColumnEncoding::Codes(Categories::new(counts.all_but_gaps())));
        } else {
            if kinds[&at] == Kind::Text {
                check_no_stray_word(name, counts.iter())?;
            }
            encodings.insert(at, ColumnEncoding::OneHot(Categories::new(counts.frequent())));
        }
    }
    Ok(encodings)
}

/// What is known of one value of a sample, over all samples.
struct ValueSummary {
    moments: Moments,
    median: Median,
    has_clock: bool,
}

/// Encodes the columns of numbers and times.
fn fit_scales(
    train: &Dataset,
    kinds: &BTreeMap<usize, Kind>,
) -> Result<BTreeMap<usize, ColumnEncoding>> {
    let positions = Vec::from_iter(
        kinds
            .iter()
            .filter(|(_, it)| matches!(it, Kind::Numbers | Kind::Times(_)))
            .map(|(&at, _)| at),
    );
    if positions.is_empty() {
        return Ok(BTreeMap::new());
    }
    let plan = train.plan.reordered(&positions);
    let reader = |(field, at): (&Field, &usize)| match &kinds[at] {
        Kind::Times(spelling) => (
            field.clone(),
            Some(TimeReader::new(
                field,
                spelling.clone(),
                train.time_unit(field.name()).as_deref(),
            )),
        ),
        _ => (field.clone(), None),
    };
    let columns = Arc::<[_]>::from_iter(plan.fields().iter().zip(&positions).map(reader));
    let mut summaries = summarize_values(&plan, &columns)?.into_iter();

    let mut encodings = BTreeMap::new();
    for (at, field) in positions.into_iter().zip(plan.fields()) {
        let own = Vec::from_iter(summaries.by_ref().take(field.width()));
        let scales = Vec::from_iter(own.iter().map(ValueSummary::scale));
        let is_finite = scales.iter().all(|scale| scale.mean.is_finite() && scale.std.is_finite());
        ensure!(
            is_finite,
            Conversion,
            "the numbers of {:?} are too large to standardise; scale them, or ignore the column",
            field.name
        );
        let encoding = match &kinds[&at] {
            Kind::Times(spelling) => ColumnEncoding::Time {
                spelling: spelling.clone(),
                scale: scales[0],
                has_clock: own[0].has_clock,
            },
            _ => ColumnEncoding::Numbers(scales),
        };
        encodings.insert(at, encoding);
    }
    Ok(encodings)
}

/// A summary of each value of each of the `columns`, which are the fields of `plan`.
fn summarize_values(
    plan: &Plan,
    columns: &Arc<[(Field, Option<TimeReader>)]>,
) -> Result<Vec<ValueSummary>> {
    let width: usize = plan.fields().iter().map(Field::width).sum();
    let room = usize::try_from(plan.budget / 3 / 8).unwrap_or(usize::MAX) / width;
    let new = |_| ValueSummary {
        moments: Moments::default(),
        median: Median::new(plan.len(), room),
        has_clock: false,
    };
    let mut all = Vec::from_iter((0..width).map(new));
    let mut is_first_pass = true;
    while all.iter().any(|summary| summary.median.value().is_none()) {
        let readers = Arc::clone(columns);
        let read_some = move |fields: Vec<Samples>, indices: &[usize]| {
            let read = |((field, times), mut samples): (&(Field, Option<TimeReader>), Samples)| {
                let values = match times {
                    Some(reader) => seconds(reader, &mut samples),
                    None => cells::numbers(field, &mut samples),
                };
                let values = values.map_err(|it| explain(it, field, indices))?;
                let has_clock =
                    times.is_some() && values.iter().any(|time| (time % DAY).abs() > 0.0);
                Ok((Moments::of_channels(&values, field.width(), 1), values, has_clock))
            };
            readers.iter().zip(fields).map(read).collect::<Result<Vec<_>>>()
        };
        load::summarize(plan, OnBadSample::Fail, read_some, |some| {
            let mut summaries = all.iter_mut();
            for (moments, values, has_clock) in some {
                for ((position, &own), summary) in
                    moments.iter().enumerate().zip(summaries.by_ref())
                {
                    summary
                        .median
                        .add(values.iter().skip(position).step_by(moments.len()).copied());
                    summary.has_clock |= has_clock;
                    if is_first_pass {
                        summary.moments.merge(own);
                    }
                }
            }
            Ok(())
        })?;
        is_first_pass = false;
        let medians = Vec::from_iter(all.iter_mut().map(|summary| Mutex::new(&mut summary.median)));
        let finished =
            map_each(Threads::Cores, &medians, |median| lock_uninherited(median).finish_pass());
        ensure!(
            !finished.contains(&None),
            Changed,
            "the data changed while a preprocessor was fitted on it; open it again"
        );
    }
    Ok(all)
}

impl ValueSummary {
    fn scale(&self) -> Scale {
        let median = self.median.value().unwrap_or_default();
        let mut filled = self.moments;
        filled.merge(Moments::of_equal(median, self.moments.finish().nans()));
        let (mean, std) = filled.finish().moments();
        Scale { median, mean, std }
    }
}
