//! Decides which split is opened, and which arrays become its fields.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::arrays::{Array, Content};
use super::names::{SPLITS, Split, split_named};
use crate::dataset::OpenOptions;
use crate::error::{Result, error, list, unknown_field};
use crate::field::Field;
use crate::format::Entry;
use crate::tensors::unreadable;

pub(super) struct Choice<'a> {
    /// Those that were found.
    pub(super) splits: Vec<&'static str>,
    pub(super) split: Split,
    /// The user's names by the arrays that they mean: as in NumPy, `x.npy` means `x` too.
    asked: Option<HashMap<&'a str, &'a str>>,
    /// The fields of the split itself, which hide arrays of the same names elsewhere.
    own: HashSet<String>,
}

impl<'a> Choice<'a> {
    pub(super) fn new(arrays: &[Array], options: &'a OpenOptions) -> Result<Self> {
        let found = BTreeSet::from_iter(arrays.iter().map(|array| array.split));
        let splits = Vec::from_iter(SPLITS.into_iter().filter(|&it| found.contains(&Some(it))));
        let has_unsplit = found.is_empty() || found.contains(&None);
        let split = choose_split(options.split.as_deref(), &splits, has_unsplit)?;

        let meanings = |name: &'a String| {
            [(name.strip_suffix(".npy").unwrap_or(name), &name[..]), (&name[..], &name[..])]
        };
        let asked = options.fields.as_ref().map(|names| names.iter().flat_map(meanings).collect());
        let own = arrays.iter().filter(|array| array.split == split);
        Ok(Self { splits, split, asked, own: own.map(|array| array.field.clone()).collect() })
    }

    /// The name of the field that an array becomes, if it is chosen.
    pub(super) fn name<'b>(&'b self, array: &'b Array) -> Option<&'b str> {
        match &self.asked {
            None => (array.split == self.split && !array.optional).then_some(&array.field),
            Some(asked) => self.names_for(array).find_map(|name| asked.get(name).copied()),
        }
    }

    /// The names that an array can be asked for by.
    fn names_for<'b>(&self, array: &'b Array) -> impl Iterator<Item = &'b str> {
        let is_own = array.split == self.split;
        // Arrays of no split serve every split, unless they are the training data themselves.
        let is_shared = array.split.is_none() && self.splits.contains(&"train");
        let names_its_split = array.split.is_some() && array.full_name != array.field;
        let is_visible = (is_shared || names_its_split) && !self.own.contains(&array.full_name);
        let full_name = (is_own || is_visible).then_some(&array.full_name[..]);
        is_own.then_some(&array.field[..]).into_iter().chain(full_name)
    }

    /// The chosen arrays of one file, under their fields' names. One that cannot be read is an
    /// error only if it was asked for, or if the file has nothing else.
    pub(super) fn entries(&self, arrays: &[Array]) -> Result<Vec<Entry>> {
        let has_readable = arrays.iter().any(|it| matches!(it.content, Content::Readable(_)));
        let mut entries = Vec::new();
        for array in arrays {
            match (self.name(array), &array.content) {
                (Some(name), Content::Readable(Entry { field, place })) => {
                    let field = Field { name: name.to_owned(), ..field.clone() };
                    entries.push(Entry { field, place: place.clone() });
                }
                (Some(_), Content::Skipped(skipped)) if self.asked.is_some() || !has_readable => {
                    return Err(unreadable(skipped));
                }
                _ => {}
            }
        }
        Ok(entries)
    }

    /// Checks that each of the user's names is one of `arrays`.
    pub(super) fn check_names(&self, arrays: &[Array], names: &[String]) -> Result<()> {
        let chosen: HashSet<&str> = arrays.iter().filter_map(|array| self.name(array)).collect();
        let Some(unknown) = names.iter().find(|name| !chosen.contains(&name[..])) else {
            return Ok(());
        };
        let mut seen = HashSet::new();
        let near = arrays.iter().filter(|it| it.split == self.split || it.split.is_none());
        let choices = near.filter_map(|array| self.names_for(array).next());
        Err(unknown_field(unknown, choices.filter(|&name| seen.insert(name))))
    }
}

/// Arrays of no split are the training data where nothing else is.
fn choose_split(asked: Option<&str>, splits: &[&'static str], has_unsplit: bool) -> Result<Split> {
    let error = match (asked, splits) {
        (Some(asked), _) => match split_named(asked) {
            Some(split) if splits.contains(&split) => return Ok(Some(split)),
            Some("train") if has_unsplit && !splits.is_empty() => return Ok(None),
            _ => error!(Split, "there is no split {asked:?}; the splits are {}", list(splits)),
        },
        (None, ["train", ..]) => return Ok(Some("train")),
        (None, _) if has_unsplit => return Ok(None),
        (None, [only]) => return Ok(Some(only)),
        (None, _) => {
            error!(Split, "there is no split \"train\", so choose one of {}", list(splits))
        }
    };
    Err(error.hint("see `Dataset::options().split(name)`"))
}
