use std::fs;
use std::path::Path;

use ndbatch::ndarray::{Array1, Array2, Axis, Ix0, Ix1, Ix2, s};
use ndbatch::{Audio, Dataset, Tensors};

use super::decoding::{decoded, of_files};
use crate::common::python;

fn largest_difference<'a>(
    found: impl IntoIterator<Item = &'a f32>,
    expected: impl IntoIterator<Item = &'a f32>,
) -> f32 {
    found.into_iter().zip(expected).fold(0.0, |most, (one, other)| most.max((one - other).abs()))
}

/// The recipe of `docs/audio.md`.
fn whisper(files: &Dataset) -> ndbatch::Result<Dataset> {
    files.decode("audio", Audio::mono(16_000).crop(480_000).log_mel(400, 160, 80))?.map(
        ["audio"],
        |sample, out| {
            let logs = sample.array::<f32, Ix2>("audio")?.slice_move(s![..-1, ..])
                / std::f32::consts::LN_10;
            let floor = logs.fold(f32::MIN, |most, &it| most.max(it)) - 8.0;
            out.array("audio", logs.mapv(|it| (it.max(floor) + 4.0) / 4.0).t());
            Ok(())
        },
    )
}

fn compare(folder: &Path) -> usize {
    let paths = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path());
    let paths = Vec::from_iter(paths.filter(|it| it.extension().unwrap() != "npz"));
    for path in &paths {
        let name = path.display();
        let file = fs::read(path).unwrap();
        let expected = Tensors::open(format!("{name}.npz")).unwrap();
        let own_rate = Audio::mono(expected.array::<usize, Ix0>("rate").unwrap()[()]);
        let mono: Array1<f32> = expected.array("mono").unwrap();
        let found = decoded(&file, own_rate.clone()).unwrap();
        let is_lossy = ["mp3", "ogg"].iter().any(|it| path.extension().unwrap() == *it);
        assert_eq!(found.len(), mono.len(), "{name}");
        assert!(largest_difference(&found, &mono) < if is_lossy { 1e-5 } else { 1e-7 }, "{name}");

        // A crop has the very values of the whole, wherever seeking has taken it.
        for audio in [own_rate.clone(), Audio::mono(16_000)] {
            let whole = decoded(&file, audio.clone()).unwrap();
            let files = of_files(vec![&file; 12]);
            assert_eq!(
                files.decode("audio", audio.clone()).unwrap().lengths("audio").unwrap()[0],
                whole.len(),
                "{name}"
            );
            let crops: Array2<f32> =
                files.decode("audio", audio.random_crop(700)).unwrap().array("audio").unwrap();
            for crop in crops.rows() {
                assert!(
                    whole
                        .as_slice()
                        .unwrap()
                        .windows(700)
                        .any(|part| part == crop.as_slice().unwrap()),
                    "{name}"
                );
            }
        }

        let Ok(resampled) = expected.array::<f32, Ix1>("resampled") else { continue };
        let found = decoded(&file, Audio::mono(16_000)).unwrap();
        assert!(found.len().abs_diff(resampled.len()) <= 1, "{name}");
        // The two filters differ near the Nyquist frequency, where coarse samples have their noise.
        let is_coarse = ["u8", "law"].iter().any(|it| name.to_string().contains(it));
        let difference = largest_difference(&found, &resampled);
        assert!(
            difference < if is_coarse || is_lossy { 5e-3 } else { 1e-4 },
            "{name}: {difference}"
        );

        for (fft, hop, mels) in [(400, 160, 40), (255, 100, 20)] {
            let logs: Array2<f32> = expected.array(&format!("mel_{fft}")).unwrap();
            let found = decoded(&file, own_rate.clone().log_mel(fft, hop, mels)).unwrap();
            assert_eq!(found.shape(), logs.shape(), "{name}");
            for (found, logs) in found.axis_iter(Axis(0)).zip(logs.rows()) {
                // Bands that are 80 dB below the loudest of their frame are mostly rounding.
                let floor = logs
                    .fold(if is_lossy { 0.0 } else { f32::MIN }, |most, &it| most.max(it))
                    - 18.42;
                let difference = largest_difference(
                    &found.mapv(|it| it.max(floor)),
                    &logs.mapv(|it| it.max(floor)),
                );
                assert!(difference < if is_lossy { 0.05 } else { 5e-3 }, "{name}: {difference}");
            }
        }
        if let Ok(features) = expected.array::<f32, Ix2>("whisper") {
            let mut found = whisper(&of_files([&file])).unwrap().get(&[0]).unwrap();
            let found = found.take::<f32, ndbatch::ndarray::Ix3>("audio").unwrap();
            assert_eq!(found.shape()[1..], *features.shape());
            assert!(largest_difference(&found, &features) < 1e-3, "{name}");
        }
    }
    paths.len()
}

#[test]
fn each_format_matches_soundfile_soxr_and_librosa() {
    assert_eq!(compare(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/audio/fixtures")), 4);
}

#[test]
#[ignore = "needs Python; see tests/audio/run"]
fn more_types_rates_and_whisper_match_too() {
    let folder = tempfile::tempdir().unwrap();
    python("audio", ["write".as_ref(), folder.path(), "large".as_ref()]);
    assert_eq!(compare(folder.path()), 21);
}
