//! Large files of random bytes, and an epoch over them.

use std::fs::File;
use std::hint::black_box;
use std::io::Write;
use std::path::Path;

use ndbatch::ndarray::Array2;
use ndbatch::{Dataset, OpenOptions};
use tempfile::NamedTempFile;

use crate::common::{Random, touch};

pub const MIB: u64 = 1 << 20;

/// A whole number of samples of every width that is measured.
const UNIT: u64 = 3072 * 49;

pub fn fill(mut file: &File, bytes: u64) {
    let block = Random(1).bytes(UNIT as usize);
    (0..bytes.div_ceil(UNIT)).for_each(|_| file.write_all(&block).unwrap());
}

/// At least `bytes`, on the disk.
pub fn random_file(bytes: u64) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    fill(file.as_file(), bytes);
    file.as_file().sync_all().unwrap();
    file
}

pub fn options(width: usize, budget: u64) -> OpenOptions {
    Dataset::options().dense(format!("u8[{width}]").parse().unwrap()).memory(budget)
}

/// Opens the data and reads every cache line of one shuffled epoch, in batches of 64.
pub fn epoch(options: &OpenOptions, path: &Path, epoch: u64) {
    for batch in options.open(path).unwrap().batches(64).shuffle(1, epoch) {
        let rows: Array2<u8> = batch.unwrap().take("data").unwrap();
        black_box(touch(rows.as_slice().unwrap(), u32::from));
    }
}
