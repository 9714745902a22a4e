//! Runs jobs ahead on a rayon pool, and hands their results back in order.
//!
//! No job waits for anything, and the caller runs a job itself sooner than wait for a worker to
//! start it. So this cannot deadlock, whatever pool the caller is in.

use std::collections::VecDeque;
use std::num::NonZero;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::{self, JoinHandle};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::storage::lock;

type Work<T> = Box<dyn FnOnce() -> T + Send>;

pub(super) struct Workers<T> {
    /// Our own, so that a training step that fills the global pool does not starve its batches.
    pool: Option<ThreadPool>,
    threads: Vec<JoinHandle<()>>,
    jobs: VecDeque<Arc<Job<T>>>,
    /// The most jobs at a time.
    depth: usize,
}

struct Job<T> {
    work: Mutex<Option<Work<T>>>,
    outcome: Mutex<Option<thread::Result<T>>>,
    done: Condvar,
}

impl<T> Job<T> {
    /// Does the work unless someone has taken it, and tells whether it did.
    fn run(&self) -> bool {
        let Some(work) = lock(&self.work).take() else { return false };
        // A panic that reached rayon would abort the process.
        let outcome = catch_unwind(AssertUnwindSafe(work));
        *lock(&self.outcome) = Some(outcome);
        self.done.notify_one();
        true
    }
}

impl<T: Send + 'static> Workers<T> {
    /// `None` if the threads cannot be had.
    pub(super) fn new(count: usize, depth: usize) -> Option<Self> {
        let mut threads = Vec::new();
        let spawn = |worker: rayon::ThreadBuilder| {
            let builder = thread::Builder::new().name(format!("ndbatch-work-{}", worker.index()));
            builder.spawn(|| worker.run()).map(|thread| threads.push(thread))
        };
        let pool = ThreadPoolBuilder::new().num_threads(count).spawn_handler(spawn).build().ok()?;
        Some(Self { pool: Some(pool), threads, jobs: VecDeque::new(), depth })
    }

    pub(super) fn has_room(&self) -> bool {
        self.jobs.len() < self.depth
    }

    pub(super) fn push(&mut self, work: impl FnOnce() -> T + Send + 'static) {
        let work: Work<T> = Box::new(work);
        let job = Arc::new(Job {
            work: Mutex::new(Some(work)),
            outcome: Mutex::new(None),
            done: Condvar::new(),
        });
        self.jobs.push_back(Arc::clone(&job));
        if let Some(pool) = &self.pool {
            pool.spawn_fifo(move || _ = job.run());
        }
    }

    /// The result of the oldest job.
    pub(super) fn pop(&mut self) -> Option<T> {
        let job = self.jobs.pop_front()?;
        let mut later = self.jobs.iter();
        job.run();
        while lock(&job.outcome).is_none() && later.any(|later| later.run()) {}
        let outcome = job.done.wait_while(lock(&job.outcome), |outcome| outcome.is_none());
        let outcome = outcome.unwrap_or_else(PoisonError::into_inner).take()?;
        Some(outcome.unwrap_or_else(|panic| resume_unwind(panic)))
    }
}

impl<T> Drop for Workers<T> {
    fn drop(&mut self) {
        self.jobs.iter().for_each(|job| *lock(&job.work) = None);
        self.pool = None;
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}

pub(super) fn cores() -> usize {
    thread::available_parallelism().map_or(1, NonZero::get)
}
