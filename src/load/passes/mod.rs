//! Passes over a field, for the views that depend on what it holds. Each takes bounded memory
//! beside its answer.

pub(super) mod classes;
pub(super) mod join;
pub(super) mod sort;
pub(super) mod times;

use std::iter::zip;
use std::ops::Range;

use foldhash::{HashMap, HashSet};

use crate::element::{Samples, Values, reserve, with_values, zeros};
use crate::error::{At, Result, ensure, error};
use crate::field::{DType, Field};
use crate::load::scan;
use crate::load::scan::{OnBadSample, scan_with};
use crate::view::{Discontinuity, Plan, Series, each_text, is_nan};

/// Hands `each` one field of all the samples, a few at a time, with their indices.
pub(crate) fn scan_field(
    plan: &Plan,
    field: usize,
    mut each: impl FnMut(Samples, &[usize]) -> Result<()>,
) -> Result<()> {
    let plan = plan.reordered(&[field]);
    scan(&plan, 0..plan.len(), |mut it, indices| each(it.remove(0), indices)).at(plan.origin(0))
}

/// The items in each sample of a sequence field.
pub(crate) fn lengths(plan: &Plan, field: usize) -> Result<Vec<usize>> {
    lengths_with(plan, field, OnBadSample::Fail)
}

/// The same, where a recording that is skipped counts as empty.
pub(crate) fn lengths_with(plan: &Plan, field: usize, on_bad: OnBadSample) -> Result<Vec<usize>> {
    plan.sequence(plan.fields()[field].name())?;
    if let Some(lengths) = plan.indexed_lengths(field)? {
        return Ok(lengths);
    }
    if let Some(measured) = plan.measured(field) {
        let mut lengths = zeros(plan.len())?;
        scan_with(&measured, 0..plan.len(), on_bad, |fields, indices| {
            let Values::U64(steps) = &fields[0].values else { unreachable!("items are u64") };
            indices.iter().zip(steps).for_each(|(&index, &steps)| lengths[index] = steps as usize);
            Ok(())
        })?;
        return Ok(lengths);
    }
    let mut lengths = Vec::new();
    reserve(&mut lengths, plan.len())?;
    scan_field(plan, field, |samples, _| {
        lengths.extend(samples.lengths.into_iter().flatten());
        Ok(())
    })?;
    Ok(lengths)
}

/// The one number of each sample as a length, times `scale` and rounded up.
pub(crate) fn given_lengths(plan: &Plan, field: usize, scale: usize) -> Result<Vec<usize>> {
    const LONGEST: f64 = (1_u64 << 40) as f64;
    let name = plan.fields()[field].name();
    let mut lengths = Vec::new();
    reserve(&mut lengths, plan.len())?;
    scan_field(&plan.cast(name, DType::F64)?, field, |samples, indices| {
        samples.check_present(name, |at| indices[at], indices.len())?;
        let Values::F64(numbers) = &samples.values else { unreachable!("asked for f64") };
        for (number, index) in numbers.iter().zip(indices) {
            ensure!(
                (0.0..LONGEST).contains(number),
                Conversion,
                "field {name:?}, sample {index}: found {number}, expected a length from 0 to 2^40"
            );
            // What `f32` adds to a number such as 0.1 is no part of its length.
            lengths.push((number * scale as f64 - 0.01).ceil() as usize);
        }
        Ok(())
    })?;
    Ok(lengths)
}

/// Makes arrays of those sequences among `names` that have one length, as embeddings in Parquet do.
pub(crate) fn with_fixed_lengths(plan: &Plan, names: &[impl AsRef<str>]) -> Result<Plan> {
    let mut fixed = plan.clone();
    for at in plan.positions(names)? {
        let field = &plan.fields()[at];
        if !field.is_sequence() || field.is_text() || field.is_bytes() || field.is_sparse() {
            continue;
        }
        let lengths = lengths(plan, at)?;
        let Some(&len @ 1..) = lengths.first() else { continue };
        if let Some(sample) = lengths.iter().position(|&own| own != len) {
            let found = lengths[sample];
            let error = error!(
                Mismatch,
                "found {field} of {len} items in sample 0 and {found} in sample {sample}, expected numbers of one shape to stack"
            );
            return Err(error.at(plan.origin(at)));
        }
        let arrays = plan.reordered(&[at]).flatten(lengths)?.windows(len, len)?;
        fixed = fixed.replaced(at, &arrays)?;
    }
    Ok(fixed)
}

/// Each sample of a field as text: its own, the name of its class, or the digits of its number.
pub(crate) fn texts(plan: &Plan, at: usize) -> Result<Vec<Option<String>>> {
    map_texts(plan, at, |text| text.map(str::to_owned))
}

/// What `change` makes of each of the [`texts`] of a field.
fn map_texts<T>(
    plan: &Plan,
    at: usize,
    mut change: impl FnMut(Option<&str>) -> T,
) -> Result<Vec<T>> {
    let field = &plan.fields()[at];
    check_text_or_number(field)?;
    let mut all = Vec::new();
    reserve(&mut all, plan.len())?;
    scan_field(plan, at, |mut samples, indices| {
        let each = each_text(field, &mut samples, |_, text| {
            all.push(change(text));
            Ok(())
        });
        each.map_err(|it| it.explain(field.name(), |at, _| indices[at]))
    })?;
    Ok(all)
}

fn check_text_or_number(field: &Field) -> Result<()> {
    let is_one_value = !field.is_sequence() && field.width() == 1;
    ensure!(
        field.is_text() || is_one_value,
        Mismatch,
        "found {field}, expected a text or one whole number"
    );
    Ok(())
}

/// For each sample, which of the distinct values of a field it has. They are numbered as they
/// first occur, so that a text and its classes agree.
pub(crate) fn group_numbers(plan: &Plan, name: &str) -> Result<Vec<usize>> {
    let mut numbers = HashMap::<Vec<u8>, usize>::default();
    let mut groups = Vec::new();
    reserve(&mut groups, plan.len())?;
    scan_keys(plan, name, |key| {
        let known = numbers.get(key).copied();
        let next = numbers.len();
        groups.push(known.unwrap_or_else(|| *numbers.entry(key.to_vec()).or_insert(next)));
    })?;
    Ok(groups)
}

/// The runs of neighbours that have the same value in a field.
pub(crate) fn series(plan: &Plan, name: &str) -> Result<Vec<Series>> {
    let mut all = Vec::<Series>::new();
    let mut seen = HashSet::default();
    let mut last = Vec::new();
    scan_keys(plan, name, |key| match all.last_mut() {
        Some(series) if last == key => series.samples.end += 1,
        series => {
            let start = series.map_or(0, |series| series.samples.end);
            all.push(Series { samples: start..start + 1, recurs: !seen.insert(key.to_vec()) });
            key.clone_into(&mut last);
        }
    })?;
    Ok(all)
}

/// Hands `each` bytes for every sample of a field, which are equal where the samples are.
/// None may be missing.
fn scan_keys(plan: &Plan, name: &str, mut each: impl FnMut(&[u8])) -> Result<()> {
    let at = plan.position(name)?;
    let field = &plan.fields()[at];
    ensure!(!field.is_sparse(), Mismatch, "found {field}, expected a text or dense numbers");
    let dtype = if field.dtype.is_float() { DType::F64 } else { field.dtype };
    scan_field(&plan.cast(name, dtype)?, at, |mut samples, indices| {
        samples.check_present(name, |at| indices[at], indices.len())?;
        if let Values::F64(values) = &mut samples.values {
            // Zeros and NaNs have several forms each.
            values.iter_mut().for_each(|it| *it = if it.is_nan() { f64::NAN } else { *it + 0.0 });
        }
        let bytes = samples.values.bytes();
        let size = dtype.size();
        spans(&samples, indices.len()).for_each(|it| each(&bytes[it.start * size..it.end * size]));
        Ok(())
    })
}

/// Tells for each of some samples whether to keep it. It gets their values, and where each one's
/// start and end.
type Test<'a> = &'a mut dyn FnMut(&Values, &[usize]) -> Vec<bool>;

/// The samples that `keeps` accepts, as `dtype`.
pub(crate) fn filter(plan: &Plan, name: &str, dtype: DType, keeps: Test) -> Result<Plan> {
    let kept = accepted(plan, name, dtype, keeps)?;
    let at = plan.position(name)?;
    if dtype == DType::U8 {
        check_not_taken_for_text(&plan.fields()[at], kept.len(), plan.len())?;
    }
    plan.filtered(at, kept)
}

/// The samples whose text, or the name of whose class, `keeps` accepts.
pub(crate) fn filter_text(
    plan: &Plan,
    name: &str,
    keeps: &mut dyn FnMut(&str) -> bool,
) -> Result<Plan> {
    let at = plan.position(name)?;
    let field = &plan.fields()[at];
    let kept = match field.classes() {
        _ if field.is_text() => accepted(plan, name, DType::U8, &mut |values, bounds| {
            // One check of all the texts is far quicker than one of each.
            let all = str::from_utf8(values.bytes()).unwrap_or_default();
            let test = |ends: &[usize]| match all.get(ends[0]..ends[1]) {
                Some(text) => keeps(text),
                None => keeps(&String::from_utf8_lossy(&values.bytes()[ends[0]..ends[1]])),
            };
            bounds.windows(2).map(test).collect()
        })?,
        Some(classes) if field.width() == 1 && !field.is_sequence() => {
            let filled = plan.cast(name, DType::I64)?.fill(name, -1.0)?;
            accepted(&filled, name, DType::I64, &mut |values, _| {
                let Values::I64(numbers) = values else { unreachable!("asked for i64") };
                let class = |&number: &i64| classes.get(usize::try_from(number).ok()?);
                numbers.iter().map(|it| keeps(class(it).map_or("", String::as_str))).collect()
            })?
        }
        _ => {
            return Err(error!(Mismatch, "found {field}, expected a text or one class")
                .hint("`filter` tests numbers")
                .at(plan.origin(at)));
        }
    };
    plan.filtered(at, kept)
}

fn accepted(plan: &Plan, name: &str, dtype: DType, keeps: Test) -> Result<Vec<usize>> {
    let at = plan.position(name)?;
    let mut kept = Vec::new();
    let field = &plan.fields()[at];
    if dtype != DType::U8 {
        field.check_numbers(dtype).at(plan.origin(at))?;
    }
    scan_field(&plan.cast(name, dtype)?, at, |mut samples, indices| {
        if !field.is_text() {
            samples.check_present(name, |at| indices[at], indices.len())?;
        }
        samples.densify(field.width(), plan.zero_limit())?;
        let mut bounds = vec![0];
        bounds.extend(spans(&samples, indices.len()).map(|span| span.end));
        add_marked(&mut kept, indices, &keeps(&samples.values, &bounds));
        Ok(())
    })?;
    Ok(kept)
}

/// Adds the `indices` that have a mark, with no branch that could be mispredicted.
fn add_marked(all: &mut Vec<usize>, indices: &[usize], marks: &[bool]) {
    let mut len = all.len();
    all.resize(len + indices.len(), 0);
    for (&index, &is_marked) in zip(indices, marks) {
        all[len] = index;
        len += usize::from(is_marked);
    }
    all.truncate(len);
}

pub(crate) fn drop_missing(plan: &Plan) -> Result<Plan> {
    complete_samples(plan, OnBadSample::Fail)
}

fn complete_samples(plan: &Plan, on_bad: OnBadSample) -> Result<Plan> {
    // A map may fail on a missing input, so it runs only on the samples that are left.
    let stored = without_missing(plan, plan.stored_that_may_be_missing(), on_bad)?;
    Ok(without_missing(&stored, stored.mapped_that_may_be_missing(), on_bad)?.complete())
}

/// The samples of a plan that lack nothing in the fields of `suspects`.
fn without_missing(plan: &Plan, suspects: Option<Plan>, on_bad: OnBadSample) -> Result<Plan> {
    let Some(suspects) = suspects else { return Ok(plan.clone()) };
    let mut dropped = Vec::new();
    scan_with(&suspects, 0..plan.len(), on_bad, |fields, indices| {
        let mut lacks = vec![false; indices.len()];
        for samples in &fields {
            let mut flawed: Vec<bool> =
                with_values!(&samples.values, values => values.iter().map(is_nan).collect());
            zip(&mut flawed, samples.missing_values()).for_each(|(it, &missing)| *it |= missing);
            if samples.lengths.is_none() && flawed.len() == lacks.len() {
                zip(&mut lacks, flawed).for_each(|(lacks, is_flawed)| *lacks |= is_flawed);
                continue;
            }
            for (sample, span) in spans(samples, indices.len()).enumerate() {
                lacks[sample] |= samples.is_absent(sample) || flawed[span].contains(&true);
            }
        }
        add_marked(&mut dropped, indices, &lacks);
        Ok(())
    })?;
    if dropped.is_empty() {
        return Ok(plan.clone());
    }
    Ok(plan.dropping(dropped, &Discontinuity::Samples("drop_missing")))
}

/// A test of `u8` may be meant for the bytes of a class's name, and gets its number. It surely
/// tests numbers if it tells some apart, and no number is a printable character.
fn check_not_taken_for_text(field: &Field, kept: usize, len: usize) -> Result<()> {
    let Some(classes) = field.classes().filter(|_| field.dtype != DType::U8) else { return Ok(()) };
    let tells_numbers_apart = 0 < kept && kept < len && classes.len() <= usize::from(b' ');
    let name = field.name();
    ensure!(
        tells_numbers_apart || len == 0,
        Mismatch,
        "field {name:?} holds the numbers of classes, and a filter of u8 may be meant for their \
         names; write `filter_text({name:?}, |class| class == {:?})`, or \
         `filter::<i64>({name:?}, |class| class[0] == 0)`",
        classes.first().map_or("", String::as_str)
    );
    Ok(())
}

/// Where the values of each of `count` samples are.
fn spans(samples: &Samples, count: usize) -> impl Iterator<Item = Range<usize>> {
    let steps = samples.lengths.as_ref().map_or(count, |lengths| lengths.iter().sum());
    let width = samples.values.len() / steps.max(1);
    let mut step = 0;
    (0..count).map(move |sample| {
        let first = step;
        step += samples.lengths.as_ref().map_or(1, |lengths| lengths[sample]);
        match &samples.pattern {
            Some(pattern) => pattern.offsets[first]..pattern.offsets[step],
            None => first * width..step * width,
        }
    })
}
