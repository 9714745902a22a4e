//! The two halves of a holdout are the whole, in order, and of the sizes asked for.

use ndbatch::Dataset;
use ndbatch::ndarray::Array1;
use proptest::prelude::*;

use crate::common::{numbered, seeded};

fn samples(dataset: &Dataset) -> Vec<usize> {
    dataset.array("data").map(|it: Array1<usize>| it.to_vec()).unwrap()
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn halves_are_apart_and_classes_give_their_share(
        labels in prop::collection::vec(-2..4_i8, 0..120),
        fraction in prop_oneof![Just(0.0), Just(1.0), 0.0..1.0],
        seed: u64,
    ) {
        let len = labels.len();
        let dataset = Dataset::from_arrays(Array1::from_iter(0..len), Array1::from(labels.clone())).unwrap();
        let stratified = dataset.holdout_stratified("labels", fraction, seed).unwrap();
        for (rest, held) in [&dataset.holdout(fraction, seed).unwrap(), &stratified] {
            let (rest, held) = (samples(rest), samples(held));
            prop_assert_eq!(held.len(), (fraction * len as f64).round() as usize);
            prop_assert_eq!(rest, Vec::from_iter((0..len).filter(|index| !held.contains(index))));
            prop_assert!(held.is_sorted());
        }
        for class in -2..4 {
            let share = labels.iter().filter(|&&label| label == class).count() * stratified.1.len();
            let held = samples(&stratified.1).iter().filter(|&&index| labels[index] == class).count();
            prop_assert!((held * len).abs_diff(share) < len.max(1));
        }
    }
}

#[test]
fn every_sample_is_as_likely_to_be_held_out() {
    let (dataset, mut times) = (numbered(20, 1), [0; 20]);
    for seed in 0..2000 {
        samples(&dataset.holdout(0.25, seed).unwrap().1)
            .iter()
            .for_each(|&index| times[index] += 1);
    }
    // 500 are expected, with a deviation of 19.
    assert!(times.iter().all(|times| (430..570).contains(times)), "{times:?}");
}

#[test]
fn a_seed_keeps_its_stratified_holdout() {
    let held = numbered(30, 1).holdout_stratified("labels", 0.4, 7).unwrap().1;
    assert_eq!(samples(&held), [0, 3, 10, 11, 12, 14, 17, 18, 19, 21, 25, 26]);
}
