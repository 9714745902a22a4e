//! One file with its header, and what the naming of MNIST's and CIFAR's files says about it.

use std::fs;
use std::path::{Path, PathBuf};

use super::names::{FileName, SEPARATORS, Split, pattern, split_named, take_split};
use crate::error::Result;
use crate::format::{DenseLayout, Format};
use crate::storage::folder_of;
use crate::tensors::Tensors;

const CIFAR_10: &str = "labels:u8,images:u8[3,32,32]";
const CIFAR_100: &str = "coarse_labels:u8,labels:u8,images:u8[3,32,32]";

/// A file that holds data, or is named as if it did.
pub(super) struct File {
    /// Empty for arrays in memory.
    pub(super) path: PathBuf,
    pub(super) name: FileName,
    pub(super) contents: Result<Tensors>,
    /// The split that its folder, or CIFAR's naming, gives it.
    pub(super) given_split: Split,
    /// An array that is a field only if it is asked for.
    pub(super) optional: Option<&'static str>,
}

/// One file of an MNIST-style pair.
pub(super) struct Half {
    /// What the pairs of all splits have in common, such as `emnist-letters`. It may be empty.
    pub(super) set: String,
    pub(super) field: &'static str,
}

impl File {
    pub(super) fn new(path: &Path, contents: Result<Tensors>) -> Self {
        let name = FileName::of(path);
        Self { path: path.to_owned(), name, contents, given_split: None, optional: None }
    }

    pub(super) fn open(path: &Path, layout: Option<&DenseLayout>) -> Self {
        let mut file = Self::new(path, Tensors::open_as(path, layout));
        if layout.is_none()
            && file.contents.is_err()
            && !file.has_layout()
            && let Some((split, layout)) = file.as_cifar()
        {
            file.contents = layout.parse().and_then(|layout| Tensors::open_as(path, Some(&layout)));
            file.given_split = Some(split);
            file.optional = Some("coarse_labels");
        }
        file
    }

    /// The split and layout of a CIFAR file. These have no header, so only names can tell.
    fn as_cifar(&self) -> Option<(&'static str, &'static str)> {
        match pattern(&self.name.stem).as_str() {
            _ if self.name.extension != "bin" => None,
            "data_batch_0" => Some(("train", CIFAR_10)),
            "test_batch" => Some(("test", CIFAR_10)),
            stem => {
                let split = split_named(stem)?;
                is_cifar_100(folder_of(&self.path)).then_some((split, CIFAR_100))
            }
        }
    }

    pub(super) fn has_layout(&self) -> bool {
        DenseLayout::path_beside(&self.path).symlink_metadata().is_ok()
    }

    pub(super) fn tensors(&self) -> Result<&Tensors> {
        self.contents.as_ref().map_err(Clone::clone)
    }

    /// `None` for arrays in memory.
    pub(super) fn path(&self) -> Option<&Path> {
        Some(&*self.path).filter(|path| !path.as_os_str().is_empty())
    }

    /// The format of its content or, if it is broken, of its name.
    pub(super) fn format(&self) -> Option<Format> {
        self.contents.as_ref().map_or(self.name.format(), Tensors::format)
    }

    pub(super) fn split_word(&self) -> Split {
        take_split(&self.name.stem).map(|(split, _)| split)
    }

    pub(super) fn split(&self) -> Split {
        self.split_word().or(self.given_split)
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

    pub(super) fn half(&self) -> Option<Half> {
        let (prefix, field) = self.name.half_of_pair().filter(|_| self.is_lone())?;
        let is_idx = self.name.extension == "idx" || self.format() == Some(Format::Idx);
        // KMNIST also comes as pairs of archives.
        let is_kmnist = self.format() == Some(Format::Npz) && self.split_word().is_some();
        let set = take_split(prefix).map_or(prefix.to_owned(), |(_, rest)| rest);
        let set = set.trim_matches(SEPARATORS).replace(SEPARATORS, "-").to_lowercase();
        (is_idx || is_kmnist).then_some(Half { set, field })
    }
}

fn is_cifar_100(folder: &Path) -> bool {
    let folder = fs::canonicalize(folder).unwrap_or_default();
    let name = folder.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    name.replace(SEPARATORS, "").contains("cifar100")
        || folder.join("fine_label_names.txt").exists()
}
