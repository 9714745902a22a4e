//! The threads that fill the window's buffers.
//!
//! Reads block, so they have threads of their own and stay off rayon's. Whoever needs a buffer
//! that no reader has started fills it, so nothing ever waits on a queue.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError, Weak};
use std::thread::{self, JoinHandle};

use super::contents::Contents;
use crate::error::Result;
use crate::order::Group;
use crate::storage::{Block, lock};
use crate::view::Plan;

pub(super) struct Readers {
    shared: Arc<Shared>,
    threads: Vec<JoinHandle<()>>,
}

struct Shared {
    plan: Arc<Plan>,
    /// `None` tells the readers to end.
    queue: Mutex<Option<VecDeque<Weak<Buffer>>>>,
    queued: Condvar,
    /// Memory to fill again. Fresh memory would cost a page fault every 4 KiB.
    spare: Mutex<Vec<Contents>>,
    /// One for each thread that has been filling at the same time as others.
    scratch: Mutex<Vec<Block>>,
}

pub(super) enum Urgency {
    Now,
    Later,
}

/// One group of a lane.
pub(super) struct Buffer {
    pub(super) epoch: u64,
    pub(super) group: Group,
    contents: OnceLock<Result<Contents>>,
    shared: Arc<Shared>,
}

impl Readers {
    pub(super) fn new(plan: &Arc<Plan>, count: usize) -> Self {
        let shared = Arc::new(Shared {
            plan: Arc::clone(plan),
            queue: Mutex::new(Some(VecDeque::new())),
            queued: Condvar::new(),
            spare: Mutex::default(),
            scratch: Mutex::default(),
        });
        let spawn = |number: usize| {
            let shared = Arc::clone(&shared);
            // A thread that cannot be had costs only speed.
            thread::Builder::new()
                .name(format!("ndbatch-read-{number}"))
                .spawn(move || shared.serve())
                .ok()
        };
        Self { threads: (0..count).filter_map(spawn).collect(), shared }
    }

    pub(super) fn request(&self, epoch: u64, group: Group, urgency: Urgency) -> Arc<Buffer> {
        let shared = Arc::clone(&self.shared);
        let buffer = Arc::new(Buffer { epoch, group, contents: OnceLock::new(), shared });
        if !self.threads.is_empty() {
            if let Some(queue) = &mut *lock(&self.shared.queue) {
                match urgency {
                    Urgency::Now => queue.push_front(Arc::downgrade(&buffer)),
                    Urgency::Later => queue.push_back(Arc::downgrade(&buffer)),
                }
            }
            self.shared.queued.notify_one();
        }
        buffer
    }
}

impl Drop for Readers {
    fn drop(&mut self) {
        *lock(&self.shared.queue) = None;
        self.shared.queued.notify_all();
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}

impl Shared {
    fn serve(&self) {
        loop {
            let idle =
                |queue: &mut Option<VecDeque<_>>| queue.as_ref().is_some_and(VecDeque::is_empty);
            let mut queue = self
                .queued
                .wait_while(lock(&self.queue), idle)
                .unwrap_or_else(PoisonError::into_inner);
            let Some(next) = queue.as_mut().and_then(VecDeque::pop_front) else { return };
            drop(queue);
            if let Some(buffer) = next.upgrade() {
                // An error waits in the buffer for the batches that need it.
                drop(buffer.contents());
            }
        }
    }

    fn fill(&self, group: &Group) -> Result<Contents> {
        let mut contents = lock(&self.spare).pop().unwrap_or_default();
        let mut scratch = lock(&self.scratch).pop().unwrap_or_default();
        let filled = contents.fill(&self.plan, group, &mut scratch);
        lock(&self.scratch).push(scratch);
        filled.map(|()| contents)
    }
}

impl Buffer {
    #[inline]
    pub(super) fn holds(&self, epoch: u64, offset: usize) -> bool {
        self.epoch == epoch && self.group.offsets.contains(&offset)
    }

    /// Waits for the reader that is filling the buffer, or fills it.
    #[inline]
    pub(super) fn contents(&self) -> Result<&Contents> {
        self.contents.get_or_init(|| self.shared.fill(&self.group)).as_ref().map_err(Clone::clone)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Some(Ok(contents)) = self.contents.take() {
            lock(&self.shared.spare).push(contents);
        }
    }
}
