//! The allocator that measures each thread.

#[path = "../common/memory.rs"]
mod shared;

pub use shared::within;
