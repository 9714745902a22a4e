//! Folders of plain text. A file for each sample is laid out as images are; otherwise the files are
//! shards.

use std::path::{Path, PathBuf};

use super::layout::{self, FolderLayout};
use super::tree::{MediaTree, Medium};
use crate::error::{Result, ensure, error, list};
use crate::find::candidate::{Candidate, Category};
use crate::find::folder::Folder;
use crate::find::names::{FileName, is_among, natural_key, pattern, words};
use crate::find::open::open_listed;
use crate::find::opened::{Opened, Provenance};
use crate::find::options::Options;
use crate::find::splits::{choose_split, in_order, take_split};
use crate::format::files::{self, Paths};
use crate::format::text::{TEXT, Text};
use crate::storage::{FileSystem, folder_of};
use crate::view::Plan;

/// Words in the names of texts that describe data, or a program.
const NOTES: &str = "changelog citation classes cmakelists description info labels log merges names notes requirements vocab";

/// The folder under the options that open its texts, if it has nothing else and they leave no doubt.
pub(in crate::find) fn text_samples(place: &Folder) -> Result<Option<Folder>> {
    let with = |text| {
        Folder::new(
            &place.fs,
            &Options { text, ..Options::clone(&place.options) },
            place.path.clone(),
        )
    };
    let in_files = with(Some(Text::Files));
    let Ok(root) = MediaTree::list(&in_files, Medium::Texts, |_| false) else { return Ok(None) };
    let paths = texts(&root);
    // Beside many other files, texts are their captions or labels.
    if paths.is_empty() || root.other_paths(&root).count() > paths.len() + 8 {
        return Ok(None);
    }
    let splits = layout::splits(&root);
    let first = splits.first().map_or(&root, |(_, folder)| folder);
    if matches!(FolderLayout::of(first, &[]), FolderLayout::Classes(_)) && paths.len() == root.count
        || !layout::shared_classes(&splits).is_empty()
    {
        return Ok(Some(in_files));
    }

    let is_shard = |path: &PathBuf| {
        let stem = FileName::of(path).stem;
        take_split(&stem).is_some()
            || words(&pattern(&stem)).any(|(_, word)| is_among("part part0 shard shard0 of", word))
    };
    if paths.iter().all(is_shard)
        || paths.len() <= splits.len().max(1) && root.other_paths(&root).next().is_none()
    {
        return Ok(Some(with(Some(Text::Lines))));
    }
    if root.other_paths(&root).next().is_some() {
        return Ok(None);
    }
    let error = error!(
        Ambiguous,
        "found the texts {}; say whether their lines, their paragraphs or the files are the samples",
        list(paths.iter().map(|it| it.display()))
    );
    Err(error
        .hint(
            "write `Dataset::options().text(Text::Lines)`, or `Text::Paragraphs` or `Text::Files`",
        )
        .mended_by(crate::Remedy::Text))
}

/// `is_asked` says that the user has chosen plain text, so that no file is taken for a table.
pub(in crate::find) fn open_texts(place: &Folder, is_asked: bool) -> Result<Opened> {
    let Folder { fs, path, options, .. } = place;
    let root = MediaTree::list(place, Medium::Texts, |_| false)?;
    ensure!(root.count > 0, NotData, "expected .txt files in this folder or below it, found none");

    let mut paths = if is_asked { root.sample_paths().collect() } else { texts(&root) };
    let split_of = |file: &Path| {
        let below = file.strip_prefix(path).unwrap_or(file);
        below
            .iter()
            .find_map(|name| take_split(&FileName::of(name.as_ref()).stem))
            .map(|(split, _)| split.to_owned())
    };
    let are_named_for_splits =
        layout::splits(&root).is_empty() && paths.iter().all(|it| split_of(it).is_some());
    if options.text == Some(Text::Files) && !are_named_for_splits {
        return super::open(place, root);
    }

    let splits = in_order(paths.iter().filter_map(|file| split_of(file)));
    let has_unsplit = paths.iter().any(|file| split_of(file).is_none());
    let split = choose_split(options.split.as_deref(), &splits, has_unsplit)?;
    let left_out = Vec::from_iter(
        paths.iter().filter(|file| split.is_some() && split_of(file).is_none()).cloned(),
    );
    paths.retain(|file| split_of(file) == split);
    paths.sort_by_cached_key(|file| natural_key(file));

    let options =
        Options { split: None, text: options.text.filter(|_| is_asked), ..Options::clone(options) };
    let mut opened = if options.text == Some(Text::Files) {
        open_whole(fs, path, paths, &options)?
    } else {
        let files = paths
            .iter()
            .map(|file| Candidate { kind: Category::Text, ..Candidate::unopened(file) });
        open_listed(fs, files.collect(), &options)?
    };
    opened
        .provenance
        .notes
        .extend(crate::find::shard_sets::left_out(left_out.iter().map(PathBuf::as_path)));
    Ok(Opened { provenance: Provenance { splits, split, ..opened.provenance }, ..opened })
}

/// Files that are each one sample.
pub(in crate::find) fn open_text_file(
    fs: &FileSystem,
    paths: Vec<PathBuf>,
    options: &Options,
) -> Result<Opened> {
    let root = folder_of(&paths[0]).to_owned();
    open_whole(fs, &root, paths, options)
}

fn open_whole(
    fs: &FileSystem,
    root: &Path,
    files: Vec<PathBuf>,
    options: &Options,
) -> Result<Opened> {
    let mut paths = Paths::default();
    for file in &files {
        paths.extend(file.parent().unwrap_or(root), file.file_name().map(Into::into));
    }
    let entry = files::text_entry(fs, root, TEXT, paths, &options.csv.clone().unwrap_or_default())?;
    Ok(Opened {
        plan: Plan::from_entries(&[entry], options.budget)?,
        provenance: Provenance { files, ..Provenance::default() },
    })
}

/// The paths of the texts that are not named as notes.
fn texts(root: &MediaTree) -> Vec<PathBuf> {
    let mut paths = Vec::from_iter(root.sample_paths());
    paths.retain(|path| {
        path.parent() != Some(&root.path)
            || !words(&FileName::of(path).stem).any(|(_, word)| is_among(NOTES, word))
    });
    paths
}
