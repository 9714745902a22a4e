//! Finds the files that may hold a dataset, and tells them from those that just lie there.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::file::File;
use super::names::{FileName, Numbered, natural_key, pattern, split_named, take_split};
use crate::error::{At, ErrorKind, Result, error, list};
use crate::format::DenseLayout;
use crate::storage::folder_of;
use crate::tensors::Tensors;

/// Levels of folders to look through, as in torchvision's `ROOT/MNIST/raw`. It also ends a loop
/// of links.
const MAX_DEPTH: usize = 3;

/// Extensions of notes, code, pictures and leftovers. Such files are not even opened.
const NEVER_DATA: &str = "bak bat cfg csv db htm html ini ipynb jpeg jpg json jsonl layout lock \
    log md md5 old orig pdf pkl png py rs sh sha256 tar tgz tmp toml tsv txt xml yaml yml";

/// The same for whole names.
const NOTES: &str = "copying licence license makefile md5sums readme sha256sums";

/// Extensions that a download has until it is whole.
const UNFINISHED: &str = "crdownload download incomplete part partial";

fn is_among(words: &str, word: &str) -> bool {
    words.split(' ').any(|known| known.eq_ignore_ascii_case(word))
}

/// The data files of a folder and of its folders named for splits, or else of the one folder
/// below it that has any.
pub(super) fn data_files(folder: &Path, layout: Option<&DenseLayout>) -> Result<Vec<File>> {
    let files = search(folder, layout, MAX_DEPTH)?;
    if !files.is_empty() {
        return Ok(files);
    }
    let entries = entries(folder)?;
    // Such a file's own error says best what it is, and that it may need a layout.
    let is_raw = |path: &&PathBuf| is_among("bin dat raw", &FileName::of(path).extension);
    if let Some(path) = entries.iter().find(is_raw) {
        Tensors::open(path)?;
    }
    let found = list(entries.iter().filter_map(|path| Some(path.file_name()?.display())));
    Err(error!(
        NotData,
        "expected IDX, dense, safetensors, tensor_file, npy, npz or CBF files in this folder, \
         found {found}"
    ))
}

fn search(folder: &Path, layout: Option<&DenseLayout>, depth: usize) -> Result<Vec<File>> {
    let (below, here): (Vec<_>, Vec<_>) =
        entries(folder)?.into_iter().partition(|path| path.is_dir() && !is_wrapper(path));
    let mut files = data_among(unwrapped(here), layout);
    if depth == 0 {
        return Ok(files);
    }
    let has_own = !files.is_empty();
    let mut others = Vec::new();
    for path in below {
        let Some(split) = path.file_name().and_then(|name| split_named(name.to_str()?)) else {
            others.push(path);
            continue;
        };
        let in_split = |file: File| File { given_split: file.given_split.or(Some(split)), ..file };
        files.extend(search(&path, layout, depth - 1)?.into_iter().map(in_split));
    }
    if has_own || files.iter().any(|file| file.split() == Some("train")) {
        return Ok(files);
    }

    // A `test` folder has no more claim than the `data` folder beside it.
    let mut found = Vec::new();
    if let Some(first) = files.first() {
        found.push((folder_of(&first.path).to_owned(), files));
    }
    for path in others {
        match search(&path, layout, depth - 1) {
            Ok(files) if !files.is_empty() => found.push((path, files)),
            Err(error) if error.kind() == ErrorKind::Ambiguous => return Err(error),
            // Such as `lost+found`, which only root may list.
            _ => {}
        }
    }
    if found.len() > 1 {
        let paths = list(found.iter().map(|(path, _)| path.display()));
        let error = error!(Ambiguous, "found data in several folders: {paths}; open one of them");
        return Err(error.at(folder));
    }
    Ok(found.pop().map(|(_, files)| files).unwrap_or_default())
}

/// The other files of the set that the half of a pair at `path` belongs to.
pub(super) fn rest_of_set(path: &Path, set: &str) -> Vec<File> {
    let mut paths = unwrapped(entries(home(path)).unwrap_or_default());
    paths.retain(|other| other != path && FileName::of(other).half_of_pair().is_some());
    let mut files = data_among(paths, None);
    files.retain(|file| file.half().is_some_and(|half| half.set == set));
    files
}

/// The shards that saving under `path` writes: `name-00001-of-00004.ext` for `name.ext`.
pub(crate) fn shards_of(path: &Path) -> Vec<PathBuf> {
    let whole = FileName::of(path);
    let mut paths = entries(path.parent().unwrap_or(Path::new(""))).unwrap_or_default();
    paths.retain(|path| {
        let name = FileName::of(path);
        (&name.extension, name.compressed) == (&whole.extension, whole.compressed)
            && Numbered::parse(&name.stem).is_some_and(|shard| shard.stem == whole.stem)
    });
    paths
}

/// A folder's entries in natural order, less the hidden ones.
fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let openable = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
    let mut paths = Vec::new();
    for entry in fs::read_dir(openable).at(folder)? {
        let name = entry.at(folder)?.file_name();
        if !name.as_encoded_bytes().starts_with(b".") && name != "__MACOSX" {
            paths.push(folder.join(name));
        }
    }
    paths.sort_by_cached_key(|path| natural_key(path));
    Ok(paths)
}

/// Kaggle wraps each file in a folder of its own name.
fn is_wrapper(folder: &Path) -> bool {
    FileName::of(folder).format().is_some() && folder.is_dir()
}

/// The folder that a file is in, or that its wrapper is in.
pub(super) fn home(path: &Path) -> &Path {
    let folder = path.parent().unwrap_or(Path::new(""));
    folder.parent().filter(|_| is_wrapper(folder)).unwrap_or(folder)
}

/// Puts what is in each wrapper in its place. One with nothing to give stays, as a broken file.
fn unwrapped(paths: Vec<PathBuf>) -> Vec<PathBuf> {
    let inside = |path: PathBuf| match is_wrapper(&path).then(|| entries(&path)) {
        Some(Ok(inside)) if !inside.is_empty() => inside,
        _ => vec![path],
    };
    paths.into_iter().flat_map(inside).collect()
}

/// Opens `paths`, and keeps those that hold data or should have.
fn data_among(mut paths: Vec<PathBuf>, layout: Option<&DenseLayout>) -> Vec<File> {
    paths.retain(|path| !is_stray(path));
    let (unfinished, paths): (Vec<_>, Vec<_>) =
        paths.iter().partition(|path| is_among(UNFINISHED, &FileName::of(path).extension));
    let opened = paths.into_iter().map(|path| File::open(path, layout));
    // PyTorch's checkpoints open as zip archives with no arrays.
    let has_arrays = |file: &File| file.contents.as_ref().is_ok_and(|it| !it.fields().is_empty());
    let (mut files, mut broken): (Vec<_>, Vec<_>) = opened.partition(has_arrays);
    // A `.zip` is mostly the download that the other files came from.
    if files.iter().any(|file| file.name.extension != "zip") {
        files.retain(|file| file.name.extension != "zip");
    }

    let kinds: HashSet<_> = files.iter().map(|file| kind(&file.name)).collect();
    let has_siblings = |file: &File| kinds.contains(&kind(&file.name));
    broken.retain(|file| layout.is_some() || has_siblings(file) || claims_to_be_data(file));
    files.extend(broken);
    files.extend(unfinished.into_iter().map(|path| still_downloading(path)).filter(has_siblings));
    overrule_by_indexes(&mut files);
    files
}

fn is_stray(path: &Path) -> bool {
    let FileName { stem, extension, .. } = FileName::of(path);
    is_among(NEVER_DATA, &extension)
        || is_among(NOTES, &stem) && extension.is_empty()
        || extension == "index.json" && stem.ends_with(".bin") // PyTorch's, of pickles
        || path.as_os_str().as_encoded_bytes().ends_with(b"~")
}

/// Equal for files whose names differ only in numbers and split words.
fn kind(name: &FileName) -> (String, String) {
    let rest = take_split(&name.stem).map(|(_, rest)| rest);
    (pattern(rest.as_ref().unwrap_or(&name.stem)), name.extension.clone())
}

/// Whether a broken file's name or content says that it is data, so that it must not be passed
/// over in silence.
fn claims_to_be_data(file: &File) -> bool {
    let fault = file.contents.as_ref().err().map(|error| error.kind());
    match file.name.extension.as_str() {
        "zip" | "pt" | "pth" => false,
        // Other programs have indexes too.
        "index.json" if fault == Some(ErrorKind::NotData) => {
            file.path.to_string_lossy().to_lowercase().ends_with(".safetensors.index.json")
        }
        _ => {
            fault == Some(ErrorKind::Corrupt)
                || file.name.format().is_some()
                || file.given_split.is_some()
                || file.has_layout()
        }
    }
}

/// An unfinished download, as a broken copy of the file that it is to become.
fn still_downloading(path: &Path) -> File {
    let error = error!(NotData, "this download is unfinished; finish it or remove it").at(path);
    File { name: FileName::of(&path.with_extension("")), ..File::new(path, Err(error)) }
}

/// An index stands for the files of its split or, if it names none, for all the files.
fn overrule_by_indexes(files: &mut Vec<File>) {
    let is_index = |file: &File| file.name.extension == "index.json";
    let splits = Vec::from_iter(files.iter().filter(|file| is_index(file)).map(File::split));
    let is_overruled = |file: &File| {
        splits
            .iter()
            .any(|&split| split.is_none() || file.split().is_none() || file.split() == split)
    };
    files.retain(|file| is_index(file) || !is_overruled(file));
}
