//! A file may hold very many arrays. Work that is quadratic in them would not end here.

use ndbatch::ndarray::{Ix1, array};
use ndbatch::{Dataset, Tensors};

const COUNT: usize = 100_000;

fn assert_holds_many(name: &str) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    let add = |all: Tensors, at| all.with(format!("a{at}"), array![at as f32, 0.5]);
    (0..COUNT).fold(Tensors::new(), add).save(&path).unwrap();

    let file = Tensors::open(&path).unwrap();
    assert_eq!(file.fields().len(), COUNT);
    assert_eq!(file.array::<f32, Ix1>("a77777").unwrap(), array![77777.0, 0.5]);
    let dataset = Dataset::from_tensors(file).unwrap();
    assert_eq!((dataset.len(), dataset.fields().len()), (2, COUNT));
    let mut batch = dataset.batches(2).sequential().threads(0).next().unwrap().unwrap();
    for at in [0, 65_536, COUNT - 1] {
        assert_eq!(batch.take::<f32, Ix1>(&format!("a{at}")).unwrap(), array![at as f32, 0.5]);
    }
}

#[test]
fn safetensors_holds_100_000_arrays() {
    assert_holds_many("a.safetensors");
}

#[test]
fn tensor_file_holds_100_000_arrays() {
    assert_holds_many("a.tensor");
}

#[test]
fn npz_holds_100_000_arrays() {
    assert_holds_many("a.npz");
}

#[test]
fn cbf_holds_100_000_arrays() {
    assert_holds_many("a.cbf");
}

#[test]
fn dense_holds_100_000_arrays() {
    assert_holds_many("a.dense");
}
