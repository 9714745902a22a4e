//! What the test programs share.
#![allow(dead_code, reason = "each program uses some of it")]

use std::fmt::Debug;

use ndbatch::ndarray::{Array1, Array2};
use ndbatch::{Batches, Dataset, Error, Result};
use proptest::test_runner::{Config, RngSeed};

pub const MNIST: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/data/mnist");

/// Sample `i` has `data` of `[i, i + 1, ..]`, `width` of them as `u32`, and `labels` of `i % 10`.
pub fn numbered(len: usize, width: usize) -> Dataset {
    let data = Array2::from_shape_fn((len, width), |(sample, at)| (sample + at) as u32);
    Dataset::from_arrays(data, Array1::from_shape_fn(len, |sample| (sample % 10) as u8)).unwrap()
}

/// The indices of every batch, end to end.
pub fn order(batches: Batches) -> Vec<usize> {
    batches.flat_map(|batch| batch.unwrap().indices().to_vec()).collect()
}

/// The error of `result`, whose sentence must hold each of `words`.
#[track_caller]
pub fn fails<T: Debug>(result: Result<T>, words: &[&str]) -> Error {
    let error = result.expect_err("expected an error");
    for word in words {
        assert!(format!("{error:#}").contains(word), "{word:?} is not in: {error:#}");
    }
    error
}

/// The same `cases` on every run.
pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

/// Runs the `reference.py` of a folder of tests, and gives what it prints.
pub fn python(
    tests: &str,
    arguments: impl IntoIterator<Item = impl AsRef<std::ffi::OsStr>>,
) -> Vec<u8> {
    let mut python =
        std::process::Command::new(std::env::var_os("NDBATCH_PYTHON").unwrap_or("python3".into()));
    let script = format!("{}/tests/{tests}/reference.py", env!("CARGO_MANIFEST_DIR"));
    let output = python.arg(script).args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}
