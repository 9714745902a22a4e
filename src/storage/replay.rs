//! Remembers the small reads that opening a file makes, so that opening it again needs no request.
//!
//! It knows no format: a header or a footer is just the bytes that were read.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::Blob;
use super::layer::Layer;
use super::packed::{Packer, Unpacker};
use crate::error::Result;
use crate::sync::lock;

/// What the reads of a file are remembered under, and those of its unpacked bytes.
const KEY: &str = "reads 1";
const UNPACKED_KEY: &str = "unpacked reads 1";

/// The longest read that is kept of any file. Of a large file, longer ones are.
const ALWAYS_KEPT: usize = 4 << 10;
const LONGEST_HEADER: usize = 32 << 10;
/// The most bytes that are kept of one file, which a footer may take by itself.
const MOST_KEPT: usize = 1 << 20;

/// Dropping it ends the opening.
pub(crate) struct Opening(Option<Arc<Replay>>);

struct Replay {
    blob: Arc<dyn Blob>,
    key: &'static str,
    is_opening: AtomicBool,
    /// A scan is under way. It remembers what it finds, so its reads are not needed again.
    is_scanning: AtomicBool,
    reads: Mutex<KeptReads>,
}

#[derive(Default)]
struct KeptReads {
    /// What each read gave, by its offset and the length that it asked for.
    replies: BTreeMap<(u64, u64), Vec<u8>>,
    bytes: usize,
    has_grown: bool,
}

impl Opening {
    /// Puts in the place of `blob` one whose reads are recalled or recorded until the opening ends.
    pub(crate) fn of(blob: &mut Arc<dyn Blob>) -> Self {
        if !blob.remembers() {
            return Self(None);
        }
        let key = if blob.compressed_len().is_some() { UNPACKED_KEY } else { KEY };
        let reads = blob.recall(key).and_then(|it| KeptReads::unpack(&it)).unwrap_or_default();
        let replay = Arc::new(Replay {
            blob: Arc::clone(blob),
            key,
            is_opening: true.into(),
            is_scanning: false.into(),
            reads: Mutex::new(reads),
        });
        *blob = Arc::<Replay>::clone(&replay);
        Self(Some(replay))
    }
}

impl Drop for Opening {
    fn drop(&mut self) {
        let Some(replay) = &self.0 else { return };
        replay.is_opening.store(false, Relaxed);
        let reads = std::mem::take(&mut *lock(&replay.reads));
        if reads.has_grown {
            replay.blob.remember(replay.key, &|| reads.pack());
        }
    }
}

impl KeptReads {
    fn pack(&self) -> Vec<u8> {
        let mut packer = Packer::default();
        for (&(offset, asked), reply) in &self.replies {
            packer.number(offset).number(asked).bytes(reply);
        }
        packer.0
    }

    fn unpack(bytes: &[u8]) -> Option<Self> {
        let mut rest = Unpacker(bytes);
        let mut replies = BTreeMap::new();
        while !rest.0.is_empty() {
            let read = (rest.number()?, rest.number()?);
            let reply = rest.bytes().filter(|reply| reply.len() as u64 <= read.1)?;
            replies.insert(read, reply.to_vec());
        }
        Some(Self { replies, bytes: bytes.len(), has_grown: false })
    }
}

impl Replay {
    /// Whether a read is likely to be of a header or a footer, and not of data.
    fn is_worth_keeping(&self, offset: u64, len: usize) -> bool {
        // The length of a compressed file is costly to learn.
        let Some(file_len) =
            self.blob.compressed_len().is_none().then(|| self.blob.len().unwrap_or(0))
        else {
            return len <= ALWAYS_KEPT;
        };
        let is_footer = file_len.saturating_sub(offset.saturating_add(len as u64)) < 64;
        len <= ALWAYS_KEPT || len as u64 <= file_len / 16 && (is_footer || len <= LONGEST_HEADER)
    }
}

impl Layer for Replay {
    fn beneath(&self) -> &dyn Blob {
        &*self.blob
    }

    fn serve(
        &self,
        offset: u64,
        buffer: &mut [u8],
        read_beneath: impl FnOnce(&mut [u8]) -> Result<usize>,
    ) -> Result<usize> {
        if !self.is_opening.load(Relaxed) || self.is_scanning.load(Relaxed) {
            return read_beneath(buffer);
        }
        let read = (offset, buffer.len() as u64);
        if let Some(reply) = lock(&self.reads).replies.get(&read) {
            buffer[..reply.len()].copy_from_slice(reply);
            return Ok(reply.len());
        }
        let len = read_beneath(buffer)?;
        let mut reads = lock(&self.reads);
        if self.is_worth_keeping(offset, len) && reads.bytes + len <= MOST_KEPT {
            reads.replies.insert(read, buffer[..len].to_vec());
            reads.bytes += len;
            reads.has_grown = true;
        }
        Ok(len)
    }

    fn look_up(&self, key: &str) -> Option<Vec<u8>> {
        let found = self.blob.recall(key);
        self.is_scanning.store(found.is_none() && key != UNPACKED_KEY, Relaxed);
        found
    }

    fn store(&self, key: &str, found: &dyn Fn() -> Vec<u8>) {
        self.is_scanning.store(false, Relaxed);
        self.blob.remember(key, found);
    }
}
