//! The one place where the rows that were loaded for a batch become its fields.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use super::data::Plans;
use super::slot::Slot;
use crate::element::{Samples, Values, gather};
use crate::error::{Error, ErrorKind, Result};
use crate::field::DType;
use crate::load::Picks;
use crate::random::Key;
use crate::source::RowIndex;
use crate::view::{Assembly, Plan, SampleIds};

/// A sample's place in its batch, and why it cannot be made.
pub(super) type BadSample = (usize, Error);

pub(super) struct Assembler {
    /// All the plans have the same fields.
    pub(super) plans: Plans,
    routes: Vec<Route>,
    pub(super) has_stages: bool,
}

/// How a field gets from its stored rows into a batch. It is chosen once for a run.
enum Route {
    /// The rows stay in memory, so they are gathered when the caller says in which type.
    /// This holds the type last asked for, as a place in [`DType::ALL`], for workers to bet on.
    OnDemand(AtomicU8),
    /// The rows are gathered as they are.
    Gather,
    /// The rows go through the field's recipe.
    Recipe,
    /// The parts of a mixture have different recipes, so each sample goes through its own.
    EachSample,
}

impl Assembler {
    /// `cached` has each column's rows, if they stay in memory.
    pub(super) fn new(plans: &Plans, cached: Option<&[RowIndex]>) -> Self {
        let first = &plans[0];
        let route = |field: usize| {
            let is_stored_alike = |plan: &Arc<Plan>| {
                plan.is_bare(field)
                    && plan.column(field) == first.column(field)
                    && plan.place_of(field) == first.place_of(field)
            };
            if !plans.iter().all(is_stored_alike) {
                return if plans.len() == 1 { Route::Recipe } else { Route::EachSample };
            }
            // A fault must fail the batch, so it cannot be left for `take` to find.
            if cached.is_some_and(|rows| rows[first.place_of(field)].has_no_faults()) {
                Route::OnDemand(u8::MAX.into())
            } else {
                Route::Gather
            }
        };
        Self {
            plans: Arc::clone(plans),
            routes: (0..first.fields().len()).map(route).collect(),
            has_stages: plans.iter().any(|plan| plan.has_stages()),
        }
    }

    /// The type that a field is gathered in, going by what has been asked for so far.
    pub(super) fn expected_type(&self, field: usize) -> Option<DType> {
        match &self.routes[field] {
            Route::OnDemand(asked) => DType::ALL.get(usize::from(asked.load(Relaxed))).copied(),
            _ => self.plans[0].gathered_dtype(field),
        }
    }

    /// Makes the fields that cannot wait for the caller.
    #[inline]
    pub(super) fn fill(&self, slots: &mut [Slot], picks: &Picks, draws: Key) -> Result<()> {
        let plan = &*self.plans[0];
        let mut assembly = Assembly::new(plan, picks, ids(picks, draws));
        for (field, slot) in slots.iter_mut().enumerate() {
            let room = slot.take_room();
            let own_room = || Values::new(plan.fields()[field].dtype);
            *slot = match self.routes[field] {
                Route::OnDemand(_) => {
                    let Some(room) = room else { continue };
                    // A value that does not fit is an error only if its type is asked for again.
                    match self.gather(picks, field, room).ok() {
                        Some(own) if own.dtype() == plan.fields()[field].dtype => own.into(),
                        expected => Slot::Stored { own: Default::default(), expected },
                    }
                }
                Route::Gather => self.gather(picks, field, room.unwrap_or_else(own_room))?.into(),
                Route::Recipe => assembly.field(field, room)?.into(),
                Route::EachSample => continue,
            };
        }
        if self.plans.len() > 1 {
            let differ = |&field: &usize| matches!(self.routes[field], Route::EachSample);
            let fields = Vec::from_iter((0..slots.len()).filter(differ));
            let made = self.sample_by_sample(&fields, picks, draws, |_, error| Err(error))?;
            fields.iter().zip(made).for_each(|(&field, samples)| slots[field] = samples.into());
        }
        Ok(())
    }

    /// Makes every field now, in its own type.
    pub(super) fn all_fields(&self, picks: &Picks, draws: Key) -> Result<Vec<Samples>> {
        let fields = 0..self.routes.len();
        match &self.plans[..] {
            [plan] => Assembly::new(plan, picks, ids(picks, draws)).fields(fields),
            _ => {
                self.sample_by_sample(&Vec::from_iter(fields), picks, draws, |_, error| Err(error))
            }
        }
    }

    /// Makes every field of the samples that can be made, and tells why the others cannot.
    pub(super) fn salvage(
        &self,
        slots: &mut [Slot],
        picks: &Picks,
        draws: Key,
    ) -> Result<Vec<BadSample>> {
        let mut bad = Vec::new();
        let fields = Vec::from_iter(0..slots.len());
        let made = self.sample_by_sample(&fields, picks, draws, |place, error| {
            // A lack of memory is no fault of the sample.
            if error.kind() == ErrorKind::TooLarge {
                return Err(error);
            }
            bad.push((place, error));
            Ok(())
        })?;
        slots.iter_mut().zip(made).for_each(|(slot, samples)| *slot = samples.into());
        Ok(bad)
    }

    /// Gathers a field that has waited for the caller, and notes the type for later batches.
    #[inline]
    pub(super) fn gather_on_demand(
        &self,
        picks: &Picks,
        field: usize,
        dtype: DType,
    ) -> Result<Values> {
        // Storing every time would bounce the cache line between the threads.
        if let Route::OnDemand(asked) = &self.routes[field]
            && asked.load(Relaxed) != dtype as u8
        {
            asked.store(dtype as u8, Relaxed);
        }
        self.gather(picks, field, Values::new(dtype))
    }

    /// Fills `out` with a [bare](Plan::is_bare) field, which needs nothing but the kernel.
    #[inline]
    fn gather(&self, picks: &Picks, field: usize, mut out: Values) -> Result<Values> {
        let plan = &self.plans[0];
        let column = plan.column(field);
        picks.with_rows(plan.place_of(field), column, |rows| {
            gather(column.encoding, rows, None, &mut out).map_err(|failure| {
                let sample = |position, len| picks.indices()[position / (len / picks.len())];
                failure.explain(plan.fields()[field].name(), sample).at(plan.origin(field))
            })
        })?;
        Ok(out)
    }

    /// Makes `fields` one sample at a time. A sample that fails is left out, if `on_error` allows.
    #[inline(never)]
    fn sample_by_sample(
        &self,
        fields: &[usize],
        picks: &Picks,
        draws: Key,
        mut on_error: impl FnMut(usize, Error) -> Result<()>,
    ) -> Result<Vec<Samples>> {
        if fields.is_empty() {
            return Ok(Vec::new());
        }
        let make = |picks: &Picks| {
            let plan = &self.plans[picks.parts().first().copied().unwrap_or(0)];
            Assembly::new(plan, picks, ids(picks, draws)).fields(fields.iter().copied())
        };
        let mut all = make(&picks.slice(0..0))?;
        for place in 0..picks.len() {
            match make(&picks.slice(place..place + 1)) {
                Ok(sample) => {
                    all.iter_mut().zip(sample).try_for_each(|(all, it)| all.append(&it))?
                }
                Err(error) => on_error(place, error)?,
            }
        }
        Ok(all)
    }
}

#[inline]
fn ids(picks: &Picks, draws: Key) -> SampleIds<'_> {
    SampleIds { indices: picks.indices(), positions: picks.positions(), draws }
}
