//! Views, summaries and transforms.

mod arguments;
mod chunks;
mod columns;
mod compose;
mod folds;
mod holdout;
mod maps;
mod model;
mod neighbours;
mod nesting;
mod packing;
mod passes;
mod precision;
#[cfg(feature = "image")]
mod random;
mod rows;
mod sequences;
mod statistics;
mod transform;
