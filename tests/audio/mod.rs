//! Recordings: their folders in any build, and decoding them. `reference.py write` made the fixtures.

use std::f32::consts::TAU;
use std::fs;
use std::path::Path;

#[cfg(feature = "audio")]
mod decoding;
mod folders;
#[cfg(feature = "audio")]
mod references;

/// A mono WAV file of `f32`.
fn wav(rate: u32, samples: impl IntoIterator<Item = f32>) -> Vec<u8> {
    let data = Vec::from_iter(samples.into_iter().flat_map(f32::to_le_bytes));
    let len = data.len() as u32;
    let format = [16, 1 << 16 | 3, rate, 4 * rate, 32 << 16 | 4].map(u32::to_le_bytes).concat();
    [
        &b"RIFF"[..],
        &(36 + len).to_le_bytes(),
        b"WAVEfmt ",
        &format,
        b"data",
        &len.to_le_bytes(),
        &data,
    ]
    .concat()
}

fn tone(rate: u32, hertz: f32, len: usize) -> Vec<u8> {
    wav(
        rate,
        (0..len).map(|at| {
            (TAU * (f64::from(hertz) * at as f64 / f64::from(rate)).fract() as f32).sin()
        }),
    )
}

fn write(root: &Path, name: &str, bytes: impl AsRef<[u8]>) {
    fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
    fs::write(root.join(name), bytes).unwrap();
}
