//! Epochs of resampled log-mels, beside the faster of two PyTorch loaders. Start it with `benches/audio/run`.

#[path = "../common/mod.rs"]
mod common;

use std::hint::black_box;
use std::path::Path;

use common::Target::AtLeast;
use common::{Race, python, report, seconds};
use ndbatch::ndarray::Array3;
use ndbatch::{Audio, Dataset, Result};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/audio/peers.py");
const RATE: usize = 16_000;

fn main() {
    let root = tempfile::tempdir().expect("a folder");
    python(SCRIPT, "write", root.path());
    let jobs = [
        ("3,000 short WAV files", "short", 0, 32),
        ("32 minutes of FLAC", "long", 0, 4),
        ("5 s of each of those", "long", 5, 4),
    ];
    for (what, folder, crop, size) in jobs {
        let folder = root.path().join(folder);
        let race = Race::timed(3, 2, |who, _| match who {
            0 => python(SCRIPT, &format!("{crop},{size}"), &folder)[0],
            _ => seconds(|| epoch(&folder, crop, size).expect("an epoch")),
        });
        let note = format!("{:.3} s against {:.3} s", race.time(1), race.time(0));
        report(&format!("{what}, over a DataLoader"), race.ratio(0, 1), AtLeast(2.0), &note);
    }
}

/// A `crop` of 0 seconds is none.
fn epoch(folder: &Path, crop: usize, size: usize) -> Result<()> {
    let audio = Audio::mono(RATE).log_mel(400, 160, 80);
    let audio = if crop > 0 { audio.random_crop(crop * RATE) } else { audio };
    for batch in Dataset::open(folder)?.decode("audio", audio)?.batches(size) {
        black_box::<Array3<f32>>(batch?.take("audio")?);
    }
    Ok(())
}
