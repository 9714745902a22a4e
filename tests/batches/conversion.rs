//! The type and rank that you ask for are the ones you get, or an error says why not.

use ndbatch::half::{bf16, f16};
use ndbatch::ndarray::{Array1, Array2, Array3, ArrayD, Ix1, Ix2, Ix3, Ix4, array, s};
use ndbatch::{DType, Dataset, Element, ErrorKind, Result, Tensors};
use proptest::prelude::*;

use crate::common::{fails, numbered, seeded};

fn converted<S: Element, T: Element>(value: S) -> Result<T> {
    let dataset = Dataset::from_tensors(Tensors::new().with("x", array![value]))?;
    Ok(dataset.get(&[0])?.take::<T, Ix1>("x")?[0])
}

#[test]
fn a_value_that_does_not_fit_names_field_sample_and_value_and_loses_nothing() {
    let dataset = Dataset::from_arrays(array![1_u8, 2, 3], array![7_i32, 8, 300]).unwrap();
    let mut batch = dataset.get(&[2, 0]).unwrap();
    let words = ["\"labels\"", "sample 2", "300", "u8"];
    assert_eq!(fails(batch.take_pair::<f32, Ix1, u8, Ix1>(), &words).kind(), ErrorKind::Conversion);
    assert_eq!(batch.take_pair().unwrap(), (array![3.0, 1.0], array![300_u16, 7]));

    fails(dataset.array::<u8, Ix1>("labels"), &words);
    let cast = dataset.cast("labels", DType::U8).unwrap();
    let outcomes = Vec::from_iter(cast.batches(1).sequential());
    assert_eq!(Vec::from_iter(outcomes.iter().map(Result::is_ok)), [true, true, false]);
    fails(outcomes[2].clone(), &words);
}

#[test]
fn integers_and_bools_are_exact() {
    for inexact in [0.5, f64::NAN, f64::INFINITY, 2_f64.powi(63), -2_f64.powi(64)] {
        fails(converted::<f64, i64>(inexact), &["i64"]);
    }
    fails(converted::<f32, u64>(2_f32.powi(64)), &["u64"]);
    fails(converted::<i8, usize>(-1), &["-1"]);
    fails(converted::<u8, bool>(2), &["bool"]);
    assert_eq!(converted::<f64, i64>(-2_f64.powi(63)).unwrap(), i64::MIN);
    assert_eq!(converted::<f32, u8>(-0.0).unwrap(), 0);
    assert_eq!(converted::<f16, i16>(f16::from_f32(-2048.0)).unwrap(), -2048);
    assert_eq!(converted::<bool, f64>(true).unwrap(), 1.0);
    assert!(converted::<f32, bool>(1.0).unwrap());
}

/// Each value lies just past a tie, by less than an `f32` can tell.
#[test]
fn floats_are_rounded_once_to_the_nearest() {
    let past_tie = 1.0 + 2_f64.powi(-11) + 2_f64.powi(-40);
    assert_eq!(converted::<f64, f16>(past_tie).unwrap().to_f64(), 1.0 + 2_f64.powi(-10));
    assert_eq!(converted::<f64, f16>(1.0 + 2_f64.powi(-11)).unwrap(), f16::ONE);
    let past_tie = (1 << 62) + (1 << 54) + 1;
    assert_eq!(
        converted::<i64, bf16>(-past_tie).unwrap().to_f64(),
        -2_f64.powi(62) - 2_f64.powi(55)
    );
    assert_eq!(
        converted::<u64, f32>((1 << 62) + (1 << 38) + 1).unwrap(),
        2_f32.powi(62) + 2_f32.powi(39)
    );
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn conversions_agree_with_the_standard_library(bits: i64, shift in 0..64_u32) {
        let value = bits >> shift;
        prop_assert_eq!(converted::<_, u8>(value).ok(), u8::try_from(value).ok());
        prop_assert_eq!(converted::<_, i16>(value).ok(), i16::try_from(value).ok());
        prop_assert_eq!(converted::<_, u32>(value).ok(), u32::try_from(value).ok());
        prop_assert_eq!(converted::<_, usize>(value).ok(), usize::try_from(value).ok());
        prop_assert_eq!(converted::<_, i64>(value as u64).ok(), i64::try_from(value as u64).ok());
        prop_assert_eq!(converted::<_, f32>(value).unwrap(), value as f32);
        prop_assert_eq!(converted::<_, f64>(value as u32).unwrap(), f64::from(value as u32));
        prop_assert_eq!(converted::<_, bf16>(value as f32).unwrap(), bf16::from_f32(value as f32));
    }
}

#[test]
fn ranks_flatten_match_or_fail() {
    let cube = Array3::from_shape_fn((2, 2, 3), |(sample, row, column)| {
        (100 * sample + 10 * row + column) as u8
    });
    let dataset = Dataset::from_arrays(cube.clone(), array![[4_u8], [5]]).unwrap();
    let batch = || dataset.get(&[0, 1]).unwrap();
    assert_eq!(batch().take::<u8, Ix3>("data").unwrap(), cube);
    assert_eq!(batch().take::<u8, Ix2>("data").unwrap(), cube.to_shape((2, 6)).unwrap());
    assert_eq!(batch().take("labels").map(|it: ArrayD<u8>| it.shape().to_vec()).unwrap(), [2, 1]);
    assert_eq!(batch().view::<u8, Ix1>("labels").unwrap(), array![4, 5]);
    fails(batch().take::<u8, Ix1>("data"), &["\"data\"", "[2, 2, 3]", "rank 1"]);
    fails(dataset.array::<u8, Ix4>("data"), &["[2, 2, 3]", "rank 4", "rank 3"]);
}

#[test]
fn views_are_of_the_own_type_and_taken_fields_are_gone() {
    let mut batch = numbered(4, 2).get(&[3]).unwrap();
    fails(batch.view::<f32, Ix2>("data"), &["u32", "f32"]);
    fails(batch.view::<u32, Ix2>("dta"), &["\"dta\"", "\"data\", \"labels\""]);
    let address = batch.view::<u32, Ix2>("data").unwrap().as_ptr();
    assert_eq!(batch.take::<u32, Ix2>("data").unwrap().as_ptr(), address, "taking must not copy");
    fails(batch.take::<u32, Ix2>("data"), &["taken"]);
    fails(batch.take_pair::<u32, Ix2, u8, Ix1>(), &["two fields", "\"labels\""]);
}

#[test]
fn arrays_are_taken_in_logical_order_whatever_their_strides() {
    let whole = Array2::from_shape_fn((4, 3), |(row, column)| (10 * row + column) as i16);
    for array in [
        whole.clone().reversed_axes(),
        whole.clone().slice_move(s![1..3, ..]),
        whole.slice_move(s![..;-2, 1..]),
    ] {
        let dataset =
            Dataset::from_arrays(array.clone(), Array1::<usize>::zeros(array.nrows())).unwrap();
        assert_eq!(dataset.array::<i16, Ix2>("data").unwrap(), array);
    }
    fails(Dataset::from_arrays(array![1_u8, 2], array![1_u8]), &["[2]", "[1]"]);
}
