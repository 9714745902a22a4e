//! Places, local or remote: what a folder holds, what a path is, and opening it.
//!
//! A place is a `Path` either way; a remote one is a URL. A [`FileSystem`] lasts for one opening of a
//! dataset, and shows remote places as they were when it first looked.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::Blob;
use super::archive::{ArchiveFolder, Member};
use super::backend::{Backend, EntryType, FolderEntry};
use super::cache::Cache;
use super::index::{HeaderFile, KnownIndexes, NewIndexes};
use super::local::Local;
use super::url::{is_url, redacted};
use crate::error::{At, Result, error};
use crate::sync::lock;

/// How places are reached.
#[derive(Clone, Debug, Default)]
pub(crate) struct FileSystemOptions {
    /// A folder for what has been fetched or scanned, and the most bytes that it may hold.
    pub(crate) cache: Option<(PathBuf, u64)>,
    /// Look for no credentials, and send none.
    pub(crate) anonymous: bool,
    /// Takes what opening finds, while indexes are being made.
    pub(crate) indexing: Option<Arc<NewIndexes>>,
}

/// The way to every place. Clones share what they have learned.
#[derive(Clone)]
pub(crate) struct FileSystem {
    local: Arc<Local>,
    remote: Option<Arc<dyn Backend>>,
    archives: Arc<Mutex<Vec<Arc<ArchiveFolder>>>>,
    indexes: Arc<KnownIndexes>,
    indexing: Option<Arc<NewIndexes>>,
}

impl Default for FileSystem {
    fn default() -> Self {
        Self::new(&FileSystemOptions::default())
    }
}

impl FileSystem {
    pub(crate) fn new(options: &FileSystemOptions) -> Self {
        let cache = options.cache.as_ref().map(|(at, limit)| Arc::new(Cache::new(at, *limit)));
        #[cfg(feature = "remote")]
        let remote =
            Some(Arc::new(super::remote::Remote::new(cache.clone(), options.anonymous)) as _);
        #[cfg(not(feature = "remote"))]
        let remote = None;
        Self {
            local: Arc::new(Local { cache }),
            remote,
            archives: Arc::default(),
            indexes: Arc::default(),
            indexing: options.indexing.clone(),
        }
    }

    /// Makes the archive at `path` a folder from here on.
    pub(crate) fn mount(&self, path: &Path, blob: Arc<dyn Blob>, members: Vec<Member>) {
        let archive = Arc::new(ArchiveFolder::new(path, blob, members));
        lock(&self.archives).push(archive);
    }

    /// Whether `path` is a mounted archive, or lies in one.
    pub(crate) fn is_in_archive(&self, path: &Path) -> bool {
        self.archive_of(path).is_some()
    }

    /// The innermost archive that holds `path`, and the path from there.
    fn archive_of<'a>(&self, path: &'a Path) -> Option<(Arc<ArchiveFolder>, &'a Path)> {
        lock(&self.archives)
            .iter()
            .rev()
            .find_map(|it| it.inside(path).map(|rest| (Arc::clone(it), rest)))
    }

    /// The name by which a path that a user gave is known from here on. The store keeps a URL's
    /// query and password to itself, so that no message shows them.
    pub(crate) fn locate(&self, path: &Path) -> Result<PathBuf> {
        self.local.cache.as_deref().map_or(Ok(()), Cache::prepare)?;
        self.with(path, |places| places.locate(path))
    }

    /// All that is directly in `folder`, hidden or not, in no order. The empty path is the
    /// present folder.
    pub(crate) fn list(&self, folder: &Path) -> Result<Vec<FolderEntry>> {
        match self.archive_of(folder) {
            Some((archive, inside)) => archive.list(inside).at(folder),
            None => self.with(folder, |places| places.list(folder)),
        }
    }

    /// What is at `path`, if anything. In a remote folder that has been listed, this is free.
    pub(crate) fn stat(&self, path: &Path) -> Result<Option<EntryType>> {
        match self.archive_of(path) {
            Some((archive, inside)) => Ok(archive.stat(inside)),
            None => self.with(path, |places| places.stat(path)),
        }
    }

    /// The bytes of a file. In a remote folder that has been listed, this is free until they
    /// are read.
    pub(crate) fn open(&self, path: &Path) -> Result<Arc<dyn Blob>> {
        match self.archive_of(path) {
            Some((archive, inside)) => archive.open(inside).at(path),
            None => self.with(path, |places| places.open(path)),
        }
    }

    /// The same for a file of many samples, with what any index has on it.
    pub(crate) fn open_for_header(&self, path: &Path) -> Result<HeaderFile> {
        let blob = self.open(path)?;
        match &self.indexing {
            _ if self.is_in_archive(path) => Ok(HeaderFile { blob, note: None }),
            Some(indexes) => Ok(HeaderFile { blob: indexes.add(path, blob)?, note: None }),
            None => self.indexes.apply(self, path, blob),
        }
    }

    /// Does `work` on the kind of place that `path` is, and names the path if it fails.
    pub(super) fn with<T>(
        &self,
        path: &Path,
        work: impl FnOnce(&dyn Backend) -> Result<T>,
    ) -> Result<T> {
        let outcome = match &self.remote {
            _ if !is_url(path) => work(&*self.local),
            Some(remote) => work(&**remote),
            None => Err(error!(Unsupported, "a URL needs ndbatch's `remote` feature; turn it on")),
        };
        outcome.map_err(|error| error.at(&*redacted(path)))
    }
}

/// What all the paths to one file have in common, through links and mounts too.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum FileId {
    #[cfg(unix)]
    Inode {
        device: u64,
        number: u64,
    },
    Path(PathBuf),
}

impl FileId {
    /// `None` if there is no such local file. A URL is taken at its word.
    pub(crate) fn of(path: &Path) -> Option<Self> {
        if is_url(path) {
            return Some(Self::Path(path.to_owned()));
        }
        #[cfg(unix)]
        {
            use std::os::unix::fs::MetadataExt;
            let metadata = fs::metadata(path).ok()?;
            if metadata.ino() != 0 {
                return Some(Self::Inode { device: metadata.dev(), number: metadata.ino() });
            }
        }
        fs::canonicalize(path).ok().map(Self::Path)
    }
}

/// Whether two paths lead to one file.
pub(crate) fn same_file(a: &Path, b: &Path) -> bool {
    a == b || FileId::of(a).is_some_and(|id| FileId::of(b) == Some(id))
}
