//! Chooses the samples that pass a test, or that lack nothing.

use std::iter::zip;

use super::scan_field;
use crate::element::{Samples, Values, with_values};
use crate::error::{At, Result, ensure, error};
use crate::field::{DType, Field};
use crate::load::scan::{OnBadSample, summarize};
use crate::view::{Discontinuity, Plan, is_nan};

/// Tells for each of some samples whether to keep it. It gets their values, and where each one's
/// start and end, unless each has one.
type Test<'a> = &'a mut dyn FnMut(&Values, Option<&[usize]>) -> Vec<bool>;

/// The samples that `keeps` accepts, as `dtype`.
pub(crate) fn filter(plan: &Plan, name: &str, dtype: DType, keeps: Test) -> Result<Plan> {
    let kept = accepted(plan, name, dtype, keeps)?;
    let at = plan.position(name)?;
    if dtype == DType::U8 {
        check_not_taken_for_text(&plan.fields()[at], kept.len(), plan.len())?;
    }
    Ok(plan.filtered(at, kept))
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
            bounds.unwrap_or_default().windows(2).map(test).collect()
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
    Ok(plan.filtered(at, kept))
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
        let bounds = (field.is_sequence() || field.width() != 1).then(|| {
            Vec::from_iter([0].into_iter().chain(samples.spans(indices.len()).map(|it| it.end)))
        });
        add_marked(&mut kept, indices, &keeps(&samples.values, bounds.as_deref()));
        Ok(())
    })?;
    Ok(kept)
}

/// Adds the `indices` that have a mark, with no branch that could be mispredicted.
fn add_marked(all: &mut Vec<usize>, indices: &[usize], marks: &[bool]) {
    const AT_ONCE: usize = 256;
    let mut marked = [0; AT_ONCE];
    for (indices, marks) in zip(indices.chunks(AT_ONCE), marks.chunks(AT_ONCE)) {
        let mut len = 0;
        for (&index, &is_marked) in zip(indices, marks) {
            marked[len % AT_ONCE] = index;
            len += usize::from(is_marked);
        }
        all.extend(&marked[..len]);
    }
}

pub(crate) fn drop_missing(plan: &Plan) -> Result<Plan> {
    complete_samples(plan, OnBadSample::Fail)
}

pub(super) fn complete_samples(plan: &Plan, on_bad: OnBadSample) -> Result<Plan> {
    // A map may fail on a missing input, so it runs only on the samples that are left.
    let stored = without_missing(plan, plan.stored_that_may_be_missing(), on_bad)?;
    Ok(without_missing(&stored, stored.mapped_that_may_be_missing(), on_bad)?.complete())
}

/// The samples of a plan that lack nothing in the fields of `suspects`.
fn without_missing(plan: &Plan, suspects: Option<Plan>, on_bad: OnBadSample) -> Result<Plan> {
    let Some(suspects) = suspects else { return Ok(plan.clone()) };
    let among_some = |fields: Vec<Samples>, indices: &[usize]| {
        let mut lacks = vec![false; indices.len()];
        for samples in &fields {
            let mut flawed: Vec<bool> =
                with_values!(&samples.values, values => values.iter().map(is_nan).collect());
            zip(&mut flawed, samples.missing_values()).for_each(|(it, &missing)| *it |= missing);
            if samples.lengths.is_none() && flawed.len() == lacks.len() {
                zip(&mut lacks, flawed).for_each(|(lacks, is_flawed)| *lacks |= is_flawed);
                continue;
            }
            for (sample, span) in samples.spans(indices.len()).enumerate() {
                lacks[sample] |= samples.is_absent(sample) || flawed[span].contains(&true);
            }
        }
        let mut some = Vec::new();
        add_marked(&mut some, indices, &lacks);
        Ok(some)
    };
    let mut dropped = Vec::new();
    summarize(&suspects, on_bad, among_some, |some| {
        dropped.extend(some);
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
