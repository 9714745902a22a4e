//! Exactly once, the same every time, and fair.

use std::collections::HashMap;

use ndbatch::ErrorKind;
use ndbatch::ndarray::{Array1, Array2};
use ndbatch::rand::Rng;
use proptest::prelude::*;

use crate::common::{fails, numbered, order, seeded};

#[test]
fn an_epoch_yields_each_sample_once_with_its_own_values() {
    for len in (0..13).flat_map(|power| [(1 << power) - 1, 1 << power, (1 << power) + 1]) {
        let mut seen = Vec::new();
        for batch in numbered(len, 3).batches(8) {
            let mut batch = batch.unwrap();
            let (data, labels): (Array2<usize>, Array1<usize>) = batch.take_pair().unwrap();
            assert_eq!(data.column(0).to_vec(), batch.indices());
            assert_eq!(labels, data.column(0).mapv(|index| index % 10));
            seen.extend_from_slice(batch.indices());
        }
        seen.sort_unstable();
        assert_eq!(seen, Vec::from_iter(0..len));
    }
}

/// These came from a separate program that follows `docs/contributing/order.md`. They may never change.
#[test]
fn seeds_keep_their_orders() {
    let dataset = numbered(12, 1);
    assert_eq!(order(dataset.batches(5).shuffle(0, 0)), [11, 1, 10, 4, 6, 7, 0, 2, 9, 3, 5, 8]);
    assert_eq!(order(dataset.batches(5).shuffle(7, 3)), [8, 9, 10, 1, 6, 11, 0, 4, 5, 7, 3, 2]);
    let large = order(numbered(100_003, 1).batches(999).shuffle(u64::MAX, 1 << 40));
    assert_eq!([large[0], large[50_000], large[100_002]], [77055, 36771, 87842]);

    let batch = dataset.batches(1).shuffle(7, 3).next().unwrap().unwrap();
    assert_eq!(batch.rngs()[0].next_u64(), 0x99fcd0529240267);
    let held: Array2<u32> = dataset.holdout(0.25, 7).unwrap().1.array("data").unwrap();
    assert_eq!(held.column(0).to_vec(), [3, 7, 10]);
}

#[test]
fn seeds_and_epochs_do_not_stand_in_for_each_other() {
    let dataset = numbered(50, 1);
    let mut orders = Vec::from_iter(
        (0..400).map(|both| order(dataset.batches(50).shuffle(both / 20, both % 20))),
    );
    orders.extend([
        order(dataset.batches(50)),
        order(dataset.batches(50)),
        order(dataset.batches(50).sequential()),
    ]);
    assert_eq!(orders[402], Vec::from_iter(0..50));
    orders.sort();
    orders.dedup();
    assert_eq!(orders.len(), 403);
}

#[test]
fn every_order_of_five_is_as_likely_as_any_other() {
    let mut counts = HashMap::<_, f64>::new();
    for batch in numbered(5, 1).batches(5).shuffle(1, 0).epochs(24_000) {
        *counts.entry(batch.unwrap().indices().to_vec()).or_default() += 1.0;
    }
    let chi_squared: f64 = counts.values().map(|count| (count - 200.0).powi(2) / 200.0).sum();
    assert_eq!(counts.len(), 120);
    // With 119 degrees of freedom, 99.8% of fair shuffles lie in between.
    assert!((77.0..173.0).contains(&chi_squared), "{chi_squared}");
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn threads_and_batch_size_never_change_the_order(len in 0..200_usize, size in 1..70_usize, threads in 0..4_usize, seed: u64) {
        let dataset = numbered(len, 1);
        let one_by_one = (5..8).flat_map(|epoch| order(dataset.batches(1).threads(0).shuffle(seed, epoch)));
        prop_assert_eq!(order(dataset.batches(size).epochs(3).threads(threads).shuffle(seed, 5)), Vec::from_iter(one_by_one));
    }

    #[test]
    fn len_is_exact_and_no_batch_spans_two_epochs(len in 0..60_usize, size in 1..20_usize, epochs in 0..4_u64, drop_last: bool) {
        let batches = numbered(len, 1).batches(size).shuffle(1, 2).epochs(epochs);
        let mut batches = if drop_last { batches.drop_last() } else { batches };
        let steps = if drop_last { len / size } else { len.div_ceil(size) };
        for (epoch, step) in (2..2 + epochs).flat_map(|epoch| (0..steps).map(move |step| (epoch, step))) {
            prop_assert_eq!(batches.len(), (2 + epochs - epoch) as usize * steps - step);
            let batch = batches.next().unwrap().unwrap();
            prop_assert_eq!((batch.epoch(), batch.len(), batch.ends_epoch()), (epoch, size.min(len - step * size), step + 1 == steps));
        }
        prop_assert_eq!(batches.len(), 0);
        prop_assert!(batches.next().is_none());
    }
}

#[test]
fn impossible_settings_give_one_error() {
    let dataset = numbered(10, 1);
    let mut started = dataset.batches(2);
    started.next();
    for (mut batches, word) in [
        (dataset.batches(0), "batch size of 0"),
        (dataset.batches(1).epochs(u64::MAX), "counted"),
        (dataset.batches(10).shuffle(0, u64::MAX), "counted"),
        (started.drop_last(), "after the first batch"),
    ] {
        assert_eq!(batches.len(), 1);
        assert_eq!(fails(batches.next().unwrap(), &[word]).kind(), ErrorKind::Invalid);
        assert!(batches.next().is_none());
    }
    assert_eq!(order(dataset.batches(usize::MAX).sequential()), Vec::from_iter(0..10));
    assert_eq!(numbered(0, 1).batches(1).epochs(u64::MAX).count(), 0);
}

#[test]
fn salts_give_independent_generators_that_follow_the_sample() {
    use ndbatch::rand::RngExt;

    let draws = |size, salt: Option<u64>| {
        let batches = numbered(12, 1).batches(size).shuffle(7, 0).map(Result::unwrap);
        let rngs = batches.flat_map(|it| salt.map_or(it.rngs(), |salt| it.rngs_for(salt)));
        Vec::from_iter(rngs.map(|mut rng| rng.random::<u64>()))
    };
    assert_eq!(draws(5, Some(1)), draws(12, Some(1)));
    let all = [None, Some(0), Some(1)].map(|salt| draws(5, salt)).concat();
    assert_eq!(std::collections::BTreeSet::from_iter(all).len(), 36);
}
