//! Decoding sound, one sample at a time.
//!
//! An [`Audio`] says what is wanted. A [`clip`] gives any range of a file's samples, [`resample`] any range at
//! another rate, and [`mel`] the features of the result. So a crop has the very values that the whole has there.

mod clip;
mod container;
mod mel;
mod pipeline;
mod recipe;
mod resample;

pub use recipe::Audio;

pub(crate) use pipeline::SoundPipeline;
