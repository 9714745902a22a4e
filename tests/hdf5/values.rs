use std::path::Path;
use std::{env, fs};

use ndbatch::ndarray::{ArrayD, Axis, IxDyn};
use ndbatch::{Dataset, Tensors};

use super::fixture;
use crate::common::python;

/// Compares every array that h5py has read into `expected`, and gives the names of those that are not read here.
fn compare(path: &Path, expected: &Path) -> Vec<String> {
    let (file, expected) = (Tensors::open(path).unwrap(), Tensors::open(expected).unwrap());
    let names = expected
        .fields()
        .iter()
        .map(|it| it.name())
        .chain(expected.skipped().iter().map(|it| &*it.0));
    let mut unread = Vec::new();
    for name in names.filter(|it| !it.contains('/')) {
        let place = format!("{name} in {}", path.display());
        let Ok(own) = file.select([name]) else {
            let is_named = |(skipped, _): &(String, String)| name.starts_with(skipped);
            assert!(file.skipped().iter().any(is_named), "{place} is not mentioned");
            unread.push(place);
            continue;
        };
        let field = own.fields()[0].clone();
        if field.is_sequence() {
            let all = |arrays| {
                Dataset::from_tensors(arrays)
                    .unwrap()
                    .get(&Vec::from_iter(0..field.shape()[0]))
                    .unwrap()
            };
            let mut own = all(own);
            if field.is_text() {
                assert_eq!(
                    own.texts(name).unwrap(),
                    all(expected.select([name]).unwrap()).texts(name).unwrap(),
                    "{place}"
                );
            } else {
                let lengths: ArrayD<usize> = expected.array(&format!("{name}/lengths")).unwrap();
                assert!(lengths.iter().eq(&own.lengths(name).unwrap()), "{place}");
                let values = own.take_sequences::<f64>(name).unwrap();
                assert!(
                    values.iter().flatten().eq(&expected.array::<f64, IxDyn>(name).unwrap()),
                    "{place}"
                );
            }
            continue;
        }
        assert_eq!(field.dtype(), expected.select([name]).unwrap().fields()[0].dtype(), "{place}");
        if let Ok(missing) = expected.array::<bool, IxDyn>(&format!("{name}/missing"))
            && missing.iter().any(|&it| it)
        {
            if missing.ndim() > 0 {
                let mut values: ArrayD<f64> = expected.array(name).unwrap();
                values.zip_mut_with(&missing, |it, &is_missing| {
                    *it = if is_missing || it.is_nan() { 7.0 } else { *it };
                });
                let filled = Dataset::from_tensors(own).unwrap().fill(name, 7.0).unwrap();
                assert!(filled.array::<f64, IxDyn>(name).unwrap() == values, "{place}");
            }
            continue;
        }
        let [found, expected] = [&own, &expected]
            .map(|it| it.array::<f64, IxDyn>(name).expect(&place).mapv(f64::to_bits));
        assert!(found.iter().eq(&expected), "{place}");
        assert!(found.shape() == expected.shape() || expected.ndim() == 0, "{place}");
    }
    unread
}

/// Under the smaller budgets the data streams, and some bands of chunks wait in scratch.
fn compare_epochs(path: &Path, budgets: &[u64]) {
    let file = Tensors::open(path).unwrap();
    for &budget in budgets {
        let dataset = Dataset::options().memory(budget).open(path).unwrap();
        let numbers = Vec::from_iter(dataset.fields().iter().filter(|it| !it.is_sequence()));
        let all =
            Vec::from_iter(numbers.iter().map(|it| file.array::<f64, IxDyn>(it.name()).unwrap()));
        let mut seen = Vec::new();
        for batch in dataset.batches(10).shuffle(1, 0) {
            let mut batch = batch.unwrap();
            let indices = batch.indices().to_vec();
            for (field, all) in numbers.iter().zip(&all) {
                assert!(
                    batch.take::<f64, IxDyn>(field.name()).unwrap()
                        == all.select(Axis(0), &indices),
                    "{field}"
                );
            }
            let codes = indices.iter().map(|index| format!("c{index}"));
            assert!(codes.eq(batch.texts("codes").unwrap()));
            seen.extend(indices);
        }
        seen.sort_unstable();
        assert!(seen.into_iter().eq(0..dataset.len()));
    }
}

#[test]
fn every_layout_type_and_filter_matches_h5py() {
    for name in ["earliest.h5", "latest.h5"] {
        assert_eq!(compare(&fixture(name), &fixture(&format!("{name}.npz"))), [""; 0]);
        compare_epochs(&fixture(name), &[1 << 30, 8000, 500]);
    }
}

#[test]
#[ignore = "needs h5py; see tests/hdf5/run"]
fn larger_files_of_more_kinds_match_h5py() {
    let folder = tempfile::tempdir().unwrap();
    python("hdf5", ["write".as_ref(), folder.path(), "large".as_ref()]);
    for name in ["earliest.h5", "latest.h5"] {
        let path = folder.path().join(name);
        assert_eq!(compare(&path, &path.with_extension("h5.npz")), [""; 0]);
        compare_epochs(&path, &[1 << 30, 4 << 20, 200 << 10]);
    }
}

#[test]
#[ignore = "needs h5py and NDBATCH_HDF5; see tests/hdf5/run"]
fn files_of_other_projects_match_h5py() {
    let folder = env::var_os("NDBATCH_HDF5").unwrap();
    let expected = tempfile::tempdir().unwrap();
    python("hdf5", ["read".as_ref(), folder.as_ref(), expected.path()]);
    let files = Vec::from_iter(fs::read_dir(expected.path()).unwrap().map(|it| it.unwrap().path()));
    assert!(!files.is_empty());
    for file in files {
        for place in compare(&Path::new(&folder).join(file.file_stem().unwrap()), &file) {
            println!("named as unreadable: {place}");
        }
    }
}
