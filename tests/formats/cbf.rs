//! The CNTK Binary Format: sequences, dense and sparse.

use std::fs;

use ndbatch::ndarray::{Array2, Array3, Ix2, Ix3, array, s};
use ndbatch::{DType, Dataset, ErrorKind, SaveOptions, Tensors};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::common::{fails, seeded};
use crate::formats::craft::{cbf, dense_record, i32s, sparse_record};
use crate::formats::{Folder, described, open, saved};

fn dataset(bytes: Vec<u8>) -> Dataset {
    Dataset::from_tensors(open(bytes)).unwrap()
}

/// Sequences of 2, 0 and 1 sparse words with an `f64` label each, and an empty chunk between.
fn sentences() -> Vec<u8> {
    let label = |value: f64| [&i32s(&[1])[..], &value.to_le_bytes()].concat();
    let words = sparse_record(&[1.0, 2.0, 0.0, 4.0], &[3, 3, 0, 1], &[3, 1]);
    let first = [words, sparse_record(&[], &[], &[]), label(0.1), label(0.2)].concat();
    let last = [sparse_record(&[], &[], &[0]), label(0.3)].concat();
    cbf(
        &[(1, "words", 0, 4), (0, "labels", 1, 1)],
        &[(&[2, 1], first), (&[], vec![]), (&[1], last)],
    )
}

#[test]
fn sequences_are_written_as_cntks_converter_lays_them_out() {
    let tensors =
        Tensors::new().with_sequences("x", [array![[1_f32, 2.], [3., 4.]], array![[5., 6.]]]);
    let records = [dense_record(2, &[1., 2., 3., 4.]), dense_record(1, &[5., 6.])].concat();
    let ours = saved(&tensors, "a.cbf", SaveOptions::new()).unwrap();
    assert_eq!(ours, cbf(&[(0, "x", 0, 2)], &[(&[2, 1], records)]));
    assert_eq!(ours.len(), 103);
}

#[test]
fn batches_are_padded_and_repeated_sparse_indices_add_up() {
    let dataset = dataset(sentences());
    let fields = Vec::from_iter(dataset.fields().iter().map(ToString::to_string));
    assert_eq!(fields, ["words: sparse sequence of f32[4]", "labels: sequence of f64[1]"]);
    let mut batch = dataset.get(&[2, 0, 1]).unwrap();
    fails(batch.take::<f32, Ix2>("words"), &["[3, 2, 4]", "rank 3"]);
    let (words, labels): (Array3<f32>, Array2<f64>) = batch.take_pair().unwrap();
    let mut expected = Array3::zeros((3, 2, 4));
    (expected[[1, 0, 3]], expected[[1, 1, 1]]) = (3.0, 4.0);
    assert_eq!((words, labels), (expected, array![[0.3], [0.1], [0.2]]));
    assert_eq!(batch.lengths("words").unwrap(), [1, 2, 0]);
}

#[test]
fn sparse_rows_are_as_stored() {
    let batch = dataset(sentences()).get(&[2, 0, 1]).unwrap();
    let rows = batch.sparse::<f64>("words").unwrap();
    assert_eq!((rows.dim(), rows.offsets()), (4, &[0, 0, 3, 4][..]));
    assert_eq!((rows.indices(), rows.values()), (&[3, 3, 0, 1][..], &[1.0, 2.0, 0.0, 4.0][..]));
    fails(batch.sparse::<f64>("labels"), &["not sparse"]);
}

#[test]
fn a_whole_sparse_field_converts_like_any_other() {
    let records = [sparse_record(&[2.0], &[1], &[1]), sparse_record(&[0.5], &[0], &[1])].concat();
    let file = open(cbf(&[(1, "x", 0, 2)], &[(&[1, 1], records)]));
    assert_eq!(file.array::<f64, Ix2>("x").unwrap(), array![[0.0, 2.0], [0.5, 0.0]]);
    fails(file.array::<u8, Ix2>("x"), &["sample 1", "0.5"]);
}

#[test]
fn the_chunk_table_is_open_to_users() {
    let info = dataset(sentences()).info();
    let chunks = info.chunks().iter().map(|it| (it.offset(), it.samples(), it.steps()));
    let expected =
        [(Some(12), 0..2, Some(3)), (Some(100), 2..2, Some(0)), (Some(100), 2..3, Some(1))];
    assert_eq!(Vec::from_iter(chunks), expected);
}

#[test]
fn sparse_streams_stay_sparse_in_cbf() {
    let again = saved(&open(sentences()), "a.cbf", SaveOptions::new().chunk_size(88)).unwrap();
    assert_eq!(again.len(), sentences().len() - 16, "less the empty chunk's entry");
    assert_eq!(again[..128], sentences()[..128]);
}

#[test]
fn only_sequences_of_one_step_save_as_plain_rows() {
    let records = [sparse_record(&[5.0], &[1], &[1]), sparse_record(&[], &[], &[0])].concat();
    let file = open(cbf(&[(1, "x", 0, 3)], &[(&[1, 1], records)]));
    let rows = open(saved(&file, "a.npy", SaveOptions::new()).unwrap());
    assert_eq!(described(&rows), ["data: f32[2, 3]"]);
    assert_eq!(rows.array::<u8, Ix2>("data").unwrap(), array![[0, 5, 0], [0, 0, 0]]);
    fails(
        saved(&open(sentences()), "a.dense", SaveOptions::new()),
        &["sample 0", "2 items", ".cbf"],
    );
}

#[test]
fn the_nominal_length_decodes_nothing_and_spare_bytes_are_counted() {
    let records = [dense_record(2, &[1.0, 2.0]), vec![0xff; 5]].concat();
    let file = open(cbf(&[(0, "x", 0, 1)], &[(&[i32::MAX], records)]));
    assert_eq!(file.array::<u8, Ix3>("x").unwrap(), array![[[1], [2]]]);
    file.verify(|_| ()).unwrap();
    assert_eq!(file.left_over(), 5);
}

#[test]
fn saving_tells_that_cntk_reads_no_mix_of_f32_and_f64() {
    let mixed = Tensors::new().with("x", array![1_f32]).with("y", array![2_f64]);
    let samples = Dataset::from_tensors(mixed.clone()).unwrap();
    let (plain, cast) = (SaveOptions::new(), SaveOptions::new().cast("y", DType::F32));
    for losses in [mixed.lost_in_saving("a.cbf", &plain), samples.lost_in_saving("a.cbf", &plain)] {
        assert!(matches!(&losses.unwrap()[..], [only] if only.contains("CNTK cannot read")));
    }
    assert_eq!(samples.lost_in_saving("a.cbf", &cast).unwrap(), [""; 0]);
}

#[test]
fn what_the_format_leaves_open_has_an_outcome() {
    let twice = cbf(&[(0, "x", 0, 1), (1, "x", 0, 1)], &[]);
    fails(Tensors::from_bytes(twice), &["\"x\"", "twice"]);
    assert_eq!(described(&open(cbf(&[(0, "é", 0, 1)], &[]))), ["é: sequence of f32[0, 1]"]);
    assert!(dataset(cbf(&[(0, "x", 0, 1)], &[(&[], vec![])])).is_empty());

    let no_streams = open(cbf(&[], &[(&[1], vec![])]));
    assert_eq!(fails(Dataset::from_tensors(no_streams), &["no arrays"]).kind(), ErrorKind::NotData);

    let no_dim = dataset(cbf(&[(0, "x", 0, 0)], &[(&[1], dense_record(i32::MAX, &[]))]));
    assert_eq!(no_dim.array::<f32, Ix3>("x").unwrap().dim(), (1, i32::MAX as usize, 0));
}

#[test]
fn sequences_that_disagree_or_that_cbf_cannot_hold_are_errors() {
    let save = |tensors| saved(&tensors, "a.cbf", SaveOptions::new());
    let uneven = Tensors::new().with_sequences("x", [array![[1_f32]], array![[1., 2.]]]);
    fails(save(uneven), &["sample 1", "[1, 2]"]);
    fails(save(Tensors::new().with_sequences("x", [array![1_u8]])), &["u8", "f32, f64"]);
}

proptest! {
    #![proptest_config(seeded(32))]

    #[test]
    fn sequences_survive_any_chunks_and_budget(
        lengths in vec(0..5_usize, 1..30),
        dim in 1..4_usize,
        chunk_size in 1..400_u64,
        budget in 100..3000_u64,
    ) {
        let sequence = |sample: usize| {
            Array2::from_shape_fn((lengths[sample], dim), |(step, at)| (100 * sample + 10 * step + at + 1) as f64)
        };
        let samples = || 0..lengths.len();
        let tensors = Tensors::new()
            .with_sequences("x", samples().map(sequence))
            .with_sequences("y", samples().map(|sample| array![[sample as f32]]));
        let folder = Folder::new();
        let path = folder.path("a.cbf");
        tensors.save_with(&path, SaveOptions::new().chunk_size(chunk_size)).unwrap();

        let dataset = Dataset::options().memory(budget).open(&path).unwrap();
        let mut seen = Vec::new();
        for batch in dataset.batches(4).shuffle(3, 0) {
            let mut batch = batch.unwrap();
            let (x, y): (Array3<f64>, Array2<usize>) = batch.take_pair().unwrap();
            for (row, &sample) in batch.indices().iter().enumerate() {
                let steps = lengths[sample];
                assert_eq!((batch.lengths("x").unwrap()[row], y[[row, 0]]), (steps, sample));
                assert_eq!(x.slice(s![row, ..steps, ..]), sequence(sample));
                assert_eq!(x.slice(s![row, steps.., ..]).sum(), 0.0);
                seen.push(sample);
            }
        }
        seen.sort_unstable();
        assert_eq!(seen, Vec::from_iter(samples()));
        for chunk in dataset.info().chunks().iter() {
            assert!(chunk.bytes() <= chunk_size || chunk.samples().len() == 1, "{chunk:?}");
        }
        let again = saved(&Tensors::open(&path).unwrap(), "b.cbf", SaveOptions::new().chunk_size(chunk_size));
        assert_eq!(again.unwrap(), fs::read(path).unwrap());
    }
}
