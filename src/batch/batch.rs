//! A batch: which samples it has, where in the run it is, and how it is made.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::context::Context;
use super::slot::Slot;
use crate::element::Values;
use crate::error::{Error, Result, ensure, unknown_field};
use crate::field::Field;
use crate::load::{Faults, OnBadSample, Picks, Scheduler, Wait, WaitedFor, Waits, Workload, pick};
use crate::order::{Checkpoint, Order, Position, TrainStep};
use crate::random::{Key, Purpose, SampleRng};
use crate::view::Plan;

/// Some samples, as one array for each field, in whatever type and rank you ask for.
///
/// Values convert as [`Element`](crate::Element) says. The first axis counts samples, and the rank decides the rest:
///
/// | Rank | Shape |
/// | --- | --- |
/// | `IxDyn`, or that of the stored shape | `[n, ..shape]` |
/// | `Ix2` | `[n, values]`: each sample flattened |
/// | `Ix1` | `[n]`, if a sample is one value |
///
/// A sequence field is padded, with zeros unless [`pad`](crate::Dataset::pad) says otherwise, to `[n, longest, ..shape]`. If every sequence has one
/// step, the ranks in the table work too.
///
/// ```
/// use ndbatch::Dataset;
/// use ndbatch::ndarray::{Array1, Array2, Array3, Ix3, array};
///
/// let dataset = Dataset::from_arrays(Array3::<u8>::ones((3, 2, 2)), array![4_u8, 5, 6])?;
/// let mut batch = dataset.get(&[2, 0])?;
/// assert_eq!(batch.view::<u8, Ix3>("data")?.shape(), [2, 2, 2]);
///
/// let (flat, labels): (Array2<f32>, Array1<usize>) = batch.take_pair()?;
/// assert_eq!((flat.dim(), labels), ((2, 4), array![6, 4]));
/// # Ok::<(), ndbatch::Error>(())
/// ```
#[derive(Clone)]
pub struct Batch {
    pub(super) context: Arc<Context>,
    pub(super) picks: Picks,
    pub(super) slots: Vec<Slot>,
    /// Set once a field is inserted. Until then the fields are the dataset's.
    pub(super) fields: Option<Box<[Field]>>,
    /// This and the fields are boxed, since a batch past 128 bytes costs a call each time it is moved.
    skipped: Box<[(usize, Error)]>,
    step: u64,
    epoch: u64,
    after: Position,
}

/// Less per-sample work than this does not repay starting threads for one `get`.
const WORTH_THREADS: Duration = Duration::from_millis(2);

impl Batch {
    /// A batch whose fields are still stored rows.
    #[inline]
    pub(super) fn new(context: &Arc<Context>, picks: Picks, step: &TrainStep) -> Self {
        let slots = context.plan().fields().iter().map(|_| Slot::default()).collect();
        let &TrainStep { number, epoch, after, .. } = step;
        Self {
            context: Arc::clone(context),
            picks,
            slots,
            fields: None,
            skipped: Box::default(),
            step: number,
            epoch,
            after,
        }
    }

    pub(crate) fn get(plan: &Arc<Plan>, indices: &[usize]) -> Result<Self> {
        plan.check_indices(indices)?;
        let attempt = |faults: Faults| -> Result<Self> {
            let waits = Arc::new(Waits::start());
            let picks = waits.count(WaitedFor::Reading, || pick(plan, indices, faults))?;
            let plans = Arc::from([Arc::clone(plan)]);
            let context =
                Context::new(&plans, picks.cached(), Order::default(), None, Arc::clone(&waits));
            let mut batch = Self::new(&Arc::new(context), picks, &TrainStep::default());
            let work =
                plan.time_per_sample().saturating_mul(indices.len().try_into().unwrap_or(u32::MAX));
            let scheduler = (indices.len() > 1 && work >= WORTH_THREADS)
                .then(|| Scheduler::new(None, None, Workload::Computing));
            let pieces = scheduler.as_ref().map(|it| batch.spread(it)).unwrap_or_default();
            waits.count(WaitedFor::Work, || batch.assemble_from(pieces, OnBadSample::Fail))?;
            Ok(batch)
        };
        let mut wait = Wait::start();
        let mut outcome = attempt(Faults::Keep);
        // What failed when the data was read into memory may be readable by now.
        if outcome.is_err() && plan.is_resident() {
            outcome = attempt(Faults::Retry);
        }
        while outcome.as_ref().is_err_and(|error| wait.goes_on(error)) {
            outcome = attempt(Faults::Retry);
        }
        outcome
    }

    /// Allocates here what a worker is going to gather into.
    pub(super) fn make_room(&mut self) {
        for (field, slot) in self.slots.iter_mut().enumerate() {
            let Some(dtype) = self.context.assembler.expected_type(field) else { continue };
            let mut room = Values::new(dtype);
            let column = self.context.plan().column(field);
            if !column.has_offsets {
                // If there is no room, gathering will say so.
                drop(room.reserve(self.picks.len().saturating_mul(column.width)));
            }
            *slot = Slot::Stored { own: Default::default(), expected: Some(room) };
        }
    }

    /// Makes the fields that cannot wait for the caller.
    #[inline]
    pub(super) fn assemble(&mut self, on_bad_sample: OnBadSample) -> Result<()> {
        let draws = self.draws();
        let started = self.context.assembler.has_stages.then(Instant::now);
        let filled = self.context.assembler.fill(&mut self.slots, &self.picks, draws);
        if let Some(started) = started {
            self.context.note_work(started.elapsed());
        }
        match filled {
            Err(_) if on_bad_sample == OnBadSample::Skip => self.salvage(),
            outcome => outcome,
        }
    }

    /// Lets go of the batch's own copy of its rows, once it has been assembled.
    pub(super) fn drop_rows(&mut self) {
        if self.picks.cached().is_none() {
            self.picks = self.picks.only(0..self.len());
        }
    }

    /// Leaves out the samples that cannot be made.
    #[cold]
    fn salvage(&mut self) -> Result<()> {
        let draws = self.draws();
        let bad = self.context.assembler.salvage(&mut self.slots, &self.picks, draws)?;
        if let Some((_, error)) = bad.iter().find(|(_, error)| !error.is_bad_sample()) {
            return Err(error.clone());
        }
        let is_good = |at: &usize| bad.binary_search_by_key(at, |(bad, _)| *bad).is_err();
        let good = self.picks.only((0..self.len()).filter(is_good));
        self.skipped = bad.into_iter().map(|(at, error)| (self.indices()[at], error)).collect();
        self.picks = good;
        Ok(())
    }

    #[inline]
    pub(super) fn draws(&self) -> Key {
        Key::for_work(self.context.order.seed.unwrap_or(0), self.epoch)
    }

    /// The number of samples.
    pub fn len(&self) -> usize {
        self.picks.len()
    }

    /// Whether there are no samples, as a rank may find in the last step of an epoch.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The dataset's fields, and those that have been [inserted](Self::insert). Taking one does not
    /// remove it from here.
    pub fn fields(&self) -> &[Field] {
        self.fields.as_deref().unwrap_or(self.context.plan().fields())
    }

    /// Each sample's index, such that `dataset.get(batch.indices())` is this batch before transforms
    /// and random operations. In a [`Mixture`](crate::Mixture) it is within the sample's part.
    pub fn indices(&self) -> &[usize] {
        self.picks.indices()
    }

    /// Which part of a [`Mixture`](crate::Mixture) each sample is from. Otherwise it is empty.
    pub fn parts(&self) -> &[usize] {
        self.picks.parts()
    }

    /// The index and the error of each sample that
    /// [`skip_bad_samples`](crate::Batches::skip_bad_samples) has left out of this batch. In a
    /// mixture the index is within a part, whose file the error names.
    pub fn skipped(&self) -> &[(usize, Error)] {
        &self.skipped
    }

    /// The number of batches before this one in its run, also across a resume. Where a resumed run
    /// has more or fewer samples in a step, the earlier ones are counted in steps of its size.
    pub fn step(&self) -> u64 {
        self.step
    }

    /// The epoch that the batch belongs to; 0 for one from `get`.
    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    /// Whether this is the last batch of its epoch, and so the time to validate.
    pub fn ends_epoch(&self) -> bool {
        self.after.epoch > self.epoch
    }

    /// The position after this batch.
    pub fn checkpoint(&self) -> Checkpoint {
        self.context.checkpoint(self.after)
    }

    /// A generator for each sample, which depends on the seed, the epoch and the sample's index
    /// and on nothing else. Without a shuffle the seed is 0. In weighted draws and mixtures, where
    /// a sample can come twice, its position in the epoch stands for its index.
    ///
    /// Every call starts the same generators afresh, so draw all that you need from one call.
    pub fn rngs(&self) -> Vec<SampleRng> {
        self.rngs_of(Key::new(Purpose::Augmentation))
    }

    /// As [`rngs`](Self::rngs), and independent of those and of any other `salt`'s, so that two
    /// transforms do not draw the same numbers.
    pub fn rngs_for(&self, salt: u64) -> Vec<SampleRng> {
        self.rngs_of(Key::new(Purpose::Salted).with(salt))
    }

    /// One generator for the whole batch, for draws that its samples share, as mixup's are. It
    /// depends on the seed, the epoch and which samples the batch has. Every call starts it afresh.
    pub fn rng(&self) -> SampleRng {
        let key = self.in_this_epoch(Key::new(Purpose::WholeBatch));
        self.sample_names().iter().fold(key, |key, &name| key.with(name as u64)).rng()
    }

    /// How long this batch's iterator has kept you waiting so far, and what for, as a sentence.
    /// The time that `take` needs to convert an array is not counted.
    pub fn report(&self) -> String {
        self.context.waits.to_string()
    }

    fn rngs_of(&self, key: Key) -> Vec<SampleRng> {
        let key = self.in_this_epoch(key);
        self.sample_names().iter().map(|&name| key.with(name as u64).rng()).collect()
    }

    fn in_this_epoch(&self, key: Key) -> Key {
        key.with(self.context.order.seed.unwrap_or(0)).with(self.epoch)
    }

    /// A number for each sample that no other has in its epoch.
    fn sample_names(&self) -> &[usize] {
        Some(self.picks.positions()).filter(|it| !it.is_empty()).unwrap_or(self.indices())
    }

    /// The file that errors about a field name.
    pub(super) fn path(&self, at: usize) -> Option<&Path> {
        self.context.origin(at).filter(|_| !self.slots[at].is_inserted())
    }

    /// The fields that have not been taken.
    pub(super) fn remaining(&self) -> impl Iterator<Item = (usize, &Field)> {
        self.fields().iter().enumerate().filter(|(at, _)| !self.slots[*at].is_taken())
    }

    pub(super) fn position(&self, name: &str) -> Result<usize> {
        let unknown =
            || unknown_field(name, self.remaining().map(|(_, it)| it.name())).at(self.path(0));
        self.fields().iter().position(|field| field.name == name).ok_or_else(unknown)
    }

    pub(super) fn present(&self, name: &str) -> Result<usize> {
        let at = self.position(name)?;
        ensure!(
            !self.slots[at].is_taken(),
            Field,
            "field {name:?} has been taken out of this batch already"
        );
        Ok(at)
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fields = Vec::from_iter(self.remaining().map(|(_, field)| field.to_string()));
        f.debug_struct("Batch")
            .field("len", &self.len())
            .field("epoch", &self.epoch)
            .field("fields", &fields)
            .finish()
    }
}
