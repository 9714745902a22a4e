//! A shuffled epoch of a gzipped array, opening included, beside h5py. Start it with `benches/hdf5/run`.

#[path = "../common/mod.rs"]
mod common;

use common::Target::{AtLeast, AtMost};
use common::{Consumer, Race, in_child, process_figure, python, report, seconds};
use ndbatch::Dataset;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/hdf5/peers.py");

fn main() {
    if let Some([path, budget]) = common::child_arguments().as_deref() {
        let options = Dataset::options().memory(budget.parse::<u64>().expect("MiB") << 20);
        let time = seconds(|| {
            Consumer::default().eat_all(options.open(path).expect("a dataset").batches(256))
        });
        return println!("{time} {}", process_figure("status", "VmHWM:") / 1024.0);
    }
    let folder = tempfile::tempdir().expect("a folder");
    let path = folder.path().join("a.h5");
    for (rows, budgets) in [(20_000, &[1024][..]), (200_000, &[1024, 256, 64])] {
        python(SCRIPT, &rows.to_string(), &path);
        for &budget in budgets {
            let mut peak = 0.0;
            let race = Race::timed(3, 2, |who, _| match who {
                0 => python(SCRIPT, "read", &path)[0],
                _ => {
                    let figures = in_child(&[path.to_str().expect("text"), &budget.to_string()]);
                    peak = figures[1];
                    figures[0]
                }
            });
            let what = format!("{rows} samples in {budget} MiB");
            let note = format!("{:.2} s against {:.2} s", race.time(1), race.time(0));
            report(
                &format!("{what}, over h5py's read in order"),
                race.ratio(0, 1),
                AtLeast(1.0),
                &note,
            );
            report(&format!("{what}, peak MiB"), peak, AtMost(f64::from(budget) + 32.0), "");
            if budget == 1024 {
                report(
                    &format!("{what}, over a DataLoader"),
                    python(SCRIPT, "load", &path)[0] / race.time(1),
                    AtLeast(20.0),
                    "",
                );
            }
        }
    }
}
