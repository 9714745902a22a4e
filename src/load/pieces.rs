//! Reads runs of samples in pieces, many at once, where each read waits or works for long.

use std::ops::Range;
use std::sync::Arc;

use super::scheduler::Scheduler;
use crate::element::Block;
use crate::error::{Result, ensure};
use crate::format::ChunkTable;
use crate::source::{Request, Source, blocks, or_faults};
use crate::storage::is_cancelled;

/// Cuts `run` where chunks end, into pieces of at least `samples`.
pub(super) fn pieces(
    table: &ChunkTable,
    mut run: Range<usize>,
    samples: usize,
) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let last = run.clone().take(samples.max(1)).next_back()?;
        let end = table.chunk(table.chunk_of(last)).samples().end.min(run.end);
        Some(std::mem::replace(&mut run.start, end)..end)
    })
}

/// Adds `runs` to the block of each of `columns`, with faults for what cannot be read.
fn read_runs(
    source: &dyn Source,
    columns: &[usize],
    runs: impl IntoIterator<Item = Range<usize>>,
    out: &mut [Block],
) -> Result<()> {
    let layout = Request { runs: &[], parts: 1, columns }.layout(source);
    runs.into_iter().try_for_each(|run| {
        ensure!(!is_cancelled(), Stopped, "the iterator was dropped");
        or_faults(&layout, run.len(), out, |out| source.read(Request::run(&run, columns), out))
    })
}

/// The blocks of each of `pieces` in order, of which `depth` are read at once.
pub(super) fn read_each(
    source: &Arc<dyn Source>,
    columns: &[usize],
    pieces: impl Iterator<Item = Range<usize>>,
    (scheduler, depth): (&Scheduler, usize),
) -> impl Iterator<Item = Result<(Range<usize>, Vec<Block>)>> {
    let columns = Arc::<[usize]>::from(columns);
    let job = move |piece: Range<usize>| {
        let (source, columns) = (Arc::clone(source), Arc::clone(&columns));
        move || {
            let mut out = blocks(columns.len());
            read_runs(&*source, &columns, [piece.clone()], &mut out).map(|()| (piece, out))
        }
    };
    scheduler.in_order(depth, pieces.map(job))
}

/// Adds `pieces` to the block of each of `columns`.
pub(super) fn read_all(
    source: &Arc<dyn Source>,
    columns: &[usize],
    pieces: impl Iterator<Item = Range<usize>>,
    (scheduler, depth): (&Scheduler, usize),
    out: &mut [Block],
) -> Result<()> {
    if depth <= 1 {
        return read_runs(&**source, columns, pieces, out);
    }
    read_each(source, columns, pieces, (scheduler, depth)).try_for_each(|read| {
        out.iter_mut().zip(&read?.1).try_for_each(|(block, piece)| block.append(piece))
    })
}
