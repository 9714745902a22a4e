//! The views that read a field, on enough samples for many pieces and threads, beside plain Rust.

use std::collections::HashMap;

use ndbatch::ndarray::{Array1, Array2, Ix1, Ix2};
use ndbatch::{Dataset, Tensors};

use crate::common::fails;

const LEN: usize = 150_000;

/// Bits that look random.
fn bits(sample: usize) -> u64 {
    let mixed = (sample as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9)
}

/// Texts of up to 40 bytes, which differ only in their length or their last byte.
fn text(sample: usize) -> String {
    let last = ["", "\0", "a", "b", "é"][(bits(sample) >> 40) as usize % 5];
    "\0a".repeat((bits(sample) >> 20) as usize % 20) + last
}

fn numbered(tensors: Tensors) -> Dataset {
    Dataset::from_tensors(tensors).unwrap().with_index("row").unwrap()
}

fn rows(dataset: &Dataset) -> Vec<usize> {
    dataset.array::<usize, Ix1>("row").unwrap().to_vec()
}

#[test]
fn sorting_goes_by_every_bit_of_every_type() {
    let special = [f64::NAN, -0.0, 0.0, f64::INFINITY, f64::NEG_INFINITY, f64::MIN_POSITIVE];
    let float = |at: usize| special.get(at % 50).copied().unwrap_or(f64::from_bits(bits(at / 2)));
    let table = numbered(
        Tensors::new()
            .with("wide", Array1::from_shape_fn(LEN, |at| bits(at / 2)))
            .with("signed", Array1::from_shape_fn(LEN, |at| bits(at) as i64 >> (at % 64)))
            .with("float", Array1::from_shape_fn(LEN, float))
            .with("same", Array1::from_elem(LEN, 3_u8))
            .with_texts("text", (0..LEN).map(text)),
    );
    let sorted = |names: &[&str]| rows(&table.sort_by(names).unwrap());
    let mut expected = Vec::from_iter(0..LEN);
    assert_eq!(sorted(&["same"]), expected);
    expected.sort_by_key(|&at| bits(at / 2));
    assert_eq!(sorted(&["wide"]), expected);
    expected.sort_by_cached_key(|&at| (text(at), bits(at) as i64 >> (at % 64), at));
    assert_eq!(sorted(&["text", "signed"]), expected);
    let key =
        |at: usize| (float(at).is_nan(), if float(at).is_nan() { 0.0 } else { float(at) }, at);
    expected.sort_by(|&one, &other| key(one).partial_cmp(&key(other)).unwrap());
    assert_eq!(sorted(&["float"]), expected);
}

#[test]
fn texts_of_any_length_are_told_apart() {
    let table = numbered(Tensors::new().with_texts("text", (0..LEN).map(text)));
    let classes = table.categorize("text").unwrap();
    let names = classes.field("text").unwrap().classes().unwrap();
    assert!(names.len() == 100 && names.is_sorted());
    let labels: Array1<usize> = classes.array("text").unwrap();
    assert!(labels.iter().enumerate().all(|(at, &label)| names[label] == text(at)));

    let kept = table.filter_text("text", |it| it.ends_with('é')).unwrap();
    assert_eq!(rows(&kept), Vec::from_iter((0..LEN).filter(|&at| text(at).ends_with('é'))));

    let places = Tensors::new().with_texts("text", names).with("place", Array1::from_iter(0..100));
    let joined = table.join(&Dataset::from_tensors(places).unwrap(), "text").unwrap();
    assert_eq!(joined.array::<usize, Ix1>("place").unwrap(), labels);
}

#[test]
fn numbers_join_by_their_values_whatever_their_types() {
    let key = |at: usize| (bits(at) >> 50) as i64 - 3;
    let left = numbered(Tensors::new().with("key", Array1::from_shape_fn(LEN, key)));
    // The first two have the bits of -1 and -2.
    let keys = Vec::from_iter([u64::MAX, u64::MAX - 1].into_iter().chain((0..9000).rev()));
    let places = HashMap::<_, _>::from_iter(keys.iter().map(|&it| i128::from(it)).zip(0..));
    let right = Tensors::new().with("place", Array1::from_iter(0..keys.len() as i64));
    let right = Dataset::from_tensors(right.with("key", Array1::from(keys))).unwrap();
    let joined = left.join(&right, "key").unwrap();

    let expected =
        Array1::from_shape_fn(LEN, |at| places.get(&key(at).into()).map_or(-1, |it| *it));
    assert_eq!(joined.fill("place", -1.0).unwrap().array::<i64, Ix1>("place").unwrap(), expected);
    let matched = Vec::from_iter((0..LEN).filter(|&at| expected[at] >= 0));
    assert_eq!(rows(&joined.drop_missing().unwrap()), matched);
    assert_eq!(rows(&left.filter::<i64>("key", |it| (0..9000).contains(&it[0])).unwrap()), matched);
}

#[test]
fn an_array_of_data_in_memory_names_the_sample_that_does_not_fit() {
    let values = Array1::from_shape_fn(LEN, |at| if at == 140_001 { 256 } else { at as u32 % 256 });
    let table = numbered(Tensors::new().with("x", values.clone()));
    let twice = table.slice(5..).unwrap().concat(&table).unwrap();
    let expected = Array1::from_iter(values.iter().skip(5).chain(&values).copied());
    assert_eq!(twice.array::<u32, Ix1>("x").unwrap(), expected);
    fails(twice.array::<u8, Ix1>("x"), &["sample 139996", "256"]);
}

#[cfg(feature = "parquet")]
#[test]
fn a_large_row_group_is_stacked_whole_and_its_bad_sample_fails_alone() {
    use ndbatch::SaveOptions;

    let (len, bad) = (70_000, 61_234);
    let value = |row: usize, column: usize| (row * 32 + column) as i64;
    let column = |all: Tensors, at: usize| {
        let value = |row| if (row, at) == (bad, 31) { (1 << 60) + 1 } else { value(row, at) };
        all.with(format!("x{at}"), Array1::from_shape_fn(len, value))
    };
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("wide.parquet");
    let table = Dataset::from_tensors((0..33).fold(Tensors::new(), column)).unwrap();
    table.save_with(&path, SaveOptions::new().chunk_size(32 << 20)).unwrap();

    let stacked = |columns: Vec<usize>| {
        let names = columns.into_iter().map(|at| format!("x{at}"));
        Dataset::open(&path).unwrap().stack("x", names).unwrap().select(["x"]).unwrap()
    };
    let good = Vec::from_iter((0..31).chain([32]));
    let expected = Array2::from_shape_fn((len, 32), |(row, at)| value(row, good[at]));
    let mut whole = stacked(good).batches(len).sequential();
    assert_eq!(whole.next().unwrap().unwrap().take::<i64, Ix2>("x").unwrap(), expected);

    let batches = stacked((0..32).collect()).batches(1000).sequential();
    let failed = batches.map(|batch| batch.and_then(|mut it| it.take::<i64, Ix2>("x")).is_err());
    assert_eq!(Vec::from_iter(failed), Vec::from_iter((0..70).map(|at| at == bad / 1000)));
}
