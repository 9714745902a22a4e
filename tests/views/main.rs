//! Views, summaries and transforms.

mod arguments;
#[path = "../common/mod.rs"]
mod common;
mod holdout;
mod model;
mod sequences;
mod statistics;
mod transform;
