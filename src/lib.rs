#![doc = include_str!("../README.md")]
#![cfg_attr(docsrs, feature(doc_cfg))]

// Each module uses only those before it.
mod boxes;
mod error;
mod field;
mod random;
mod shared_list;
mod sync;
mod template;
mod time;

mod element;

#[cfg(feature = "audio")]
mod audio;

#[cfg(feature = "image")]
mod image;

mod storage;

mod format;

mod tensors;

mod source;

mod view;

mod order;

mod load;

mod batch;

mod find;

mod dataset;

#[cfg(feature = "audio")]
pub use audio::Audio;
#[cfg(any(feature = "cli", feature = "image"))]
pub use batch::PreviewOptions;
pub use batch::{Batch, Batches, Collated, rank_from_env};
#[cfg(any(feature = "audio", feature = "image"))]
pub use dataset::Decode;
pub use dataset::{
    Dataset, Info, Mixture, OpenOptions, Preprocessor, PreprocessorOptions, SaveOptions,
    Statistics, Tokenizer, Writer,
};
pub use element::{Element, SparseRows};
pub use error::{Error, ErrorKind, Remedy, Result};
pub use field::{DType, Field};
pub use format::text::{CsvOptions, Text};
pub use format::{Chunk, ChunkTable, DenseLayout, Format};
#[cfg(feature = "image")]
pub use image::Image;
pub use order::Checkpoint;
pub use random::SampleRng;
pub use source::ChunkSource;
pub use storage::{bytes_read, redacted};
pub use tensors::Tensors;
pub use view::{Output, Sample};
pub use {half, ndarray, rand, serde_json};

/// The manual's examples run as tests.
#[cfg(doctest)]
mod manual {
    #[cfg(feature = "audio")]
    #[doc = include_str!("../docs/audio.md")]
    mod audio {}
    #[doc = include_str!("../docs/hdf5.md")]
    mod hdf5 {}
    #[doc = include_str!("../docs/code.md")]
    mod code {}
    #[doc = include_str!("../docs/columns.md")]
    mod columns {}
    #[doc = include_str!("../docs/distributed.md")]
    mod distributed {}
    #[doc = include_str!("../docs/features.md")]
    mod features {}
    #[doc = include_str!("../docs/shuffling.md")]
    mod shuffling {}
    #[doc = include_str!("../docs/tutorial.md")]
    mod tutorial {}
    #[cfg(feature = "parquet")]
    #[doc = include_str!("../docs/huggingface.md")]
    mod huggingface {}
    #[cfg(feature = "image")]
    #[doc = include_str!("../docs/images.md")]
    mod images {}
    #[doc = include_str!("../docs/language.md")]
    mod language {}
    #[doc = include_str!("../docs/opening.md")]
    mod opening {}
    #[cfg(feature = "remote")]
    #[doc = include_str!("../docs/remote.md")]
    mod remote {}
    #[doc = include_str!("../docs/saving.md")]
    mod saving {}
    #[doc = include_str!("../docs/tables.md")]
    mod tables {}
    #[doc = include_str!("../docs/text.md")]
    mod text {}
    #[cfg(feature = "image")]
    #[doc = include_str!("../docs/vision.md")]
    mod vision {}
    #[doc = include_str!("../docs/training.md")]
    mod training {}
}
