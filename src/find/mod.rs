//! Works out which files and arrays make a dataset, and never guesses between two.
//!
//! 1. **List.** A [`Folder`] lists each folder once, [`listing`] reads headers, and [`search`]
//!    picks the folders. [`archives`] makes a folder of a tar or zip file.
//! 2. **Decide.** [`reading`] says which kind of dataset a folder is. [`shard_sets`] sorts files into
//!    shards that go end to end, and [`choice`] picks a split and fields among their [`arrays`].
//! 3. **Open.** [`mod@open`] reads the chosen tables, and [`join`] makes one plan.
//!
//! A file for each sample is found by the [`matches`] of templates: a user's [`templates`], or those
//! that folders of [`media`] stand for. In doubt, the error has some to [`suggest`].
//! [`detection`] reads the boxes on images.
//! [`hub`] knows where a Hugging Face dataset lists its files, and [`siblings`] finds the other
//! splits of the one that was opened.

mod archives;
mod arrays;
mod axis;
mod candidate;
mod choice;
mod classes;
mod detection;
mod explain_empty;
mod folder;
mod hub;
mod join;
mod listing;
mod matches;
mod media;
mod named_files;
mod names;
mod numbering;
mod open;
mod opened;
mod options;
mod partitions;
mod patterns;
mod reading;
mod sample_files;
mod search;
mod shard_sets;
mod siblings;
mod sparse;
mod splits;
mod suggest;
mod tables;
mod templates;
#[cfg(test)]
mod tests;

use std::io;
use std::path::{Path, PathBuf};

use crate::error::{At, Error, Result, ensure, error};
use crate::field::Field;
use crate::format::Format;
use crate::format::text::Text;
use crate::storage::{self, FileSystem, is_url};
use crate::tensors::Tensors;
use crate::view::{Plan, Split};
use archives::Mount;
use candidate::{Candidate, Category};
use folder::Folder;
use names::natural_key;
use open::{open_files, open_listed};
use reading::open_folder;
use siblings::Siblings;
use splits::TRAIN;

pub(crate) use listing::shards_of;
pub(crate) use named_files::{check_names_agree, read_files};
pub(crate) use names::FileName;
pub(crate) use opened::{Opened, Provenance};
pub(crate) use options::Options;

/// A file, a folder or a pattern.
pub(crate) fn open(path: &Path, options: &Options) -> Result<Opened> {
    let fs = &FileSystem::new(&options.fs);
    if let Some(paths) = expand(fs, path)? {
        return open_list(fs, &paths, options);
    }
    let path = &*fs.locate(path)?;
    let opened = open_path(fs, path, options).at(path)?;
    let siblings = Siblings::of_path(fs, path, &opened.provenance, options);
    if let Some(options) = sparse::widened(fs, path, &opened, &siblings, options) {
        return open(path, &options);
    }
    finish_split(opened, options, Some(siblings)).at(path)
}

pub(crate) fn open_shards(paths: &[PathBuf], options: &Options) -> Result<Opened> {
    let fs = &FileSystem::new(&options.fs);
    let mut all = Vec::new();
    // A list that was made by listing a folder has its index too.
    for path in paths.iter().filter(|path| !path.ends_with(storage::INDEX_NAME)) {
        all.extend(expand(fs, path)?.unwrap_or_else(|| vec![path.clone()]));
    }
    open_list(fs, &all, options)
}

pub(crate) fn in_tensors(tensors: &Tensors, options: &Options) -> Result<Opened> {
    tensors.check()?;
    let file =
        Candidate::unopened(tensors.path().unwrap_or(Path::new(""))).with(Ok(tensors.clone()));
    let opened = open_listed(&FileSystem::default(), vec![file.clone()], options)?;
    // The way to the other splits holds on to all the arrays.
    let has_splits = tensors.path().is_some() || !opened.provenance.splits.is_empty();
    let siblings = has_splits.then(|| {
        Siblings::of_files(&FileSystem::default(), vec![file], &opened.provenance, options)
    });
    finish_split(opened, options, siblings)
}

/// As [`finish_split`], for data that has no other splits.
pub(crate) fn finish(opened: Opened, options: &Options) -> Result<Opened> {
    finish_split(opened, options, None)
}

/// Narrows what was found to `fields`, and applies the `target`.
fn finish_split(opened: Opened, options: &Options, siblings: Option<Siblings>) -> Result<Opened> {
    let Opened { mut plan, mut provenance } = opened;
    plan.is_preshuffled = options.is_preshuffled;
    if options.target.is_none() && options.fields.is_none() {
        plan = detection::add_boxes(plan, &mut provenance.notes)?;
    }
    provenance.fs = options.fs.clone();
    provenance.csv.clone_from(&options.csv);
    let split = siblings.as_ref().map_or(TRAIN, Siblings::own_split).to_owned();
    let siblings_for_target = siblings.as_ref().filter(|_| options.target.is_some());
    let others = siblings_for_target.map(Siblings::open).unwrap_or_default();
    let among_splits = |plan: Plan| match siblings {
        Some(siblings) => plan.among_splits(&split, Box::new(siblings)),
        None => plan,
    };
    let is_table = Category::of(provenance.format, &FileName::of(Path::new(""))).is_table();
    let plan = match (&options.target, options.asked()) {
        (None, Some(names)) => among_splits(plan.shared().select(&names)?),
        (None, None) if is_table => among_splits(plan.shared()),
        (None, None) => among_splits(plan.shared().labels_last()),
        (Some(target), mut names) => {
            // A test set may come without its answers.
            let has_target = plan.fields().iter().map(Field::name).any(|name| name == target);
            names.iter_mut().for_each(|names| names.retain(|name| has_target || name != target));
            let plan = if let Some(names) = names { plan.select(&names)? } else { plan };
            let Provenance { inputs, notes, .. } = &mut provenance;
            let own = Split { name: split.clone(), plan: among_splits(plan) };
            tables::target(own, target, options, inputs, &others, notes)?.shared()
        }
    };
    Ok(Opened { plan: plan.checked()?, provenance })
}

/// The paths of a pattern. A local file may have braces in its name.
fn expand(fs: &FileSystem, path: &Path) -> Result<Option<Vec<PathBuf>>> {
    if !is_url(path) && listing::exists(fs, path) { Ok(None) } else { patterns::expand(path) }
}

fn open_list(fs: &FileSystem, paths: &[PathBuf], options: &Options) -> Result<Opened> {
    ensure!(
        options.files.is_empty(),
        Invalid,
        "templates need one folder or archive, not a list of files"
    );
    ensure!(!paths.is_empty(), Invalid, "the list of shards is empty; expected at least one file");
    let mut paths = paths.iter().map(|path| fs.locate(path)).collect::<Result<Vec<_>>>()?;
    paths.sort_by_cached_key(|path| natural_key(path));
    if options.text == Some(Text::Files) {
        return finish(media::open_text_file(fs, paths, options)?, options);
    }
    let files = Vec::from_iter(paths.iter().map(|path| Candidate::unopened(path)));
    let opened = open_listed(fs, files.clone(), options)?;
    let siblings = Siblings::of_files(fs, files, &opened.provenance, options);
    finish_split(opened, options, Some(siblings))
}

fn open_path(fs: &FileSystem, path: &Path, options: &Options) -> Result<Opened> {
    let mount = if options.files.is_empty() { Mount::UnlessSamples } else { Mount::Always };
    let is_archive = options.layout.is_none() && archives::mount(fs, path, mount)?;
    let mut opened = match fs.stat(path)? {
        Some(storage::EntryType::Folder) => open_folder(&Folder::new(fs, options, path.to_owned())),
        Some(storage::EntryType::File) if !options.files.is_empty() => Err(error!(
            Invalid,
            "templates need a folder, or a tar or zip archive, but this is another file"
        )),
        Some(storage::EntryType::File) if options.text == Some(Text::Files) => {
            media::open_text_file(fs, vec![path.to_owned()], options)
        }
        Some(storage::EntryType::File) => open_file(fs, path, options),
        None => open_absent(fs, path, options),
    }?;
    if is_archive {
        opened.provenance.inputs.push(Tensors::of_archive(path)?.into());
    }
    let is_json = opened.provenance.format == Some(Format::Jsonl);
    if let (Some(config), [], false) = (&options.config, &opened.provenance.configs[..], is_json) {
        return Err(error!(
            Invalid,
            "there is no config {config:?}, as this is no Hugging Face dataset with configs"
        ));
    }
    Ok(opened)
}

/// The name that shards were saved under stands for them all, and Megatron's prefix for its pair.
fn open_absent(fs: &FileSystem, path: &Path, options: &Options) -> Result<Opened> {
    let mut index = path.as_os_str().to_owned();
    index.push(".idx");
    let shards = [path, index.as_ref()]
        .into_iter()
        .flat_map(|name| shards_of(fs, name))
        .find(|it| !it.is_empty());
    let files = Vec::from_iter(shards.iter().flatten().map(|path| Candidate::unopened(path)));
    if files.is_empty() {
        let index = listing::open(fs, index.as_ref(), options);
        if index.kind == Category::Tokens {
            return open_listed(fs, vec![index], options);
        }
        let cause =
            fs.open(path).err().unwrap_or(Error::from(io::Error::from(io::ErrorKind::NotFound)));
        return Err(cause.within("expected a data file or a folder"));
    }
    numbering::check_complete(&files)?;
    open_listed(fs, files, options)
}

fn open_file(fs: &FileSystem, path: &Path, options: &Options) -> Result<Opened> {
    if detection::is_wanted(options) {
        if let Some(opened) = detection::coco::open_file(fs, path, options)? {
            return Ok(opened);
        }
        if detection::yolo::is_description(fs, path) {
            let options = &Options { yolo_yaml: Some(path.to_owned()), ..options.clone() };
            return open_folder(&Folder::new(fs, options, storage::folder_of(path).to_owned()));
        }
    }
    let file = listing::open(fs, path, options);
    file.fault().cloned().map_or(Ok(()), Err)?;
    let Some(half) = file.half() else {
        return open_listed(fs, vec![file], options);
    };
    // The file's own split is the default, and the rest of its set is there to be asked for.
    let plain = Options { layout: None, ..options.clone() };
    let mut paths = Folder::new(fs, &plain, listing::home(path).to_owned()).paths().to_vec();
    paths.retain(|other| other != path && FileName::of(other).half_of_pair().is_some());
    let mut files = listing::data_among(fs, &paths, &plain);
    let own = file.split_word();
    files.retain(|other| other.half().is_some_and(|it| it.set == half.set));
    files.retain(|other| options.split.is_some() || own.is_some() || other.split_word().is_none());
    files.push(file);
    let split = options.split.clone().or(own.map(str::to_owned));
    open_files(fs, files, Some(path), &Options { split, ..options.clone() }, Vec::new())
}
