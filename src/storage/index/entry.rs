//! What an index has on one file, and the file as it is read with that.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use flate2::Crc;

use crate::error::{At, Error, Result, error};
use crate::storage::Blob;
use crate::storage::layer::Layer;
use crate::sync::{Claims, lock};

/// The bytes at each end of a file that tell it from another of its length.
const END: u64 = 4 << 10;

/// How a file was when it was indexed.
#[derive(Clone)]
pub(super) struct FileStamp {
    pub(super) len: u64,
    /// As [`Blob::version`] gave it, or empty.
    pub(super) version: String,
    /// As [`checksum_of_ends`] gave it.
    pub(super) ends: u64,
    /// A hash of the folder that it had that version in.
    pub(super) folder: u64,
}

/// Clones share their findings.
#[derive(Clone)]
pub(super) struct IndexEntry {
    pub(super) stamp: FileStamp,
    /// What [`Blob::remember`] was given.
    findings: Arc<Mutex<BTreeMap<String, Vec<u8>>>>,
}

impl IndexEntry {
    pub(super) fn new(stamp: FileStamp, findings: BTreeMap<String, Vec<u8>>) -> Self {
        Self { stamp, findings: Arc::new(Mutex::new(findings)) }
    }

    pub(super) fn findings(&self) -> impl Deref<Target = BTreeMap<String, Vec<u8>>> {
        lock(&self.findings)
    }
}

pub(super) fn checksum_of_ends(blob: &dyn Blob) -> Result<u64> {
    let len = blob.len()?;
    let mut bytes = vec![0; len.min(END) as usize];
    let mut crc = Crc::new();
    for offset in [0, len.saturating_sub(END)] {
        blob.read_exact_at(offset, &mut bytes)?;
        crc.update(&bytes);
    }
    Ok(crc.sum().into())
}

/// The error for a file whose bytes are not those that an index or a cache describes.
pub(crate) fn not_as_indexed() -> Error {
    error!(
        Changed,
        "the file has changed since it was indexed; run `ndbatch index` on it, or delete the {} beside it",
        super::NAME
    )
}

/// What a file's entry is used for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum EntryUse {
    /// The index is being made, and takes whatever is found.
    Fill,
    /// The file is known to be the one that was indexed.
    Trust,
    /// It is taken for a copy of that, and compared before its first read.
    Check,
}

pub(super) struct IndexedFile {
    blob: Arc<dyn Blob>,
    entry: IndexEntry,
    is_filling: bool,
    is_checked: AtomicBool,
    checking: Claims,
}

impl IndexedFile {
    pub(super) fn new(blob: Arc<dyn Blob>, entry: IndexEntry, how: EntryUse) -> Self {
        let is_checked = AtomicBool::new(how != EntryUse::Check);
        Self { blob, entry, is_filling: how == EntryUse::Fill, is_checked, checking: Claims::new() }
    }
}

impl Layer for IndexedFile {
    fn beneath(&self) -> &dyn Blob {
        &*self.blob
    }

    fn before_read(&self) -> Result<()> {
        if self.is_checked.load(Relaxed) {
            return Ok(());
        }
        let _alone = self.checking.take_whole();
        if !self.is_checked.load(Relaxed) && checksum_of_ends(&*self.blob)? != self.entry.stamp.ends
        {
            return Err(not_as_indexed()).at(self.blob.path());
        }
        self.is_checked.store(true, Relaxed);
        Ok(())
    }

    fn has_memory(&self) -> bool {
        true
    }

    fn look_up(&self, key: &str) -> Option<Vec<u8>> {
        let indexed = self.entry.findings().get(key).cloned();
        indexed.or_else(|| {
            let cached = self.blob.recall(key)?;
            if self.is_filling {
                lock(&self.entry.findings).insert(key.to_owned(), cached.clone());
            }
            Some(cached)
        })
    }

    fn store(&self, key: &str, found: &dyn Fn() -> Vec<u8>) {
        if self.is_filling {
            lock(&self.entry.findings).insert(key.to_owned(), found());
        } else if self.is_checked.load(Relaxed) {
            // What rests on an entry that may be stale must not outlast it.
            self.blob.remember(key, found);
        }
    }
}
