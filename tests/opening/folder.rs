//! A temporary folder, and small files written without the crate.
//!
//! Every array is of `u8`, and each of its rows is filled with one id, so the ids that come back
//! tell which file was read.

use std::fs;
use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};

use flate2::write::GzEncoder;
use ndarray_npy::{NpzWriter, WriteNpyExt};
use ndbatch::ndarray::{Array1, Array2, Ix2};
use ndbatch::{Dataset, Result};
use tempfile::TempDir;

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn join(&self, name: impl AsRef<Path>) -> PathBuf {
        self.path().join(name)
    }

    pub fn with(self, name: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> Self {
        let path = self.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
        self
    }

    /// `{prefix}images-idx3-ubyte` and `{prefix}labels-idx1-ubyte`.
    pub fn with_pair(self, prefix: &str, ids: &[u8]) -> Self {
        self.with(format!("{prefix}images-idx3-ubyte"), images(ids))
            .with(format!("{prefix}labels-idx1-ubyte"), labels(ids))
    }

    pub fn open(&self) -> Result<Dataset> {
        Dataset::open(self.path())
    }

    pub fn split(&self, split: &str) -> Result<Dataset> {
        Dataset::options().split(split).open(self.path())
    }

    pub fn file(&self, name: impl AsRef<Path>) -> Result<Dataset> {
        Dataset::open(self.join(name))
    }

    /// The names of its entries, hidden ones too, in order.
    pub fn listing(&self) -> Vec<String> {
        let entries = fs::read_dir(self.path()).unwrap();
        let mut names =
            Vec::from_iter(entries.map(|it| it.unwrap().file_name().display().to_string()));
        names.sort();
        names
    }
}

/// Asserts the names of the fields, and that each has rows of these ids.
#[track_caller]
pub fn holds(dataset: Result<Dataset>, fields: &[&str], ids: &[u8]) {
    let dataset = dataset.unwrap();
    assert_eq!(names(&dataset), fields);
    for name in fields {
        let values = dataset.array::<u8, Ix2>(name).unwrap();
        let expected = Array2::from_shape_fn((ids.len(), values.ncols()), |(row, _)| ids[row]);
        assert_eq!(values, expected, "field {name}");
    }
}

pub const PAIR: &[&str] = &["images", "labels"];

pub fn names(dataset: &Dataset) -> Vec<&str> {
    dataset.fields().iter().map(|field| field.name()).collect()
}

pub fn rows(ids: &[u8], width: usize) -> Vec<u8> {
    ids.iter().flat_map(|&id| vec![id; width]).collect()
}

pub fn idx(code: u8, shape: &[usize], data: &[u8]) -> Vec<u8> {
    let axes = shape.iter().flat_map(|&axis| (axis as u32).to_be_bytes());
    [0, 0, code, shape.len() as u8].into_iter().chain(axes).chain(data.to_vec()).collect()
}

pub fn images(ids: &[u8]) -> Vec<u8> {
    idx(0x08, &[ids.len(), 2, 3], &rows(ids, 6))
}

pub fn labels(ids: &[u8]) -> Vec<u8> {
    idx(0x08, &[ids.len()], ids)
}

pub fn npy(ids: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    Array1::from(ids.to_vec()).write_npy(&mut bytes).unwrap();
    bytes
}

pub fn npz(arrays: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = NpzWriter::new(Cursor::new(Vec::new()));
    for (name, ids) in arrays {
        archive.add_array(*name, &Array1::from(ids.to_vec())).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

pub fn safetensors(arrays: &[(&str, &[u8])]) -> Vec<u8> {
    use safetensors::tensor::{Dtype, TensorView};
    let view = |ids| TensorView::new(Dtype::U8, vec![<[u8]>::len(ids)], ids).unwrap();
    safetensors::serialize(arrays.iter().map(|&(name, ids)| (name, view(ids))), None).unwrap()
}

/// An archive of `x` and `y`.
pub fn xy(ids: &[u8]) -> Vec<u8> {
    safetensors(&[("x", ids), ("y", ids)])
}

pub fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

/// What a failed download leaves, with the words that must be said of it.
pub const FAILED_DOWNLOADS: [(&str, &str); 3] = [
    ("<!DOCTYPE html>\n<html><body>403 Forbidden</body></html>", "web page"),
    ("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "Git LFS pointer"),
    ("", "empty"),
];
