//! Chooses the strategy for an order, and turns its pages as the steps go by.

use std::sync::Arc;

use super::direct::Direct;
use super::mixed::Mixed;
use super::page::{Page, Picks, Strategy};
use super::resident::Resident;
use super::scheduler::Scheduler;
use super::window::Windowed;
use crate::error::Result;
use crate::format::Access;
use crate::order::{Kind, Order, Schedule, Step};
use crate::source::Grid;
use crate::view::Plan;

pub(crate) struct Loader {
    steps: Schedule,
    page: Option<Arc<Page>>,
    kept: Option<Arc<[Grid]>>,
    /// An error here is that of every step.
    strategy: Result<Box<dyn Strategy>>,
    /// After the strategy, whose tasks are cancelled before the threads are waited for.
    scheduler: Scheduler,
}

impl Loader {
    /// There is a plan for each part of a mixture, or else one. With `work`, the scheduler is
    /// also going to make batches.
    pub(crate) fn new(
        plans: &Arc<[Arc<Plan>]>,
        order: &Order,
        steps: Schedule,
        threads: Option<usize>,
        work: bool,
    ) -> Self {
        let streamed = plans.iter().filter(|plan| !plan.is_resident());
        let reads = streamed.map(|plan| plan.access()).reduce(Access::and);
        let (plan, scheduler) = (&plans[0], Scheduler::new(threads, reads.as_ref(), work));
        let mut kept = None;
        let mut choose = || -> Result<Box<dyn Strategy>> {
            Ok(match &order.kind {
                Kind::Window(window) => {
                    Box::new(Windowed::new(plan, window, order.seed, steps.world, &scheduler))
                }
                Kind::Mixed(mix, windows) => {
                    Box::new(Mixed::new(plans, (mix, windows), order.seed, threads))
                }
                _ => match plan.keep(threads, true)? {
                    Some(grids) => {
                        Box::new(Resident::new(plan, order, kept.insert(grids).clone())?)
                    }
                    None => Box::new(Direct::new(plan, order)?),
                },
            })
        };
        let strategy = choose();
        Self { steps, page: None, kept, strategy, scheduler }
    }

    /// The steps that are left.
    pub(crate) fn left(&self) -> usize {
        self.steps.left
    }

    pub(crate) fn scheduler(&self) -> &Scheduler {
        &self.scheduler
    }

    /// Each field's rows, if they stay in memory.
    pub(crate) fn kept(&self) -> Option<&[Grid]> {
        self.kept.as_deref()
    }

    /// Offers a thread to lay the kept rows of these fields end to end ahead of their use.
    pub(crate) fn prefetch(&mut self, fields: Vec<bool>) {
        if let Ok(strategy) = &mut self.strategy {
            strategy.prefetch(fields);
        }
    }

    /// Passes over `count` steps, and reads nothing for them.
    pub(crate) fn skip(&mut self, count: usize) {
        self.steps.skip_steps(count);
        if let Some(page) = self.page.take_if(|page| !page.steps().contains(&self.steps.number)) {
            page.swap_rows(None);
        }
    }

    /// Hands `make` the next step's samples. Rows that are not kept last only for that call.
    #[inline]
    pub(crate) fn next<T>(
        &mut self,
        make: impl FnOnce(&Step, Picks) -> Result<T>,
    ) -> Option<Result<T>> {
        if self.page.is_none() && self.steps.left > 0 {
            match self.turn() {
                Ok(page) => self.page = Some(page),
                Err(error) => return self.steps.next().map(|_| Err(error)),
            }
        }
        let (step, page) = (self.steps.next()?, self.page.as_ref()?);
        let made = make(&step, Picks::of_step(page, step.number));
        if page.steps().end == self.steps.number
            && let Some(rows) = self.page.take().and_then(|page| page.swap_rows(None))
            && let Ok(strategy) = &mut self.strategy
            && self.scheduler.check_process().is_ok()
        {
            strategy.finish(rows, &step, &self.steps, &self.scheduler);
        }
        Some(made)
    }

    fn turn(&mut self) -> Result<Arc<Page>> {
        self.scheduler.check_process()?;
        self.strategy.as_mut().map_err(|error| error.clone())?.turn(&self.steps, &self.scheduler)
    }
}

impl Drop for Loader {
    /// A batch that is kept holds on to its page.
    fn drop(&mut self) {
        self.page.take().map(|page| page.swap_rows(None));
    }
}
