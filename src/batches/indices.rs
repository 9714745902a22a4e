//! The indices of a batch, as its part of a page that some consecutive batches share.

use std::ops::{Deref, Range};
use std::sync::Arc;

use super::packer::Ticket;

/// The most samples in a page, unless one batch has more.
pub(super) const PAGE_LEN: usize = 8192;

pub(super) struct Page {
    pub(super) indices: Vec<usize>,
    /// Where to look for its rows, if they have been sent for.
    pub(super) ticket: Option<Ticket>,
}

#[derive(Clone)]
pub(super) struct Indices {
    page: Arc<Page>,
    part: Range<usize>,
}

impl Indices {
    pub(super) fn new(page: &Arc<Page>, part: Range<usize>) -> Self {
        Self { page: Arc::clone(page), part }
    }

    /// These, and then those of the next batches, whose rows are worth prefetching.
    pub(super) fn with_upcoming(&self) -> &[usize] {
        &self.page.indices[self.part.start..]
    }

    /// Where to look for their rows, and which of those they are.
    pub(super) fn ticket(&self) -> Option<(&Ticket, Range<usize>)> {
        Some((self.page.ticket.as_ref()?, self.part.clone()))
    }
}

impl From<Vec<usize>> for Indices {
    fn from(indices: Vec<usize>) -> Self {
        Self { part: 0..indices.len(), page: Arc::new(Page { indices, ticket: None }) }
    }
}

impl Deref for Indices {
    type Target = [usize];

    fn deref(&self) -> &[usize] {
        &self.page.indices[self.part.clone()]
    }
}
