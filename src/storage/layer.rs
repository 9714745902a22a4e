//! Storage that passes most calls on to other storage.

use std::ops::Range;
use std::path::Path;

use super::Blob;
use crate::error::Result;

/// Whatever a layer does not define is as in the storage beneath it.
pub(super) trait Layer: Send + Sync {
    fn beneath(&self) -> &dyn Blob;

    /// Runs before each read of the storage beneath.
    fn before_read(&self) -> Result<()> {
        Ok(())
    }

    /// Serves a read, for which it may call `read_beneath`.
    fn serve(
        &self,
        _offset: u64,
        buffer: &mut [u8],
        read_beneath: impl FnOnce(&mut [u8]) -> Result<usize>,
    ) -> Result<usize> {
        self.before_read()?;
        read_beneath(buffer)
    }

    fn has_memory(&self) -> bool {
        self.beneath().remembers()
    }

    fn look_up(&self, key: &str) -> Option<Vec<u8>> {
        self.beneath().recall(key)
    }

    fn store(&self, key: &str, found: &dyn Fn() -> Vec<u8>) {
        self.beneath().remember(key, found);
    }
}

impl<L: Layer> Blob for L {
    fn path(&self) -> Option<&Path> {
        self.beneath().path()
    }

    fn len(&self) -> Result<u64> {
        self.beneath().len()
    }

    fn len_given(&self, claimed: u64) -> Result<u64> {
        self.beneath().len_given(claimed)
    }

    fn compressed_len(&self) -> Option<u64> {
        self.beneath().compressed_len()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        self.serve(offset, buffer, |buffer| self.beneath().read_at(offset, buffer))
    }

    fn read_exact_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let read =
            |buffer: &mut [u8]| self.beneath().read_exact_at(offset, buffer).map(|()| buffer.len());
        self.check_filled(offset, buffer.len(), self.serve(offset, buffer, read)?)
    }

    #[cfg(any(feature = "parquet", feature = "remote"))]
    fn read_within(&self, part: Range<u64>, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let read = |buffer: &mut [u8]| {
            self.beneath().read_within(part, offset, buffer).map(|()| buffer.len())
        };
        self.check_filled(offset, buffer.len(), self.serve(offset, buffer, read)?)
    }

    fn read_spans(&self, spans: &[Range<u64>], buffer: &mut [u8]) -> Result<()> {
        self.before_read()?;
        self.beneath().read_spans(spans, buffer)
    }

    fn verify(&self) -> Result<()> {
        self.beneath().verify()
    }

    fn is_remote(&self) -> bool {
        self.beneath().is_remote()
    }

    fn remembers(&self) -> bool {
        self.has_memory()
    }

    fn recall(&self, key: &str) -> Option<Vec<u8>> {
        self.look_up(key)
    }

    fn remember(&self, key: &str, found: &dyn Fn() -> Vec<u8>) {
        self.store(key, found);
    }

    fn left_over(&self) -> u64 {
        self.beneath().left_over()
    }

    fn rest(&self) {
        self.beneath().rest();
    }
}
