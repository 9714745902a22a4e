//! Summaries against ndarray's, and where a naive sum would fail.

use std::collections::BTreeMap;

use ndbatch::ndarray::{Array, Array1, Axis, array};
use ndbatch::{Dataset, Element, Tensors};

use crate::common::{MNIST, fails};

fn of<T: Element, D: ndbatch::ndarray::Dimension>(array: Array<T, D>) -> Dataset {
    Dataset::from_tensors(Tensors::new().with("x", array)).unwrap()
}

#[test]
fn mnist_has_its_known_mean_and_classes() {
    let test = Dataset::options().split("test").memory(1 << 20).open(MNIST).unwrap();
    let pixels = test.statistics("images").unwrap();
    assert_eq!((pixels.count(), pixels.min(), pixels.max()), (7_840_000, 0.0, 255.0));
    assert!((pixels.mean() - 264_923_200.0 / 7_840_000.0).abs() < 1e-10);
    let counts = [980, 1135, 1032, 1010, 982, 892, 958, 1028, 974, 1009];
    assert_eq!(test.class_counts("labels").unwrap(), BTreeMap::from_iter((0..).zip(counts)));
}

#[test]
fn channels_agree_with_ndarray_along_every_axis() {
    let array = Array::from_shape_fn((9000, 3, 4, 5), |(a, b, c, d)| {
        ((a * 31 + b * 17 + c * c * 7 + d) % (50 + 9 * b)) as f64
    });
    for axis in 0..3 {
        let channels = of(array.clone()).channel_statistics("x", axis).unwrap();
        assert_eq!(channels.len(), array.shape()[axis + 1]);
        for (found, values) in channels.iter().zip(array.axis_iter(Axis(axis + 1))) {
            assert!((found.mean() - values.mean().unwrap()).abs() < 1e-9);
            assert!((found.std() - values.std(0.0)).abs() < 1e-9);
            assert_eq!(found.max(), values.fold(0.0, |max, &value| value.max(max)));
        }
    }
}

#[test]
fn a_large_mean_does_not_swamp_a_small_deviation() {
    let found =
        of(Array1::from_shape_fn(300_000, |at| 1e12 + (at % 2) as f64)).statistics("x").unwrap();
    assert_eq!((found.mean(), found.std()), (1e12 + 0.5, 0.5));
}

#[test]
fn nans_are_counted_and_left_out() {
    let found = of(array![1.0, f32::NAN, 3.0]).statistics("x").unwrap();
    assert_eq!(
        (found.count(), found.nans(), found.mean(), found.std(), found.min()),
        (2, 1, 2.0, 1.0, 1.0)
    );
    assert!(of(array![f32::NAN]).statistics("x").unwrap().mean().is_nan());
    assert_eq!(of(array![1.0, f32::INFINITY]).statistics("x").unwrap().mean(), f64::INFINITY);
    fails(of(array![1.0, 2.5]).class_counts("x"), &["sample 1", "2.5"]);
}
