//! Element types, and the way from stored bytes to typed arrays.
//!
//! [`gather`] turns rows of stored bytes into [`Values`] in one pass. [`Samples`] adds what a
//! batch needs to shape those values into an array.

mod affine;
mod column;
mod encoding;
mod gather;
#[expect(unsafe_code, reason = "vector instructions, and outputs that are not zeroed first")]
mod kernel;
mod rows;
mod samples;
mod scalar;
mod sparse;
mod values;

pub use sparse::SparseRows;
pub use values::Element;

pub(crate) use affine::Affine;
pub(crate) use column::Column;
pub(crate) use encoding::{Encoding, Float8, Stored};
pub(crate) use gather::{Misfit, convert, gather, pack};
pub(crate) use kernel::{lookahead, prefetch_row};
pub(crate) use rows::{move_rows, pick_rows};
pub(crate) use samples::{Samples, dimension, into_array, shape_for, too_large};
pub(crate) use sparse::{Pattern, SparseRecord};
pub(crate) use values::{Values, reserve, with_values, zeros};
