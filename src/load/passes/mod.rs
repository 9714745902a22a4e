//! Passes over a field, for the views that depend on what it holds. Each takes bounded memory
//! beside its answer.

pub(super) mod classes;
pub(super) mod filter;
pub(super) mod join;
pub(super) mod sort;
pub(super) mod times;

use crate::element::{Dictionary, Samples, Term, Values, reserve, zeros};
use crate::error::{At, Result, ensure, error};
use crate::field::{DType, Field};
use crate::load::scan;
use crate::load::scan::{OnBadSample, scan_with};
use crate::view::{Plan, Series, each_text};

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
    let field = &plan.fields()[at];
    check_text_or_number(field)?;
    let mut all = Vec::new();
    reserve(&mut all, plan.len())?;
    scan_field(plan, at, |mut samples, indices| {
        let each = each_text(field, &mut samples, |_, text| {
            all.push(text.map(str::to_owned));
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
    let mut known = Dictionary::default();
    let mut groups = Vec::new();
    reserve(&mut groups, plan.len())?;
    scan_keys(plan, name, |key| groups.push(known.add(key)))?;
    Ok(groups)
}

/// The runs of neighbours that have the same value in a field.
pub(crate) fn series(plan: &Plan, name: &str) -> Result<Vec<Series>> {
    let mut all = Vec::<Series>::new();
    let mut known = Dictionary::default();
    let mut last = None;
    scan_keys(plan, name, |key| {
        let before = known.len();
        let number = known.add(key);
        match (all.last_mut(), last.replace(number) == Some(number)) {
            (Some(series), true) => series.samples.end += 1,
            (series, _) => {
                let start = series.map_or(0, |series| series.samples.end);
                all.push(Series { samples: start..start + 1, recurs: number < before });
            }
        }
    })?;
    Ok(all)
}

/// Hands `each` a key for every sample of a field, which is equal where the samples are.
/// None may be missing.
fn scan_keys(plan: &Plan, name: &str, mut each: impl FnMut(Term)) -> Result<()> {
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
        samples.keys(indices.len()).flatten().for_each(&mut each);
        Ok(())
    })
}
