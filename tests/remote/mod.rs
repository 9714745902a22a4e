//! Data in buckets, on web servers and on the Hub.
//!
//! Each test runs in a process of its own, with no credentials but those that it sets, and with
//! every default address pointed at a server of ours that must hear nothing.
#![cfg(unix)]

mod azure;
mod buckets;
mod cache;
mod credentials;
mod faults;
#[cfg(target_os = "linux")]
mod fork;
mod hub;
mod index;
mod manual;
mod outage;
mod reading;
mod saving;
mod scratch;
mod server;
mod sites;
mod web;

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, thread};

use ndbatch::ndarray::{Array1, Array2};
use ndbatch::{Batches, Dataset, Error, OpenOptions, Result};

use server::{Message, Server};

/// 4 MB of data, of which [`streamed`] holds a half.
const LEN: usize = 4000;
const WIDTH: usize = 256;
const BYTES: usize = LEN * WIDTH * 4;

fn alone(test: impl FnOnce()) {
    if crate::child::is_child() {
        return test();
    }
    let (home, nobody) = (tempfile::tempdir().unwrap(), Server::start(|_| Message::reply(404, "")));
    let mut command = again();
    for (name, _) in env::vars_os() {
        let is_kept = ["PATH", "LD_", "DYLD_", "NDBATCH_MINIO", "NDBATCH_TEST", "RUST"];
        if !is_kept.iter().any(|it| name.to_string_lossy().starts_with(it)) {
            command.env_remove(name);
        }
    }
    let urls = [
        "AWS_ENDPOINT_URL",
        "AWS_METADATA_ENDPOINT",
        "AWS_ENDPOINT_URL_STS",
        "GOOGLE_BASE_URL",
        "AZURE_MSI_ENDPOINT",
        "HF_ENDPOINT",
        // So that not even a fault of ours sends a request to another host.
        "HTTP_PROXY",
        "HTTPS_PROXY",
    ];
    command.envs(urls.map(|name| (name, nobody.url()))).env("NO_PROXY", "127.0.0.1");
    command.envs(["GCE_METADATA_HOST", "GCE_METADATA_IP"].map(|name| (name, &nobody.address)));
    command.env("HOME", home.path()).env("TMPDIR", home.path());
    crate::child::passes(command);
    assert_eq!(nobody.requests().len(), 0);
}

/// This test, in another process.
fn again() -> Command {
    let mut command = crate::child::this_test("");
    command.arg("--include-ignored");
    command
}

/// Sets a variable of a test that runs [`alone`]. The empty value counts as none.
#[allow(unsafe_code)]
fn set(name: &str, value: impl AsRef<OsStr>) {
    assert!(crate::child::is_child());
    // SAFETY: the other threads read the environment only through std, which locks it. No host
    // name is resolved.
    unsafe { env::set_var(name, value) }
}

/// Leaves no room to keep what is fetched, as with data far larger than the disk. Each read is then a request.
fn without_scratch() {
    set("NDBATCH_SCRATCH", "/dev/null/none");
}

/// Editions have the same size and no value in common.
fn edition(number: usize) -> Dataset {
    let data = Array2::from_shape_fn((LEN, WIDTH), |(at, _)| (number * LEN + at) as u32);
    Dataset::from_arrays(data, Array1::from_shape_fn(LEN, |at| (at % 10) as u8)).unwrap()
}

fn streamed() -> OpenOptions {
    Dataset::options().memory(BYTES as u64 / 2)
}

/// The indices and the pair of each batch.
type Seen = Vec<(Vec<usize>, Array2<u32>, Array1<u8>)>;

fn seen(batches: Batches) -> Result<Seen> {
    let see = |batch: Result<ndbatch::Batch>| {
        let mut batch = batch?;
        let (data, labels) = batch.take_pair()?;
        Ok((batch.indices().to_vec(), data, labels))
    };
    batches.map(see).collect()
}

fn epoch(options: &OpenOptions, path: impl AsRef<Path>) -> Result<Seen> {
    seen(options.open(path)?.batches(100).shuffle(7, 0))
}

/// A shuffled epoch of `url` must be that of `local`.
#[track_caller]
fn assert_same(options: &OpenOptions, url: &str, local: &Path) {
    assert!(epoch(options, url).unwrap() == epoch(options, local).unwrap(), "{url}");
}

/// Every secret in these tests has `SECRET` in it.
#[track_caller]
fn fails<T>(result: Result<T>, words: &[&str]) -> Error {
    let error = crate::common::fails(result.map(drop), words);
    let shown = format!("{error:?} {:?}", error.path()).replace("AWS_SECRET_ACCESS_KEY", "");
    assert!(!shown.contains("SECRET"), "{error:?}");
    error
}

#[track_caller]
fn soon(holds: impl Fn() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(8), "it did not happen");
        thread::sleep(Duration::from_millis(5));
    }
}
