//! How well the window mixes data that is sorted by class.

#[path = "../../examples/mnist.rs"]
#[expect(dead_code, reason = "only its network is used")]
mod example;

use ndbatch::ndarray::{Array1, Array2};
use ndbatch::{Batches, Dataset};

use crate::common::Target::AtMost;
use crate::common::report;
use crate::files::options;

const MNIST: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/data/mnist");

/// The mean total-variation distance of a batch's classes from ten equal ones, where sample `i`
/// of `len` is of class `10 * i / len`.
fn mean_skew(batches: Batches, len: usize) -> f64 {
    let skews = Vec::from_iter(batches.drop_last().map(|batch| {
        let (batch, mut shares) = (batch.unwrap(), [0.0; 10]);
        batch
            .indices()
            .iter()
            .for_each(|index| shares[10 * index / len] += 1.0 / batch.len() as f64);
        shares.iter().map(|share| (share - 0.1_f64).abs()).sum::<f64>() / 2.0
    }));
    skews.iter().sum::<f64>() / skews.len() as f64
}

pub fn skew() {
    for (bytes, width) in
        [(2_200_000_000, 3072), (400_000_000, 3072), (400_000_000, 785), (400_000_000, 64)]
    {
        let (file, len) = (tempfile::NamedTempFile::new().unwrap(), bytes / width);
        file.as_file().set_len((len * width) as u64).unwrap();
        let open = |budget| options(width, budget).open(file.path()).unwrap();
        let (window, whole) = (open(bytes as u64 / 50), open(u64::MAX));
        for (size, most) in [(64, 0.165), (1024, 0.06)] {
            let [ours, full] = [&window, &whole]
                .map(|it| mean_skew(it.batches(size).shuffle(1, 0).epochs(3), len));
            let what =
                format!("{} MB, {width} bytes, budget 2%: skew over {size}", bytes / 1_000_000);
            report(&what, ours, AtMost(most), &format!("full shuffle {full:.3}"));
        }
    }
}

pub fn training() {
    let (mnist, folder) = (Dataset::open(MNIST).unwrap(), tempfile::tempdir().unwrap());
    let (labels, path): (Array1<u8>, _) =
        (mnist.array("labels").unwrap(), folder.path().join("sorted.safetensors"));
    let mut by_class = Vec::from_iter(0..mnist.len());
    by_class.sort_by_key(|&index| labels[index]);
    mnist.subset(&by_class).unwrap().save(&path).unwrap();

    let scale = |dataset: Dataset| dataset.normalize("images", 0.0, 255.0).unwrap();
    let test = scale(Dataset::options().split("test").open(MNIST).unwrap());
    let (images, labels): (Array2<f32>, Array1<usize>) =
        (test.array("images").unwrap(), test.array("labels").unwrap());
    let [window, full] = [60_000 * 785 / 25, u64::MAX].map(|budget| {
        let network =
            example::Network::train(&scale(Dataset::options().memory(budget).open(&path).unwrap()))
                .unwrap();
        network.predict(&images).iter().zip(&labels).filter(|(guess, label)| guess == label).count()
            as f64
            / 100.0
    });
    let note = format!("{window:.2}% against {full:.2}%");
    report(
        "sorted MNIST, budget 4%: points lost to a full shuffle",
        full - window,
        AtMost(0.5),
        &note,
    );
}
