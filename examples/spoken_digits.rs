//! Classifies spoken digits by their log-mel spectrograms, with a linear model.
//!
//!     cargo run --release --features audio --example spoken_digits -- free-spoken-digit-dataset/recordings
//!
//! The folder has files such as `7_jackson_32.wav`. With no folder, the example makes tones of ten pitches.

use std::f32::consts::TAU;
use std::path::Path;

use ndbatch::ndarray::{Array1, Array2, Axis, Ix2};
use ndbatch::{Audio, Dataset};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> Result<()> {
    let tones = tempfile::tempdir()?;
    let folder = match std::env::args_os().nth(1) {
        Some(folder) => folder.into(),
        None => write_tones(tones.path()).map(|()| tones.path().to_owned())?,
    };
    let files = Dataset::options().files("audio", "{label}_*_*.wav").open(folder)?;
    let digits = files.decode("audio", Audio::mono(8000).crop(6400).log_mel(512, 256, 32))?;
    let (train, test) = digits.holdout_stratified("label", 0.2, 0)?;
    let statistics = train.statistics("audio")?;
    let [train, test] = [train, test]
        .map(|it| it.normalize("audio", statistics.mean() as f32, statistics.std() as f32));
    let (train, test) = (train?, test?);

    let inputs = train.field("audio")?.shape().iter().product();
    let mut weights = Array2::<f32>::zeros((inputs, 10));
    for batch in train.batches(32).shuffle(0, 0).epochs(30) {
        let (features, labels): (Array2<f32>, Array1<usize>) = batch?.take_pair()?;
        let mut gradient = softmax(features.dot(&weights));
        labels.iter().enumerate().for_each(|(row, &label)| gradient[[row, label]] -= 1.0);
        weights.scaled_add(-0.05 / labels.len() as f32, &features.t().dot(&gradient));
    }

    let scores = test.array::<f32, Ix2>("audio")?.dot(&weights);
    let labels: Array1<usize> = test.array("label")?;
    let right = (scores.rows().into_iter().zip(labels))
        .filter(|(scores, label)| scores.iter().all(|&score| score <= scores[*label]))
        .count();
    println!(
        "test accuracy: {:.1}% of {} recordings",
        100.0 * right as f32 / test.len() as f32,
        test.len()
    );
    assert!(2 * right > test.len(), "the model has learned nothing");
    Ok(())
}

fn softmax(mut scores: Array2<f32>) -> Array2<f32> {
    for mut row in scores.axis_iter_mut(Axis(0)) {
        let most = row.fold(f32::MIN, |most, &it| most.max(it));
        row.mapv_inplace(|it| (it - most).exp());
        row /= row.sum();
    }
    scores
}

/// Writes ten takes of each pitch, as 16-bit WAV files of 16 kHz.
fn write_tones(folder: &Path) -> Result<()> {
    for (digit, take) in (0..10).flat_map(|digit| (0..10).map(move |take| (digit, take))) {
        let hertz = (300 + 250 * digit + 3 * take) as f32;
        let samples = (0..8000 + 400 * take)
            .map(|at| ((TAU * hertz * at as f32 / 16_000.0).sin() * 9000.0) as i16);
        let data = Vec::from_iter(samples.flat_map(i16::to_le_bytes));
        let len = data.len() as u32;
        let format = [16, 1 << 16 | 1, 16_000, 32_000, 16 << 16 | 2].map(u32::to_le_bytes).concat();
        let wav = [
            &b"RIFF"[..],
            &(36 + len).to_le_bytes(),
            b"WAVEfmt ",
            &format,
            b"data",
            &len.to_le_bytes(),
            &data,
        ];
        std::fs::write(folder.join(format!("{digit}_tone_{take}.wav")), wav.concat())?;
    }
    Ok(())
}
