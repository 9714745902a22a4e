//! Input just past each limit is refused by name, under a cap on memory and with little read.
//!
//! A row is `name: kind, words of the error, (most bytes held, most bytes read) => attempt;`. The
//! attempt makes its input at once, and gives the work that is then done under the cap.
#![cfg(target_os = "linux")]

macro_rules! limits {
    ($($name:ident: $kind:ident, $words:expr, $cost:expr => $attempt:expr;)+) => {$(
        #[test]
        fn $name() {
            crate::limits::alone(|| crate::limits::refused(ndbatch::ErrorKind::$kind, $words, $cost, $attempt));
        }
    )+};
}

mod archives;
mod arrays;
#[cfg(feature = "audio")]
mod audio;
#[cfg(feature = "parquet")]
mod columns;
mod folders;
#[cfg(feature = "hdf5")]
mod hdf5;
#[cfg(feature = "image")]
mod images;
#[cfg(feature = "remote")]
mod remote;
mod saving;
mod tables;
mod text;
mod views;

use std::fmt::Debug;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;

use ndbatch::{Dataset, ErrorKind, Result};

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;
const GIB: usize = 1 << 30;

/// What a refusal may hold and read where a header tells enough.
const SLIGHT: (usize, usize) = (MIB, 256 * KIB);

/// Runs `test` in a process of its own, in an empty folder and with no proxy.
fn alone(test: impl FnOnce()) {
    if crate::child::is_child() {
        return test();
    }
    let (folder, mut command) = (tempfile::tempdir().unwrap(), crate::child::this_test(""));
    command.current_dir(&folder).env("NO_PROXY", "127.0.0.1");
    crate::child::passes(command);
}

fn refused<T: Debug>(
    kind: ErrorKind,
    words: &str,
    (held, read): (usize, usize),
    work: impl FnOnce() -> Result<T>,
) {
    let so_far = || -> usize {
        let io = fs::read_to_string("/proc/self/io").unwrap();
        io.lines().find_map(|line| line.strip_prefix("rchar: ")?.parse().ok()).unwrap()
    };
    let before = so_far();
    let outcome = crate::memory::capped(held, work);
    let found = so_far() - before;
    let error = crate::common::fails(outcome, &[words]);
    assert_eq!(error.kind(), kind, "{error:#}");
    assert!(found <= read, "read {found} bytes, expected at most {read}");
}

fn file(path: &str, bytes: impl AsRef<[u8]>) -> &str {
    sparse(path, bytes, 0, [])
}

/// A file with a hole between its `head` and its `tail`, which takes no room on disk.
fn sparse(path: &str, head: impl AsRef<[u8]>, hole: usize, tail: impl AsRef<[u8]>) -> &str {
    fs::create_dir_all(Path::new(path).parent().unwrap()).unwrap();
    let (file, end) = (File::create(path).unwrap(), (head.as_ref().len() + hole) as u64);
    file.set_len(end).unwrap();
    file.write_all_at(head.as_ref(), 0).unwrap();
    file.write_all_at(tail.as_ref(), end).unwrap();
    path
}

/// Opens `path` and goes through an epoch.
fn read(path: &str) -> impl FnOnce() -> Result<()> {
    read_within(GIB, path)
}

fn read_within(budget: usize, path: &str) -> impl FnOnce() -> Result<()> {
    move || {
        let dataset = Dataset::options().memory(budget as u64).open(path)?;
        dataset.batches(16).shuffle(7, 0).try_for_each(|batch| batch.map(drop))
    }
}
