//! Counts the categories of a column.

use std::cmp::Reverse;

use super::cells::GAP;

/// The most categories that are one-hot.
const MOST_KEPT: usize = 100;

/// The most that are counted at once for that.
const MOST_COUNTED: usize = 4096;

/// A longer text is prose, and no category.
const LONGEST: usize = 256;

#[derive(Default)]
pub(super) struct Counts {
    counts: foldhash::HashMap<String, u64>,
    /// Whether rare categories have been dropped.
    is_partial: bool,
}

impl Counts {
    pub(super) fn add(&mut self, category: &str) {
        match self.counts.get_mut(category) {
            Some(count) => *count += 1,
            None => _ = self.counts.insert(category.to_owned(), 1),
        }
    }

    pub(super) fn merge(&mut self, other: Self) {
        other
            .counts
            .into_iter()
            .for_each(|(category, count)| *self.counts.entry(category).or_default() += count);
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&str, u64)> {
        self.counts.iter().map(|(category, &count)| (category.as_str(), count))
    }

    /// Bounds the memory as Misra and Gries do. It keeps every category that has more than one in
    /// 2,048 samples, and lowers all counts alike.
    pub(super) fn drop_rare(&mut self) {
        self.counts.retain(|category, _| category.len() <= LONGEST);
        if self.counts.len() > MOST_COUNTED {
            let mut counts = Vec::from_iter(self.counts.values().map(|&count| Reverse(count)));
            let Reverse(cut) = *counts.select_nth_unstable(MOST_COUNTED / 2).1;
            self.counts.retain(|_, count| {
                *count = count.saturating_sub(cut);
                *count > 0
            });
            self.is_partial = true;
        }
    }

    /// Where there are too many to keep all, one that came only once is not kept.
    pub(super) fn frequent(self) -> Vec<String> {
        let mut all = Vec::from_iter(self.counts);
        if self.is_partial || all.len() > MOST_KEPT {
            all.retain(|&(_, count)| count > 1);
            all.sort_unstable_by(|one, other| {
                other.1.cmp(&one.1).then_with(|| one.0.cmp(&other.0))
            });
            all.truncate(MOST_KEPT);
        }
        in_order(all.into_iter().map(|(category, _)| category))
    }

    pub(super) fn all_but_gaps(self) -> Vec<String> {
        in_order(self.counts.into_keys().filter(|category| category != GAP))
    }
}

/// Numbers by their values, then words by their bytes, and then the missing value.
fn in_order(categories: impl Iterator<Item = String>) -> Vec<String> {
    let number = |category: &str| {
        category.parse().ok().filter(|it: &f64| it.is_finite()).unwrap_or(f64::INFINITY)
    };
    let mut all =
        Vec::from_iter(categories.map(|category| (category == GAP, number(&category), category)));
    all.sort_unstable_by(|one, other| one.partial_cmp(other).expect("no NaN"));
    all.into_iter().map(|(.., category)| category).collect()
}
