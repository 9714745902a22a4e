//! Views, summaries and transforms.

#[path = "../common/mod.rs"]
mod common;
mod model;
