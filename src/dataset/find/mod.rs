//! Works out which files and arrays make a dataset, and never guesses between two.
//!
//! [`folder`] finds the files, [`shards`] sorts them into runs that go end to end, [`choice`]
//! picks a split and fields among their [`arrays`], and [`join`] makes one plan of those.
//!
//! A broken file is carried along with its error, so that it fails the splits that need it and
//! no others.

mod arrays;
mod choice;
mod file;
mod folder;
mod join;
mod names;
mod shards;

use std::path::{Path, PathBuf};

use super::{OpenOptions, Provenance};
use crate::error::{Error, Result, ensure};
use crate::tensors::Tensors;
use crate::view::Plan;
use file::File;
use join::join;
use names::natural_key;
use shards::Shards;

pub(super) use folder::shards_of;
pub(super) use names::FileName;

pub(super) fn open(path: &Path, options: &OpenOptions) -> Result<(Plan, Provenance)> {
    match path.metadata() {
        Ok(metadata) if metadata.is_dir() => open_folder(path, options),
        Ok(_) => open_file(path, options),
        Err(cause) => {
            // The name that shards were saved under stands for them all.
            let files = open_all(&shards_of(path), options);
            if files.is_empty() {
                return Err(Error::from(cause).within("expected a data file or a folder"));
            }
            shards::check_complete(&files)?;
            join(vec![Shards::listed(files, options)], options)
        }
    }
}

pub(super) fn open_shards(
    mut paths: Vec<PathBuf>,
    options: &OpenOptions,
) -> Result<(Plan, Provenance)> {
    ensure!(!paths.is_empty(), Invalid, "the list of shards is empty; expected at least one file");
    paths.sort_by_cached_key(|path| natural_key(path));
    join(vec![Shards::listed(open_all(&paths, options), options)], options)
}

pub(super) fn in_tensors(tensors: &Tensors, options: &OpenOptions) -> Result<(Plan, Provenance)> {
    tensors.check()?;
    let file = File::new(tensors.path().unwrap_or(Path::new("")), Ok(tensors.clone()));
    join(vec![Shards::listed(vec![file], options)], options)
}

fn open_folder(path: &Path, options: &OpenOptions) -> Result<(Plan, Provenance)> {
    let files = folder::data_files(path, options.layout.as_ref())?;
    join(shards::sort(files, None, options), options)
}

fn open_file(path: &Path, options: &OpenOptions) -> Result<(Plan, Provenance)> {
    let file = File::open(path, options.layout.as_ref());
    file.tensors()?;
    let Some(half) = file.half() else {
        return join(vec![Shards::listed(vec![file], options)], options);
    };
    // The file's own split is the default, and the rest of its set is there to be asked for.
    let mut files = folder::rest_of_set(path, &half.set);
    let own = file.split_word();
    files.retain(|other| options.split.is_some() || own.is_some() || other.split_word().is_none());
    files.push(file);
    let split = options.split.clone().or(own.map(str::to_owned));
    let options = OpenOptions { split, ..options.clone() };
    join(shards::sort(files, Some(path), &options), &options)
}

fn open_all(paths: &[PathBuf], options: &OpenOptions) -> Vec<File> {
    paths.iter().map(|path| File::open(path, options.layout.as_ref())).collect()
}
