//! HDF5, which is also MATLAB 7.3 and NetCDF-4. Any build knows such a file when it sees one.
//!
//! The library parses the file's structures. A walk of its [`tree`] gives each array a [`cell`] type.
//! Contiguous numbers are then read as those of an npy file are, and all else as a [`table`] over a [`grid`] of chunks.

#[cfg(feature = "hdf5")]
mod cell;
#[cfg(feature = "hdf5")]
mod chunk_list;
#[cfg(feature = "hdf5")]
mod conventions;
#[cfg(feature = "hdf5")]
mod file;
#[cfg(feature = "hdf5")]
mod filters;
#[cfg(feature = "hdf5")]
mod grid;
#[cfg(feature = "hdf5")]
mod members;
#[cfg(feature = "hdf5")]
mod table;
#[cfg(feature = "hdf5")]
mod tree;

use super::descriptor::{Content, Descriptor, Evidence, WriteMethod};
use crate::error::error;

pub(super) const FORMAT: Descriptor = Descriptor {
    recognize: |head, _| {
        (head.starts_with(b"\x89HDF\r\n\x1a\n") || head.starts_with(b"MATLAB 7.3"))
            .then_some(Evidence::MagicNumber)
    },
    ..Descriptor::new(
        &["h5", "hdf5", "he5"],
        "an HDF5 file",
        Content::NamedArrays,
        #[cfg(feature = "hdf5")]
        tree::read,
        #[cfg(not(feature = "hdf5"))]
        |_, _| Err(error!(Unsupported, "an HDF5 file needs ndbatch's `hdf5` feature; turn it on")),
        WriteMethod::Sink(|_| {
            Err(error!(Unsupported, "HDF5 files are only read; save .npz or .safetensors"))
        }),
    )
};
