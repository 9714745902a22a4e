//! The tests of the library, as one program so that it is linked once. Choose a part by its name:
//!
//!     cargo test --test library views::

#[path = "common/child.rs"]
mod child;
mod common;

mod audio;
mod bad_days;
mod batches;
mod files;
mod formats;
mod hdf5;
mod images;
mod opening;
mod orders;
mod ranks;
mod released;
#[cfg(feature = "remote")]
mod remote;
mod streaming;
mod tables;
mod text;
mod views;
mod writer;
