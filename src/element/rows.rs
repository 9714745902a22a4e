//! Moves rows that are too short to repay a kernel.

use std::cell::Cell;
use std::iter::zip;

use super::kernel::{lookahead, prefetch};
use super::values::{reserve, zeros};
use crate::error::Result;

/// Room for more than this is given back.
const SCRATCH: usize = 256 << 10;

/// Lends `with` some bytes of any content. Allocating and zeroing them for each batch would cost a
/// tenth of its time.
#[inline]
pub(crate) fn with_scratch<T>(len: usize, with: impl FnOnce(&mut [u8]) -> Result<T>) -> Result<T> {
    thread_local!(static SPARE: Cell<Vec<u8>> = const { Cell::new(Vec::new()) });
    let mut bytes = SPARE.take();
    if bytes.len() < len {
        bytes = zeros(len)?;
    }
    let outcome = with(&mut bytes[..len]);
    if bytes.len() <= SCRATCH {
        SPARE.set(bytes);
    }
    outcome
}

/// Fills `rows` with the first `count` of the narrow rows that `picks` number. Each has `len` bytes
/// and starts at a multiple of `stride`. The other picks are wanted soon, and some are prefetched.
pub(crate) fn pick_rows(
    from: &[u8],
    (stride, len): (usize, usize),
    picks: &[usize],
    count: usize,
    rows: &mut [u8],
) {
    let distance = lookahead(len);
    let moves = picks[..count].iter().enumerate().map(|(at, pick)| {
        if let Some(later) = picks.get(at + distance) {
            // A narrow row lies in three cache lines at most.
            for within in [0, len / 2, len - 1] {
                prefetch(from.as_ptr().wrapping_add(later * stride + within));
            }
        }
        (pick * stride, at * len)
    });
    move_rows(from, rows, len, moves);
}

/// As [`pick_rows`], for so many that the processor finds the later ones by itself.
pub(crate) fn pick_all_rows(
    from: &[u8],
    (stride, len): (usize, usize),
    picks: &[usize],
    rows: &mut [u8],
) {
    fn pick<const N: usize>(from: &[u8], picks: &[usize], rows: &mut [u8]) {
        let from = from.as_chunks::<N>().0;
        rows.as_chunks_mut().0.iter_mut().zip(picks).for_each(|(row, &pick)| *row = from[pick]);
    }
    match (stride, len) {
        (4, 4) => pick::<4>(from, picks, rows),
        (8, 8) => pick::<8>(from, picks, rows),
        _ => pick_rows(from, (stride, len), picks, picks.len(), rows),
    }
}

/// Fills each of the `count` rows of `out` with a row of each part.
pub(crate) fn side_by_side(parts: &[impl AsRef<[u8]>], count: usize, out: &mut [u8]) {
    /// Few enough rows for a cache line of each to stay in the nearest cache.
    const TILE: usize = 128;
    fn spread<const N: usize>(part: &[u8], rows: &mut [u8], stride: usize, within: usize) {
        for (row, value) in zip(rows.chunks_exact_mut(stride), part.as_chunks::<N>().0) {
            row[within..within + N].copy_from_slice(value);
        }
    }
    let stride = out.len() / count;
    for (tile, rows) in out.chunks_mut((TILE * stride).max(1)).enumerate() {
        let mut within = 0;
        for part in parts.iter().map(AsRef::as_ref) {
            let len = part.len() / count;
            let part = &part[tile * TILE * len..];
            match len {
                4 => spread::<4>(part, rows, stride, within),
                8 => spread::<8>(part, rows, stride, within),
                _ => {
                    let moves = (0..rows.len() / stride).map(|at| (at * len, at * stride + within));
                    move_rows(part, rows, len, moves);
                }
            }
            within += len;
        }
    }
}

/// Appends the steps, of `width` bytes, of sequences that have these `lengths`.
pub(super) fn join_sequences(
    rows: &[&[u8]],
    lengths: &[usize],
    width: usize,
    out: &mut Vec<u8>,
) -> Result<()> {
    /// Most texts are shorter, and copying this much needs no call and no guess at their length.
    const SHORT: usize = 32;
    let mut end = out.len();
    let total = end + lengths.iter().sum::<usize>() * width;
    reserve(out, total - end + SHORT)?;
    if total - end > SHORT * rows.len() {
        zip(rows, lengths).for_each(|(row, steps)| out.extend(&row[4..][..steps * width]));
        return Ok(());
    }
    out.resize(total + SHORT, 0);
    for (row, steps) in zip(rows, lengths) {
        let len = steps * width;
        match row.get(4..4 + SHORT) {
            Some(bytes) if len <= SHORT => out[end..end + SHORT].copy_from_slice(bytes),
            _ => out[end..end + len].copy_from_slice(&row[4..4 + len]),
        }
        end += len;
    }
    out.truncate(total);
    Ok(())
}

/// Copies `len` bytes for each of `moves`, from its first offset in `from` to its second in `to`.
#[inline]
pub(crate) fn move_rows(
    from: &[u8],
    to: &mut [u8],
    len: usize,
    moves: impl Iterator<Item = (usize, usize)>,
) {
    /// The first `N` bytes and the last cover a row, and a constant length needs no call.
    #[inline(always)]
    fn ends<const N: usize>(from: &[u8], to: &mut [u8]) {
        let last = from.len() - N;
        to[..N].copy_from_slice(&from[..N]);
        to[last..].copy_from_slice(&from[last..][..N]);
    }

    macro_rules! each {
        ($copy:expr) => {
            for (source, target) in moves {
                $copy(&from[source..source + len], &mut to[target..target + len]);
            }
        };
    }
    match len {
        1 => each!(ends::<1>),
        2..=3 => each!(ends::<2>),
        4..=7 => each!(ends::<4>),
        8..=16 => each!(ends::<8>),
        17..=32 => each!(ends::<16>),
        33..=64 => each!(ends::<32>),
        65..=128 => each!(ends::<64>),
        _ => each!(|from, to: &mut [u8]| to.copy_from_slice(from)),
    }
}
