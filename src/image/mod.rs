//! Decoding and augmenting images, one sample at a time.
//!
//! Crops, resizes, flips and the EXIF orientation all act on each axis by itself, and linearly. So
//! any chain of them comes down to one list of weights for the rows and one for the columns. Those
//! say which pixels are needed before any is decoded, and are applied in one go. The other operations
//! then work on the result.
//!
//! An [`Image`] lists [`op`]s. For each sample they are drawn into a [`route`], which [`render`] follows.

mod bmp;
mod color;
mod decode;
mod frame;
mod geometry;
mod jpeg;
mod op;
mod pipeline;
mod pixels;
mod plane;
mod recipe;
mod render;
mod resample;
mod route;
mod taps;
mod warp;

pub use recipe::Image;

pub(crate) use frame::Placement;
pub(crate) use pipeline::{Pipeline, Views};
pub(crate) use route::Motion;

fn damaged(format: &str, cause: impl std::fmt::Display) -> crate::Error {
    let cause = cause.to_string();
    let cause = cause.trim().trim_matches('"').trim_end_matches('.');
    crate::error::error!(
        Corrupt,
        "the {format} image is truncated or damaged ({cause}); get a fresh copy"
    )
}
