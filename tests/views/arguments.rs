//! A bad argument is named, with the choices where there are some.

use ndbatch::DType;
use ndbatch::ndarray::Ix2;

use crate::common::{fails, numbered};

#[test]
fn an_unknown_field_lists_the_known_ones() {
    let dataset = numbered(5, 2);
    let words = ["\"label\"", "\"data\", \"labels\""];
    fails(dataset.select(["label"]), &words);
    fails(dataset.rename("label", "y"), &words);
    fails(dataset.cast("label", DType::U8), &words);
    fails(dataset.one_hot("label", 3), &words);
    fails(dataset.statistics("label"), &words);
    fails(dataset.holdout_stratified("label", 0.5, 0), &words);
}

#[test]
fn impossible_arguments_are_refused_at_once() {
    let dataset = numbered(5, 2);
    fails(dataset.holdout(1.5, 0), &["1.5", "0 to 1"]);
    fails(dataset.holdout(f64::NAN, 0), &["NaN"]);
    fails(dataset.normalize("data", 0.0, 0.0), &["\"data\"", "deviation of 0"]);
    fails(dataset.normalize_channels("data", 0, &[0.0], &[1.0]), &["1 means", "2 channels"]);
    fails(dataset.normalize_channels("data", 1, &[0.0], &[1.0]), &["axis 1", "0..1"]);
    fails(dataset.subset(&[5]), &["index 5", "0..5"]);
    fails(dataset.get(&[usize::MAX]), &["0..5"]);
    fails(dataset.column("data", 2), &["column 2", "0..2"]);
    fails(dataset.column("labels", 0), &["no columns"]);
    fails(dataset.reshape("data", &[3]), &["[2]", "[3]"]);
    fails(dataset.reshape("data", &[usize::MAX, 2]), &["addressed"]);
    fails(dataset.permute("data", &[1]), &["[1]", "[2]"]);
    fails(dataset.one_hot("labels", 0), &["0 classes"]);
    fails(dataset.one_hot("labels", usize::MAX), &["addressed"]);
    fails(dataset.windows(0, 1), &["at least 1"]);
    fails(dataset.windows(usize::MAX, 1), &["addressed"]);
    fails(dataset.unbatch(), &["labels: u8[]"]);
    fails(dataset.rename("data", "labels"), &["twice"]);
    fails(dataset.select(["data", "data"]), &["twice"]);
    fails(dataset.zip(&dataset), &["twice"]);
    fails(dataset.zip(&numbered(6, 2)), &["5 samples", "6"]);
    fails(dataset.concat(&numbered(5, 3)), &["u32[3]", "u32[2]"]);
    assert_eq!([6, 5].map(|len| dataset.windows(len, usize::MAX).unwrap().len()), [0, 1]);
}

#[test]
fn a_label_beyond_the_classes_fails_only_its_batch() {
    let hot = numbered(5, 2).one_hot("labels", 4).unwrap();
    // After `concat` with another recipe, the labels are turned as they are read.
    let other = numbered(1, 2).cast("labels", DType::I8).unwrap().one_hot("labels", 4).unwrap();
    for dataset in [hot.concat(&other).unwrap(), hot] {
        assert_eq!(dataset.batches(1).flatten().count(), dataset.len() - 1);
        fails(dataset.array::<f32, Ix2>("labels"), &["\"labels\"", "sample 4", "4 classes"]);
    }
}
