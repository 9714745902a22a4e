//! HDF5 files, compared with what h5py reads. `reference.py write` made the fixtures.

use std::fs;
use std::path::{Path, PathBuf};

use ndbatch::Dataset;

use crate::common::fails;

#[cfg(feature = "hdf5")]
mod opening;
#[cfg(feature = "hdf5")]
mod values;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/hdf5/fixtures").join(name)
}

#[cfg(not(feature = "hdf5"))]
#[test]
fn the_error_names_the_feature() {
    for name in ["splits.h5", "matlab.mat"] {
        fails(Dataset::open(fixture(name)), &[name, "`hdf5` feature"]);
    }
}

#[test]
fn a_model_beside_other_data_is_not_the_data() {
    for data in ["rows.csv", "train.csv", "x.npy"] {
        let folder = tempfile::tempdir().unwrap();
        fs::copy(fixture("unreadable.h5"), folder.path().join("cnn.h5")).unwrap();
        crate::common::numbered(5, 2)
            .select(["data"])
            .unwrap()
            .save(folder.path().join(data))
            .unwrap();
        assert_eq!(Dataset::open(folder.path()).unwrap().len(), 5, "{data}");
    }
    fails(crate::common::numbered(5, 2).save("a.h5"), &["only read"]);
}
