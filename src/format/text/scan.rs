//! The one pass over a file that finds its chunks and counts its kinds of cells, on every core.

use std::fmt::Debug;
use std::sync::{Arc, Mutex};

use super::cache::cached_scan;
use crate::format::Format;

use super::parsed::{CellWriter, ParsedFile};
use super::pieces::{PIECE, TextSource, checksum};
use super::stats::ColumnStats;
use super::syntax::{Syntax, TextScan};
use crate::error::{Error, Result};
use crate::sync::{Threads, cores, lock_uninherited, map_each};

/// More threads than this would only wait for the one that is reading.
const MAX_THREADS: usize = 16;

/// The bytes of a piece for each column, so that a wide table has many rows in one.
const PER_COLUMN: usize = 256;

/// A file of no more pieces than this is too small for huge pages.
const FEW_PIECES: usize = 32;

/// How one file is to be scanned.
pub(super) struct Scanner {
    pub(super) format: Format,
    pub(super) budget: u64,
}

/// The part of a file that is its table, and what a scan found in that.
pub(super) struct Scanned {
    pub(super) text: TextSource,
    pub(super) syntax: Box<dyn Syntax>,
    pub(super) scan: TextScan,
    pub(super) parsed: Arc<ParsedFile>,
}

impl Scanner {
    /// The `settings` are all that the scan depends on, beside the file.
    pub(super) fn scan(
        &self,
        syntax: Box<dyn Syntax>,
        text: TextSource,
        settings: &impl Debug,
    ) -> Result<Scanned> {
        let parsed = ParsedFile::new(text.stored_len()?, self.budget);
        let scan = cached_scan(&*text.blob, self.format, settings, syntax.known_columns(), || {
            scan(&text, &*syntax, &parsed)
        })?;
        Ok(Scanned { text, syntax, scan, parsed })
    }
}

/// Scans a file. If it has several errors, this gives the first.
fn scan(text: &TextSource, syntax: &dyn Syntax, parsed: &ParsedFile) -> Result<TextScan> {
    let size = (syntax.known_columns() * PER_COLUMN).clamp(PIECE, 16 * PIECE);
    let mut pieces = text.pieces(true);
    pieces.skip_to(syntax.first_line())?;
    // The number of the next piece and its source, until a thread fails.
    let shared = Mutex::new((0_usize, Some(pieces)));
    let next = || {
        let (count, pieces) = &mut *lock_uninherited(&shared);
        *count += 1;
        let piece = pieces.as_mut()?.next(size, |bytes| syntax.cut(bytes)).transpose()?;
        Some((*count, piece))
    };
    let work = |_: &()| -> Result<TextScan, (usize, Error)> {
        let all_stats = vec![ColumnStats::default(); syntax.known_columns()];
        let mut scan = TextScan { all_stats, ..TextScan::default() };
        let mut cells = CellWriter::default();
        while let Some((number, piece)) = next() {
            let outcome = piece.and_then(|(mut extent, bytes)| {
                extent.checksum = text.blob.remembers().then(|| checksum(&bytes));
                cells.start_piece(parsed.is_keeping());
                let rows = syntax.scan(&text.decode(&bytes, extent)?, &mut scan, &mut cells)?;
                scan.chunks.extend((rows > 0).then_some((extent, rows)));
                if let Some(piece) = cells.finish(&scan, number > FEW_PIECES) {
                    parsed.keep(extent.offset, piece);
                }
                Ok(())
            });
            if let Err(error) = outcome {
                lock_uninherited(&shared).1 = None;
                return Err((number, error));
            }
        }
        Ok(scan)
    };

    let threads =
        (text.stored_len()? / size as u64).clamp(1, MAX_THREADS.min(cores()) as u64) as usize;
    let mut scans = map_each(Threads::Cores, &vec![(); threads], work);
    scans.sort_by_key(|scan| scan.as_ref().err().map(|&(number, _)| number));
    let scans = scans.into_iter().map(|scan| scan.map_err(|(_, error)| error));
    scans.reduce(|all, scan| Ok(all?.merge(scan?))).unwrap_or_else(|| Ok(TextScan::default()))
}
