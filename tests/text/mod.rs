//! Plain text, compressed files, nested columns, and tokens.

mod compressed;
mod fine_tuning;
mod nested;
mod plain;
mod tokens;

use std::fs;
use std::path::{Path, PathBuf};

use ndbatch::Dataset;

fn write(folder: &Path, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
    let path = folder.join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, bytes).unwrap();
    path
}

/// All of a field, in the stored order.
fn texts(dataset: &Dataset, name: &str) -> Vec<String> {
    let of_batch = |batch: ndbatch::Result<ndbatch::Batch>| {
        Vec::from_iter(batch.unwrap().texts(name).unwrap().into_iter().map(str::to_owned))
    };
    dataset.batches(1000).sequential().flat_map(of_batch).collect()
}
