//! An allocator that measures each thread, and stands for a machine with 4 GiB to give.
#![allow(unsafe_code, reason = "an allocator cannot be written without it")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr;

thread_local! {
    /// The bytes held now, and the most that were.
    static HELD: Cell<(isize, isize)> = const { Cell::new((0, 0)) };
}

struct Measured;

#[global_allocator]
static ALLOCATOR: Measured = Measured;

fn count(change: isize) {
    let (now, most) = HELD.get();
    HELD.set((now + change, most.max(now + change)));
}

/// Counts an allocation, unless it is refused.
fn grant(layout: Layout) -> bool {
    let fits = layout.size() as u64 <= 4 << 30;
    count(if fits { layout.size() as isize } else { 0 });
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
