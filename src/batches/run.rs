//! A started iterator: takes steps from the schedule, and makes each batch here or ahead.

use std::num::NonZero;
use std::sync::Arc;

use super::Batch;
use super::context::Context;
use super::loader::Loader;
use super::settings::{Resolved, Settings, Transform};
use super::workers::Workers;
use crate::error::{ErrorKind, Result, guard};
use crate::order::Schedule;

/// Handing a smaller batch from one thread to another costs what making it there saves.
const WORTH_A_THREAD: usize = 768 << 10;

/// The memory that batches made ahead may take, unless the caller asks for threads or transforms.
const AHEAD: usize = 10 << 20;

pub(super) struct Run {
    workers: Option<Workers<Result<Batch>>>,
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
        let context = Context::new(plan, loader.grids()).in_run(
            settings.split,
            seed,
            first_epoch,
            shuffled_in,
        );

        // Without a transform, a streamed batch leaves workers nothing to do.
        let count = match (threads, transforms.is_empty()) {
            (_, true) if streams => 0,
            (Some(count), _) => count.min(256),
            (None, false) => cores().min(16),
            (None, true) => 0,
        };
        Ok(Self {
            workers: (count > 0 && steps > 1)
                .then(|| Workers::new(count, (2 * count).max(4)))
                .flatten(),
            decide_at: steps
                .checked_sub(1)
                .filter(|_| threads.is_none() && transforms.is_empty() && !streams),
            context: Arc::new(context),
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
        let Some(mut workers) = self.workers.take() else {
            return self.begin(false).map(|batch| finish(batch?, &self.transforms));
        };
        while workers.has_room()
            && let Some(batch) = self.begin(true)
        {
            let transforms = Arc::clone(&self.transforms);
            workers.push(move || finish(batch?, &transforms));
        }
        self.workers.insert(workers).pop()
    }

    /// The size of a batch is known only once the caller has taken the first one's arrays.
    fn decide(&mut self) {
        let bytes = self.context.sample_bytes().saturating_mul(self.size);
        if bytes >= WORTH_A_THREAD && self.left > 1 && cores() > 1 {
            let depth = (AHEAD / bytes).clamp(2, 4);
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

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}
