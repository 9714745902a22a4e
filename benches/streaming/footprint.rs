//! Peak memory and bytes read, each job in a process of its own.

use std::path::Path;

use ndbatch::ndarray::Array2;
use ndbatch::{DType, Dataset};

use crate::common::Target::AtMost;
use crate::common::{in_child, process_figure, report, seconds};
use crate::files::{MIB, epoch, options, random_file};

/// Prints its peak memory in MiB, the bytes that it read and the seconds that it took.
pub fn child(arguments: &[String]) {
    let [job, path, width, budget] = arguments else { panic!("expected four arguments") };
    let (path, width, budget) = (Path::new(path), width.parse().unwrap(), budget.parse().unwrap());
    let before = process_figure("io", "rchar:");
    let time = seconds(|| match &job[..] {
        "dense" => epoch(&options(width, budget), path, 0),
        "mapped" => crate::speed::mapped_epoch(path, 0),
        "first" => {
            drop(options(width, budget).open(path).unwrap().batches(64).next().unwrap().unwrap())
        }
        "open" => drop(Dataset::open(path).unwrap()),
        _ => Dataset::options().memory(budget).open(path).unwrap().batches(64).for_each(|batch| {
            let _: Array2<f32> = batch.unwrap().take("data").unwrap();
        }),
    });
    let (peak, read) =
        (process_figure("status", "VmHWM:") / 1024.0, process_figure("io", "rchar:") - before);
    println!("{peak} {read} {time}");
}

fn measure(job: &str, path: &Path, width: usize, budget: u64, most_read: f64) {
    let (figures, bytes) = (
        in_child(&[job, path.to_str().unwrap(), &width.to_string(), &budget.to_string()]),
        path.metadata().unwrap().len(),
    );
    let what = format!("{} MiB, budget {}, {width} bytes", bytes / MIB, budget / MIB);
    report(
        &format!("{what}: peak MiB past the budget"),
        figures[0] - (budget / MIB) as f64,
        AtMost(32.0),
        "",
    );
    report(
        &format!("{what}: bytes read over its size"),
        figures[1] / bytes as f64,
        AtMost(most_read),
        "",
    );
}

pub fn budgets() {
    for tenths in [10, 1] {
        let file = random_file(2048 * MIB * tenths / 10);
        for width in [3072, 4] {
            measure("dense", file.path(), width, 256 * MIB * tenths / 10, 1.1);
        }
    }
}

pub fn cbf() {
    for tenths in [10, 1] {
        let (file, folder) = (random_file(512 * MIB * tenths / 10), tempfile::tempdir().unwrap());
        let path = folder.path().join("data.cbf");
        options(768, 64 * MIB)
            .open(file.path())
            .unwrap()
            .cast("data", DType::F32)
            .unwrap()
            .save(&path)
            .unwrap();
        measure("cbf", &path, 3072, 256 * MIB * tenths / 10, 1.25);
        let read = in_child(&["open", path.to_str().unwrap(), "0", "0"])[1];
        report("  KiB read to open it", read / 1024.0, AtMost(64.0), "");
    }
}

pub fn huge() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(40_000_000_000).unwrap();
    let figures =
        in_child(&["first", file.path().to_str().unwrap(), "4", &(1024 * MIB).to_string()]);
    report(
        "10^10 samples, default budget: seconds to the first batch",
        figures[2],
        AtMost(5.0),
        "",
    );
    report("  peak MiB", figures[0], AtMost(1024.0), "");
}
