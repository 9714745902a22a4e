//! What the fuzz targets share: their seeds, and the way from bytes to batches.

#[path = "../../bad_files/consume.rs"]
mod consume;
#[path = "../../formats/craft.rs"]
pub mod craft;
#[path = "../../bad_files/seeds.rs"]
pub mod seeds;

use std::path::PathBuf;
use std::{env, fs, process};

use ndbatch::{Dataset, Image};

/// An image of two pixels.
pub const BMP: &[u8] = b"BM\x3e\0\0\0\0\0\0\0\x36\0\0\0\x28\0\0\0\x02\0\0\0\x01\0\0\0\x01\0\x18\0\
    \0\0\0\0\x08\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0abcdef\0\0";

fn folder() -> PathBuf {
    env::temp_dir().join(format!("ndbatch-fuzz-{}", process::id()))
}

/// Adds seeds to the corpus folder, which is the first argument that is no flag.
pub fn sow(seeds: impl IntoIterator<Item = impl AsRef<[u8]>>) {
    let corpus = env::args().skip(1).find(|it| !it.starts_with('-')).map(PathBuf::from);
    let Some(corpus) = corpus.filter(|path| path.is_dir()) else { return };
    for (number, seed) in seeds.into_iter().enumerate() {
        fs::write(corpus.join(format!("seed-{number}")), seed).unwrap();
    }
}

/// Writes a file into this process's own folder.
pub fn write(name: &str, bytes: &[u8]) -> PathBuf {
    let path = folder().join(name);
    fs::create_dir_all(path.with_file_name("")).unwrap();
    // Some file systems flush a file that is truncated and rewritten.
    drop(fs::remove_file(&path));
    fs::write(&path, bytes).unwrap();
    path
}

/// Reads the first batches of a folder of files that were given to [`write`], with any boxes moved.
pub fn read_folder(name: &str) {
    let Ok(dataset) = Dataset::open(folder().join(name)) else { return };
    let decoded = (dataset.decode("image", Image::rgb().resize_exact(4, 4)))
        .and_then(|decoded| decoded.follow_boxes("image", "boxes", ["labels"]));
    decoded.unwrap_or(dataset).batches(2).sequential().threads(0).take(4).for_each(drop);
}

/// Reads `bytes` as a file. Mutation seldom gets past a checksum, so some are gzipped as well.
pub fn read(bytes: &[u8]) {
    drop(consume::consume(&write("input", bytes)));
    if bytes.iter().fold(0, |all, byte| all ^ byte) % 16 == 0 {
        drop(consume::consume(&write("input", &craft::gzip(bytes))));
    }
}

/// Reads `bytes` as a file of a format that goes by its `name`.
pub fn read_as(name: &str, bytes: &[u8]) {
    drop(consume::consume(&write(name, bytes)));
}

/// Each of `files`, plain and gzipped.
pub fn with_gzip(files: Vec<Vec<u8>>) -> impl Iterator<Item = Vec<u8>> {
    files.into_iter().flat_map(|file| [craft::gzip(&file), file])
}
