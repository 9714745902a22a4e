//! Each error names the file, what was found and what was expected.

use std::error::Error as _;
use std::io;

use ndbatch::ndarray::{Ix1, Ix3, Ix4};
use ndbatch::{Dataset, ErrorKind};

use crate::common::fails;
use crate::opening::folder::*;

const IMAGES: &str = "train-images-idx3-ubyte";
const LABELS: &str = "train-labels-idx1-ubyte";

fn pair() -> Folder {
    Folder::new().with_pair("train-", &[1, 2, 3])
}

#[test]
fn a_missing_path() {
    let folder = pair();
    let error = fails(folder.file("nowhere/mnist"), &["nowhere/mnist", "expected"]);
    assert_eq!(error.path(), Some(&*folder.join("nowhere/mnist")));
    let cause = error.source().and_then(|cause| cause.downcast_ref::<io::Error>());
    assert_eq!(cause.map(io::Error::kind), Some(io::ErrorKind::NotFound));
    fails(Dataset::open(""), &["expected"]);
}

#[test]
fn a_folder_without_data() {
    fails(Folder::new().open(), &["expected IDX", "found none"]);
    let folder = Folder::new().with("train.xlsx", "1,2").with("set.pkl", b"\x80\x04\x95");
    assert_eq!(fails(folder.open(), &["train.xlsx", "set.pkl"]).kind(), ErrorKind::NotData);
    fails(Folder::new().with("a.npz", npz(&[])).open(), &["a.npz", "no arrays"]);
}

#[test]
fn a_truncated_file() {
    let folder = pair().with(IMAGES, &images(&[1, 2, 3])[..16 + 11]);
    assert_eq!(fails(folder.open(), &[IMAGES, "18", "11"]).kind(), ErrorKind::Corrupt);
    fails(pair().with(IMAGES, &images(&[1, 2, 3])[..9]).open(), &[IMAGES, "truncated"]);
}

#[test]
fn an_oversized_file() {
    let folder = pair().with(IMAGES, [images(&[1, 2, 3]), vec![0; 5]].concat());
    assert_eq!(fails(folder.open(), &[IMAGES, "18", "23"]).kind(), ErrorKind::Corrupt);
}

#[test]
fn a_gzipped_file_of_the_wrong_size_fails_when_it_is_read() {
    let whole = images(&[1, 2, 3]);
    for bytes in [whole[..27].to_vec(), [&whole[..], &[0; 5]].concat()] {
        let folder = pair().with(IMAGES, gzip(bytes));
        let batch = folder.open().and_then(|dataset| dataset.batches(3).next().unwrap());
        let images = batch.and_then(|mut batch| batch.take::<u8, Ix3>("images"));
        assert_eq!(fails(images, &[IMAGES]).kind(), ErrorKind::Corrupt);
    }
}

#[test]
fn images_and_labels_of_different_counts() {
    let error = fails(
        pair().with(LABELS, labels(&[1, 2])).open(),
        &[&format!("{IMAGES} has 3"), &format!("{LABELS} has 2"), "expected"],
    );
    assert_eq!(error.kind(), ErrorKind::Mismatch);
}

#[test]
fn an_unknown_field() {
    let folder = pair();
    let (dataset, root) = (folder.open().unwrap(), folder.path().to_str().unwrap());
    let words = [root, "\"pixels\"", "\"images\", \"labels\""];
    fails(Dataset::options().fields(["pixels"]).open(folder.path()), &words);
    fails(dataset.array::<u8, Ix3>("pixels"), &words);
    fails(dataset.get(&[0]).unwrap().take::<u8, Ix3>("pixels"), &words);
    fails(Dataset::options().fields(["images"; 2]).open(folder.path()), &["\"images\""]);
    fails(Dataset::options().fields([""; 0]).open(folder.path()), &["at least one"]);
}

#[test]
fn a_wrong_rank() {
    let folder = pair();
    let dataset = folder.open().unwrap();
    fails(dataset.array::<u8, Ix4>("images"), &[IMAGES, "2, 3]", "4"]);
    fails(dataset.get(&[0]).unwrap().take::<u8, Ix1>("images"), &[IMAGES, "2, 3]", "1"]);
}

#[test]
fn a_label_of_300_asked_for_as_u8() {
    let folder = pair().with(LABELS, idx(0x0b, &[3], &[0, 1, 0, 2, 1, 44]));
    let mut batch = folder.open().unwrap().get(&[0, 2]).unwrap();
    let error = fails(batch.take::<u8, Ix1>("labels"), &[LABELS, "sample 2", "300", "u8"]);
    assert_eq!(error.kind(), ErrorKind::Conversion);
}

#[test]
fn a_batch_size_of_0() {
    let folder = pair();
    let mut batches = folder.open().unwrap().batches(0);
    assert_eq!(fails(batches.next().unwrap(), &["0", "at least 1"]).kind(), ErrorKind::Invalid);
    assert!(batches.next().is_none());
}
