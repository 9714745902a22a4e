//! The time to the first batch, and the memory that an epoch takes.

use std::fs;
use std::hint::black_box;
use std::io::Read;
use std::path::Path;

use flate2::read::GzDecoder;
use ndbatch::Dataset;

use crate::MNIST;
use crate::common::Target::AtMost;
use crate::common::{Consumer, Race, in_child, process_figure, report, seconds};

const FILES: [&str; 2] = ["train-images-idx3-ubyte", "train-labels-idx1-ubyte"];

fn gunzip(name: &str) -> Vec<u8> {
    let (file, mut bytes) = (fs::File::open(format!("{MNIST}/{name}.gz")).unwrap(), Vec::new());
    GzDecoder::new(file).read_to_end(&mut bytes).unwrap();
    bytes
}

fn first_batch(folder: &Path) {
    let mut batch = Dataset::open(folder).unwrap().batches(64).next().unwrap().unwrap();
    let (images, labels) = batch.take_pair().unwrap();
    Consumer::default().eat_arrays(&images, &labels);
}

pub fn open() {
    let plain = tempfile::tempdir().unwrap();
    FILES.iter().for_each(|name| fs::write(plain.path().join(name), gunzip(name)).unwrap());
    let race = Race::timed(15, 4, |who, _| {
        seconds(|| match who {
            0 => first_batch(plain.path()),
            1 => drop(black_box(FILES.map(|name| fs::read(plain.path().join(name))))),
            2 => first_batch(Path::new(MNIST)),
            _ => drop(black_box(FILES.map(gunzip))),
        })
    });
    let took = |who| format!("{:.0} ms", race.time(who) * 1e3);
    report("open to first batch over fs::read", race.ratio(0, 1), AtMost(1.0), &took(0));
    report("open to first batch, gzipped, over flate2", race.ratio(2, 3), AtMost(1.0), &took(2));
}

pub fn memory() {
    for size in ["64", "1024"] {
        let beyond = (in_child(&[size])[0] * 1024.0 - 60_000.0 * 789.0) / f64::from(1 << 20);
        report(
            &format!("peak MiB beyond MNIST and its index, batch {size}"),
            beyond,
            AtMost(16.0),
            "",
        );
    }
}

pub fn child(size: &str) {
    let dataset = Dataset::open(MNIST).unwrap().normalize("images", 0.0, 255.0).unwrap();
    Consumer::default().eat_all(dataset.batches(size.parse().unwrap()).epochs(3));
    println!("{}", process_figure("status", "VmHWM:"));
}
