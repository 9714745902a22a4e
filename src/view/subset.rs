//! Chosen samples: a run of them, or a list in any order and with repeats.

use std::ops::{Bound, Range, RangeBounds};

use super::lineage::Discontinuity;
use super::plan::Plan;
use super::selection::Selection;
use crate::error::{At, Result, error};

impl Plan {
    pub(crate) fn subset(&self, picks: Vec<usize>) -> Result<Self> {
        self.check_indices(&picks)?;
        Ok(self.picked(picks.into()))
    }

    pub(crate) fn slice(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        let len = self.len();
        let run = bounded(range, len);
        if run.start > run.end || run.end > len {
            return Err(error!(Invalid, "{run:?} is out of range; the samples are 0..{len}"))
                .at(self.origin(0));
        }
        Ok(self.picked(Selection::Run(run)))
    }

    /// The samples at `indices`, which ascend and are in range, and which a method chose.
    pub(crate) fn keeping(&self, indices: Vec<usize>, discontinuity: &Discontinuity) -> Self {
        let skips_some = indices.last().is_some_and(|last| last - indices[0] >= indices.len());
        self.picked(Selection::ascending(indices))
            .with_discontinuity(skips_some.then_some(discontinuity))
    }

    /// As [`keeping`](Self::keeping), for all the samples but those at `indices`.
    pub(crate) fn dropping(&self, indices: Vec<usize>, discontinuity: &Discontinuity) -> Self {
        let leading = indices.iter().zip(0..).take_while(|&(&index, at)| index == at).count();
        let rest = &indices[leading..];
        let skips_some = rest.first().is_some_and(|first| first + rest.len() != self.len());
        self.picked(Selection::all_but(indices, self.len()))
            .with_discontinuity(skips_some.then_some(discontinuity))
    }

    pub(crate) fn check_indices(&self, indices: &[usize]) -> Result<()> {
        let len = self.len();
        match indices.iter().find(|&&index| index >= len) {
            Some(index) => {
                Err(error!(Invalid, "index {index} is out of range; the samples are 0..{len}"))
                    .at(self.origin(0))
            }
            None => Ok(()),
        }
    }
}

/// `range`, with an open end at `len`.
pub(super) fn bounded(range: impl RangeBounds<usize>, len: usize) -> Range<usize> {
    let start = match range.start_bound() {
        Bound::Included(&start) => start,
        Bound::Excluded(&before) => before.saturating_add(1),
        Bound::Unbounded => 0,
    };
    match range.end_bound() {
        Bound::Included(&last) => start..last.saturating_add(1),
        Bound::Excluded(&end) => start..end,
        Bound::Unbounded => start..len,
    }
}
