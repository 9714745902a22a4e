//! Element types, and the way from stored bytes to typed arrays.
//!
//! A [`Block`] holds rows of bytes, laid out as their [`Column`] says. [`gather`] turns rows into
//! [`Values`] in one pass, and [`Samples`] are those values with their lengths, if they are ragged,
//! and their [`NullMask`], if any is missing. Text and encoded images are ragged `u8`.

mod affine;
mod block;
mod column;
mod dictionary;
mod encoding;
mod gather;
#[expect(unsafe_code, reason = "vector instructions, and outputs that are not zeroed first")]
mod kernel;
mod nulls;
mod pages;
mod rows;
mod samples;
mod scalar;
mod shape;
mod slab;
mod sparse;
mod values;

pub use sparse::SparseRows;
pub use values::Element;

pub(crate) use affine::Affine;
pub(crate) use block::Block;
pub(crate) use column::{Column, Sizes};
pub(crate) use dictionary::{Dictionary, Term};
pub(crate) use encoding::{Encoding, Float8, StoredType};
pub(crate) use gather::{ConvertError, concatenate, convert, gather};
pub(crate) use kernel::{lookahead, prefetch_row};
pub(crate) use nulls::NullMask;
#[cfg(feature = "hdf5")]
pub(crate) use nulls::interleave;
pub(crate) use pages::{advise_huge_pages, keep_freed_buffers};
pub(crate) use rows::{move_rows, pick_all_rows, pick_rows, side_by_side, with_scratch};
pub(crate) use samples::Samples;
pub(crate) use shape::{dimension, into_array, shape_for, too_large};
pub(crate) use slab::Slab;
pub(crate) use sparse::SparseRecord;
pub(crate) use values::{Values, reserve, with_values, zeros};
