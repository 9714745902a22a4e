//! Reads a plan's data into memory, where it fits the budget.

use std::sync::Arc;

use super::copy::{Pass, with_lists_copied};
use super::pieces::{ColumnReader, pieces};
use super::scheduler::{Scheduler, Workload};
use crate::element::{Block, Sizes};
use crate::error::{ErrorKind, Result};
use crate::source::{CacheRequest, Request, RowIndex, Source};
use crate::sync::{Threads, map_each};
use crate::view::Plan;

/// The most bytes of small remote fields that are held beside the budget.
const SMALL: u64 = 16 << 20;

/// The fewest bytes of a remote array that are worth a request of their own.
const LEAST_PIECE: u64 = 256 << 10;

/// What becomes of rows in memory that could not be read before.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Faults {
    Keep,
    Retry,
}

/// Reads the data into memory if it fits, and gives each column's rows if all are there.
pub(crate) fn load_if_resident(
    plan: &Plan,
    threads: Option<usize>,
    faults: Faults,
) -> Result<Option<Arc<[RowIndex]>>> {
    let retry = faults == Faults::Retry;
    let (Some((cache, bytes)), numbers) = (plan.resident_source(), plan.numbers()) else {
        return Ok(None);
    };
    let row_indexes =
        || numbers.iter().map(|&it| cache.row_index(it)).collect::<Option<Arc<[_]>>>();
    if let Some(row_indexes) = row_indexes()
        .filter(|row_indexes| !retry || row_indexes.iter().all(RowIndex::has_no_faults))
    {
        return Ok(Some(row_indexes));
    }
    let access = plan.access();
    let scheduler = Scheduler::new(threads, Some(&access), Workload::Reading);
    let _entered = scheduler.enter();
    let spare = plan.budget.saturating_sub(bytes);
    let load = |is_sheltered: bool| {
        for_each(cache.caches(&numbers), |(cache, columns)| {
            if retry {
                cache.retry(columns, |source, request, out| {
                    read_pieces(source, request, &scheduler, spare, out)
                })?;
            }
            cache.load(columns, !is_sheltered, |source, columns, out| {
                let pass = Pass { scheduler: &scheduler, budget: plan.budget, world: 1 };
                with_lists_copied(&**source, columns, pass, || {
                    read_whole(source, columns, &scheduler, spare, out)
                })
            })
        })
    };
    let outcome = if access.runs_user_code { scheduler.run_on_worker(load) } else { load(true) };
    outcome.map_err(|error| error.under_budget(plan.budget))?;
    Ok(row_indexes())
}

/// Whether the data is in memory, with rows that could not be read.
pub(super) fn holds_faults(plan: &Plan) -> bool {
    let caches = plan.resident_source().map(|(cache, _)| cache.caches(&plan.numbers()));
    caches.iter().flatten().any(|(cache, columns)| cache.has_faults(columns))
}

/// Holds the remote arrays that are a small part of the data, such as labels. Each would
/// otherwise cost as many requests as all the rest, for a few bytes a time.
pub(super) fn cache_small_fields(plan: &Plan, scheduler: &Scheduler) {
    let mut room = SMALL.min(plan.budget / 16).min(plan.footprint() / 32);
    let mut small = plan.numbers();
    small.retain(|&column| {
        let left = || room.checked_sub(plan.source.footprint(&[column], Sizes::Actual));
        let left = plan.source.is_remote_array(column).then(left).flatten();
        left.map(|left| room = left).is_some()
    });
    if small.is_empty() {
        return;
    }
    // What cannot be held now is read with its chunks, and fails only their batches.
    drop(for_each(plan.source.caches(&small), |(cache, columns)| {
        cache.load(columns, true, |source, columns, out| {
            read_whole(source, columns, scheduler, 0, out)?;
            out.iter().flat_map(Block::faults).next().cloned().map_or(Ok(()), Err)
        })
    }));
}

/// A remote shard that is too small to be read in many pieces at once is read beside others.
fn for_each(
    caches: Vec<CacheRequest>,
    load: impl Fn(&CacheRequest) -> Result<()> + Sync,
) -> Result<()> {
    let is_small = |(cache, columns): &CacheRequest| {
        cache.access(columns).remote && cache.footprint(columns, Sizes::Actual) <= 8 * LEAST_PIECE
    };
    let (small, others): (Vec<_>, Vec<_>) = caches.into_iter().partition(is_small);
    map_each(Threads::Network, &small, &load).into_iter().collect::<Result<()>>()?;
    others.iter().try_for_each(load)
}

/// Reads every sample of `columns`, with `spare` bytes of the budget for pieces on their way.
fn read_whole(
    source: &Arc<dyn Source>,
    columns: &[usize],
    scheduler: &Scheduler,
    spare: u64,
    out: &mut [Block],
) -> Result<()> {
    let access = source.access(columns);
    // A compressed file's size is only a claim until it has been read.
    if !access.sequential_only {
        for (&column, block) in columns.iter().zip(&mut *out) {
            block.reserve_rows(&source.columns()[column], source.len())?;
        }
    }
    let all = 0..source.len();
    let request = Request::run(&all, columns);
    read_pieces(source, request, scheduler, spare, out)?;
    // A checksum over many pieces fails only the last to be read, and from then on all of them.
    let is_corrupt = out.iter().flat_map(Block::faults).any(|it| it.kind() == ErrorKind::Corrupt);
    if is_corrupt && !access.by_chunk && !access.runs_user_code {
        out.iter_mut().for_each(|block| block.rewind((0, 0)));
        read_pieces(source, request, scheduler, spare, out)?;
    }
    Ok(())
}

/// The files, or other sources with no inputs, that `columns` come from.
fn count_leaves(source: &dyn Source, columns: &[usize]) -> usize {
    source
        .inputs(columns)
        .iter()
        .map(|(input, columns)| count_leaves(*input, columns))
        .sum::<usize>()
        .max(1)
}

fn read_pieces(
    source: &Arc<dyn Source>,
    request: Request,
    scheduler: &Scheduler,
    spare: u64,
    out: &mut [Block],
) -> Result<()> {
    let columns = request.columns;
    let access = source.current_access(columns);
    if access.sequential_only || !(access.by_chunk || access.remote || access.has_stages) {
        return source.read(request, out);
    }
    let table = source.chunks(columns, 1, Sizes::Actual);
    let (least, most) =
        if access.by_chunk || !access.remote { (0, 1 << 20) } else { (LEAST_PIECE, 4 << 20) };
    let bytes = (table.bytes() / 128).clamp(least, most);
    // A piece is held twice: as the source has it, and as rows.
    let depth = scheduler.width(2 * bytes.max(table.largest()), spare);
    let mut samples = (bytes / table.sample_bytes().max(1)) as usize;
    if access.remote {
        // The files of one piece are fetched in turn.
        samples = samples.min(source.len().div_ceil(count_leaves(&**source, columns)));
    }
    let pieces = request.runs.iter().flat_map(|run| pieces(&table, run.clone(), samples));
    ColumnReader::new(source, columns).read_all(pieces, scheduler, depth, out)
}
