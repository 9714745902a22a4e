//! Saves datasets and tensors, streaming and atomically.

mod guard;
mod index;
mod names;
mod options;
mod shards;
mod target;
mod whole;
mod writer;

pub use options::SaveOptions;
pub use writer::Writer;
