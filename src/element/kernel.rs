//! The loops that gather rows, convert and normalise them in one pass.
//!
//! Scattered rows arrive from memory more slowly than they convert, so every loop prefetches a
//! later row, one cache line for each line that it converts. Each loop is plain Rust that
//! vectorises on any target, and is compiled a second time for AVX2.
//!
//! Outputs are not zeroed first. That is sound because [`each_row`] and [`each_line`] cut the
//! output into parts without a gap, and every part goes to [`map`], which writes all of it.

use std::mem::MaybeUninit;

use super::affine::Affine;
use super::scalar::Scalar;

const LINE: usize = 64;

/// The instructions that a kernel may use. Only [`Isa::best`] gives more than the portable ones.
#[derive(Clone, Copy)]
pub(super) struct Isa {
    #[cfg_attr(not(target_arch = "x86_64"), expect(dead_code))]
    avx2: bool,
}

impl Isa {
    #[cfg(any(test, not(target_arch = "x86_64")))]
    pub(super) const PORTABLE: Self = Self { avx2: false };

    pub(super) fn best() -> Self {
        #[cfg(target_arch = "x86_64")]
        return Self { avx2: is_x86_feature_detected!("avx2") && is_x86_feature_detected!("f16c") };
        #[cfg(not(target_arch = "x86_64"))]
        Self::PORTABLE
    }

    /// Compiles `kernel`, which must be `#[inline(always)]`, for each set and runs it for this one.
    #[inline(always)]
    fn run(self, kernel: impl FnOnce()) {
        #[cfg(target_arch = "x86_64")]
        if self.avx2 {
            #[target_feature(enable = "avx2,f16c")]
            fn with_avx2(kernel: impl FnOnce()) {
                kernel();
            }
            // SAFETY: `avx2` is only set where both features were detected.
            return unsafe { with_avx2(kernel) };
        }
        kernel();
    }
}

/// Asks for the cache line at `address`, which need not be valid.
#[inline(always)]
pub(crate) fn prefetch(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and every x86-64 processor has it.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Appends each row to `out`, which has room. `fill` gets a row of elements of `size` bytes, the
/// row to prefetch and the output; `finish` gets the result while it is in the nearest cache.
#[inline(always)]
fn each_row<T>(
    rows: &[&[u8]],
    size: usize,
    out: &mut Vec<T>,
    mut fill: impl FnMut(&[u8], *const u8, &mut [MaybeUninit<T>]),
    mut finish: impl FnMut(&mut [T]),
) {
    // Far enough to hide a trip to memory, near enough for the lines to stay in the cache.
    let distance = (2048 / rows.first().map_or(1, |row| row.len().max(1))).clamp(1, 16);
    rows.iter().take(distance).for_each(|row| prefetch(row.as_ptr()));
    for (position, row) in rows.iter().enumerate() {
        let ahead = rows.get(position + distance).unwrap_or(row).as_ptr();
        let (start, len) = (out.len(), row.len() / size);
        fill(row, ahead, &mut out.spare_capacity_mut()[..len]);
        // SAFETY: the slice above proves the capacity, and `fill` wrote all of that slice.
        unsafe { out.set_len(start + len) };
        finish(&mut out[start..]);
    }
}

/// Hands `span` the row a cache line at a time, so that it unrolls, and prefetches as it goes.
#[inline(always)]
fn each_line<T>(
    row: &[u8],
    ahead: *const u8,
    size: usize,
    out: &mut [MaybeUninit<T>],
    mut span: impl FnMut(&[u8], &mut [MaybeUninit<T>]),
) {
    assert!(row.len() >= out.len() * size);
    let count = LINE / size;
    let mut outs = out.chunks_exact_mut(count);
    let mut done = 0;
    for (line, out) in row.chunks_exact(count * size).zip(&mut outs) {
        prefetch(ahead.wrapping_add(done));
        span(line, out);
        done += count * size;
    }
    prefetch(ahead.wrapping_add(row.len().saturating_sub(1)));
    let rest = outs.into_remainder();
    if !rest.is_empty() {
        prefetch(ahead.wrapping_add(done));
        span(&row[done..], rest);
    }
}

/// Writes every element of `out`.
#[inline(always)]
fn map<T>(bytes: &[u8], size: usize, out: &mut [MaybeUninit<T>], mut read: impl FnMut(&[u8]) -> T) {
    for (element, out) in bytes[..out.len() * size].chunks_exact(size).zip(out) {
        out.write(read(element));
    }
}

/// Appends rows of elements of `size` bytes, each as `read` gives it.
#[inline(always)]
pub(super) fn copy<T>(
    isa: Isa,
    rows: &[&[u8]],
    size: usize,
    out: &mut Vec<T>,
    read: impl Fn(&[u8]) -> T + Copy,
) {
    isa.run(
        #[inline(always)]
        || {
            each_row(
                rows,
                size,
                out,
                #[inline(always)]
                |row, ahead, out| {
                    each_line(
                        row,
                        ahead,
                        size,
                        out,
                        #[inline(always)]
                        |line, out| map(line, size, out, read),
                    );
                },
                |_| {},
            );
        },
    );
}

/// Appends rows of `S` as `T`, and tells whether every value fitted.
pub(super) fn convert<S: Scalar, T: Scalar>(rows: &[&[u8]], out: &mut Vec<T>) -> bool {
    fn span<S: Scalar, T: Scalar>(row: &[u8], out: &mut [MaybeUninit<T>]) -> bool {
        let mut exact = true;
        map(row, S::SIZE, out, |bytes| {
            let value = T::from_number(S::read::<false>(bytes).number());
            exact &= value.is_some();
            value.unwrap_or_default()
        });
        exact
    }

    /// Shared by every `S`: with 169 pairs of types, inlining it would double the build time.
    #[inline(never)]
    fn drive<T>(rows: &[&[u8]], size: usize, out: &mut Vec<T>, span: Span<T>) -> bool {
        let mut exact = true;
        let fill = |row: &[u8], ahead: *const u8, out: &mut [MaybeUninit<T>]| {
            for line in 0..row.len().min(4096).div_ceil(LINE) {
                prefetch(ahead.wrapping_add(line * LINE));
            }
            exact &= span(row, out);
        };
        each_row(rows, size, out, fill, |_| {});
        exact
    }

    type Span<T> = fn(&[u8], &mut [MaybeUninit<T>]) -> bool;
    drive(rows, S::SIZE, out, span::<S, T>)
}

/// Appends rows of `S` as `f32`, normalised if there is an `affine`.
pub(super) fn widen<S: Scalar, const SWAP: bool>(
    isa: Isa,
    rows: &[&[u8]],
    affine: Option<&Affine>,
    out: &mut Vec<f32>,
) {
    isa.run(
        #[inline(always)]
        || normalize(rows, S::SIZE, affine, out, widen_span::<S, SWAP>),
    );
}

/// As [`widen`], with the processor's own conversion from `f16`, which compilers do not find.
pub(super) fn widen_f16(isa: Isa, rows: &[&[u8]], affine: Option<&Affine>, out: &mut Vec<f32>) {
    #[cfg(target_arch = "x86_64")]
    if isa.avx2 {
        use std::arch::x86_64::{__m128i, _mm256_cvtph_ps};

        #[inline(always)]
        fn span(bytes: &[u8], out: &mut [MaybeUninit<f32>], mean: f32, scale: f32) {
            let (vectors, rest) = out.as_chunks_mut::<8>();
            let (whole, tail) = bytes.split_at(vectors.len() * 16);
            for (halves, out) in whole.as_chunks::<16>().0.iter().zip(vectors) {
                // SAFETY: this only runs below, where `avx2` says that F16C was detected.
                let wide = unsafe { _mm256_cvtph_ps(bytemuck::cast::<_, __m128i>(*halves)) };
                let wide: [f32; 8] = bytemuck::cast(wide);
                *out = wide.map(|value| MaybeUninit::new((value - mean) * scale));
            }
            widen_span::<half::f16, false>(tail, rest, mean, scale);
        }
        return isa.run(
            #[inline(always)]
            || normalize(rows, 2, affine, out, span),
        );
    }
    widen::<half::f16, false>(isa, rows, affine, out);
}

#[inline(always)]
fn widen_span<S: Scalar, const SWAP: bool>(
    bytes: &[u8],
    out: &mut [MaybeUninit<f32>],
    mean: f32,
    scale: f32,
) {
    map(
        bytes,
        S::SIZE,
        out,
        #[inline(always)]
        |bytes| (S::read::<SWAP>(bytes).to_f32() - mean) * scale,
    );
}

/// Runs `span` over the rows with the constants of each channel. A mean of 0 and a scale of 1
/// change no value, so they serve where there is no `affine`, or where a table follows.
#[inline(always)]
fn normalize(
    rows: &[&[u8]],
    size: usize,
    affine: Option<&Affine>,
    out: &mut Vec<f32>,
    span: impl Fn(&[u8], &mut [MaybeUninit<f32>], f32, f32) + Copy,
) {
    let table = affine.filter(|affine| affine.run == 1);
    let (run, means, scales) = match affine.filter(|_| table.is_none()) {
        Some(affine) => (affine.run, &affine.means[..], &affine.scales[..]),
        None => (usize::MAX, &[0.0][..], &[1.0][..]),
    };
    each_row(
        rows,
        size,
        out,
        #[inline(always)]
        |mut row, mut ahead, mut out| {
            let mut channel = 0;
            while !out.is_empty() {
                let (mean, scale, len) = (means[channel], scales[channel], run.min(out.len()));
                let (part, part_out);
                (part, row) = row.split_at(len * size);
                (part_out, out) = out.split_at_mut(len);
                each_line(
                    part,
                    ahead,
                    size,
                    part_out,
                    #[inline(always)]
                    |line, out| span(line, out, mean, scale),
                );
                ahead = ahead.wrapping_add(part.len());
                channel = if channel + 1 == means.len() { 0 } else { channel + 1 };
            }
        },
        #[inline(always)]
        |row| {
            let Some(Affine { means, scales, .. }) = table else { return };
            for part in row.chunks_mut(means.len()) {
                for ((value, mean), scale) in part.iter_mut().zip(means).zip(scales) {
                    *value = (*value - mean) * scale;
                }
            }
        },
    );
}
