//! Folders of images, of recordings or of [`texts`], and the corpora of [`speech`] with layouts of their own. A [`tree`] is listed, and its [`layout`] stands for some templates, unless
//! there are [`doubts`]. Where [`metadata`] or another table [`named`] the files, its rows say which.

mod card;
mod doubts;
mod layout;
mod metadata;
mod named;
mod speech;
mod texts;
mod tree;

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::Path;

use super::archives::{self, Mount};
use super::folder::Folder;
use super::matches::{LABEL, Matches, numbered_classes};
use super::names::is_among;
use super::opened::{Opened, Provenance};
use super::splits::{choose_split, take_likely_split};
use super::suggest;
use crate::error::{Result, list as listed};
use crate::storage;
use crate::template::Template;
use crate::view::Plan;
use layout::{FolderLayout, split_of};
use metadata::Metadata;
use tree::Medium;

pub(super) use card::open_by_card;
pub(super) use named::add_named;
pub(super) use speech::open_speech;
pub(super) use texts::{open_text_file, open_texts, text_samples};
pub(super) use tree::MediaTree;

/// Fewer images than this beside a table are its figures.
const FIGURES: usize = 8;

/// The images or the recordings under a folder, if there are any. Beside other data, its figures are none.
pub(super) fn list(place: &Folder, has_other_data: bool) -> Result<Option<MediaTree>> {
    let list = |medium| {
        MediaTree::list(place, medium, if has_other_data { holds_figures } else { |_| false })
    };
    match list(Medium::Images)
        .and_then(|images| if images.has_more_sounds() { list(Medium::Sounds) } else { Ok(images) })
    {
        Err(error) if !has_other_data => Err(error),
        tree => Ok(tree.ok().filter(|tree| tree.count > 0)),
    }
}

fn holds_figures(folder: &OsStr) -> bool {
    let names = "assets charts doc docs fig figs figures node_modules notebooks output outputs \
        plots reports results screenshots static target venv";
    folder.to_str().is_some_and(|name| is_among(names, name))
}

/// Beside tables, images are the dataset only if their folders or their metadata label them.
pub(super) fn outrank_tables(place: &Folder, root: &MediaTree) -> Result<bool> {
    let options = &place.options;
    let splits = layout::splits(root);
    if options.target.is_some()
        && root.all().iter().all(|it| it.tables.is_empty())
        && doubts::about_splits(root, None).is_some()
    {
        return Ok(false);
    }
    let names = Vec::from_iter(splits.iter().map(|(name, _)| name.clone()));
    let Ok(split) = choose_split(options.split.as_deref(), &names, splits.is_empty()) else {
        return Ok(root.count >= FIGURES);
    };
    let folder = splits.iter().find(|it| Some(&it.0) == split.as_ref()).map_or(root, |it| it.1);
    let classes = layout::shared_classes(&splits);
    if !classes.is_empty() || !matches!(FolderLayout::of(folder, &classes), FolderLayout::Flat(_)) {
        return Ok(true);
    }
    let metadata = Metadata::open(&place.fs, root, folder, options)?;
    Ok(!metadata.is_empty() && (metadata.fault().is_none() || folder.count >= FIGURES))
}

pub(super) fn open(place: &Folder, root: MediaTree) -> Result<Opened> {
    let Folder { fs, path, options, .. } = place;
    if let Some(doubt) = doubts::about_splits(&root, options.split.as_deref()) {
        return Err(suggest::ambiguous(&doubt, place));
    }
    let (root, is_own_split) = among_siblings(place, root);
    let splits = layout::splits(&root);
    let names = Vec::from_iter(splits.iter().map(|(name, _)| name.clone()));
    let own = splits.iter().find(|it| is_own_split && it.1.path == *path).map(|(name, _)| &**name);
    let split = choose_split(options.split.as_deref().or(own), &names, splits.is_empty())?;
    let folder = splits.iter().find(|it| Some(&it.0) == split.as_ref()).map_or(&root, |it| it.1);
    let mut classes = layout::shared_classes(&splits);
    let layout = FolderLayout::of(folder, &classes);
    let mut provenance = Provenance { splits: names, split, ..Provenance::default() };

    let metadata = Metadata::open(fs, &root, folder, options)?;
    match (metadata.fault(), layout) {
        (None, _) if !metadata.is_empty() => {
            let plan = metadata.plan(fs, folder, options.budget, &mut provenance)?;
            return Ok(Opened { plan, provenance });
        }
        (Some(fault), FolderLayout::Flat(_)) if folder.count >= FIGURES => return Err(fault),
        (fault, _) => provenance.notes.extend(fault.map(|it| format!("left out {}", it.problem()))),
    }
    if let Some(doubt) = doubts::about_layout(layout) {
        return Err(suggest::ambiguous(&doubt, place));
    }
    if let (FolderLayout::Flat(flat), Medium::Images | Medium::Sounds) = (layout, root.medium) {
        named::check_no_table_labels(place, &root, folder, flat)?;
    }

    let (parent, templates) = layout.templates(root.medium.field());
    let mut all =
        templates.iter().map(|(field, it)| Matches::of(field, &Template::parse(it)?, parent));
    let first = all.next().expect("a layout has a field")?;
    let samples = all.try_fold(first, |joined, next| joined.join(next?, None))?;
    let own = samples.distinct(LABEL);
    provenance.notes.extend(absent_classes(&classes, &own, root.medium));
    // Those that only an unusual split has come last.
    let shared = BTreeSet::from_iter(classes.iter().cloned());
    classes.extend(own.difference(&shared).cloned());
    let mut entries = samples.file_entries(fs, &parent.path, options)?;
    let used = samples.len() * entries.len();
    if let Some(labels) = samples.label_entry(&classes) {
        entries.push(labels?);
        provenance.notes.extend(numbered_classes(&classes));
    }
    provenance.notes.extend(left_out(&root, folder, used));
    if root.medium == Medium::Texts && super::listing::exists(fs, &folder.path.join("unsup")) {
        provenance.notes.push("left out the folder unsup, whose texts have no label".to_owned());
    }
    provenance.files.push(folder.path.clone());
    Ok(Opened { plan: Plan::from_entries(&entries, options.budget)?, provenance })
}

/// The folder or the archive of one split is put beside the others, so that all number their
/// classes alike. Tells whether it was.
fn among_siblings(place: &Folder, own: MediaTree) -> (MediaTree, bool) {
    let is_split = take_likely_split(&own.name()).is_some() && layout::splits(&own).is_empty();
    let Some(parent) = storage::parent(&own.path).filter(|_| is_split).map(Path::to_owned) else {
        return (own, false);
    };
    let above = place.at(&parent);
    let is_other = |path: &Path| {
        path != own.path
            && split_of(&MediaTree { path: path.to_owned(), ..MediaTree::default() }).is_some()
    };
    let is_packed_alike = |path: &&std::path::PathBuf| {
        archives::is_archive(&own.path)
            && !own.folders.is_empty()
            && is_other(path)
            && archives::mount(&place.fs, path, Mount::UnlessSamples).unwrap_or(false)
    };
    let archives =
        Vec::from_iter(above.paths().iter().filter(is_packed_alike).map(|path| place.at(path)));
    let others = above.folders().iter().filter(|other| is_other(&other.path)).chain(&archives);
    let mut folders =
        Vec::from_iter(others.flat_map(|other| MediaTree::list(other, own.medium, |_| false)));
    // A word such as `eval` names a split only beside one that has a usual name.
    let has_classes = |folder: &MediaTree| !folder.folders.is_empty();
    if split_of(&own).is_none() && !folders.iter().any(has_classes) {
        return (own, false);
    }
    let medium = own.medium;
    folders.push(own);
    (MediaTree { path: parent, medium, ..MediaTree::default() }.with(folders), true)
}

fn absent_classes(shared: &[String], own: &BTreeSet<String>, medium: Medium) -> Option<String> {
    let absent = Vec::from_iter(shared.iter().filter(|class| !own.contains(*class)));
    match absent.len() {
        0 => None,
        _ if own.is_empty() => {
            Some("this split has no folders of classes, and so no labels".to_owned())
        }
        _ => Some(format!(
            "this split has no {} of {}; they keep their numbers",
            medium.words()[1],
            listed(absent)
        )),
    }
}

/// Notes on what is in the folder of the `split`, or at the `root`, and is none of the `used`.
fn left_out(root: &MediaTree, split: &MediaTree, used: usize) -> impl Iterator<Item = String> {
    let stray = split.count - used;
    let [one, several, kinds] = root.medium.words();
    let images = if stray == 1 { one } else { several };
    let stray = (stray > 0).then(|| {
        format!(
            "left out {stray} {images} of {} that lie apart from the rest",
            split.path.display()
        )
    });
    let mut paths = split.other_paths(root).map(|path| path.display().to_string()).peekable();
    let others = paths
        .peek()
        .is_some()
        .then(|| format!("left out what is not named as a {kinds} file: {}", listed(paths)));
    stray.into_iter().chain(others)
}
