//! Decides which folders of a tree hold the dataset, and says what that leaves out.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use super::candidate::{Candidate, Category, likeness};
use super::folder::Folder;
use super::names::{FileName, is_statistic, is_variant, names_a_field, numbers};
use super::partitions;
use super::splits::{LIKELY, TRAIN, usual_split};
use crate::error::{ErrorKind, Remedy, Result, error, list};
use crate::storage::folder_of;

/// Levels of folders to look through, as in torchvision's `ROOT/MNIST/raw`. It also ends a loop
/// of links.
pub(super) const MAX_DEPTH: usize = 3;

/// How many folders beside the data are looked into, for further splits and for what is left out.
const GLANCES: usize = 64;

/// What a search is for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sought {
    Arrays,
    /// Tokens, tables and tar shards.
    Others,
}

/// The data files of a folder and of its folders named for splits, or else of the one folder
/// below it that has any, or of its folders that each hold a field.
pub(super) fn search(folder: &Folder, sought: Sought, depth: usize) -> Result<Vec<Candidate>> {
    folder.listing()?;
    match partitions::files(folder)? {
        Some(parts) if sought == Sought::Others => return Ok(parts),
        _ => {}
    }
    let mut files = own_files(folder, sought);
    if depth == 0 {
        return Ok(files);
    }
    let figures = if are_figures(&files, folder) { std::mem::take(&mut files) } else { Vec::new() };
    let has_own = !files.is_empty();
    let in_split = |below: &Folder, split: &str| -> Result<Vec<Candidate>> {
        let give = |file: Candidate| Candidate {
            given_split: file.given_split.or_else(|| Some(split.to_owned())),
            ..file
        };
        Ok(search(below, sought, depth - 1)?.into_iter().map(give).collect())
    };
    let mut others = Vec::new();
    for below in folder.folders() {
        match split_of(below) {
            Some(split) => files.extend(in_split(below, &split)?),
            None => others.push(below),
        }
    }
    if has_own || files.iter().any(|file| file.split() == Some(TRAIN)) {
        for (below, split) in further_splits(folder, &others, &files) {
            files.extend(in_split(below, &split).unwrap_or_default());
        }
        files.extend(figures);
        return Ok(files);
    }

    // A `test` folder has no more claim than the `data` folder beside it.
    let mut found = Vec::new();
    if let Some(first) = files.first() {
        found.push((folder_of(&first.path).to_owned(), files));
    }
    folder.listed_folders(usize::MAX);
    for below in others {
        match search(below, sought, depth - 1) {
            Ok(files) if !files.is_empty() => found.push((below.path.clone(), files)),
            Err(error) if error.kind() == ErrorKind::Ambiguous => return Err(error),
            _ => {}
        }
    }
    let found = Vec::from_iter(found.iter().map(|(path, files)| (&**path, &files[..])));
    match found[..] {
        [] => Ok(figures),
        [(_, files)] => Ok(files.to_vec()),
        _ => as_fields(&found, folder.options.fields.as_deref()).map_err(|it| it.at(&*folder.path)),
    }
}

/// The folder's own files of the sought category that has the best claim to be the dataset.
fn own_files(folder: &Folder, sought: Sought) -> Vec<Candidate> {
    let is_sought = |kind: &Category| (*kind == Category::Arrays) == (sought == Sought::Arrays);
    let best = folder.files().iter().map(|file| file.kind).filter(is_sought).min();
    let mut files =
        Vec::from_iter(folder.files().iter().filter(|it| Some(it.kind) == best).cloned());
    // HDF5 beside other arrays is mostly what those were made from, or a model.
    let is_hdf5 = |file: &Candidate| file.format() == Some(crate::Format::Hdf5);
    if !files.iter().all(is_hdf5) {
        files.retain(|file| !is_hdf5(file));
    }
    overrule_by_indexes(&mut files);
    files
}

/// An index stands for the files of its split or, if it names none, for all the files.
fn overrule_by_indexes(files: &mut Vec<Candidate>) {
    let is_index = |file: &Candidate| file.name.extension == "index.json";
    let indexes = files.iter().filter(|file| is_index(file));
    let splits = Vec::from_iter(indexes.map(|file| file.split().map(str::to_owned)));
    let is_overruled = |own: Option<&str>| {
        splits.iter().any(|split| split.is_none() || own.is_none() || own == split.as_deref())
    };
    files.retain(|file| is_index(file) || !is_overruled(file.split()));
}

/// Whether a folder's `files` are only figures about other data, such as `Mean.npy` and
/// `Std.npy`. The means of a latent space have a row for each sample, and are data.
pub(super) fn are_figures(files: &[Candidate], folder: &Folder) -> bool {
    let is_asked =
        |file: &Candidate| folder.options.fields.iter().flatten().any(|it| *it == file.name.stem);
    let is_figure = |file: &Candidate| is_statistic(&file.name.stem) && !is_asked(file);
    let is_small = |file: &Candidate| matches!(file.shape(), Some([] | [_] | [1, ..]));
    let holds_arrays = |below: &&Folder| below.paths().iter().any(|it| is_named_as_data(it));
    !files.is_empty()
        && files.iter().all(is_figure)
        && (files.iter().all(is_small)
            || folder.listed_folders(GLANCES).iter().filter(holds_arrays).count() > 1)
}

fn is_named_as_data(path: &Path) -> bool {
    FileName::of(path).format().is_some()
}

/// The split that a folder is named for: a usual one, or the one asked for. Spark's folders have
/// the extension of their parts.
pub(super) fn split_of(folder: &Folder) -> Option<String> {
    let parts = FileName::of(&folder.path);
    let name = if parts.format().is_some() { parts.stem } else { folder.name() };
    let is_asked = folder.options.split.as_ref().is_some_and(|it| it.eq_ignore_ascii_case(&name));
    let is_unusual = is_asked && !name.eq_ignore_ascii_case("dev");
    usual_split(&name).map(str::to_owned).or(is_unusual.then_some(name))
}

/// The folders among `others` that are splits, as they stand beside `train` and are like it.
fn further_splits<'a>(
    folder: &Folder,
    others: &[&'a Folder],
    files: &[Candidate],
) -> Vec<(&'a Folder, String)> {
    let training = files.iter().filter(|file| file.given_split.as_deref() == Some(TRAIN));
    let usual: HashSet<_> = training.map(|file| likeness(&file.name)).collect();
    if usual.is_empty() {
        return Vec::new();
    }
    folder.listed_folders(GLANCES);
    let has_val = files.iter().any(|file| file.split() == Some("val"));
    let split = |&below: &&'a Folder| {
        let name = below.name();
        let is_usual = |path: &std::path::PathBuf| {
            let own = FileName::of(path);
            let renamed = FileName { stem: own.stem.replace(&name, TRAIN), ..own.clone() };
            [own, renamed].iter().any(|it| usual.contains(&likeness(it)))
        };
        let is_like = !below.paths().is_empty() && below.paths().iter().all(is_usual);
        match name.to_lowercase() {
            lower if lower == "dev" && !has_val => Some((below, "val".to_owned())),
            lower if LIKELY.contains(&&*lower) => Some((below, lower)),
            _ => is_like.then_some((below, name)),
        }
    };
    others.iter().take(GLANCES).filter_map(split).collect()
}

/// The files of several folders, if each folder holds the shards of one field.
fn as_fields(found: &[(&Path, &[Candidate])], asked: Option<&[String]>) -> Result<Vec<Candidate>> {
    let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let is_one_field = |(_, files): &(&Path, &[Candidate])| {
        let kinds: HashSet<_> = files.iter().map(|file| likeness(&file.name)).collect();
        kinds.len() == 1 && files.iter().all(|it| it.is_lone() && it.given_field.is_none())
    };
    let is_asked =
        |it: &&(&Path, &[Candidate])| asked.is_some_and(|names| names.contains(&name(it.0)));
    let named = Vec::from_iter(found.iter().filter(is_asked).copied());
    let shards = |files: &[Candidate]| -> BTreeSet<_> {
        let key =
            |it: &Candidate| (it.split().map(str::to_owned), numbers(&it.name.stem), it.rows());
        files.iter().map(key).collect()
    };
    let are_in_step = || {
        let first = shards(found[0].1);
        let all = found.iter().flat_map(|it| it.1);
        first.iter().all(|(_, numbers, _)| !numbers.is_empty())
            && found.iter().all(|(path, files)| !is_variant(&name(path)) && shards(files) == first)
            && all.map(Candidate::shape).collect::<HashSet<_>>().len() > 1
    };
    let fields = if named.is_empty() { found } else { &named[..] };
    let are_named = !named.is_empty() || found.iter().all(|(path, _)| names_a_field(&name(path)));
    if fields.iter().all(is_one_field) && (are_named || are_in_step()) {
        let give = |&(path, files): &(&Path, &[Candidate])| {
            Vec::from_iter(
                files.iter().map(|it| Candidate { given_field: Some(name(path)), ..it.clone() }),
            )
        };
        return Ok(fields.iter().flat_map(give).collect());
    }
    let paths = list(found.iter().map(|(path, _)| path.display()));
    let error = error!(Ambiguous, "found data in several folders: {paths}; open one of them");
    if !found.iter().all(|(_, files)| files.iter().all(Candidate::is_lone)) {
        return Err(error);
    }
    Err(error!(Ambiguous, "{}, unless each is a class or a field", error.message())
        .hint("see `classes_from_names`, `sample_per_file` and `fields` of `Dataset::options()`")
        .mended_by(Remedy::Folders))
}

/// The files and folders of a tree that seem to hold data, and are not among those `found`.
pub(super) fn passed_over(folder: &Folder, found: &[Candidate]) -> Vec<std::path::PathBuf> {
    let kinds: BTreeSet<_> = found.iter().map(|file| file.kind).collect();
    let used: HashSet<&Path> = found.iter().flat_map(|file| file.path.ancestors()).collect();
    let mut passed = Vec::new();
    let mut folders = vec![folder];
    while let Some(folder) = folders.pop() {
        let has_index = folder.files().iter().any(|it| it.name.extension == "index.json");
        let is_passed = |file: &&Candidate| {
            let is_indexed = has_index && kinds.contains(&file.kind);
            !used.contains(&*file.path) && file.kind != Category::Doubtful && !is_indexed
        };
        passed.extend(folder.files().iter().filter(is_passed).map(|file| file.path.clone()));
        folders.extend(folder.folders().iter().filter(|below| used.contains(&*below.path)));
        let unused = folder.listed_folders(GLANCES).iter().filter(|it| !used.contains(&*it.path));
        passed.extend(unused.filter(|it| holds_data(it, 1)).map(|it| it.path.clone()));
    }
    passed
}

fn holds_data(folder: &Folder, depth: usize) -> bool {
    folder.has_media()
        || folder.paths().iter().any(|it| is_named_as_data(it))
        || depth > 0 && folder.folders().iter().take(2).any(|below| holds_data(below, depth - 1))
}
