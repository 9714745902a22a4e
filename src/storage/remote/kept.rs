//! What has been fetched of one object, kept in scratch so that it is fetched only once.
//!
//! A shuffle makes small reads in many places, and a server is quick only with large ones. So a run that
//! is going to read everything fetches a whole block at its first touch, and the small reads come from here.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use crate::error::{Result, ensure};
use crate::storage::scratch::{Region, spare_scratch};
use crate::sync::{is_cancelled, lock_uninherited};

const BLOCK: u64 = 8 << 20;

/// How soon a thread that waits for another's request sees that it has been cancelled.
const GLANCE: Duration = Duration::from_millis(50);

/// The bytes that this process keeps of all objects.
static KEPT: AtomicU64 = AtomicU64::new(0);

/// Whether `more` bytes may be kept. Other processes and the window need scratch too, so twice as much
/// as is kept has to stay free.
pub(crate) fn may_keep(more: u64) -> bool {
    const ALWAYS_FREE: u64 = 1 << 30;
    let kept = KEPT.load(Relaxed).saturating_add(more);
    spare_scratch() >= kept.saturating_mul(2).saturating_add(more).saturating_add(ALWAYS_FREE)
}

/// The block that a small `read` starts in, as far as it is `wanted`.
pub(super) fn widened(read: Range<u64>, wanted: &Range<u64>) -> Option<Range<u64>> {
    let start = read.start / BLOCK * BLOCK;
    (read.end - read.start < BLOCK && wanted.contains(&read.start))
        .then(|| start.max(wanted.start)..wanted.end.min(start + BLOCK))
}

/// Takes the bytes of a range in order.
pub(super) type Sink<'a> = &'a mut dyn FnMut(&[u8]);

/// Where the bytes that are not kept come from.
pub(super) trait Origin {
    fn fill(&self, offset: u64, buffer: &mut [u8]) -> Result<()>;

    /// For a range that is not to be held in memory.
    fn stream(&self, range: Range<u64>, sink: Sink) -> Result<()>;
}

/// The pieces by their starts. No two overlap.
#[derive(Default)]
pub(super) struct Kept {
    pieces: Mutex<BTreeMap<u64, Piece>>,
    settled: Condvar,
}

struct Piece {
    end: u64,
    /// `None` while a thread is fetching it.
    bytes: Option<Arc<Region>>,
}

enum PieceLookup<'a> {
    /// The bytes of this range.
    Kept(Range<u64>, Arc<Region>),
    Claimed(Fetching<'a>),
}

/// A piece that this thread has to fetch. Dropping it lets the others go on, with the piece or without.
struct Fetching<'a> {
    kept: &'a Kept,
    range: Range<u64>,
    bytes: Option<Region>,
}

impl Kept {
    /// Fills `buffer`. What is fetched is widened to whole blocks, as far as it stays within `wanted`.
    pub(super) fn read(
        &self,
        mut offset: u64,
        mut buffer: &mut [u8],
        mut wanted: Range<u64>,
        origin: &impl Origin,
    ) -> Result<()> {
        while !buffer.is_empty() {
            let end = offset + buffer.len() as u64;
            let done =
                match self.find(offset, widened(offset..end, &wanted).unwrap_or(offset..end))? {
                    PieceLookup::Kept(range, bytes) => {
                        let len = (end.min(range.end) - offset) as usize;
                        bytes.read_at(offset - range.start, &mut buffer[..len]).map(|()| len)?
                    }
                    PieceLookup::Claimed(mut piece)
                        if piece.range.start == offset && piece.range.end <= end =>
                    {
                        let part = &mut buffer[..(piece.range.end - offset) as usize];
                        origin.fill(offset, part)?;
                        piece.bytes =
                            piece.room().and_then(|mut room| room.append(part).ok().map(|()| room));
                        part.len()
                    }
                    PieceLookup::Claimed(mut piece) => {
                        let mut room = piece.room();
                        if room.is_some() {
                            origin.stream(piece.range.clone(), &mut |bytes| {
                                _ = room.take_if(|room| room.append(bytes).is_err())
                            })?;
                        }
                        // A full disk costs only speed.
                        if room.is_none() {
                            wanted = 0..0;
                        }
                        piece.bytes = room;
                        0
                    }
                };
            offset += done as u64;
            buffer = &mut buffer[done..];
        }
        Ok(())
    }

    /// The piece that has `offset`, or else as much of `range` around it as no piece has.
    fn find(&self, offset: u64, range: Range<u64>) -> Result<PieceLookup<'_>> {
        let mut pieces = lock_uninherited(&self.pieces);
        let start = loop {
            match pieces.range(..=offset).next_back() {
                None => break range.start,
                Some((_, before)) if before.end <= offset => break range.start.max(before.end),
                Some((&start, Piece { end, bytes: Some(bytes) })) => {
                    return Ok(PieceLookup::Kept(start..*end, Arc::clone(bytes)));
                }
                Some(_) => {
                    ensure!(!is_cancelled(), Stopped, "the read was cancelled");
                    pieces = self
                        .settled
                        .wait_timeout(pieces, GLANCE)
                        .unwrap_or_else(PoisonError::into_inner)
                        .0;
                }
            }
        };
        let end = pieces.range(offset..).next().map_or(range.end, |(&next, _)| range.end.min(next));
        pieces.insert(start, Piece { end, bytes: None });
        Ok(PieceLookup::Claimed(Fetching { kept: self, range: start..end, bytes: None }))
    }
}

impl Fetching<'_> {
    fn room(&self) -> Option<Region> {
        let len = self.range.end - self.range.start;
        may_keep(len).then(|| Region::new(len).ok()).flatten()
    }
}

impl Drop for Fetching<'_> {
    fn drop(&mut self) {
        let Range { start, end } = self.range;
        let mut pieces = lock_uninherited(&self.kept.pieces);
        if let Some(bytes) = self.bytes.take() {
            KEPT.fetch_add(end - start, Relaxed);
            pieces.insert(start, Piece { end, bytes: Some(Arc::new(bytes)) });
        } else {
            pieces.remove(&start);
        }
        self.kept.settled.notify_all();
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        let pieces = self.pieces.get_mut().unwrap_or_else(PoisonError::into_inner);
        KEPT.fetch_sub(
            pieces
                .iter()
                .filter(|(_, it)| it.bytes.is_some())
                .map(|(start, it)| it.end - start)
                .sum(),
            Relaxed,
        );
    }
}
