//! Chooses a file's arrays by split and by name, and makes them the fields of a plan.

use std::collections::HashSet;

use super::names::{are_splits, take_split};
use crate::error::{Result, ensure, error, list};
use crate::field::{Field, check_distinct};
use crate::format::{Entry, Format, UNNAMED};
use crate::tensors::{Tensors, unreadable};
use crate::view::Plan;

/// One array as a candidate for a field.
pub(super) struct Array {
    pub(super) split: Option<&'static str>,
    /// Without the split word.
    pub(super) field: String,
    /// As it can always be asked for, whatever the split.
    pub(super) full_name: String,
    /// Or its name and type, if it cannot be read.
    pub(super) entry: Result<Entry, (String, String)>,
}

/// The arrays of a file. Those with no split word of their own are of the file's `split`.
pub(super) fn arrays_of(tensors: &Tensors, split: Option<&'static str>) -> Vec<Array> {
    let named = tensors.entries().map(|entry| (entry.field.name.clone(), Ok(entry)));
    let skipped = tensors.skipped().iter().map(|skipped| (skipped.0.clone(), Err(skipped.clone())));
    let all: Vec<_> = named.chain(skipped).collect();
    // Names that a user gave in memory or in a layout are fields as they stand.
    let is_archive = !matches!(tensors.format(), None | Some(Format::Dense));
    let has_splits = is_archive && are_splits(all.iter().map(|(name, _)| &name[..]));
    let array =
        |(full_name, entry): (String, _)| match take_split(&full_name).filter(|_| has_splits) {
            Some((split, rest)) => {
                let field = if rest.is_empty() { UNNAMED.to_owned() } else { rest };
                Array { split: Some(split), field, full_name, entry }
            }
            None => Array { split, field: full_name.clone(), full_name, entry },
        };
    all.into_iter().map(array).collect()
}

/// What is being opened.
pub(super) struct Choice<'a> {
    pub(super) split: Option<&'static str>,
    pub(super) fields: Option<HashSet<&'a str>>,
}

impl Choice<'_> {
    /// The name of the field that an array becomes, if it is chosen.
    pub(super) fn name<'a>(&self, array: &'a Array) -> Option<&'a str> {
        let in_split = (array.split == self.split).then_some(&array.field[..]);
        let Some(fields) = &self.fields else { return in_split };
        let is_apart = array.split.is_none() || array.full_name != array.field;
        let in_full = is_apart.then_some(&array.full_name[..]);
        [in_split, in_full].into_iter().flatten().find(|name| fields.contains(name))
    }

    /// The chosen arrays under their fields' names. One that cannot be read is an error only if
    /// it was asked for.
    pub(super) fn entries(&self, arrays: &[Array]) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for (array, name) in arrays.iter().filter_map(|array| Some((array, self.name(array)?))) {
            match &array.entry {
                Ok(Entry { field, place }) => {
                    let field = Field { name: name.to_owned(), ..field.clone() };
                    entries.push(Entry { field, place: place.clone() });
                }
                Err(skipped)
                    if self.fields.is_some() || arrays.iter().all(|it| it.entry.is_err()) =>
                {
                    return Err(unreadable(skipped));
                }
                Err(_) => {}
            }
        }
        Ok(entries)
    }
}

/// The rows of some arrays as samples.
pub(super) fn plan_of(entries: &[Entry], budget: u64) -> Result<Plan> {
    let first_axis = |entry: &Entry| entry.field.shape.first().copied();
    ensure!(!entries.is_empty(), NotData, "there are no arrays; a dataset needs at least one");
    if entries
        .iter()
        .any(|entry| first_axis(entry).is_none() || first_axis(entry) != first_axis(&entries[0]))
    {
        let found = list(entries.iter().map(|entry| &entry.field));
        let error = error!(
            Field,
            "the arrays have no common first axis to count samples by: {found}; choose those that do"
        );
        return Err(
            error.hint("see `Dataset::options().fields(names)`, or `Tensors::open` for any arrays")
        );
    }
    check_distinct(entries.iter().map(|entry| entry.field.name()))?;
    Plan::from_entries(entries, budget)
}
