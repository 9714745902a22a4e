//! Spares page faults. Huge pages also make memory quicker to gather from.

/// glibc keeps freed memory up to twice the largest block freed so far. Without this one, each
/// buffer of a pass would be given back and faulted in again.
pub(crate) fn keep_freed_buffers() {
    let mut block = Vec::<u8>::new();
    if block.try_reserve_exact(4 << 20).is_ok() {
        drop(std::hint::black_box(block));
    }
}

/// Advises huge pages for the allocation of `len` bytes at `start`, if it is large enough to gain.
#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "the standard library has no page advice")]
pub(crate) fn advise_huge_pages(start: *const u8, len: usize) {
    const PAGE: usize = 4096;
    if len >= 4 << 20 {
        // Rounding outwards keeps a mapping in one piece, so that it can still grow in place.
        let before = start.addr() % PAGE;
        let start = start.wrapping_sub(before).cast_mut().cast();
        // SAFETY: this advice changes neither contents nor access, whatever range it is given.
        // A refusal only costs speed.
        unsafe { libc::madvise(start, before + len, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn advise_huge_pages(_start: *const u8, _len: usize) {}
