//! Which of an input's samples a subset takes.

use std::ops::{Deref, Range};
use std::sync::Arc;

use crate::sync::OnceLock;

pub(super) enum Selection {
    Run(Range<usize>),
    Listed {
        list: IndexList,
        len: usize,
        /// Strictly, so that the input can be read in order and straight into the output.
        ascending: bool,
    },
}

impl From<Vec<usize>> for Selection {
    fn from(list: Vec<usize>) -> Self {
        let len = list.len();
        let ascending = list.is_sorted_by(|left, right| left < right);
        Self::Listed { list: IndexList::Given(Arc::new(list)), len, ascending }
    }
}

impl Selection {
    /// A list that is known to ascend.
    pub(super) fn ascending(list: Vec<usize>) -> Self {
        Self::Listed { len: list.len(), list: IndexList::Given(Arc::new(list)), ascending: true }
    }

    /// All of `0..end` but `these`, which ascend.
    pub(super) fn all_but(these: Vec<usize>, end: usize) -> Self {
        let len = end - these.len();
        let list = IndexList::AllBut { left_out: these, end, made: OnceLock::new() };
        Self::Listed { list, len, ascending: true }
    }

    pub(super) fn len(&self) -> usize {
        match self {
            Self::Run(run) => run.len(),
            Self::Listed { len, .. } => *len,
        }
    }
}

pub(super) enum IndexList {
    Given(Arc<Vec<usize>>),
    /// All but some samples. The list is made at first use, as few of many folds are in use at once.
    AllBut {
        left_out: Vec<usize>,
        end: usize,
        made: OnceLock<Arc<Vec<usize>>>,
    },
}

impl Deref for IndexList {
    type Target = Arc<Vec<usize>>;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::Given(list) => list,
            Self::AllBut { left_out, end, made } => made.get_or_init(|| {
                // Each sample that is left out moves all the later ones up by one.
                let mut list = vec![0; end - left_out.len() + 1];
                left_out.iter().enumerate().for_each(|(before, at)| list[at - before] += 1);
                list.pop();
                let mut skipped = 0;
                for (place, entry) in list.iter_mut().enumerate() {
                    skipped += *entry;
                    *entry = place + skipped;
                }
                Arc::new(list)
            }),
        }
    }
}
