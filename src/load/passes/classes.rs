//! Finds the classes of a field, so that all the parts of a dataset number them alike.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::filter::complete_samples;
use crate::element::{Dictionary, Samples};
use crate::error::{At, Error, Result, error, list};
use crate::field::Field;
use crate::load::scan::{OnBadSample, scan_with};
use crate::view::{Classes, Filter, Plan, Split, name_of, number_named, whole_numbers};

/// Among more texts than this, such as names or words, some look alike by chance.
const MOST_CLASSES_COMPARED: usize = 100;

/// The distinct values of a field.
#[derive(Default)]
struct Distinct {
    texts: BTreeSet<String>,
    numbers: BTreeSet<i128>,
    has_nulls: bool,
}

impl Distinct {
    fn names(&self, field: &Field) -> Vec<String> {
        let numbers = self.numbers.iter().map(|&number| name_of(number, field));
        self.texts.iter().cloned().chain(numbers).collect()
    }
}

/// Numbers the values that a field has in the whole that these samples are part of.
pub(crate) fn categorize(plan: &Plan, name: &str) -> Result<Plan> {
    let at = plan.class_field(name)?;
    let explain = |error: Error| {
        error
            .within(format_args!("for the classes of {name:?} in all samples and splits"))
            .hint("`categorize_as(name, classes)` takes a list of classes, and reads nothing")
    };
    let mut parts = plan.parts_of_whole(at, apply_filter).map_err(explain)?;
    let has_classes = plan.fields()[at].classes().is_some();
    let mut own = Split { name: String::new(), plan: plan.reordered(&[at]) };
    if has_classes && !parts.is_empty() {
        // A filter may have shortened the field's list, which only the parts know.
        own = parts.remove(0);
    } else if plan.holds_own_split(at) {
        own.name = parts.remove(0).name;
    } else if let Some(same) = parts.iter().position(|part| has_same_rows(&part.plan, &own.plan)) {
        own.name = parts.remove(same).name;
    }
    let found = own.shared_classes(&parts);
    categorize_as_found(plan, name, if parts.is_empty() { found } else { found.map_err(explain) }?)
}

/// Numbers the values that these samples have, where the numbers are shown to no one.
pub(crate) fn categorize_alone(plan: &Plan, name: &str) -> Result<Plan> {
    let at = plan.class_field(name)?;
    let found = distinct(plan, at, OnBadSample::Fail)?;
    let names = found.names(&plan.fields()[at]);
    categorize_as_found(plan, name, Classes { names, nulls: found.has_nulls })
}

fn categorize_as_found(plan: &Plan, name: &str, classes: Classes) -> Result<Plan> {
    if classes.names.is_empty() {
        return Err(error!(Missing, "field {name:?} has no values, so no classes"))
            .at(plan.origin(0));
    }
    plan.categorize_as(name, classes)
}

fn distinct(plan: &Plan, at: usize, on_bad_sample: OnBadSample) -> Result<Distinct> {
    let field = &plan.fields()[at];
    let mut texts = Dictionary::default();
    let mut numbers = foldhash::HashSet::default();
    let mut has_nulls = false;
    let add = |mut fields: Vec<Samples>, indices: &[usize]| {
        let samples = &mut fields[0];
        has_nulls |= samples.nulls.is_some();
        if field.is_text() {
            samples.keys(indices.len()).flatten().for_each(|text| _ = texts.add(text));
        } else {
            let sample = |position, len| indices[position * indices.len() / len];
            let all = whole_numbers(samples).map_err(|it| it.explain(field.name(), sample))?;
            all.flatten().for_each(|number| _ = numbers.insert(number));
        }
        Ok(())
    };
    scan_with(&plan.reordered(&[at]), 0..plan.len(), on_bad_sample, add).at(plan.origin(0))?;
    let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
    let texts = texts.into_terms().into_iter().map(text).collect();
    Ok(Distinct { texts, numbers: numbers.into_iter().collect(), has_nulls })
}

impl Split {
    /// One list of classes for this and the `others`, each a plan of one field. The list is the
    /// same whichever of them is asked.
    ///
    /// Numbers are in their order, and beside any text in that of their bytes. A list that the
    /// training split has already keeps its order, and further classes follow it.
    pub(crate) fn shared_classes(&self, others: &[Self]) -> Result<Classes> {
        let all = || std::iter::once(self).chain(others);
        let has_texts = all().any(|part| part.field().is_text());
        let goes_by_names = has_texts || self.field().classes().is_some();

        let mut found = Vec::new();
        for (number, part) in all().enumerate() {
            let mut values = Distinct { has_nulls: true, ..Distinct::default() };
            match part.field().classes() {
                Some(classes) if goes_by_names => values.texts.extend(classes.iter().cloned()),
                Some(classes) => values.numbers.extend(0..classes.len() as i128),
                // Plain numbers beside a list of classes are places in it.
                None if goes_by_names && !has_texts => {}
                None if number == 0 => values = distinct(&part.plan, 0, OnBadSample::Fail)?,
                None => values = part.distinct_without_nans()?,
            }
            found.push((part, values));
        }
        let nulls = found[0].1.has_nulls;
        if !goes_by_names {
            let numbers = BTreeSet::from_iter(found.into_iter().flat_map(|(_, it)| it.numbers));
            let names = numbers.into_iter().map(|number| name_of(number, self.field())).collect();
            return Ok(Classes { names, nulls });
        }
        check_spellings(&found)?;

        let mut texts = all_names(found);
        let lists = Vec::from_iter(all().filter_map(|part| part.field().classes()));
        let first = if lists.iter().all(|list| *list == lists[0]) {
            lists.first().copied()
        } else {
            all().find(|part| part.name == "train").and_then(|train| train.field().classes())
        };
        let mut names = Vec::from_iter(first.into_iter().flatten().filter_map(|it| texts.take(it)));
        names.extend(texts);
        Ok(Classes { names, nulls })
    }

    fn field(&self) -> &Field {
        &self.plan.fields()[0]
    }

    /// The values of a part that is only consulted, in which a NaN is a missing value.
    fn distinct_without_nans(&self) -> Result<Distinct> {
        // A filter may have kept from a map the very samples that it fails on.
        let on_bad = if self.plan.has_stages() { OnBadSample::Skip } else { OnBadSample::Fail };
        let found = if self.field().dtype.is_float() {
            complete_samples(&self.plan, on_bad).and_then(|plan| distinct(&plan, 0, on_bad))
        } else {
            distinct(&self.plan, 0, on_bad)
        };
        found.map_err(|error| error.within(format_args!("in {:?}", self.name)))
    }
}

/// The texts of all parts, and those numbers that no text spells: a split with no word in the
/// column reads "1.0" as the number 1, which is no further class.
fn all_names(mut found: Vec<(&Split, Distinct)>) -> BTreeSet<String> {
    let mut texts =
        BTreeSet::from_iter(found.iter_mut().flat_map(|(_, it)| std::mem::take(&mut it.texts)));
    let mut unspelled = Vec::new();
    for (part, values) in found.iter().filter(|(_, values)| !values.numbers.is_empty()) {
        let field = part.field();
        let spelled: HashSet<_> =
            texts.iter().filter_map(|it| number_named(it, field.dtype)).collect();
        let others = values.numbers.iter().filter(|number| !spelled.contains(number));
        unspelled.extend(others.map(|&number| name_of(number, field)));
    }
    texts.extend(unspelled);
    texts
}

/// Fails if splits seem to spell one class in two ways, as "yes" and "Yes.": it would get two
/// numbers. A split that has both spellings shows that they are two classes.
fn check_spellings(found: &[(&Split, Distinct)]) -> Result<()> {
    if found.iter().any(|(_, values)| values.texts.len() > MOST_CLASSES_COMPARED) {
        return Ok(());
    }
    let mut known = HashMap::new();
    // The samples at hand have no name, and are among those of a split that has one.
    for (part, values) in found.iter().filter(|(part, _)| !part.name.is_empty()) {
        for text in &values.texts {
            let (first_part, first) = *known.entry(Classes::loosely(text)).or_insert((part, text));
            let has_both =
                |(_, it): &(_, Distinct)| it.texts.contains(first) && it.texts.contains(text);
            if first != text && !found.iter().any(has_both) {
                let name = part.field().name();
                let own = list(found[0].1.texts.iter().map(|it| format!("{it:?}")));
                return Err(error!(
                    Mismatch,
                    "{:?} has the class {first:?} where {:?} has {text:?}, and the two would get \
                     different numbers; spell them alike, or open without `target` and give each \
                     split its own spellings in one order, here `categorize_as({name:?}, [{own}])`",
                    first_part.name,
                    part.name
                ));
            }
        }
    }
    Ok(())
}

/// What a filter on a field keeps of the whole. That is known only if it met every value.
fn apply_filter(filter: &Filter, parts: &[Split]) -> Result<Vec<Split>> {
    let names = |part: &Split| Ok::<_, Error>(part.distinct_without_nans()?.names(part.field()));
    let name = parts.first().map(|part| part.name.clone()).unwrap_or_default();
    // With no other samples there is nothing to compare, and what failed the test may be no class.
    if !matches!(parts, [only] if has_same_rows(&only.plan, &filter.tested)) {
        let tested = names(&Split { name: name.clone(), plan: filter.tested.clone() })?;
        let tested: HashSet<_> = tested.into_iter().collect();
        for part in parts {
            if let Some(value) = names(part)?.into_iter().find(|it| !tested.contains(it)) {
                return Err(error!(
                    Mismatch,
                    "{:?} has the value {value:?}, which the filter on this field never met, so \
                     it may or may not be a class; `categorize` before the filter, or list the \
                     classes",
                    part.name
                ));
            }
        }
    }
    let mut kept = filter.kept.clone();
    if kept.len() == 0 {
        return Ok(Vec::new());
    }
    if kept.fields()[0].classes().is_some() {
        kept = categorize_alone(&kept, kept.fields()[0].name())?;
    }
    Ok(vec![Split { name, plan: kept }])
}

/// Whether two plans of one field read the very same column.
fn has_same_rows(left: &Plan, right: &Plan) -> bool {
    Arc::ptr_eq(&left.source, &right.source) && left.numbers() == right.numbers()
}
