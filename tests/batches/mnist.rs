//! The real MNIST against its published figures.

use ndbatch::Dataset;
use ndbatch::ndarray::{Array1, Array2, Array3, Axis};

use crate::common::MNIST;

#[test]
fn both_splits_have_their_published_sums() {
    for (split, len, pixels, digits, first) in [
        ("train", 60_000, 1_567_298_545, 267_236, [5, 0, 4, 1, 9, 2, 1, 3]),
        ("test", 10_000, 264_923_200, 44_434, [7, 2, 1, 0, 4, 1, 4, 9]),
    ] {
        let dataset = Dataset::options().split(split).open(MNIST).unwrap();
        let fields = Vec::from_iter(dataset.fields().iter().map(ToString::to_string));
        assert_eq!(fields, ["images: u8[28, 28]", "labels: u8[]"]);
        let mut sums = (0, 0, 0);
        for batch in dataset.batches(64) {
            let (images, labels): (Array2<u32>, Array1<usize>) =
                batch.unwrap().take_pair().unwrap();
            sums = (sums.0 + labels.len(), sums.1 + images.sum(), sums.2 + labels.sum());
        }
        assert_eq!(sums, (len, pixels, digits));
        assert_eq!(
            dataset.array::<u8, _>("labels").map(|it: Array1<u8>| it.to_vec()).unwrap()[..8],
            first
        );
    }
}

#[test]
fn normalised_batches_are_the_whole_array_gathered_and_scaled() {
    let dataset = Dataset::options().split("test").open(MNIST).unwrap();
    let whole: Array3<u8> = dataset.array("images").unwrap();
    for batch in dataset.normalize("images", 33.3, 78.6).unwrap().batches(1000).take(3) {
        let mut batch = batch.unwrap();
        let expected =
            whole.select(Axis(0), batch.indices()).mapv(|x| (f32::from(x) - 33.3) * (1.0 / 78.6));
        let images: Array3<f32> = batch.take("images").unwrap();
        assert_eq!(images, expected);
        assert!(images.is_standard_layout());
        assert_eq!(images.into_raw_vec_and_offset().1, Some(0));
    }
}
