//! Signs that the folders of an [`MediaTree`] are not what a known layout would take them for.
//! Each is a sentence for an error. Reads nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::layout::{FolderLayout, wrapped};
use super::tree::MediaTree;
use crate::error::list;
use crate::find::names::{is_among, labels_pixels, pattern};
use crate::find::splits::{split_named, with_split_as_name};
use crate::find::suggest::families_in;

/// How many folders of classes are looked into.
const GLANCES: usize = 32;

/// A split that is several folders, as in `trainA` and `trainB`, unless one of those is `asked` for.
pub(super) fn about_splits(mut root: &MediaTree, asked: Option<&str>) -> Option<String> {
    while let Some(only) = wrapped(root) {
        root = only;
    }
    let names = Vec::from_iter(root.folders.iter().map(MediaTree::name));
    let forms =
        Vec::from_iter(names.iter().filter_map(|name| Some((name, with_split_as_name(name)?))));
    if 2 * forms.len() <= names.len() || names.iter().any(|name| Some(&**name) == asked) {
        return None;
    }
    let mut forms_by_split = BTreeMap::<_, BTreeSet<_>>::new();
    for (name, form) in &forms {
        let (before, after) = form.split_once("{split}")?;
        forms_by_split
            .entry(split_named(&name[before.len()..name.len() - after.len()]))
            .or_default()
            .insert(pattern(form));
    }
    // `bullet_train` and `freight_train` are classes, where `train_images` starts with its split.
    let is_split =
        forms_by_split.len() > 1 || forms.iter().all(|(_, form)| form.starts_with("{split}"));
    let is_glued = |form: &String| {
        form.split("{split}").nth(1).is_some_and(|it| it.starts_with(char::is_uppercase))
    };
    let is_divided = forms_by_split.values().any(|forms| forms.len() > 1)
        || forms.iter().any(|it| is_glued(&it.1));
    (is_split && is_divided).then(|| {
        format!("the folders {} are named for splits and for something else", list(&names))
    })
}

pub(super) fn about_layout(layout: FolderLayout) -> Option<String> {
    match layout {
        FolderLayout::Flat(folder) => holds_pairs(folder),
        FolderLayout::Fields(parent) => {
            let deep = parent.folders.iter().find(|field| !field.folders.is_empty())?;
            Some(format!(
                "{} is named like a field but has folders, so its images cannot be paired",
                deep.name()
            ))
        }
        FolderLayout::Classes(parent) => {
            let classes = &parent.folders[..parent.folders.len().min(GLANCES)];
            let doubt = hold_splits(classes)
                .or_else(|| are_fields(classes))
                .or_else(|| are_shards(parent))
                .or_else(|| are_initials(classes));
            let names = list(parent.folders.iter().map(MediaTree::name));
            let doubt =
                doubt.map(|doubt| format!("the folders {names} may be no classes, as {doubt}"));
            doubt.or_else(|| classes.iter().find_map(holds_pairs))
        }
    }
}

/// Images beside their masks: `1.png` and `1_mask.png`, or `1.jpg` and `1.png`.
fn holds_pairs(folder: &MediaTree) -> Option<String> {
    let families = families_in(folder);
    let extension = |ending: &str| ending.rsplit('.').next().map(str::to_lowercase);
    let mut pairs = families.iter().flat_map(|one| families.iter().map(move |other| (one, other)));
    let (one, other) = pairs.find(|(one, other)| {
        let covers_all = one.ids == other.ids && one.ids.len() > 1;
        let is_partner = labels_pixels(&other.ending)
            || covers_all && extension(&one.ending) != extension(&other.ending);
        one.ending != other.ending && is_partner && one.pairs_with(other)
    })?;
    Some(format!(
        "{} has files in pairs, which end in {:?} and {:?}",
        folder.path.display(),
        one.ending,
        other.ending
    ))
}

fn hold_splits(classes: &[MediaTree]) -> Option<&'static str> {
    let splits = |class: &MediaTree| {
        let below = class.all().into_iter().skip(1).take(GLANCES);
        BTreeSet::from_iter(below.filter_map(|folder| split_named(&folder.name()))).len()
    };
    let has_splits = classes.iter().any(|class| splits(class) > 1)
        || classes.iter().all(|class| splits(class) > 0);
    has_splits.then_some("they hold splits")
}

fn are_fields(classes: &[MediaTree]) -> Option<&'static str> {
    let first = |class: &MediaTree| {
        let with_images = class.all().into_iter().find(|folder| !folder.files.is_empty());
        with_images.map(families_in).unwrap_or_default()
    };
    // A mask is often named for its image and then some, as `0001x2.png` is.
    let has_like = |mask: &MediaTree, other: &MediaTree| {
        let id =
            first(mask).first().and_then(|family| family.ids.first().cloned()).unwrap_or_default();
        let mut names = other.all().into_iter().flat_map(|folder| &folder.files);
        names.any(|name| {
            let stem = Path::new(name).file_stem().unwrap_or_default().to_string_lossy();
            stem.starts_with(&id) || id.starts_with(&*stem)
        })
    };
    let mut masks = classes.iter().filter(|class| labels_pixels(&class.name()));
    let is_paired = masks
        .any(|mask| classes.iter().any(|other| other.path != mask.path && has_like(mask, other)));
    let has_conditions =
        classes.iter().any(|class| crate::find::names::names_a_condition(&class.name()));
    (is_paired && !has_conditions).then_some("some are named like masks of the others")
}

fn are_shards(parent: &MediaTree) -> Option<&'static str> {
    const WORDS: &str = "batch chunk fold images imgs part shard split subset";
    let is_shard = |folder: &MediaTree| {
        let name = folder.name();
        let word = name.trim_end_matches(|it: char| it.is_ascii_digit());
        let first = folder.files.first().and_then(|it| Path::new(it).file_stem()?.to_str());
        // The files go on counting from the folder's number.
        let is_counter = name.len() >= 4
            && first.is_some_and(|it| {
                it.starts_with(&name) && it.bytes().all(|it| it.is_ascii_digit())
            });
        word.len() < name.len()
            && (is_among(WORDS, word.trim_end_matches(['-', '_', ' ']))
                || word.is_empty() && is_counter)
    };
    parent.folders.iter().all(is_shard).then_some("they are numbered like shards")
}

/// `a/attic`, or `0f/0f3c.jpg`.
fn are_initials(classes: &[MediaTree]) -> Option<&'static str> {
    let is_initial = |class: &MediaTree| {
        let name = class.name().to_lowercase();
        let starts =
            |inner: &str| inner.len() > name.len() + 1 && inner.to_lowercase().starts_with(&name);
        let is_hash = name.len() == 2 && name.bytes().all(|it| it.is_ascii_hexdigit());
        let is_hashed =
            |file: &str| starts(file) && file.bytes().take(8).all(|it| it.is_ascii_hexdigit());
        let mut files = class.files.iter().take(GLANCES).map(|file| file.to_string_lossy());
        name.len() <= 2
            && class.folders.iter().all(|inner| {
                starts(&inner.name())
                    && inner.name().chars().nth(name.len()).is_some_and(char::is_alphabetic)
            })
            && files.all(|file| is_hash && is_hashed(&file))
    };
    classes.iter().all(is_initial).then_some("they are the first letters of what they hold")
}
