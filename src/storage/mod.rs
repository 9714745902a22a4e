//! Bytes: where they come from, and how they are written for good.
//!
//! Files are read by position and never mapped: a mapping that is cut short kills the process,
//! and random rows from a cold one arrive at a small part of the disk's speed.

mod archive;
mod atomic;
mod backend;
mod cache;
mod codec;
mod file;
mod file_system;
mod index;
mod inflate;
mod layer;
mod local;
mod member;
mod memory;
mod meter;
mod packed;
mod parking;
#[cfg(feature = "remote")]
mod remote;
mod replay;
mod scratch;
mod scratch_folder;
mod url;
mod writeback;

use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use crate::element::Block;
use crate::error::{At, Result, error};

pub(crate) use archive::{Member, Packing};
pub(crate) use atomic::{Commit, Staged};
pub(crate) use backend::{EntryType, FolderEntry};
pub(crate) use codec::Codec;
pub(crate) use file_system::{FileId, FileSystem, FileSystemOptions, same_file};
pub(crate) use index::{HeaderFile, NAME as INDEX_NAME, NewIndexes, not_as_indexed};
pub(crate) use inflate::Inflated;
pub(crate) use member::ArchiveMember;
pub use meter::bytes_read;
#[cfg(feature = "remote")]
pub(crate) use remote::may_keep;
pub(crate) use replay::Opening;
pub(crate) use scratch::{Region, check_scratch_room};
pub use url::redacted;
pub(crate) use url::{folder_of, is_url, parent};
#[cfg(feature = "parquet")]
pub(crate) use writeback::StagedWriter;

/// A run of bytes that any number of threads can read at once.
pub(crate) trait Blob: Send + Sync {
    fn path(&self) -> Option<&Path>;

    /// The number of bytes. A compressed file has to be unpacked to tell.
    fn len(&self) -> Result<u64>;

    /// Fills `buffer` from `offset`, stopping short only at the end.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<usize>;

    /// As [`Self::len`], for a header that says there are `claimed` bytes. Storage that cannot
    /// tell at once believes it for now, and fails later if it was wrong.
    fn len_given(&self, _claimed: u64) -> Result<u64> {
        self.len()
    }

    /// The bytes that compressed storage takes packed. It reads quickly only in order.
    fn compressed_len(&self) -> Option<u64> {
        None
    }

    /// Checks any checksum, reading what has not been read in order already.
    fn verify(&self) -> Result<()> {
        Ok(())
    }

    /// Whether each read waits for a network, so that many should be made at once.
    fn is_remote(&self) -> bool {
        false
    }

    /// What the storage calls these bytes, such as an ETag. It changes when they do.
    fn version(&self) -> Option<String> {
        None
    }

    /// Whether [`Self::remember`] keeps anything.
    fn remembers(&self) -> bool {
        false
    }

    /// What [`Self::remember`] was given under `key` for these very bytes, in any process.
    fn recall(&self, _key: &str) -> Option<Vec<u8>> {
        None
    }

    /// Keeps what a scan found, where there is a cache for it; otherwise `found` is not called.
    /// The `key` names the scan, its version and every option that it depends on.
    fn remember(&self, _key: &str, _found: &dyn Fn() -> Vec<u8>) {}

    /// The bytes that follow a gzip stream and are no part of it, once its end has been read.
    fn left_over(&self) -> u64 {
        0
    }

    /// Frees what is held only to make the next read quick.
    fn rest(&self) {}

    /// The bytes, if they are in memory already.
    fn block(self: Arc<Self>) -> Option<Arc<Block>> {
        None
    }

    /// For a reader that knows just what it wants, so that nothing is fetched ahead of it.
    fn read_exact_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        self.check_filled(offset, buffer.len(), self.read_at(offset, buffer)?)
    }

    /// As [`Self::read_exact_at`], where only the `part` of the file around it is of use, such as one column.
    #[cfg(any(feature = "parquet", feature = "remote"))]
    fn read_within(&self, _part: Range<u64>, offset: u64, buffer: &mut [u8]) -> Result<()> {
        self.read_exact_at(offset, buffer)
    }

    /// Fills `buffer` with these `spans`, end to end.
    fn read_spans(&self, spans: &[Range<u64>], buffer: &mut [u8]) -> Result<()> {
        parts(spans, buffer).try_for_each(|(offset, part)| self.read_exact_at(offset, part))
    }

    /// Fails unless as many bytes were `read` at `offset` as were `wanted`.
    fn check_filled(&self, offset: u64, wanted: usize, read: usize) -> Result<()> {
        if read == wanted {
            return Ok(());
        }
        let needed = offset.saturating_add(wanted as u64);
        let found = self.len()?;
        Err(error!(Corrupt, "truncated: expected at least {needed} bytes, found {found}"))
            .at(self.path())
    }

    /// Up to `len` bytes from `offset`. Memory grows only as they arrive.
    fn read_up_to(&self, offset: u64, len: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        while bytes.len() < len {
            let have = bytes.len();
            bytes.resize(len.min(2 * have + 4096), 0);
            let read = self.read_at(offset + have as u64, &mut bytes[have..])?;
            if have + read < bytes.len() {
                bytes.truncate(have + read);
                break;
            }
        }
        Ok(bytes)
    }
}

/// Where each of `spans` starts, and its part of `buffer`.
fn parts<'a>(
    spans: &[Range<u64>],
    mut buffer: &'a mut [u8],
) -> impl Iterator<Item = (u64, &'a mut [u8])> {
    spans.iter().map(move |span| {
        let part = buffer.split_off_mut(..(span.end - span.start) as usize);
        (span.start, part.expect("the buffer has room for all"))
    })
}

/// Reads storage in order, for the libraries that want `Read` and `Seek`.
pub(crate) struct BlobReader {
    blob: Arc<dyn Blob>,
    position: u64,
}

impl BlobReader {
    pub(crate) fn new(blob: &Arc<dyn Blob>, position: u64) -> Self {
        Self { blob: Arc::clone(blob), position }
    }
}

impl Read for BlobReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.blob.read_at(self.position, buffer).map_err(io::Error::other)?;
        self.position += read as u64;
        Ok(read)
    }
}

impl Seek for BlobReader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let (from, distance) = match to {
            SeekFrom::Start(position) => (position, 0),
            SeekFrom::Current(distance) => (self.position, distance),
            SeekFrom::End(distance) => (self.blob.len().map_err(io::Error::other)?, distance),
        };
        self.position = from.checked_add_signed(distance).ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
