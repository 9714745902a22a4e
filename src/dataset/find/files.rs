//! Finds the files that may hold a dataset, and tells them from those that just lie there.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::names::{FileName, natural_key, numbered, pattern, split_named, take_split};
use crate::error::{At, Error, ErrorKind, Result, error, list};
use crate::format::{DenseLayout, Format};
use crate::storage::folder_of;
use crate::tensors::Tensors;

/// Levels of folders to look through, as in torchvision's `ROOT/MNIST/raw`. It also ends a loop
/// of links.
const MAX_DEPTH: usize = 3;

/// Extensions of notes, code and leftovers. Such files are not even opened.
const NEVER_DATA: [&str; 27] = [
    "bak",
    "cfg",
    "crdownload",
    "csv",
    "htm",
    "html",
    "ini",
    "ipynb",
    "jpeg",
    "jpg",
    "json",
    "jsonl",
    "layout",
    "log",
    "md",
    "md5",
    "old",
    "orig",
    "part",
    "pkl",
    "png",
    "py",
    "sha256",
    "tmp",
    "tsv",
    "txt",
    "yaml",
];

/// A file that holds data, or is named as if it did.
pub(super) struct File {
    pub(super) path: PathBuf,
    pub(super) name: FileName,
    /// The split that its folder, or a known set's naming, gives it.
    pub(super) given_split: Option<&'static str>,
    pub(super) contents: Result<Tensors>,
    /// An array that is a field only if it is asked for.
    pub(super) optional: Option<&'static str>,
}

impl File {
    pub(super) fn open(path: &Path, layout: Option<&DenseLayout>) -> Self {
        let (name, contents) = (FileName::of(path), Tensors::open_as(path, layout));
        let mut file =
            Self { path: path.to_owned(), name, given_split: None, contents, optional: None };
        if layout.is_none() && file.contents.is_err() {
            file.try_cifar();
        }
        file
    }

    /// CIFAR's files have no header, so only their names tell what they are.
    fn try_cifar(&mut self) {
        let folder = fs::canonicalize(folder_of(&self.path)).unwrap_or_default();
        let folder_name = folder.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let is_hundred = || {
            folder_name.replace(['-', '_'], "").contains("cifar100")
                || folder.join("fine_label_names.txt").exists()
        };
        let (split, layout) = match pattern(&self.name.stem).as_str() {
            _ if self.name.extension != "bin" => return,
            "data_batch_0" => ("train", "labels:u8,images:u8[3,32,32]"),
            "test_batch" => ("test", "labels:u8,images:u8[3,32,32]"),
            stem => match split_named(stem).filter(|_| is_hundred()) {
                Some(split) => (split, "coarse_labels:u8,labels:u8,images:u8[3,32,32]"),
                None => return,
            },
        };
        self.contents =
            layout.parse().and_then(|layout| Tensors::open_as(&self.path, Some(&layout)));
        (self.given_split, self.optional) = (Some(split), Some("coarse_labels"));
    }

    /// `None` for arrays in memory.
    pub(super) fn path(&self) -> Option<&Path> {
        Some(&*self.path).filter(|path| !path.as_os_str().is_empty())
    }

    pub(super) fn format(&self) -> Option<Format> {
        self.contents.as_ref().map_or(self.name.format(), Tensors::format)
    }

    /// Whether the file holds one array and has no name for it.
    pub(super) fn is_lone(&self) -> bool {
        match (self.format(), &self.contents) {
            (Some(Format::Npz), Ok(tensors)) => {
                matches!(tensors.fields(), [only] if only.name == "arr_0")
            }
            (Some(Format::Npz), Err(_)) => self.name.half_of_pair().is_some(),
            (format, _) => matches!(format, Some(Format::Idx | Format::Npy)),
        }
    }

    /// For one file of an MNIST-style pair: the name of its set, and its field.
    pub(super) fn half_of_pair(&self) -> Option<(String, &'static str)> {
        let (prefix, field) = self.name.half_of_pair().filter(|_| self.is_lone())?;
        let (split, is_idx) = (
            take_split(prefix),
            self.name.extension == "idx" || self.format() == Some(Format::Idx),
        );
        // KMNIST also comes as a pair of archives.
        (is_idx || self.format() == Some(Format::Npz) && split.is_some()).then_some(())?;
        let set = split
            .map_or(prefix.to_owned(), |(_, rest)| rest)
            .to_lowercase()
            .replace(['_', '.', ' '], "-");
        Some((set.trim_matches('-').to_owned(), field))
    }
}

/// A folder's entries in natural order, less the hidden ones.
fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let listed = fs::read_dir(if folder.as_os_str().is_empty() { Path::new(".") } else { folder })
        .at(folder)?;
    let mut paths = Vec::new();
    for entry in listed {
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

/// The files of a folder, with those in its wrappers in their place.
fn unwrapped(entries: &[PathBuf]) -> Vec<PathBuf> {
    let inside = |path: &PathBuf| {
        if is_wrapper(path) { self::entries(path).unwrap_or_default() } else { vec![path.clone()] }
    };
    entries.iter().flat_map(inside).filter(|path| !path.is_dir()).collect()
}

/// Opens `paths`, and keeps those that hold data or should have.
fn data_among(paths: Vec<PathBuf>, layout: Option<&DenseLayout>) -> Vec<File> {
    let may_be_data = |path: &PathBuf| {
        let FileName { stem, extension, .. } = FileName::of(path);
        let is_note = ["readme", "license", "licence"].contains(&&stem.to_lowercase()[..])
            || path.to_string_lossy().ends_with('~');
        !is_note && !NEVER_DATA.contains(&&extension[..])
    };
    let mut files: Vec<File> =
        paths.into_iter().filter(may_be_data).map(|path| File::open(&path, layout)).collect();
    let family = |file: &File| {
        (
            pattern(&take_split(&file.name.stem).map_or(file.name.stem.clone(), |it| it.1)),
            file.name.extension.clone(),
        )
    };
    let families: HashSet<_> =
        files.iter().filter(|file| file.contents.is_ok()).map(family).collect();
    // A broken file must not vanish in silence if its name, content or siblings say that it is data.
    files.retain(|file| {
        let is_known = |error: &Error| {
            matches!(error.kind(), ErrorKind::Corrupt) && file.name.extension != "zip"
        };
        let is_named =
            layout.is_some() || file.name.format().is_some() || file.given_split.is_some();
        file.contents
            .as_ref()
            .err()
            .is_none_or(|error| is_named || is_known(error) || families.contains(&family(file)))
    });
    if files.iter().any(|file| file.name.extension == "index.json") {
        files.retain(|file| file.name.extension == "index.json");
    }
    files
}

/// The data files of a folder and of its folders named for splits, or else of the one folder
/// below it that has any.
pub(super) fn in_folder(folder: &Path, layout: Option<&DenseLayout>) -> Result<Vec<File>> {
    let files = search(folder, layout, MAX_DEPTH)?;
    if !files.is_empty() {
        return Ok(files);
    }
    let entries = entries(folder)?;
    let found =
        list(entries.iter().map(|path| path.file_name().unwrap_or_default().to_string_lossy()));
    let is_binary =
        |path: &PathBuf| ["bin", "dat", "raw"].contains(&&FileName::of(path).extension[..]);
    // One file's own error says best what it is.
    match entries.iter().find(|path| is_binary(path)).map(Tensors::open) {
        Some(Err(error)) => Err(error),
        _ => Err(error!(
            NotData,
            "expected IDX, dense, safetensors, tensor_file, npy, npz or CBF files in this folder, found {found}"
        )),
    }
}

fn search(folder: &Path, layout: Option<&DenseLayout>, depth: usize) -> Result<Vec<File>> {
    let entries = entries(folder)?;
    let (mut files, mut others) = (data_among(unwrapped(&entries), layout), Vec::new());
    for below in entries.iter().filter(|path| depth > 0 && path.is_dir() && !is_wrapper(path)) {
        let Some(split) = below.file_name().and_then(|name| split_named(name.to_str()?)) else {
            others.push(below);
            continue;
        };
        let in_split = |file: File| File { given_split: file.given_split.or(Some(split)), ..file };
        files.extend(search(below, layout, depth - 1)?.into_iter().map(in_split));
    }
    if !files.is_empty() {
        return Ok(files);
    }
    let mut found = Vec::new();
    for below in others {
        match search(below, layout, depth - 1) {
            Ok(files) if !files.is_empty() => found.push((below.display(), files)),
            Err(error) if error.kind() == ErrorKind::Ambiguous => return Err(error),
            _ => {}
        }
    }
    if found.len() > 1 {
        let folders = list(found.iter().map(|(below, _)| below));
        return Err(error!(
            Ambiguous,
            "found data in several folders: {folders}; open the one you want"
        )
        .at(folder));
    }
    Ok(found.pop().map(|(_, files)| files).unwrap_or_default())
}

/// The other files of the same set as `file`, which is half of a pair.
pub(super) fn relatives(file: &File, set: &str) -> Vec<File> {
    let folder = file.path.parent().unwrap_or(Path::new(""));
    let folder = folder.parent().filter(|_| is_wrapper(folder)).unwrap_or(folder);
    let mut paths = unwrapped(&entries(folder).unwrap_or_default());
    paths.retain(|path| *path != file.path && FileName::of(path).half_of_pair().is_some());
    let mut files = data_among(paths, None);
    files.retain(|other| other.half_of_pair().is_some_and(|(other, _)| other == set));
    files
}

/// The shards that saving under `path` writes: `name-00001-of-00004.ext` for `name.ext`.
pub(crate) fn shards_of(path: &Path) -> Vec<PathBuf> {
    let whole = FileName::of(path);
    let mut paths = entries(path.parent().unwrap_or(Path::new(""))).unwrap_or_default();
    paths.retain(|path| {
        let FileName { stem, extension, compressed, .. } = FileName::of(path);
        (extension, compressed) == (whole.extension.clone(), whole.compressed)
            && numbered(&stem).is_some_and(|it| it.0 == whole.stem)
    });
    paths
}
