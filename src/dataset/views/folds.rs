//! Cross-validation. Like an order, a seed's choice is kept for good.

use crate::dataset::Dataset;
use crate::dataset::holdout::shuffled;
use crate::error::{Result, ensure};
use crate::load;
use crate::random::Purpose;
use crate::view::Discontinuity;

impl Dataset {
    /// `k` pairs of `(train, validation)`, all in the present order. Each sample is in one
    /// validation set, and their sizes differ by one at most. `seed` and the length alone decide.
    ///
    /// A `k` below 2 or above the length is an error. The lists take 16 bytes a sample beside the budget, and 8 more for each `train` in use.
    pub fn folds(&self, k: usize, seed: u64) -> Result<Vec<(Self, Self)>> {
        self.check_folds(k)?;
        self.deal(&shuffled(self.len(), Purpose::Folds, seed)?, k)
    }

    /// As [`folds`](Self::folds), with each class in the field `name` spread over the folds to
    /// within one sample. This reads that field, in which each distinct value is a class.
    pub fn folds_stratified(&self, name: &str, k: usize, seed: u64) -> Result<Vec<(Self, Self)>> {
        self.check_folds(k)?;
        let classes = load::group_numbers(&self.plan, name)?;
        let mut order = shuffled(self.len(), Purpose::Folds, seed)?;
        load::sort_by_keys(&mut order, &Vec::from_iter(classes.into_iter().map(|it| it as u64)))?;
        self.deal(&order, k)
    }

    fn check_folds(&self, k: usize) -> Result<()> {
        let len = self.len();
        ensure!(
            (2..=len).contains(&k),
            Invalid,
            "found {k} folds, expected at least 2 and no more than the {len} samples"
        );
        Ok(())
    }

    /// Gives the samples to the folds in turn.
    fn deal(&self, order: &[usize], k: usize) -> Result<Vec<(Self, Self)>> {
        let mut fold_of = vec![0; order.len()];
        order.iter().zip((0..k).cycle()).for_each(|(&index, fold)| fold_of[index] = fold);
        let mut folds = Vec::from_iter((0..k).map(|_| Vec::with_capacity(order.len().div_ceil(k))));
        fold_of.into_iter().enumerate().for_each(|(index, fold)| folds[fold].push(index));
        let fold = |held: Vec<usize>| {
            let discontinuity = Discontinuity::Samples("folds");
            let rest = self.view(Ok(self.plan.dropping(held.clone(), &discontinuity)))?;
            Ok((rest, self.view(Ok(self.plan.keeping(held, &discontinuity)))?))
        };
        folds.into_iter().map(fold).collect()
    }
}
