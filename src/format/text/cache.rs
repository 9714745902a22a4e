//! Keeps a file's survey where its storage has a cache, so that it is scanned only once.

use super::pieces::{MAX_RECORD, PieceExtent};
use super::stats::{ColumnStats, Example, Lists, Seen};
use super::syntax::{JsonKey, TextScan};
use crate::error::Result;
use crate::format::Format;
use crate::storage::Blob;
use std::fmt::Debug;

/// Raise this whenever a scan of the same bytes comes to find something else.
const VERSION: u32 = 3;

type StoredLists = (usize, usize, Option<Vec<usize>>, u64);
type StoredTally = (u32, [u64; 4], Option<StoredLists>, Vec<(u32, u64, String)>);
type StoredChunk = (u64, usize, u64, Option<u32>, usize);
type StoredKey = (String, usize, (u64, usize));
type StoredScan = (
    Vec<StoredChunk>,
    Vec<StoredTally>,
    Vec<StoredKey>,
    u64,
    Option<u64>,
    bool,
    u64,
    (u64, String),
);

/// The survey that `blob` recalls, or else the one that `scan` makes.
pub(super) fn cached_scan(
    blob: &dyn Blob,
    format: Format,
    options: &impl Debug,
    known_columns: usize,
    run_scan: impl FnOnce() -> Result<TextScan>,
) -> Result<TextScan> {
    let key = format!("{format} survey {VERSION} {options:?}");
    let stored = blob.recall(&key).and_then(|it| serde_json::from_slice(&it).ok());
    if let Some(scan) = stored.map(restore).filter(|scan| is_possible(scan, known_columns)) {
        return Ok(scan);
    }
    let scan = run_scan()?;
    blob.remember(&key, &|| serde_json::to_vec(&store(&scan)).unwrap_or_default());
    Ok(scan)
}

/// Whether a scan could have found this. An index comes with the data, and may hold anything.
fn is_possible(scan: &TextScan, known_columns: usize) -> bool {
    const MOST: u64 = 1 << 48;
    let extents = || scan.chunks.iter().map(|(extent, _)| extent);
    let are_chunks_possible = scan.chunks.iter().all(|(extent, rows)| {
        (1..=extent.len).contains(rows)
            && extent.len <= MAX_RECORD
            && extent.offset.max(extent.line) < MOST
    });
    if !are_chunks_possible
        || !extents().is_sorted_by(|one, next| one.offset + one.len as u64 <= next.offset)
    {
        return false;
    }
    let rows = scan.rows() as u64;
    let are_stats_possible = |stats: &ColumnStats| {
        let shown = stats.examples.iter().fold(Seen::NOTHING, |all, it| all | it.seen);
        stats.cells <= rows
            && stats.values.max(stats.words).max(stats.bytes) < MOST
            && stats.seen.without(shown | Seen::TREE) == Seen::NOTHING
            && stats.lists.iter().all(|it| it.values.max(it.longest as u64) < MOST)
    };
    scan.all_stats.len() >= known_columns
        && (known_columns == 0 || scan.all_stats.len() == known_columns)
        && scan.keys.values().all(|key| key.number < scan.all_stats.len())
        && scan.all_stats.iter().all(are_stats_possible)
}

fn store(scan: &TextScan) -> StoredScan {
    let chunk = |&(PieceExtent { offset, len, line, checksum }, rows): &_| {
        (offset, len, line, checksum, rows)
    };
    let stats = |stats: &ColumnStats| {
        let ColumnStats { seen, cells, values, words, bytes, lists, examples } = stats.clone();
        let lists = lists.map(|it| (it.shortest, it.longest, it.step, it.values));
        let examples = examples.into_iter().map(|it| (it.seen.0, it.line, it.value));
        (seen.0, [cells, values, words, bytes], lists, examples.collect())
    };
    (
        scan.chunks.iter().map(chunk).collect(),
        scan.all_stats.iter().map(stats).collect(),
        scan.keys.iter().map(|(name, key)| (name.clone(), key.number, key.first)).collect(),
        scan.empty_rows,
        scan.first_empty,
        scan.is_closed,
        scan.repeated_headers,
        scan.last_row.clone(),
    )
}

fn restore(
    (chunks, all_stats, keys, empty_rows, first_empty, is_closed, repeated_headers, last_row): StoredScan,
) -> TextScan {
    let chunk =
        |(offset, len, line, checksum, rows)| (PieceExtent { offset, len, line, checksum }, rows);
    let stats = |(seen, [cells, values, words, bytes], lists, examples): StoredTally| {
        let lists = lists.map(|(shortest, longest, step, values)| Lists {
            shortest,
            longest,
            step,
            values,
        });
        let example = |(seen, line, value)| Example { seen: Seen(seen), line, value };
        let examples = examples.into_iter().map(example).collect();
        ColumnStats { seen: Seen(seen), cells, values, words, bytes, lists, examples }
    };
    TextScan {
        chunks: chunks.into_iter().map(chunk).collect(),
        all_stats: all_stats.into_iter().map(stats).collect(),
        keys: keys
            .into_iter()
            .map(|(name, number, first)| (name, JsonKey { number, first }))
            .collect(),
        empty_rows,
        first_empty,
        is_closed,
        repeated_headers,
        last_row,
    }
}
