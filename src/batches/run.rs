//! A started iterator: takes steps from the schedule, and makes each batch here or ahead.

use std::sync::Arc;
use std::vec;

use super::Batch;
use super::context::Context;
use super::loader::Loader;
use super::settings::{Resolved, Settings, Transform};
use super::workers::{Workers, cores};
use crate::error::{ErrorKind, Result, guard};
use crate::order::Schedule;

/// Handing a smaller batch from one thread to another costs what making it there saves.
const WORTH_A_THREAD: usize = 768 << 10;

/// Unless its samples are stored in up to this many bytes, in data past the caches. Then the time
/// goes on waiting for memory, which two cores do twice as fast, and there is little to hand over.
const NARROW: u64 = 256;
const PAST_THE_CACHES: u64 = 16 << 20;

/// Narrow samples in one job, so that waking a worker is a small part of it.
const NARROW_JOB: usize = 2048;

/// The memory that batches made ahead may take, unless the caller asks for threads or transforms.
const AHEAD: usize = 10 << 20;

pub(super) struct Run {
    workers: Option<Workers<Vec<Result<Batch>>>>,
    batches_per_job: usize,
    /// The rest of the oldest job.
    ready: vec::IntoIter<Result<Batch>>,
    /// The batches left when it is time to decide on workers, if that is ours to decide.
    decide_at: Option<usize>,
    context: Arc<Context>,
    transforms: Arc<[Transform]>,
    loader: Loader,
    schedule: Schedule,
    size: usize,
    left: usize,
}

impl Run {
    pub(super) fn start(settings: &mut Settings) -> Result<Self> {
        let Resolved { seed, first_epoch, schedule, steps, window } = settings.resolve()?;
        let (plan, threads) = (Arc::clone(&settings.plan), settings.threads);
        let transforms: Arc<[Transform]> = std::mem::take(&mut settings.transforms).into();
        let streams = window.is_some();
        let shuffled_in = window.clone().filter(|_| seed.is_some());
        let loader = Loader::new(&plan, seed, window, threads);
        let context = Context::new(plan, loader.grids());

        let (count, undecided) = match (threads, transforms.is_empty()) {
            // Without a transform, a streamed batch leaves workers nothing to do.
            (_, true) if streams => (0, false),
            (Some(count), _) => (count.min(256), false),
            (None, false) => (cores().min(16), false),
            (None, true) => (0, true),
        };
        let workers = (count > 0 && steps > 1).then(|| Workers::new(count, (2 * count).max(4)));
        Ok(Self {
            workers: workers.flatten(),
            batches_per_job: 1,
            ready: vec::IntoIter::default(),
            decide_at: steps.checked_sub(1).filter(|_| undecided),
            context: Arc::new(context.in_run(settings.split, seed, first_epoch, shuffled_in)),
            transforms,
            loader,
            size: settings.size.min(schedule.len),
            schedule,
            left: steps,
        })
    }

    pub(super) fn len(&self) -> usize {
        self.left
    }

    pub(super) fn next(&mut self) -> Option<Result<Batch>> {
        if self.decide_at == Some(self.left) {
            self.decide();
        }
        self.left = self.left.checked_sub(1)?;
        if let Some(batch) = self.ready.next() {
            return Some(batch);
        }
        let Some(mut workers) = self.workers.take() else {
            return self.begin(false).map(|batch| finish(batch?, &self.transforms));
        };
        while workers.has_room() {
            let job = Vec::from_iter((0..self.batches_per_job).map_while(|_| self.begin(true)));
            if job.is_empty() {
                break;
            }
            let transforms = Arc::clone(&self.transforms);
            workers.push(move || job.into_iter().map(|it| finish(it?, &transforms)).collect());
        }
        self.ready = self.workers.insert(workers).pop()?.into_iter();
        self.ready.next()
    }

    /// The size of a batch is known only once the caller has taken the first one's arrays.
    fn decide(&mut self) {
        let (stored, bytes) = (self.context.plan.chunks(), self.context.sample_bytes());
        let narrow = stored.sample_bytes() <= NARROW && stored.bytes() >= PAST_THE_CACHES;
        if narrow && bytes > 0 && self.context.seed.is_some() {
            let samples = NARROW_JOB.min(WORTH_A_THREAD / bytes);
            self.batches_per_job = samples.div_ceil(self.size).max(1);
        } else if bytes.saturating_mul(self.size) < WORTH_A_THREAD {
            return;
        }
        if self.left > self.batches_per_job && cores() > 1 {
            let depth = (AHEAD / bytes / self.size / self.batches_per_job).clamp(2, 4);
            self.workers = Workers::new((cores() - 1).min(depth), depth);
        }
    }

    /// The part of making the next batch that belongs on the calling thread.
    fn begin(&mut self, ahead: bool) -> Option<Result<Batch>> {
        let step = self.schedule.next()?;
        let loaded = self.loader.load(&self.schedule, &step);
        Some(loaded.map(|loaded| Batch::new(&self.context, loaded, step.epoch, step.after, ahead)))
    }
}

fn finish(mut batch: Batch, transforms: &[Transform]) -> Result<Batch> {
    batch.assemble()?;
    for transform in transforms {
        guard(ErrorKind::Transform, "a transform", || transform(&mut batch))?;
    }
    Ok(batch)
}
