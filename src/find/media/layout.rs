//! Decides what the folders of a [`MediaTree`] stand for: splits, classes or fields. Reads nothing.

use std::collections::{BTreeMap, BTreeSet};

use super::tree::MediaTree;
use crate::find::names::{is_among, names_a_condition, names_a_field, pattern};
use crate::find::splits::{LIKELY, in_order, split_named, take_split};
use crate::template::Template;

/// Where the images of one split are.
#[derive(Clone, Copy)]
pub(super) enum FolderLayout<'a> {
    /// The folder's own images, with no labels.
    Flat(&'a MediaTree),
    /// Each of its folders is a class.
    Classes(&'a MediaTree),
    /// Each of its folders is a field, as `images` and `masks` are.
    Fields(&'a MediaTree),
}

/// The folder of each split, by name; none if there are no splits.
pub(super) fn splits(root: &MediaTree) -> Vec<(String, &MediaTree)> {
    let mut parent = root;
    while !has_splits(parent) {
        let Some(only) = wrapped(parent) else { return Vec::new() };
        parent = only;
    }
    // `train2014` and `train2017` go by their own names.
    let name_of = |folder: &MediaTree| {
        let is_alone = |split: &&str| {
            parent.folders.iter().filter(|other| split_of(other) == Some(split)).count() == 1
        };
        split_of(folder).filter(is_alone).map_or_else(|| folder.name(), str::to_owned)
    };
    let found = BTreeMap::from_iter(parent.folders.iter().map(|it| (name_of(it), it)));
    in_order(found.keys().cloned()).into_iter().map(|name| (name.clone(), found[&name])).collect()
}

pub(super) fn split_of(folder: &MediaTree) -> Option<&'static str> {
    let name = folder.name();
    split_named(&name).or_else(|| Some(take_split(&name)?.0))
}

/// `train` may be a class, beside `car` and `ship`.
fn has_splits(parent: &MediaTree) -> bool {
    let named = Vec::from_iter(parent.folders.iter().filter(|it| split_of(it).is_some()));
    let has_classes = named.iter().any(|it| !it.folders.is_empty());
    let least = if has_classes { parent.folders.len().div_ceil(2) } else { parent.folders.len() };
    // So may `bullet_train` and `freight_train`.
    let is_kind_of_train = |folder: &&MediaTree| folder.name().to_lowercase().ends_with("_train");
    let are_classes = named.len() > 1 && !has_classes && named.iter().all(is_kind_of_train);
    (named.len() >= least.max(1) && !are_classes || has_splits_named_alike(parent))
        && !is_flat(parent)
}

/// Whether two folders differ in the words for their splits alone, as `train2017` and `val2017` do.
fn has_splits_named_alike(parent: &MediaTree) -> bool {
    let mut splits = BTreeMap::<_, BTreeSet<_>>::new();
    for name in parent.folders.iter().map(MediaTree::name) {
        let is_likely =
            is_among(&LIKELY.join(" "), &name) || is_among("unlabeled unlabelled", &name);
        let worded = take_split(&name).or(is_likely.then(|| ("other", String::new())));
        worded
            .into_iter()
            .for_each(|(split, rest)| _ = splits.entry(pattern(&rest)).or_default().insert(split));
    }
    splits.values().any(|splits| splits.len() > 1)
}

/// Whether most of a folder's images are its own.
fn is_flat(folder: &MediaTree) -> bool {
    2 * folder.files.len() > folder.count
}

/// The one folder that has the images, as archives often add.
pub(super) fn wrapped(folder: &MediaTree) -> Option<&MediaTree> {
    folder.folders.first().filter(|_| folder.folders.len() == 1 && !is_flat(folder))
}

impl<'a> FolderLayout<'a> {
    /// A folder that is alone is a class only if it is among the `known` ones.
    pub(super) fn of(mut folder: &'a MediaTree, known: &[String]) -> Self {
        while let Some(only) = wrapped(folder).filter(|only| !known.contains(&only.name())) {
            folder = only;
        }
        let is_field = |folder: &MediaTree| {
            let name = folder.name();
            let is_target = is_among("ann annotations depth depths trimaps", &name);
            (is_target || names_a_field(&name))
                && !names_a_condition(&name)
                && !name.contains(|it: char| it.is_ascii_digit())
        };
        match folder {
            _ if is_flat(folder) => Self::Flat(folder),
            _ if folder.folders.len() > 1 && folder.folders.iter().all(is_field) => {
                Self::Fields(folder)
            }
            _ => Self::Classes(folder),
        }
    }

    /// The folder that the layout starts from, and a template for each field.
    pub(super) fn templates(self, name: &str) -> (&'a MediaTree, Vec<(String, String)>) {
        let field =
            |it: &MediaTree| (it.name(), format!("{}/{{id}}.*", Template::escape(&it.name())));
        match self {
            Self::Flat(folder) => (folder, vec![(name.to_owned(), "*".to_owned())]),
            Self::Classes(parent) => (parent, vec![(name.to_owned(), "{label}/**/*".to_owned())]),
            Self::Fields(parent) => (parent, parent.folders.iter().map(field).collect()),
        }
    }

    fn class_names(self) -> Vec<String> {
        match self {
            Self::Classes(folder) => folder.folders.iter().map(MediaTree::name).collect(),
            Self::Flat(_) | Self::Fields(_) => Vec::new(),
        }
    }
}

/// The classes of the training, validation and test splits together, sorted. Other splits have no
/// say, so that adding one moves no number.
pub(super) fn shared_classes(splits: &[(String, &MediaTree)]) -> Vec<String> {
    let usual = splits.iter().filter(|(_, folder)| split_of(folder).is_some());
    let names = usual.flat_map(|(_, folder)| FolderLayout::of(folder, &[]).class_names());
    BTreeSet::from_iter(names).into_iter().collect()
}
