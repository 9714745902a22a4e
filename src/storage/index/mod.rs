//! A hidden file in a folder that holds what opening the folder's files has found, for every process.
//!
//! An index saves only time. Where it is missing, damaged or stale, the files are read.

mod entry;
mod stored;

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::io::BufWriter;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::file::DataFile;
use super::{Blob, Commit, FileSystem, Staged, folder_of, is_url};
use crate::error::{At, Result};
use crate::random::{Key, Purpose};
use crate::sync::{OnceLock, lock};
use entry::{EntryUse, FileStamp, IndexEntry, IndexedFile, checksum_of_ends};

pub(crate) use entry::not_as_indexed;

pub(crate) const NAME: &str = ".index.ndbatch";

/// So many copies in a folder are compared with their entries at opening, where a stale entry can still
/// be passed over. To compare all would cost the requests that the index is there to save.
const CHECKED_EARLY: usize = 2;

type Entries = BTreeMap<String, IndexEntry>;

/// The indexes that one opening has looked for, by their folders.
#[derive(Default)]
pub(super) struct KnownIndexes(Mutex<HashMap<PathBuf, Arc<FolderIndex>>>);

#[derive(Default)]
struct FolderIndex {
    entries: OnceLock<Result<Entries>>,
    copies: AtomicUsize,
}

/// A file that is about to have its header read.
pub(crate) struct HeaderFile {
    pub(crate) blob: Arc<dyn Blob>,
    /// Why the index beside it is not used.
    pub(crate) note: Option<String>,
}

/// The file's folder and its name there, if an index can have that name.
fn place(path: &Path) -> Option<(&Path, &str)> {
    Some((folder_of(path), path.file_name()?.to_str()?))
}

fn folder_hash(folder: &Path) -> u64 {
    Key::new(Purpose::Fingerprint).with_text(&folder.to_string_lossy()).0
}

/// No entries if there is no index, or none that may be read.
fn load(fs: &FileSystem, folder: &Path) -> Result<Entries> {
    fs.open(&folder.join(NAME)).map_or(Ok(Entries::new()), |blob| stored::read(&*blob))
}

impl KnownIndexes {
    /// Gives `blob`, which lies at `path`, what the index beside it has on it.
    pub(super) fn apply(
        &self,
        fs: &FileSystem,
        path: &Path,
        blob: Arc<dyn Blob>,
    ) -> Result<HeaderFile> {
        let unused = |blob, why: &str| {
            let note = format!("{NAME} is not used, as {why}; run `ndbatch index` to renew it");
            Ok(HeaderFile { blob, note: Some(note) })
        };
        let Some((folder, name)) = place(path) else { return Ok(HeaderFile { blob, note: None }) };
        let index = Arc::clone(lock(&self.0).entry(folder.to_owned()).or_default());
        let entry =
            match index.entries.get_or_init(|| load(fs, folder)).as_ref().map(|it| it.get(name)) {
                Ok(Some(entry)) => entry,
                Ok(None) => return Ok(HeaderFile { blob, note: None }),
                Err(error) => return unused(blob, &error.message()),
            };
        let stamp = &entry.stamp;
        let has_version = blob.version().is_some_and(|version| version == stamp.version);
        // An upload gives a file another version. A local file is quick to read, so it gets no such benefit of the doubt.
        let may_be_copy =
            blob.is_remote() && (stamp.version.is_empty() || stamp.folder != folder_hash(folder));
        let how = if blob.len()? != stamp.len || !(has_version || may_be_copy) {
            None
        } else if has_version && blob.is_remote() {
            Some(EntryUse::Trust)
        } else if blob.is_remote() && index.copies.fetch_add(1, Relaxed) >= CHECKED_EARLY {
            Some(EntryUse::Check)
        } else {
            (checksum_of_ends(&*blob)? == stamp.ends).then_some(EntryUse::Trust)
        };
        match how {
            Some(how) => Ok(HeaderFile {
                blob: Arc::new(IndexedFile::new(blob, entry.clone(), how)),
                note: None,
            }),
            None => unused(blob, "the file has changed"),
        }
    }
}

/// The entries of the files that have been opened to be indexed, by their folders.
#[derive(Default)]
pub(crate) struct NewIndexes(Mutex<BTreeMap<PathBuf, Entries>>);

impl fmt::Debug for NewIndexes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("NewIndexes")
    }
}

impl NewIndexes {
    /// Puts what is found in `blob`, which lies at `path`, into its entry.
    pub(super) fn add(&self, path: &Path, blob: Arc<dyn Blob>) -> Result<Arc<dyn Blob>> {
        // An uploaded file's version is its server's to give.
        let version =
            blob.version().filter(|_| blob.is_remote() == is_url(path)).unwrap_or_default();
        let Some((folder, name)) = place(path) else { return Ok(blob) };
        let known = lock(&self.0).get(folder).and_then(|it| it.get(name)).cloned();
        let entry = match known {
            Some(entry) => entry,
            None => {
                let ends = checksum_of_ends(&*blob)?;
                let stamp =
                    FileStamp { len: blob.len()?, version, ends, folder: folder_hash(folder) };
                let mut folders = lock(&self.0);
                let entry = folders.entry(folder.to_owned()).or_default().entry(name.to_owned());
                entry.or_insert(IndexEntry::new(stamp, BTreeMap::new())).clone()
            }
        };
        Ok(Arc::new(IndexedFile::new(blob, entry, EntryUse::Fill)))
    }

    /// The same for a file that is written, and has yet to take its name.
    pub(crate) fn add_staged(&self, file: &Staged) -> Result<Arc<dyn Blob>> {
        self.add(file.target(), DataFile::open_as(file.temporary_path(), file.target(), None)?)
    }

    /// Follows files that get other names in the same folders.
    pub(crate) fn retarget(&self, rename: impl Fn(&Path) -> PathBuf) {
        for (folder, entries) in lock(&self.0).iter_mut() {
            let renamed = |(name, entry): (String, _)| {
                Some((place(&rename(&folder.join(name)))?.1.to_owned(), entry))
            };
            *entries = std::mem::take(entries).into_iter().filter_map(renamed).collect();
        }
    }

    /// Writes an index into each folder, or into the path that `output` gives for it. The entries of the
    /// other files that are still there are kept. Gives each index, and how many files were added to it.
    pub(crate) fn write(
        &self,
        fs: &FileSystem,
        output: impl Fn(&Path) -> Result<PathBuf>,
    ) -> Result<Vec<(PathBuf, usize)>> {
        let folders = std::mem::take(&mut *lock(&self.0));
        let write = |(folder, added): (PathBuf, Entries)| {
            let mut entries = load(fs, &folder).unwrap_or_default();
            // One listing answers for them all.
            drop((!entries.is_empty()).then(|| fs.list(&folder)));
            entries.retain(|name, _| {
                added.contains_key(name) || !matches!(fs.stat(&folder.join(name)), Ok(None))
            });
            let count = added.len();
            entries.extend(added);
            let path = output(&folder)?.join(NAME);
            let file = Staged::new(&path)?;
            stored::write(&entries, BufWriter::new(file.file())).at(&*path)?;
            let mut commit = Commit::through(fs);
            commit.add(file)?;
            commit.finish().map(|()| (path, count))
        };
        folders.into_iter().map(write).collect()
    }

    /// Whether the folder of `path` has an index.
    pub(crate) fn exists_beside(fs: &FileSystem, path: &Path) -> bool {
        fs.stat(&folder_of(path).join(NAME)).is_ok_and(|kind| kind.is_some())
    }
}
