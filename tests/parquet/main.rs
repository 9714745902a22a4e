//! Parquet, Arrow IPC and the layouts of Hugging Face datasets.
#![cfg(feature = "parquet")]

#[path = "../common/mod.rs"]
mod common;
mod craft;
mod layouts;
mod limits;
#[path = "../common/memory.rs"]
mod memory;
mod reference;
mod saving;
mod streaming;
mod types;
mod writers;
