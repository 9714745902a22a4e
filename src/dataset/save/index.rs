//! Indexes the files of a save while they are still at hand.

use std::path::Path;

use crate::error::Result;
use crate::format::{Content, Format, ReadOptions, detect};
use crate::storage::{FileSystem, NewIndexes, Opening, Staged, is_url};

/// Fewer bytes than this are fetched in no time, and fewer files have their headers read at once.
const LEAST_BYTES: u64 = 1 << 20;
const LEAST_FILES: usize = 16;

pub(super) struct SaveIndex {
    pub(super) entries: NewIndexes,
    is_scanned: bool,
    /// An index that is there already has to follow the files that are replaced.
    is_renewal: bool,
    files: usize,
    bytes: u64,
}

impl SaveIndex {
    /// `None` for one local table, which is mostly for other programs, and would take a third longer to save.
    pub(super) fn new(
        fs: &FileSystem,
        path: &Path,
        format: Format,
        is_sharded: bool,
    ) -> Option<Self> {
        let content = format.descriptor().content;
        let is_renewal = NewIndexes::exists_beside(fs, path);
        let is_wanted = is_renewal
            || is_sharded
            || content == Content::Archive
            || content == Content::Text && is_url(path);
        let is_scanned = matches!(content, Content::Archive | Content::Text);
        is_wanted.then(|| Self {
            entries: NewIndexes::default(),
            is_scanned,
            is_renewal,
            files: 0,
            bytes: 0,
        })
    }

    pub(super) fn add(&mut self, file: &Staged) -> Result<()> {
        let mut blob = self.entries.add_staged(file)?;
        self.files += 1;
        self.bytes += blob.len()?;
        let _opening = Opening::of(&mut blob);
        // The smallest budget keeps no parsed cells. A file that opens only with options gets an empty entry.
        drop(detect(
            blob,
            &ReadOptions { budget: self.is_scanned.then_some(0), ..ReadOptions::default() },
        ));
        Ok(())
    }

    /// The data is saved by now, and opens without an index, so a failure here is none of the save's.
    pub(super) fn write(self, fs: &FileSystem) {
        if self.is_renewal
            || self.bytes >= LEAST_BYTES && (self.is_scanned || self.files >= LEAST_FILES)
        {
            drop(self.entries.write(fs, |folder| Ok(folder.to_owned())));
        }
    }
}
