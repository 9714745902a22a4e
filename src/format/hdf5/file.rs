//! The library's view of a file, and its errors as ours.

use std::io;
use std::sync::Arc;

use hdf5_reader::error::Error as LibraryError;
use hdf5_reader::{Hdf5File, Storage, StorageBuffer};

use crate::element::zeros;
use crate::error::{Error, ErrorKind, Result, catch, ensure, error};
use crate::format::MAX_HEADER;
use crate::storage::Blob;

pub(super) struct Container {
    pub(super) blob: Arc<dyn Blob>,
    pub(super) library: Hdf5File,
    /// Where the addresses in the file count from. MATLAB puts a header of its own before that.
    base: u64,
}

/// What the library reads the file's structures through.
struct StructureReader {
    blob: Arc<dyn Blob>,
    len: u64,
}

impl Container {
    pub(super) fn open(blob: &Arc<dyn Blob>) -> Result<Self> {
        ensure!(
            blob.compressed_len().is_none(),
            NotData,
            "this is a compressed HDF5 file; unpack it first"
        );
        let len = blob.len()?;

        let reader = Arc::new(StructureReader { blob: Arc::clone(blob), len });
        // Given no resolver, the library opens no other file.
        let library = call(|| Hdf5File::from_storage(reader))?;
        let needed = library.superblock().eof_address;
        ensure!(
            needed <= len,
            Corrupt,
            "truncated: expected {needed} bytes, found {len}; get a fresh copy"
        );
        Ok(Self { blob: Arc::clone(blob), base: len - library.storage().len(), library })
    }

    /// Where an address lies in the file. `None` stands for data that was never written.
    pub(super) fn offset(&self, address: u64) -> Option<u64> {
        let is_undefined = hdf5_reader::io::Cursor::is_undefined_offset(
            address,
            self.library.superblock().offset_size,
        );
        (!is_undefined).then(|| address.saturating_add(self.base))
    }
}

impl Storage for StructureReader {
    fn len(&self) -> u64 {
        self.len
    }

    fn read_range(&self, offset: u64, len: usize) -> Result<StorageBuffer, LibraryError> {
        let read = || {
            ensure!(
                offset.saturating_add(len as u64) <= self.len,
                Corrupt,
                "truncated or damaged: a structure claims {len} bytes at {offset}, in a file of {}; get a fresh copy",
                self.len
            );
            ensure!(
                len as u64 <= 10 * MAX_HEADER,
                Unsupported,
                "a structure of {len} bytes is past the limit of {}",
                10 * MAX_HEADER
            );
            let mut bytes = zeros(len)?;
            // Structures lie near each other, so this read may fetch ahead.
            self.blob.check_filled(offset, len, self.blob.read_at(offset, &mut bytes)?)?;
            Ok(StorageBuffer::from_vec(bytes))
        };
        read().map_err(|error: Error| io::Error::other(error).into())
    }
}

/// Runs the library, whose failures and panics become our errors.
pub(super) fn call<T>(work: impl FnOnce() -> Result<T, LibraryError>) -> Result<T> {
    catch(ErrorKind::Corrupt, "the HDF5 file is damaged: its reader", || work().map_err(translate))
}

fn translate(cause: LibraryError) -> Error {
    match cause {
        LibraryError::Context { source, .. } => translate(*source),
        LibraryError::Io(cause) => cause.into(),
        LibraryError::GroupNotFound(_) => {
            error!(Unsupported, "a named type, or a link that leads nowhere")
        }
        LibraryError::InvalidMagic => {
            error!(NotData, "expected the signature of an HDF5 file, found none; get a fresh copy")
        }
        LibraryError::UnsupportedLayoutClass(3) => {
            error!(Unsupported, "a virtual dataset, whose values are in other files")
        }
        LibraryError::UnsupportedDatatypeClass(11) => error!(Unsupported, "complex numbers"),
        cause @ (LibraryError::UnsupportedEncoding(_) | LibraryError::ResourceLimit(_)) => {
            error!(Unsupported, "{cause}")
        }
        cause => damaged(cause),
    }
}

pub(super) fn damaged(cause: impl std::fmt::Display) -> Error {
    error!(
        Corrupt,
        "the HDF5 file is damaged ({}); get a fresh copy",
        cause.to_string().escape_debug()
    )
}
