//! Counts the bytes that are read, for a command to show while it waits.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

static READ: AtomicU64 = AtomicU64::new(0);

/// The bytes that this process has read from data files and fetched from URLs, to show progress by.
#[doc(hidden)]
pub fn bytes_read() -> u64 {
    READ.load(Relaxed)
}

pub(super) fn count(bytes: usize) {
    READ.fetch_add(bytes as u64, Relaxed);
}
