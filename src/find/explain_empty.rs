//! Says what a folder holds, when that is no dataset.

use std::ffi::OsString;

use super::folder::Folder;
use super::listing::visible;
use super::names::{FileName, is_among, natural_key, pattern};
use super::search::MAX_DEPTH;
use super::suggest;
use crate::error::{Error, ErrorKind, error, list};
use crate::storage::EntryType;
use crate::tensors::Tensors;

/// How many files are opened to see what they are.
const TRIED: usize = 8;

/// Extensions of the files that may be data although they were passed over by name.
const TELLING: &str = "db json pkl txt";

pub(super) fn explain(folder: &Folder) -> Error {
    let listed = visible(&folder.fs, &folder.path).unwrap_or_default();
    let mut names = Vec::from_iter(listed.iter().map(|it| std::path::PathBuf::from(&it.name)));
    names.sort_by_cached_key(|name| natural_key(name));
    let found = list(names.iter().map(|name| name.display()));
    if let Some(error) = known_kind(folder) {
        return error;
    }
    let near = std::iter::once(folder).chain(folder.folders().iter().take(TRIED));
    let cause = match near.into_iter().find_map(cause) {
        Some(cause) if cause.kind() == ErrorKind::NeedsLayout => return cause,
        Some(cause) => format!("; {}", cause.problem()),
        None => String::new(),
    };
    let error = error!(
        NotData,
        "expected IDX, npy, npz, safetensors, CSV, JSON Lines, Parquet, tar, images or other data \
     in this folder or up to {MAX_DEPTH} levels below it, found {found}{cause}"
    );
    suggest::with_templates(error, folder)
}

/// The error for a Zarr store, or a folder of videos.
fn known_kind(root: &Folder) -> Option<Error> {
    let mut near =
        std::iter::successors(Some(root), |folder| folder.folders().first()).take(MAX_DEPTH + 1);
    near.find_map(|folder| {
        let listing = folder.listing().ok()?;
        let is_zarr =
            |name: &OsString| is_among(".zarray .zgroup zarr.json", &name.to_string_lossy());
        if listing.files.iter().chain(&listing.hidden).any(is_zarr) {
            return Some(error!(
                NotData,
                "this is a Zarr store; load it with `zarr`, and save its arrays as .npy"
            ));
        }
        let is_video = |name: &&OsString| {
            is_among("avi m4v mkv mov mp4 mpeg mpg webm", &FileName::of(name.as_ref()).extension)
        };
        listing.files.iter().find(is_video)?;
        let error = error!(
            NotData,
            "this is a folder of videos, which a template gives as bytes for a `map` to decode"
        );
        Some(suggest::with_templates(error, root))
    })
}

/// What the most telling of a folder's files is, and what to do with it.
fn cause(folder: &Folder) -> Option<Error> {
    let listed = visible(&folder.fs, &folder.path).ok()?;
    let files =
        listed.iter().filter(|it| it.kind == EntryType::File).map(|it| folder.path.join(&it.name));
    let mut passed =
        Vec::from_iter(files.filter(|it| is_among(TELLING, &FileName::of(it).extension)));
    passed.sort_by_cached_key(|path| (FileName::of(path).extension != "pkl", natural_key(path)));
    // Only its own error says that such a file may need a layout.
    let is_raw = |name: &FileName| is_among("bin dat ds raw", &name.extension);
    let mut paths = Vec::from_iter(folder.paths().iter().chain(&passed));
    paths.sort_by_cached_key(|path| {
        let name = FileName::of(path);
        (!is_raw(&name), pattern(&name.stem) != "data_batch_0")
    });
    paths.into_iter().take(TRIED).find_map(|path| {
        let name = FileName::of(path);
        let error = match Tensors::open_in(&folder.fs, path, &folder.options.read()) {
            _ if name.extension == "zip" => {
                error!(NotData, "this is a zip archive; open it by its path")
            }
            Ok(tensors) if !tensors.fields().is_empty() => {
                error!(NotData, "this may be data, but is not named as such; open it by its path")
            }
            Ok(tensors) => error!(NotData, "{}", tensors.notes().first()?),
            Err(error) if pattern(&name.stem) == "data_batch_0" => {
                error!(NotData, "{}, or download the binary version of CIFAR", error.message())
            }
            Err(error) if is_raw(&name) => error,
            Err(error) if error.kind() == ErrorKind::NeedsLayout => return None,
            Err(_) if is_among("json txt", &name.extension) => return None,
            Err(error) => error,
        };
        Some(error.at(&**path))
    })
}
