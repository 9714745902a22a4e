//! Views of a sequence field act on its steps, and never on its padding.

use ndbatch::ndarray::{Array2, Array3, Ix1, Ix2, Ix3, array};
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

#[test]
fn sequences_are_cut_and_padded_as_asked() {
    let short = ragged().pad("x", -100.0).unwrap().truncate("x", 1).unwrap();
    assert_eq!(
        (ragged().lengths("x").unwrap(), short.lengths("x").unwrap()),
        (vec![2, 0, 1], vec![1, 0, 1])
    );
    let expected = array![[[1, 2]], [[-100, -100]], [[5, 600]]];
    assert_eq!(short.array::<i64, Ix3>("x").unwrap(), expected);
    assert_eq!(short.get(&[0, 1, 2]).unwrap().take::<i64, Ix3>("x").unwrap(), expected);
    fails(ragged().pad("x", 0.5), &["\"x\"", "0.5", "i32"]);
    fails(ragged().truncate("x", 0), &["at least 1"]);
    fails(short.concat(&ragged()), &["padded with 0", "-100"]);
}

#[test]
fn a_text_is_cut_between_characters_and_unbatches_to_bytes() {
    let texts =
        Dataset::from_tensors(Tensors::new().with_texts("x", ["añb", "日本", "ok"])).unwrap();
    let short = texts.truncate("x", 2).unwrap();
    assert_eq!(short.get(&[0, 1, 2]).unwrap().texts("x").unwrap(), ["a", "", "ok"]);
    assert_eq!(short.lengths("x").unwrap(), [1, 0, 2]);
    assert_eq!(short.unbatch().unwrap().array::<u8, Ix1>("x").unwrap().to_vec(), b"aok");
}

#[test]
fn fields_unbatch_together_only_if_their_lengths_agree() {
    let (x, y) = (ragged(), ragged().column("x", 1).unwrap().rename("x", "y").unwrap());
    let steps = x.zip(&y).unwrap().unbatch().unwrap();
    let pair = steps.get(&[2, 0]).unwrap().take_pair().unwrap();
    assert_eq!(pair, (array![[5, 600], [1, 2]], array![600, 2]));
    fails(
        x.zip(&y.truncate("y", 1).unwrap()).unwrap().unbatch(),
        &["sample 0", "1 items in \"y\"", "2 in \"x\""],
    );
    let ids = Tensors::new().with_texts("id", vec!["a long name"; x.len()]);
    fails(x.zip(&Dataset::from_tensors(ids).unwrap()).unwrap().unbatch(), &["text", "`select`"]);
    fails(x.with_index("row").unwrap().unbatch(), &["sequences alone", "`select`"]);
}
