use std::fs;

use ndbatch::ndarray::{Array2, Ix1, Ix2, array};
use ndbatch::{Dataset, ErrorKind, Format, Tensors};

use super::fixture;
use crate::common::fails;

fn names(dataset: &Dataset) -> Vec<&str> {
    dataset.fields().iter().map(|field| field.name()).collect()
}

#[test]
fn groups_are_splits_or_parts_of_names() {
    let train = Dataset::open(fixture("splits.h5")).unwrap();
    assert_eq!((train.len(), names(&train)), (6, vec!["x", "y"]));
    assert_eq!(
        (train.info().splits(), train.info().format()),
        (vec!["train", "test"], Some(Format::Hdf5))
    );
    assert_eq!(Dataset::options().split("test").open(fixture("splits.h5")).unwrap().len(), 2);

    let all = Dataset::open(fixture("latest.h5")).unwrap();
    assert_eq!(all.field("deep.er.records.at").unwrap().shape(), [2]);
    assert_eq!(all.field("kinds").unwrap().classes().unwrap(), ["cat", "dog"]);
    assert_eq!(all.info().metadata()["title"], "all kinds");
}

#[test]
fn files_join_as_shards() {
    let folder = tempfile::tempdir().unwrap();
    for number in 0..3 {
        fs::copy(fixture("splits.h5"), folder.path().join(format!("run_{number}.h5"))).unwrap();
    }
    let labels = Dataset::open(folder.path()).unwrap().array::<usize, Ix1>("y").unwrap();
    assert!(labels.into_iter().eq((0..18).map(|it| it % 6)));
}

#[test]
fn what_cannot_be_read_is_named_with_its_reason() {
    let path = fixture("unreadable.h5");
    let dataset = Dataset::open(&path).unwrap();
    assert_eq!(names(&dataset), ["x"]);
    let reasons = [
        ("linked", "another file"),
        ("outside", "other files"),
        ("virtual", "other files"),
        ("references", "references"),
        ("blosc", "32001"),
        ("bfloat", "bfloat16"),
    ];
    for (name, reason) in reasons {
        fails(Dataset::options().fields([name]).open(&path), &[name, reason]);
    }
    assert!(
        dataset
            .info()
            .skipped()
            .iter()
            .any(|(name, what)| name == "packed" && what.contains("times 0.5"))
    );
    let stored = Dataset::options().fields(["packed"]).open(&path).unwrap();
    assert_eq!(stored.array::<i16, _>("packed").unwrap(), array![0, 1, 2, 3, 4, 5]);
}

#[test]
fn matlab_has_its_samples_last() {
    let path = fixture("matlab.mat");
    fails(Dataset::open(&path), &["samples_on_last_axis"]);
    let expected = Array2::from_shape_fn((6, 4), |(row, column)| (4 * row + column) as f32);
    for budget in [1 << 20, 100] {
        let dataset = Dataset::options().memory(budget).samples_on_last_axis().open(&path).unwrap();
        assert_eq!(dataset.array::<f32, Ix2>("X").unwrap(), expected);
    }
}

#[test]
fn damage_is_an_error_and_never_a_panic_or_a_wrong_checksum() {
    for name in ["earliest.h5", "latest.h5"] {
        let bytes = fs::read(fixture(name)).unwrap();
        let expected =
            Tensors::from_bytes(bytes.clone()).unwrap().array::<i32, Ix2>("summed").unwrap();
        let error = fails(Tensors::from_bytes(&bytes[..bytes.len() - 1]), &["truncated"]);
        assert_eq!(error.kind(), ErrorKind::Corrupt);
        let mut failures = 0;
        for at in (0..bytes.len()).step_by(bytes.len() / 150) {
            let mut damaged = bytes.clone();
            damaged[at] ^= 0x10;
            let Ok(file) = Tensors::from_bytes(damaged) else {
                failures += 1;
                continue;
            };
            let small = file.fields().iter().filter(|it| it.shape().iter().all(|&axis| axis < 100));
            let small = file.select(small.map(|it| it.name())).unwrap();
            failures += usize::from(small.verify(|_| {}).is_err());
            // Only the latest version has checksums on its structures too.
            assert!(
                name == "earliest.h5"
                    || small.array::<i32, Ix2>("summed").map_or(true, |found| found == expected)
            );
        }
        assert!(failures > 10, "{failures}");
    }
}

#[test]
fn what_netcdf_marks_is_missing() {
    let file = Dataset::open(fixture("unusual.h5")).unwrap();
    fails(file.array::<f32, Ix1>("sea"), &["sample 1", "missing"]);
    assert_eq!(file.statistics("sea").unwrap().mean(), 2.0);
    let filled = file.fill("counts", 0.0).unwrap();
    assert_eq!(filled.array::<i16, _>("counts").unwrap(), array![0, 4, 0]);
}

#[test]
fn what_c_programs_write_is_read_rightly_or_not_at_all() {
    let file = Dataset::open(fixture("unusual.h5")).unwrap();
    assert_eq!(file.get(&[0, 1, 2]).unwrap().texts("names").unwrap(), ["horse", "cat", ""]);
    assert!(file.array::<i32, Ix2>("edges").unwrap().into_iter().eq(0..9));
    assert_eq!(file.info().metadata()["seed"], "1152921504606846977");
    assert!(file.info().skipped().iter().any(|it| it.0 == "twelve" && it.1.contains("bits")));
}
