//! Makes one batch on every core, where no other batches would keep them busy.

use std::sync::Arc;
use std::time::Instant;

use super::batch::Batch;
use crate::element::Samples;
use crate::error::Result;
use crate::load::{OnBadSample, Scheduler, Task, Urgency};

/// Samples differ in their work, so each worker gets several pieces.
const PIECES_PER_WORKER: usize = 4;

/// Every field of some consecutive samples of a batch.
pub(super) type PendingPiece = Task<Result<Vec<Samples>>>;

impl Batch {
    /// Queues the making of the batch in pieces. Its rows must be its own, or stay in memory.
    pub(super) fn spread(&self, scheduler: &Scheduler) -> Vec<PendingPiece> {
        let piece_len = self.len().div_ceil(PIECES_PER_WORKER * scheduler.workers().max(1)).max(1);
        let piece = |start: usize| {
            let picks = self.picks.slice(start..self.len().min(start + piece_len));
            let context = Arc::clone(&self.context);
            let draws = self.draws();
            scheduler.spawn(Urgency::Soon, 0, move || context.assembler.all_fields(&picks, draws))
        };
        (0..self.len()).step_by(piece_len).map(piece).collect()
    }

    /// Assembles the batch from its `pieces`. With none, or after a failure, it is made here.
    pub(super) fn assemble_from(
        &mut self,
        pieces: Vec<PendingPiece>,
        on_bad_sample: OnBadSample,
    ) -> Result<()> {
        let started = Instant::now();
        // The workers take pieces from the front.
        pieces.iter().rev().for_each(Task::run_if_queued);
        let append = |all: Result<Vec<Samples>>, later: Result<Vec<Samples>>| {
            let mut all = all?;
            all.iter_mut().zip(later?).try_for_each(|(all, later)| all.append(&later)).map(|()| all)
        };
        let count = pieces.len() as u32;
        match pieces.into_iter().map(Task::finish).reduce(append) {
            Some(Ok(fields)) => {
                self.slots = fields.into_iter().map(Into::into).collect();
                // This thread may have done none of the work.
                self.context.note_work(self.context.latest_work().max(started.elapsed() / count));
                Ok(())
            }
            Some(Err(error)) if on_bad_sample == OnBadSample::Fail => Err(error),
            _ => self.assemble(on_bad_sample),
        }
    }
}
