//! An allocator that measures each thread, and stands for a machine with 4 GiB to give.
#![allow(unsafe_code, reason = "an allocator cannot be written without it")]
#![allow(dead_code, reason = "each program uses some of it")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicIsize, Ordering::SeqCst};

thread_local! {
    /// The bytes held now, and the most that were.
    static HELD: Cell<(isize, isize)> = const { Cell::new((0, 0)) };
}

/// Whether the process is under a cap, the bytes left below that, and the fewest that were.
static IS_CAPPED: AtomicBool = AtomicBool::new(false);
static ROOM: AtomicIsize = AtomicIsize::new(0);
static LEAST_ROOM: AtomicIsize = AtomicIsize::new(0);

struct Measured;

#[global_allocator]
static ALLOCATOR: Measured = Measured;

/// Counts a change, and tells whether it keeps to the cap.
fn count(change: isize) -> bool {
    let (now, most) = HELD.get();
    HELD.set((now + change, most.max(now + change)));
    if !IS_CAPPED.load(SeqCst) {
        return true;
    }
    let room = ROOM.fetch_sub(change, SeqCst) - change;
    LEAST_ROOM.fetch_min(room, SeqCst);
    room >= 0
}

/// Counts an allocation, unless it is refused.
fn grant(layout: Layout) -> bool {
    let size = layout.size() as isize;
    if size as u64 > 4 << 30 && !IS_CAPPED.load(SeqCst) {
        return false;
    }
    let fits = count(size);
    if !fits {
        count(-size);
    }
    fits
}

// SAFETY: every call goes to the system's allocator as it came, or fails with null.
unsafe impl GlobalAlloc for Measured {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are those that `System` needs.
        if grant(layout) { unsafe { System.alloc(layout) } } else { ptr::null_mut() }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        if grant(layout) { unsafe { System.alloc_zeroed(layout) } } else { ptr::null_mut() }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// Runs `work`, in which this thread may hold at most `limit` more bytes.
#[track_caller]
pub fn within<T>(limit: usize, work: impl FnOnce() -> T) -> T {
    HELD.set((0, 0));
    let outcome = work();
    let (_, most) = HELD.get();
    assert!(most as usize <= limit, "held {most} bytes, expected at most {limit}");
    outcome
}

/// Runs `work`, in which all threads together are refused more than `cap` further bytes. That
/// mostly aborts the process, so the test needs one of its own.
#[track_caller]
pub fn capped<T>(cap: usize, work: impl FnOnce() -> T) -> T {
    [&ROOM, &LEAST_ROOM].iter().for_each(|room| room.store(cap as isize, SeqCst));
    IS_CAPPED.store(true, SeqCst);
    let outcome = work();
    IS_CAPPED.store(false, SeqCst);
    let wanted = cap as isize - LEAST_ROOM.load(SeqCst);
    assert!(wanted <= cap as isize, "asked for {wanted} bytes, expected at most {cap}");
    outcome
}
