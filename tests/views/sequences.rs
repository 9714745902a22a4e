//! Views of a sequence field act on its steps, and its padding stays zero.

use ndbatch::ndarray::{Array2, Array3, Ix2, Ix3, array};
use ndbatch::{DType, Dataset, Tensors};

use crate::common::fails;

fn ragged() -> Dataset {
    let steps = [array![[1_i32, 2], [3, 4]], Array2::zeros((0, 2)), array![[5, 600]]];
    Dataset::from_tensors(Tensors::new().with_sequences("x", steps)).unwrap()
}

#[test]
fn normalising_leaves_the_padding_zero_and_the_lengths_known() {
    let dataset = ragged().normalize_channels("x", 0, &[1.0, 2.0], &[1.0, 2.0]).unwrap();
    let mut batch = dataset.subset(&[2, 0, 1]).unwrap().get(&[0, 1, 2]).unwrap();
    let expected =
        array![[[4.0, 299.0], [0.0, 0.0]], [[0.0, 0.0], [2.0, 1.0]], [[0.0, 0.0], [0.0, 0.0]]];
    assert_eq!(batch.take::<f32, Ix3>("x").unwrap(), expected);
    assert_eq!(batch.lengths("x").unwrap(), [1, 2, 0]);
}

#[test]
fn columns_and_summaries_see_only_real_steps() {
    assert_eq!(
        ragged().column("x", 0).unwrap().array::<u8, Ix2>("x").unwrap(),
        array![[1, 3], [0, 0], [5, 0]]
    );
    assert_eq!(ragged().statistics("x").unwrap().mean(), 615.0 / 6.0);
    fails(ragged().cast("x", DType::U8).unwrap().get(&[0, 1, 2]), &["sample 2", "600"]);
    fails(ragged().windows(2, 1), &["sequence"]);
}

#[test]
fn parts_with_different_recipes_join() {
    let floats = ragged().cast("x", DType::F32).unwrap();
    let joined = floats.concat(&ragged().normalize("x", 1.0, 1.0).unwrap()).unwrap();
    let batch: Array3<f32> = joined.get(&[5, 2]).unwrap().take("x").unwrap();
    assert_eq!(batch, array![[[4.0, 599.0]], [[5.0, 600.0]]]);
}
