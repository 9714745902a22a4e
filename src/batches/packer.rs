//! A thread that copies the stored rows of coming batches end to end.
//!
//! Rows in a shuffled order make a core wait for memory, and rows in a run do not. Stored rows are
//! also fewer bytes to pass between cores than the arrays that they become.
//!
//! It is only a cache: a batch whose rows are not there, yet or any more, gathers them itself. So
//! nobody waits for this thread, and when it cannot keep up both share the work.

use std::ops::Range;
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};
use std::thread::{self, JoinHandle};

use super::indices::Page;
use crate::element::{Column, pack, reserve};
use crate::error::Result;
use crate::source::Grid;
use crate::view::Plan;

/// How many pages before its use a page is sent for.
pub(super) const LEAD: usize = 3;

/// The most bytes of a sample that are packed. Listed rows never are, as they may overlap.
pub(super) fn packed_bytes(plan: &Plan) -> usize {
    let layout = plan.layout();
    layout.iter().filter(|column| !column.listed).map(Column::bytes).fold(0, usize::saturating_add)
}

pub(super) struct Packer {
    /// Used in turn: one by the page in use, and one by each that has been sent for.
    shelves: [Arc<RwLock<Shelf>>; LEAD + 1],
    issued: u64,
    thread: Option<(Sender<Arc<Page>>, JoinHandle<()>)>,
}

#[derive(Default)]
pub(super) struct Shelf {
    /// The ticket whose rows these are.
    number: Option<u64>,
    /// The rows of each field, or none of them.
    fields: Vec<Vec<u8>>,
}

pub(super) struct Ticket {
    number: u64,
    shelf: Arc<RwLock<Shelf>>,
}

impl Packer {
    /// `fields` has each field of the dataset, or `None` where it is not to be packed. Gives `None`
    /// if there is nothing to pack, or the thread cannot be had.
    pub(super) fn new(fields: Vec<Option<(Grid, Column)>>) -> Option<Self> {
        fields.iter().flatten().next()?;
        let (sender, pages) = channel::<Arc<Page>>();
        let serve = move || {
            while let Ok(oldest) = pages.recv() {
                // When behind, the newest is the one that can still be ready in time.
                let page = pages.try_iter().last().unwrap_or(oldest);
                let Some(Ticket { number, shelf }) = &page.ticket else { continue };
                let mut shelf = shelf.write().unwrap_or_else(PoisonError::into_inner);
                shelf.number = None;
                shelf.number = shelf.fill(&fields, &page.indices).ok().map(|()| *number);
            }
        };
        let thread = thread::Builder::new().name("ndbatch-pack".into()).spawn(serve).ok()?;
        Some(Self { shelves: Default::default(), issued: 0, thread: Some((sender, thread)) })
    }

    /// Makes the page of `indices`, and sends for its rows.
    pub(super) fn send_for(&mut self, indices: Vec<usize>) -> Arc<Page> {
        self.issued += 1;
        self.shelves.rotate_left(1);
        let ticket = Ticket { number: self.issued, shelf: Arc::clone(&self.shelves[0]) };
        let page = Arc::new(Page { indices, ticket: Some(ticket) });
        if let Some((sender, _)) = &self.thread {
            drop(sender.send(Arc::clone(&page)));
        }
        page
    }
}

impl Drop for Packer {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.thread.take() {
            drop(sender);
            drop(thread.join());
        }
        // A batch that is kept holds on to its shelf.
        for shelf in &self.shelves {
            *shelf.write().unwrap_or_else(PoisonError::into_inner) = Shelf::default();
        }
    }
}

impl Ticket {
    /// The page's rows, if they are there.
    pub(super) fn redeem(&self) -> Option<RwLockReadGuard<'_, Shelf>> {
        self.shelf.try_read().ok().filter(|shelf| shelf.number == Some(self.number))
    }
}

impl Shelf {
    fn fill(&mut self, fields: &[Option<(Grid, Column)>], indices: &[usize]) -> Result<()> {
        /// Few enough rows for their list to stay in the nearest cache.
        const AT_ONCE: usize = 256;

        self.fields.resize_with(fields.len(), Vec::new);
        for (field, out) in fields.iter().zip(&mut self.fields) {
            let Some((grid, column)) = field else { continue };
            out.clear();
            reserve(out, indices.len() * column.bytes())?;
            for start in (0..indices.len()).step_by(AT_ONCE) {
                let rest = &indices[start..];
                grid.with_rows(column, rest, rest.len().min(AT_ONCE), |rows| pack(rows, out))?;
            }
        }
        Ok(())
    }

    /// Some of a field's rows, if it is packed.
    pub(super) fn rows(&self, field: usize, column: &Column, rows: Range<usize>) -> Option<&[u8]> {
        let packed = Some(&self.fields[field]).filter(|packed| !packed.is_empty())?;
        Some(&packed[rows.start * column.bytes()..rows.end * column.bytes()])
    }
}
