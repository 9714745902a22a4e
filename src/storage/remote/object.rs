//! A remote object as storage: reads go to a window, then to the disk cache or to what is kept in
//! scratch, and then to the network.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, OnceLock};

use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::sync::Semaphore;

use super::ahead::Ahead;
use super::fault::{Attempt, Fault};
use super::fork::Busy;
use super::kept::{Kept, Origin, Sink, widened};
use super::retry::{Breaker, Retry};
use super::runtime::block_on;
use super::settings::connections;
use super::site::{ObjectIdentity, Ranges};

use crate::error::{At, Result};
use crate::storage::cache::{BLOCK, Cache, CacheKey};
use crate::storage::{Blob, meter};
use crate::sync::{Claims, reads_all};

/// A longer read is split into requests of this size, several at once.
const REQUEST: usize = 4 << 20;
const REQUESTS_AT_ONCE: usize = 16;

/// A read this short is of an offset or two, and the next ones are often near.
const PROBE: usize = 16;

/// The most blocks that are fetched for the cache in one go.
const MAX_BLOCKS: usize = 512;

/// The reads under way in the process. Each takes a socket.
static CONNECTIONS: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(connections()));

pub(super) struct Caches {
    /// The one that the user has asked for, which takes data too.
    pub(super) chosen: Option<Arc<Cache>>,
    /// Otherwise this one is made, once there is a scan to look for.
    pub(super) for_scans: OnceLock<Option<Cache>>,
}

pub(super) struct Object {
    path: PathBuf,
    ranges: Arc<dyn Ranges>,
    len: u64,
    caches: Option<(Arc<Caches>, ObjectIdentity)>,
    kept: Arc<Kept>,
    breaker: Arc<Breaker>,
    ahead: Ahead,
    claims: Claims,
}

impl Object {
    pub(super) fn new(
        path: &Path,
        ranges: Arc<dyn Ranges>,
        len: u64,
        caches: Option<(Arc<Caches>, ObjectIdentity)>,
        kept: Arc<Kept>,
        breaker: Arc<Breaker>,
    ) -> Self {
        Self {
            path: path.to_owned(),
            ranges,
            len,
            caches,
            kept,
            breaker,
            ahead: Ahead::new(len),
            claims: Claims::default(),
        }
    }

    /// A run that reads everything may fetch more of the `part` that the bytes lie in.
    fn read(
        &self,
        offset: u64,
        buffer: &mut [u8],
        widens: bool,
        part: Range<u64>,
    ) -> Result<usize> {
        let len = self.len.saturating_sub(offset).min(buffer.len() as u64) as usize;
        if len > 0 {
            let _busy = Busy::enter().at(self.path())?;
            let wanted = if reads_all() { part.start..part.end.min(self.len) } else { 0..0 };
            let fetch = |offset, buffer: &mut [u8]| match self
                .caches
                .as_ref()
                .and_then(|(caches, object)| Some((caches.chosen.as_ref()?, object)))
            {
                Some((cache, object)) => {
                    self.fill_cache(
                        cache,
                        object.key,
                        widened(offset..offset + buffer.len() as u64, &wanted),
                    )?;
                    self.read_cached(cache, object.key, offset, buffer)
                }
                None => self.kept.read(offset, buffer, wanted.clone(), self),
            };
            self.ahead.read(offset, &mut buffer[..len], widens, fetch).at(self.path())?;
        }
        Ok(len)
    }

    /// The cache for a scan, and its key there.
    fn scan_entry(&self, scan: &str) -> Option<(&Cache, CacheKey)> {
        let (caches, object) = self.caches.as_ref()?;
        let cache = caches
            .chosen
            .as_deref()
            .or_else(|| caches.for_scans.get_or_init(Cache::of_user).as_ref())?;
        Some((cache, object.key.and(("scan", scan))))
    }

    /// Puts the blocks within `range` into the cache as they arrive, so that they take no memory.
    fn fill_cache(&self, cache: &Cache, object: CacheKey, range: Option<Range<u64>>) -> Result<()> {
        let Some(range) = range.filter(|_| cache.admits()) else { return Ok(()) };
        let end = if range.end == self.len { range.end.div_ceil(BLOCK) } else { range.end / BLOCK };
        let is_missing = |block: &u64| !cache.has(object.and(block));
        let mut missing = Vec::from_iter((range.start.div_ceil(BLOCK)..end).filter(is_missing));
        let _claim = self.claims.take(&missing);
        missing.retain(is_missing);
        for run in missing.chunk_by(|a, b| a + 1 == *b).take_while(|_| cache.admits()) {
            let mut number = run[0];
            let mut block = Vec::new();
            let mut sink = |mut bytes: &[u8]| {
                while !bytes.is_empty() {
                    let lacking = BLOCK.min(self.len - number * BLOCK) as usize - block.len();
                    let (now, later) = bytes.split_at(lacking.min(bytes.len()));
                    block.extend(now);
                    if now.len() == lacking {
                        cache.put(object.and(number), &block);
                        block.clear();
                        number += 1;
                    }
                    bytes = later;
                }
            };
            self.stream(run[0] * BLOCK..self.len.min((run[run.len() - 1] + 1) * BLOCK), &mut sink)?;
        }
        Ok(())
    }

    fn read_cached(
        &self,
        cache: &Cache,
        object: CacheKey,
        offset: u64,
        buffer: &mut [u8],
    ) -> Result<()> {
        let wanted = offset..offset + buffer.len() as u64;
        let span =
            |first: u64, last: u64| first * BLOCK..self.len.min((last + 1).saturating_mul(BLOCK));
        let mut is_missing = |&block: &u64| {
            let span = span(block, block);
            let bytes =
                cache.get(object.and(block)).filter(|it| it.len() as u64 == span.end - span.start);
            bytes.map(|bytes| copy_overlap(span.start, &bytes, offset, buffer)).is_none()
        };
        let blocks = wanted.start / BLOCK..wanted.end.div_ceil(BLOCK);
        let mut missing = Vec::from_iter(blocks.filter(&mut is_missing));
        // Neighbouring chunks share a block, which one of them fetches for both.
        let claim = cache.admits().then(|| self.claims.take(&missing));
        if claim.is_some() {
            missing.retain(is_missing);
        }
        for blocks in missing.chunk_by(|a, b| a + 1 == *b).flat_map(|run| run.chunks(MAX_BLOCKS)) {
            let span = span(blocks[0], blocks[blocks.len() - 1]);
            if cache.admits() || blocks.iter().any(|block| cache.has(object.and(block))) {
                let mut bytes = vec![0; (span.end - span.start) as usize];
                self.fill(span.start, &mut bytes)?;
                copy_overlap(span.start, &bytes, offset, buffer);
                for (block, bytes) in blocks.iter().zip(bytes.chunks(BLOCK as usize)) {
                    cache.put(object.and(block), bytes);
                }
            } else {
                let start = span.start.max(offset);
                self.fill(start, &mut buffer[within(start..span.end.min(wanted.end), offset)])?;
            }
        }
        Ok(())
    }

    async fn request(&self, range: Range<u64>, sink: Sink<'_>) -> Attempt<()> {
        self.breaker.share(self.persist(range, sink)).await
    }

    /// A reply that breaks off is taken up where it stopped.
    async fn persist(&self, mut rest: Range<u64>, sink: Sink<'_>) -> Attempt<()> {
        let mut retry = Retry::default();
        let mut retried_from = rest.start;
        loop {
            match self.attempt(&mut rest, sink).await {
                Ok(()) if rest.is_empty() => return Ok(()),
                Err(fault) if fault.is_absence() || fault.status() == Some(416) => {
                    return Err(Fault::changed());
                }
                outcome => {
                    // A poor connection that gets somewhere is not one to give up on.
                    if rest.start >= retried_from + BLOCK {
                        (retry, retried_from) = (Retry::default(), rest.start);
                    }
                    let fault = match outcome {
                        Ok(()) => Fault::Broken("the reply was shorter than asked for".to_owned()),
                        // The site has listed the object, so this host is not a mistyped one.
                        Err(Fault::Unreachable(why)) => Fault::Broken(why),
                        Err(fault) => fault,
                    };
                    retry.after(fault).await?;
                }
            }
        }
    }

    /// Takes what arrives off the start of `rest`.
    async fn attempt(&self, rest: &mut Range<u64>, sink: Sink<'_>) -> Attempt<()> {
        let turn = self.breaker.throttle.turn().await;
        let _connection = CONNECTIONS.acquire().await;
        let mut pieces =
            self.ranges.get(rest.clone()).await.inspect_err(|fault| turn.refused(fault))?;
        // To the end of the reply, or its connection could not be used again.
        while let Some(piece) = pieces.next().await {
            if rest.is_empty() {
                break;
            }
            let piece = piece?;
            let len = (piece.len() as u64).min(rest.end - rest.start);
            sink(&piece[..len as usize]);
            meter::count(len as usize);
            rest.start += len;
        }
        turn.succeeded();
        Ok(())
    }
}

impl Origin for Object {
    fn fill(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let request = async |(mut part, offset): (&mut [u8], u64)| {
            let range = offset..offset + part.len() as u64;
            self.request(range, &mut |bytes| {
                part.split_off_mut(..bytes.len())
                    .expect("they were asked for")
                    .copy_from_slice(bytes)
            })
            .await
        };
        let requests =
            stream::iter(buffer.chunks_mut(REQUEST).zip((offset..).step_by(REQUEST))).map(&request);
        block_on(requests.buffer_unordered(REQUESTS_AT_ONCE).err_into().try_collect())
    }

    fn stream(&self, range: Range<u64>, sink: Sink) -> Result<()> {
        block_on(async { Ok(self.request(range, sink).await?) })
    }
}

/// The places of `range` in a buffer that starts at `start`.
fn within(range: Range<u64>, start: u64) -> Range<usize> {
    (range.start - start) as usize..(range.end - start) as usize
}

/// Copies the bytes of the object that both buffers stand for.
fn copy_overlap(from_start: u64, from: &[u8], to_start: u64, to: &mut [u8]) {
    let both =
        from_start.max(to_start)..(from_start + from.len() as u64).min(to_start + to.len() as u64);
    to[within(both.clone(), to_start)].copy_from_slice(&from[within(both, from_start)]);
}

impl Blob for Object {
    fn path(&self) -> Option<&Path> {
        Some(&self.path)
    }

    fn len(&self) -> Result<u64> {
        Ok(self.len)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        self.read(offset, buffer, true, 0..self.len)
    }

    fn read_exact_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        self.read_within(0..self.len, offset, buffer)
    }

    fn read_within(&self, part: Range<u64>, offset: u64, buffer: &mut [u8]) -> Result<()> {
        self.check_filled(
            offset,
            buffer.len(),
            self.read(offset, buffer, buffer.len() <= PROBE, part)?,
        )
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn version(&self) -> Option<String> {
        Some(self.caches.as_ref()?.1.version.clone())
    }

    fn remembers(&self) -> bool {
        self.caches.is_some()
    }

    fn recall(&self, key: &str) -> Option<Vec<u8>> {
        self.scan_entry(key).and_then(|(cache, entry)| cache.get(entry))
    }

    fn remember(&self, key: &str, found: &dyn Fn() -> Vec<u8>) {
        if let Some((cache, entry)) = self.scan_entry(key) {
            cache.put(entry, &found());
        }
    }

    fn rest(&self) {
        self.ahead.rest();
    }
}
