//! One pass over a range of samples, in their own order and in bounded memory.

use std::ops::Range;
use std::sync::Arc;

use super::copy::{Pass, copy_lists, has_costly_lists};
use super::pieces::{ColumnReader, pieces};
use super::residency::{Faults, holds_faults, load_if_resident};
use super::scheduler::{Scheduler, Workload};
use crate::element::{Block, Samples, Values, gather, keep_freed_buffers};
use crate::error::Result;
use crate::random::Key;
use crate::source::Source;
use crate::view::{Assembly, BlockRows, Plan, SampleIds};

/// Every field of some samples, and their indices.
type Scanned = (Vec<Samples>, Vec<usize>);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum OnBadSample {
    Fail,
    Skip,
}

/// Hands `each` every field of a few samples at a time, and their indices. Compressed data needs
/// no scratch for this.
pub(crate) fn scan(
    plan: &Plan,
    samples: Range<usize>,
    each: impl FnMut(Vec<Samples>, &[usize]) -> Result<()>,
) -> Result<()> {
    scan_with(plan, samples, OnBadSample::Fail, each)
}

pub(crate) fn scan_with(
    plan: &Plan,
    samples: Range<usize>,
    on_bad_sample: OnBadSample,
    mut each: impl FnMut(Vec<Samples>, &[usize]) -> Result<()>,
) -> Result<()> {
    let scheduler = prepare(plan, samples.len())?;
    let _entered = scheduler.enter();
    // Another thread makes the next samples while this one uses the last, so each gets half.
    let overlaps = !plan.has_stages() && samples.len() / plan.samples_per_pass() >= 4;
    let at_once = plan.samples_per_pass().div_ceil(1 + usize::from(overlaps));
    let (per_read, reading) = read_sizes(plan, &scheduler, at_once);
    let reader = ColumnReader::of_plan(plan);

    let pieces = pieces(plan.chunks(), samples, per_read);
    let shared = &Arc::new(plan.clone());
    let jobs = reader.read_each(pieces, &scheduler, reading).flat_map(|read| {
        let (run, read) = match read {
            Ok((run, blocks)) => (run, Ok(Arc::new(blocks))),
            Err(error) => (0..1, Err(error)),
        };
        run.clone().step_by(at_once).map(move |start| {
            let plan = Arc::clone(shared);
            let read = read.clone();
            let part = start..run.end.min(start + at_once);
            move || assemble(&plan, &read?, part.start - run.start, part, on_bad_sample)
        })
    });
    let bytes = plan.chunks().sample_bytes().saturating_mul(2 * at_once as u64);
    let making = match plan.has_stages() {
        true => 2 * scheduler.workers(),
        false if overlaps => scheduler.width(bytes, 0).min(2),
        false => 1,
    };
    reusing_buffers(plan, scheduler.in_order(making, jobs)).try_for_each(|made| {
        made?.into_iter().try_for_each(|(fields, indices)| each(fields, &indices))
    })
}

/// Has all cores do `work` on a few samples at a time, and hands `each` the results in order. How
/// the samples are cut does not depend on the threads.
pub(crate) fn summarize<T: Send + 'static>(
    plan: &Plan,
    on_bad_sample: OnBadSample,
    work: impl Fn(Vec<Samples>, &[usize]) -> Result<T> + Send + Sync + 'static,
    mut each: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    let scheduler = prepare(plan, plan.len())?;
    if plan.has_stages() || plan.current_access().sequential_only {
        return scan_with(plan, 0..plan.len(), on_bad_sample, |fields, indices| {
            each(work(fields, indices)?)
        });
    }
    let _entered = scheduler.enter();
    // A quarter of the usual stays in a core's own cache.
    let at_once = plan.samples_per_pass().div_ceil(4);
    let (per_read, reading) = read_sizes(plan, &scheduler, plan.samples_per_pass());
    let bytes = plan.chunks().largest().max(1 << 20).saturating_mul(2);
    let depth = reading.max(scheduler.width(bytes, plan.budget / 2));
    let shared = Arc::new((plan.clone(), ColumnReader::of_plan(plan), work));
    let jobs = pieces(plan.chunks(), 0..plan.len(), per_read.min(at_once)).map(|run| {
        let shared = Arc::clone(&shared);
        move || -> Result<Vec<T>> {
            let (plan, reader, work) = &*shared;
            let blocks = reader.read(run.clone())?;
            let mut results = Vec::new();
            for start in run.clone().step_by(2 * at_once) {
                let part = start..run.end.min(start + 2 * at_once);
                for (fields, indices) in
                    assemble(plan, &blocks, start - run.start, part, on_bad_sample)?
                {
                    results.push(work(fields, &indices)?);
                }
            }
            Ok(results)
        }
    });
    reusing_buffers(plan, scheduler.in_order(depth, jobs))
        .try_for_each(|results| results?.into_iter().try_for_each(&mut each))
}

/// All the values of a plan's only field, if it is in memory and one gather makes it. They go
/// straight to their places. After any error, [`scan`] tells which sample is at fault.
pub(crate) fn gather_held(plan: &Plan) -> Option<Values> {
    let affine = plan.as_one_gather(0)?;
    plan.own.row_index(plan.numbers()[0])?;
    let (field, column) = (&plan.fields()[0], plan.column(0));
    let mut values = Values::new(field.dtype);
    values.reserve(plan.len() * field.width()).ok()?;
    let reader = ColumnReader::of_plan(plan);
    for run in pieces(plan.chunks(), 0..plan.len(), plan.samples_per_pass()) {
        let block = reader.read(run.clone()).ok()?.pop()?;
        gather(column.encoding, &block.rows(column, 0..run.len()).ok()?, affine, &mut values)
            .ok()?;
    }
    Some(values)
}

/// The scheduler for a pass over `count` samples. What would be read many times is copied first.
fn prepare(plan: &Plan, count: usize) -> Result<Scheduler> {
    let stored = plan.access();
    let computes = plan.has_stages() || stored.has_stages;
    let workload = if computes { Workload::Computing } else { Workload::Reading };
    let scheduler = Scheduler::new(None, Some(&stored), workload);
    let _entered = scheduler.enter();
    let is_scattered = count > 1 && has_costly_lists(&*plan.own, &plan.numbers());
    if stored.sequential_only || is_scattered || holds_faults(plan) {
        load_if_resident(plan, None, Faults::Retry)?;
    }
    if is_scattered {
        copy_lists(&[plan], Pass { scheduler: &scheduler, budget: plan.budget, world: 1 })?;
    }
    Ok(scheduler)
}

/// The same `pieces`. Once there prove to be several, later ones get the memory of earlier ones.
fn reusing_buffers<T>(plan: &Plan, pieces: impl Iterator<Item = T>) -> impl Iterator<Item = T> {
    // Smaller buffers are reused anyway.
    let are_large = plan.chunks().sample_bytes() >= (128 << 10) / plan.samples_per_pass() as u64;
    let mut count = 0_u64;
    pieces.inspect(move |_| {
        count += 1;
        if count == 4 && are_large {
            keep_freed_buffers();
        }
    })
}

/// The samples in one read, where so many are made `at_once`, and how many reads are under way.
fn read_sizes(plan: &Plan, scheduler: &Scheduler, at_once: usize) -> (usize, usize) {
    let table = plan.chunks();
    let access = plan.current_access();
    let sample_bytes = table.sample_bytes().max(1);
    if access.sequential_only {
        // Each read may cost a pass over the file, so make few.
        return (at_once.max(((plan.budget / 4).min(64 << 20) / sample_bytes) as usize), 1);
    }
    if !(access.by_chunk || access.file_per_sample || access.remote || access.has_stages) {
        return (at_once, 1);
    }
    let mut per_read = if access.file_per_sample { at_once.min(16) } else { at_once };
    if access.has_stages {
        per_read = per_read.min(plan.len().div_ceil(64));
    }
    let bytes = table.largest().max(sample_bytes.saturating_mul(per_read as u64));
    (per_read, scheduler.width(bytes.saturating_mul(2), plan.budget / 2))
}

/// Makes some `samples`, whose rows follow the `first` in their blocks.
fn assemble(
    plan: &Plan,
    blocks: &[Block],
    first: usize,
    samples: Range<usize>,
    on_bad_sample: OnBadSample,
) -> Result<Vec<Scanned>> {
    let make = |part: Range<usize>| {
        let start = first + (part.start - samples.start);
        let rows = BlockRows { blocks, rows: start..start + part.len() };
        let indices = Vec::from_iter(part);
        let assembly = Assembly::new(plan, &rows, SampleIds::new(&indices, Key::outside_runs()));
        Ok((assembly.fields(0..plan.fields().len())?, indices))
    };
    match make(samples.clone()) {
        Err(_) if on_bad_sample == OnBadSample::Skip => {
            let made = samples.clone().map(|sample| make(sample..sample + 1));
            made.filter(|made: &Result<_>| !made.as_ref().is_err_and(|it| it.is_bad_sample()))
                .collect()
        }
        made => made.map(|made| vec![made]),
    }
}
