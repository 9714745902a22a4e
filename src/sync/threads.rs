//! How many threads a piece of work may start, and whether anyone still wants its result.
//!
//! Work that is done for an iterator or a scan shares that one's [`ThreadLimit`], however deep it
//! is nested. So `threads(0)` and cancellation reach down into every format and every request.

use std::cell::RefCell;
use std::num::NonZero;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread;

use super::{OnceLock, lock_uninherited};

/// The most requests that are waited for at once.
const NETWORK_THREADS: usize = 128;

thread_local! {
    static CURRENT: RefCell<Option<Arc<ThreadLimit>>> = const { RefCell::new(None) };
}

pub(crate) struct ThreadLimit {
    /// How many more threads [`map_each`] may start.
    spare: AtomicUsize,
    is_cancelled: AtomicBool,
    /// Whether the work is going to read about all of its files.
    #[cfg(feature = "remote")]
    pub(crate) reads_all: AtomicBool,
}

/// Dropping it puts the thread back under the limit that it had before.
pub(crate) struct Entered(Option<Arc<ThreadLimit>>);

impl ThreadLimit {
    pub(crate) fn new(threads: usize) -> Arc<Self> {
        Arc::new(Self {
            spare: threads.into(),
            is_cancelled: false.into(),
            #[cfg(feature = "remote")]
            reads_all: false.into(),
        })
    }

    /// Puts the work of this thread under this limit.
    pub(crate) fn enter(self: &Arc<Self>) -> Entered {
        Entered(CURRENT.replace(Some(Arc::clone(self))))
    }

    pub(crate) fn cancel(&self) {
        self.is_cancelled.store(true, Relaxed);
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Relaxed)
    }

    /// Takes as many of the `wanted` threads as there are to spare.
    fn take(&self, wanted: usize) -> usize {
        let before =
            self.spare.fetch_update(Relaxed, Relaxed, |it| Some(it.saturating_sub(wanted)));
        before.unwrap_or(0).min(wanted)
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        CURRENT.set(self.0.take());
    }
}

/// Whether the iterator that this thread works for has been dropped.
pub(crate) fn is_cancelled() -> bool {
    CURRENT.with_borrow(|limit| limit.as_ref().is_some_and(|limit| limit.is_cancelled()))
}

/// Whether the iterator that this thread works for is going to read about all of its files.
#[cfg(feature = "remote")]
pub(crate) fn reads_all() -> bool {
    CURRENT.with_borrow(|limit| limit.as_ref().is_some_and(|limit| limit.reads_all.load(Relaxed)))
}

pub(crate) fn cores() -> usize {
    static CORES: OnceLock<usize> = OnceLock::new();
    *CORES.get_or_init(|| thread::available_parallelism().map_or(1, NonZero::get))
}

/// How many threads some work is worth.
#[derive(Clone, Copy)]
pub(crate) enum Threads {
    /// Only the calling one.
    One,
    /// One for each core, as the work computes.
    Cores,
    /// Many, as the work waits for requests.
    Network,
}

impl Threads {
    pub(crate) fn network_if(is_remote: bool) -> Self {
        if is_remote { Self::Network } else { Self::One }
    }
}

/// Does `work` on each item, and gives the results in order.
pub(crate) fn map_each<T: Sync, R: Send>(
    threads: Threads,
    items: &[T],
    work: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    let wanted = match threads {
        Threads::One => return items.iter().map(work).collect(),
        Threads::Cores => cores(),
        Threads::Network => NETWORK_THREADS,
    };
    let results = Vec::from_iter(items.iter().map(|_| Mutex::new(None)));
    for_each_index(wanted, items.len(), &|at| {
        let result = work(&items[at]);
        *lock_uninherited(&results[at]) = Some(result);
    });
    results.iter().filter_map(|result| lock_uninherited(result).take()).collect()
}

/// It is not generic, so that the starting of threads is compiled once.
fn for_each_index(wanted: usize, count: usize, work: &(dyn Fn(usize) + Sync)) {
    let limit = CURRENT.with_borrow(Clone::clone);
    let limit = limit.unwrap_or_else(|| ThreadLimit::new(NETWORK_THREADS));
    let helpers = limit.take(wanted.min(count).saturating_sub(1));
    let next = AtomicUsize::new(0);
    let drain = || {
        let _entered = limit.enter();
        let numbers = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
        numbers.take_while(|&at| at < count).for_each(work);
    };
    thread::scope(|scope| {
        // A thread that cannot start leaves its share to the others.
        let start =
            |_| thread::Builder::new().name("ndbatch-each".into()).spawn_scoped(scope, drain);
        let others = Vec::from_iter((0..helpers).flat_map(start));
        drain();
        for other in others {
            other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        }
    });
    limit.spare.fetch_add(helpers, Relaxed);
}
