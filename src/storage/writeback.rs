//! Has the disk take a file's bytes while more are made, so that the sync at its end is short.

use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The bytes that are worth handing over at once.
const STRIDE: usize = 4 << 20;

/// Counts the bytes that have been written to a file.
#[derive(Clone)]
pub(super) struct Writeback(Option<Arc<AtomicUsize>>);

impl Writeback {
    pub(super) fn early() -> Self {
        Self(Some(Arc::default()))
    }

    /// For a file that is not going to be synced.
    pub(super) fn never() -> Self {
        Self(None)
    }

    /// Takes note that `len` more bytes are written.
    pub(super) fn note(&self, file: &File, len: usize) {
        let before = self.0.as_ref().map(|written| written.fetch_add(len, Relaxed));
        if before.is_some_and(|before| before % STRIDE + len >= STRIDE) {
            start(file);
        }
    }
}

#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "the standard library can only wait for the disk")]
fn start(file: &File) {
    use std::os::fd::AsRawFd;
    // SAFETY: the file is open, and no memory is passed. The sync at the end reports any failure.
    unsafe { libc::sync_file_range(file.as_raw_fd(), 0, 0, libc::SYNC_FILE_RANGE_WRITE) };
}

#[cfg(not(target_os = "linux"))]
fn start(_: &File) {}

/// A file that is written from start to end.
#[cfg(feature = "parquet")]
pub(crate) struct StagedWriter(pub(super) File, pub(super) Writeback);

#[cfg(feature = "parquet")]
impl std::io::Write for StagedWriter {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.write(bytes).inspect(|&len| self.1.note(&self.0, len))
    }

    fn flush(&mut self) -> std::io::Result<()> {
        self.0.flush()
    }
}
