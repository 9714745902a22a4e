//! A tree of folders, each listed once and only when it is first wanted. Every way of finding a
//! dataset looks at the same tree.

use std::ffi::{OsStr, OsString};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use super::candidate::Candidate;
use super::listing::{data_among, is_stray, is_wrapper};
use super::names::natural_key;
use super::options::Options;
use crate::error::Result;
use crate::format::files::{is_image, is_sound};
use crate::storage::{EntryType, FileSystem, is_url};
use crate::sync::{Threads, map_each};

/// How many remote folders a walk lists at once.
const REMOTE_STRIDE: usize = 128;

/// Far more levels than any dataset has, and fewer than the links that a system follows.
pub(super) const MAX_TREE_DEPTH: usize = 32;

/// Folders that a template can be matched in. All comes in the order of its name's bytes.
pub(super) trait FileTree: Sized {
    fn path(&self) -> &Path;

    fn file_names(&self) -> Result<Vec<&OsStr>>;

    fn subfolders(&self) -> Result<Vec<&Self>>;

    /// Lists some folders at once, where each listing is a wait.
    fn list_all(_folders: &[&Self]) {}
}

impl FileTree for Folder {
    fn path(&self) -> &Path {
        &self.path
    }

    fn file_names(&self) -> Result<Vec<&OsStr>> {
        Ok(self.listing()?.files.iter().map(OsString::as_os_str).collect())
    }

    fn subfolders(&self) -> Result<Vec<&Self>> {
        Ok(self
            .listing()?
            .folders()
            .into_iter()
            .filter(|it| !it.path.ends_with("lost+found"))
            .collect())
    }

    fn list_all(folders: &[&Self]) {
        let is_remote = folders.first().is_some_and(|folder| is_url(&folder.path));
        map_each(if is_remote { Threads::Network } else { Threads::Cores }, folders, |it| {
            it.listing().is_ok()
        });
    }
}

pub(super) struct Folder {
    pub(super) fs: FileSystem,
    pub(super) options: Arc<Options>,
    pub(super) path: PathBuf,
    listing: OnceLock<Result<FolderListing>>,
    data_paths: OnceLock<Vec<PathBuf>>,
    data_files: OnceLock<Vec<Candidate>>,
}

pub(super) struct FolderListing {
    /// The names of the visible files, in the order of their bytes.
    pub(super) files: Vec<OsString>,
    /// The names of the hidden files and folders.
    pub(super) hidden: Vec<OsString>,
    /// The visible folders in natural order, but for the [wrappers](is_wrapper), which come last.
    folders: Vec<Folder>,
}

impl FolderListing {
    /// The visible folders, in the order of their names' bytes.
    pub(super) fn folders(&self) -> Vec<&Folder> {
        let mut folders = Vec::from_iter(&self.folders);
        folders.sort_unstable_by_key(|folder| folder.path.file_name());
        folders
    }

    fn split_off_wrappers(&self) -> (&[Folder], &[Folder]) {
        self.folders.split_at(self.folders.partition_point(|folder| !is_wrapper(&folder.path)))
    }
}

/// Whether a name is hidden, or is what macOS adds to a zip archive.
pub(super) fn is_hidden(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".") || name == "__MACOSX"
}

impl Folder {
    pub(super) fn new(fs: &FileSystem, options: &Options, path: PathBuf) -> Self {
        Self::unlisted(fs, &Arc::new(options.clone()), path)
    }

    /// Another folder, with the same options.
    pub(super) fn at(&self, path: &Path) -> Self {
        Self::unlisted(&self.fs, &self.options, path.to_owned())
    }

    fn unlisted(fs: &FileSystem, options: &Arc<Options>, path: PathBuf) -> Self {
        Self {
            fs: fs.clone(),
            options: Arc::clone(options),
            path,
            listing: OnceLock::new(),
            data_paths: OnceLock::new(),
            data_files: OnceLock::new(),
        }
    }

    pub(super) fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub(super) fn listing(&self) -> Result<&FolderListing> {
        self.listing.get_or_init(|| self.list()).as_ref().map_err(Clone::clone)
    }

    /// The folders that may hold data; none if this one cannot be listed, as `lost+found` cannot.
    pub(super) fn folders(&self) -> &[Self] {
        self.listing().map_or(&[], |listing| listing.split_off_wrappers().0)
    }

    /// The first `most` of the [folders](Self::folders), listed all at once.
    pub(super) fn listed_folders(&self, most: usize) -> &[Self] {
        let folders = &self.folders()[..most.min(self.folders().len())];
        map_each(Threads::network_if(is_url(&self.path)), folders, |it| it.listing().is_ok());
        folders
    }

    /// The folder of this name in this one.
    pub(super) fn below(&self, name: &str) -> Result<Option<&Self>> {
        let folders = &self.listing()?.folders;
        Ok(folders.iter().find(|folder| folder.path.file_name() == Some(name.as_ref())))
    }

    pub(super) fn has_media(&self) -> bool {
        self.listing()
            .is_ok_and(|listing| listing.files.iter().any(|name| is_image(name) || is_sound(name)))
    }

    /// The files that may be data, going by their names, in natural order.
    pub(super) fn paths(&self) -> &[PathBuf] {
        self.data_paths.get_or_init(|| {
            let Ok(listing) = self.listing() else { return Vec::new() };
            let own = listing.files.iter().filter(|name| !is_image(name) && !is_sound(name));
            let mut paths = Vec::from_iter(own.map(|name| self.path.join(name)));
            paths.extend(listing.split_off_wrappers().1.iter().flat_map(Self::unwrapped));
            paths.retain(|path| !is_stray(path));
            paths.sort_by_cached_key(|path| natural_key(path));
            paths
        })
    }

    /// The files that hold data or should have. This reads the headers of arrays.
    pub(super) fn files(&self) -> &[Candidate] {
        self.data_files.get_or_init(|| data_among(&self.fs, self.paths(), &self.options))
    }

    /// Hands `visit` this folder and those below it that `enters` accepts, each with its depth.
    pub(super) fn walk<'a>(
        &'a self,
        enters: impl Fn(&Self, usize) -> bool,
        mut visit: impl FnMut(&'a Self, usize) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let is_remote = is_url(&self.path);
        let stride = if is_remote { REMOTE_STRIDE } else { 1 };
        // Depth first, so that a circle of links soon reaches the caller's limit.
        let mut waiting = vec![(self, 0)];
        while !waiting.is_empty() {
            let now = waiting.split_off(waiting.len().saturating_sub(stride));
            map_each(Threads::network_if(is_remote), &now, |(folder, _)| folder.listing().is_ok());
            for (folder, depth) in now {
                let below = folder.listing()?.folders.iter().rev();
                if visit(folder, depth)?.is_break() {
                    return Ok(());
                }
                waiting.extend(below.filter(|it| enters(it, depth + 1)).map(|it| (it, depth + 1)));
            }
        }
        Ok(())
    }

    fn list(&self) -> Result<FolderListing> {
        let mut listing =
            FolderListing { files: Vec::new(), hidden: Vec::new(), folders: Vec::new() };
        for entry in self.fs.list(&self.path)? {
            match entry.kind {
                _ if is_hidden(&entry.name) => listing.hidden.push(entry.name),
                EntryType::File => listing.files.push(entry.name),
                EntryType::Folder => listing.folders.push(self.at(&self.path.join(entry.name))),
            }
        }
        listing.files.sort_unstable();
        listing.folders.sort_by_cached_key(|it| (is_wrapper(&it.path), natural_key(&it.path)));
        Ok(listing)
    }

    /// What is in a wrapper. An empty wrapper stays, as a broken file.
    fn unwrapped(&self) -> Vec<PathBuf> {
        let inside = self.listing().into_iter().flat_map(|listing| {
            let files = listing.files.iter().map(|name| self.path.join(name));
            files.chain(listing.folders.iter().map(|folder| folder.path.clone()))
        });
        let inside = Vec::from_iter(inside);
        if inside.is_empty() { vec![self.path.clone()] } else { inside }
    }
}
