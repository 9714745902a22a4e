//! Adds to each sample the fields of the one in another dataset that has its key.

use super::{check_text_or_number, scan_field, texts};
use crate::element::{Dictionary, Samples, Term, reserve};
use crate::error::{At, Result, ensure, error};
use crate::field::{DType, Field};
use crate::format::Entry;
use crate::load::scan::{OnBadSample, summarize};
use crate::view::{Plan, each_text, whole_numbers};

/// How the keys of the two sides are compared.
#[derive(Clone, Copy, PartialEq)]
enum Comparison {
    /// Both are plain numbers, which need not be spelled.
    Numbers,
    Texts,
}

/// The samples of the side that is looked up, by their keys.
#[derive(Default)]
struct Partners {
    keys: Dictionary,
    /// The sample of each of the keys.
    samples: Vec<usize>,
}

pub(crate) fn join(left: &Plan, right: &Plan, key: &str) -> Result<Plan> {
    let left_key = left.position(key)?;
    let added = right.without(&[key])?;
    if let Some(name) =
        added.fields().iter().map(Field::name).find(|name| left.position(name).is_ok())
    {
        return Err(error!(Field, "both sides of the join have a field {name:?}")
            .hint("`rename` one, or leave it out with `without`"));
    }

    let right_key = right.position(key)?;
    let is_plain = |it: &Field| !it.is_text() && it.classes().is_none() && it.dtype != DType::Bool;
    let are_numbers = is_plain(&left.fields()[left_key]) && is_plain(&right.fields()[right_key]);
    let comparison = if are_numbers { Comparison::Numbers } else { Comparison::Texts };
    let found = Partners::of(right, right_key, comparison).at(right.origin(0))?;
    // The sample after the last stands for none.
    let none = right.len();
    let picks = found.pick(left, left_key, comparison, none)?;
    if left.len() > 1 && picks.iter().all(|&pick| pick == none) {
        let example = text_of(left, left_key, 0)?;
        let other = texts(right, right_key)?.into_iter().flatten().min().unwrap_or_default();
        let error = error!(
            Mismatch,
            "no sample has a partner: {key:?} has values such as {example:?} here, and {other:?} \
             on the other side; spell them alike"
        );
        return Err(error.at(left.origin(left_key)));
    }
    let partners = if picks.contains(&none) {
        Plan::concat(&[&added, &missing_sample(&added)?])?
    } else {
        added
    };
    let mut joined = Plan::zip(&[left, &partners.subset(picks)?.assume_consecutive()])?;
    joined.ordered = false;
    Ok(joined)
}

impl Partners {
    /// A sample with no key is nobody's partner.
    fn of(plan: &Plan, at: usize, comparison: Comparison) -> Result<Self> {
        let field = &plan.fields()[at];
        check_text_or_number(field)?;
        let mut all = Self::default();
        let mut repeat = None;
        scan_field(plan, at, |mut samples, indices| {
            each_key(field, &mut samples, indices, comparison, |sample, key| {
                match key.map(|key| all.samples.get(all.keys.add(key))) {
                    Some(Some(&first)) => _ = repeat.get_or_insert((first, sample)),
                    Some(None) => all.samples.push(sample),
                    None => {}
                }
            })
        })?;
        let Some((first, later)) = repeat else { return Ok(all) };
        let (text, key) = (text_of(plan, at, first)?, field.name());
        let error = error!(
            Mismatch,
            "samples {first} and {later} both have {text:?} for {key:?}, expected each key once"
        );
        Err(error.hint("call `join` on the side whose keys repeat"))
    }

    /// The partner of each sample of `plan`, or else `none`.
    fn pick(
        self,
        plan: &Plan,
        at: usize,
        comparison: Comparison,
        none: usize,
    ) -> Result<Vec<usize>> {
        let field = plan.fields()[at].clone();
        check_text_or_number(&field)?;
        let of_some = move |mut fields: Vec<Samples>, indices: &[usize]| {
            let mut picks = Vec::with_capacity(indices.len());
            each_key(&field, &mut fields[0], indices, comparison, |_, key| {
                let number = key.and_then(|key| self.keys.get(key));
                picks.push(number.map_or(none, |number| self.samples[number]));
            })?;
            Ok(picks)
        };
        let mut picks = Vec::new();
        reserve(&mut picks, plan.len())?;
        let add = |some: Vec<usize>| {
            picks.extend(some);
            Ok(())
        };
        summarize(&plan.reordered(&[at]), OnBadSample::Fail, of_some, add).at(plan.origin(at))?;
        Ok(picks)
    }
}

/// Hands `each` the index and the key of every one of some samples.
fn each_key(
    field: &Field,
    samples: &mut Samples,
    indices: &[usize],
    comparison: Comparison,
    mut each: impl FnMut(usize, Option<Term>),
) -> Result<()> {
    let outcome = if comparison == Comparison::Numbers {
        whole_numbers(samples).map(|numbers| {
            let keys = numbers.map(|number| number.map(|it| Term::Short(it.cast_unsigned())));
            indices.iter().zip(keys).for_each(|(&index, key)| each(index, key));
        })
    } else if field.is_text() {
        indices.iter().zip(samples.keys(indices.len())).for_each(|(&index, key)| each(index, key));
        Ok(())
    } else {
        each_text(field, samples, |at, text| {
            each(indices[at], text.map(|text| Term::of(text.as_bytes())));
            Ok(())
        })
    };
    outcome.map_err(|it| it.explain(field.name(), |at, _| indices[at]))
}

/// One sample's key, for a message.
fn text_of(plan: &Plan, at: usize, sample: usize) -> Result<String> {
    Ok(texts(&plan.slice(sample..=sample)?, at)?.remove(0).unwrap_or_default())
}

/// One sample that lacks every field of `plan`.
fn missing_sample(plan: &Plan) -> Result<Plan> {
    let entry = |field: &Field| {
        ensure!(
            !field.is_sparse(),
            Unsupported,
            "a sample has no partner, and {field} cannot be missing; `filter` such samples out"
        );
        Entry::repeated(field, 1, None)
    };
    let entries = plan.fields_with_padding().iter().map(entry).collect::<Result<Vec<_>>>()?;
    Ok(Plan::from_entries(&entries, plan.budget)?.shared())
}
