#![doc = include_str!("../README.md")]

// Each module uses only those before it.
mod error;
mod field;

mod element;

mod storage;

mod format;

mod tensors;

mod source;

mod view;

mod order;

mod batches;

mod dataset;

pub use batches::{Batch, Batches, rank_from_env};
pub use dataset::{Dataset, Info, OpenOptions, SaveOptions, Statistics};
pub use element::{Element, SparseRows};
pub use error::{Error, ErrorKind, Result};
pub use field::{DType, Field};
pub use format::{DenseLayout, Format};
pub use order::{Checkpoint, SampleRng};
pub use source::{Chunk, ChunkSource, ChunkTable};
pub use tensors::Tensors;
pub use {half, ndarray, rand};

/// The manual's examples run as tests.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../docs/distributed.md")]
    mod distributed {}
    #[doc = include_str!("../docs/formats.md")]
    mod formats {}
    #[doc = include_str!("../docs/opening.md")]
    mod opening {}
    #[doc = include_str!("../docs/training.md")]
    mod training {}
}
