use std::f32::consts::TAU;
use std::fs;

use ndbatch::ndarray::{Array2, ArrayD, Axis, IxDyn};
use ndbatch::{Audio, Dataset, ErrorKind, Result, Tensors};

use super::{tone, wav, write};
use crate::common::{fails, order};

pub fn of_files(files: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Dataset {
    Dataset::from_tensors(Tensors::new().with_bytes("audio", files)).unwrap()
}

pub fn decoded(file: &[u8], audio: Audio) -> Result<ArrayD<f32>> {
    let mut batch = of_files([file]).decode("audio", audio)?.get(&[0])?;
    Ok(batch.take::<f32, IxDyn>("audio")?.index_axis_move(Axis(0), 0))
}

fn fixture(name: &str) -> Vec<u8> {
    fs::read(format!("{}/tests/audio/fixtures/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

#[test]
fn resampling_shifts_nothing_and_lets_no_alias_through() {
    for (from, to) in
        [(8000, 16_000), (44_100, 16_000), (48_000, 16_000), (16_000, 22_050), (11_025, 8000)]
    {
        let resampled =
            |hertz| decoded(&tone(from, hertz, from as usize / 2), Audio::mono(to)).unwrap();
        let middle = 400..to / 2 - 400;
        for hertz in [100.0, 0.45 * to.min(from as usize) as f32] {
            let found = resampled(hertz);
            assert_eq!(found.len(), (from as usize / 2 * to).div_ceil(from as usize));
            let expected =
                |at: usize| (TAU * (f64::from(hertz) * at as f64 / to as f64).fract() as f32).sin();
            assert!(
                middle.clone().all(|at| (found[at] - expected(at)).abs() < 1e-5),
                "{from} to {to} at {hertz}"
            );
        }
        let too_high = resampled(0.505 * to as f32);
        assert!(
            from as usize <= to || middle.clone().all(|at| too_high[at].abs() < 1e-5),
            "{from} to {to}"
        );
    }
}

#[test]
fn crops_pad_with_silence_and_draw_by_seed_epoch_and_sample() {
    let ramp = |len: usize| wav(8000, (0..len).map(|at| at as f32));
    let crop = |audio: Audio| decoded(&ramp(3), audio).unwrap().into_raw_vec_and_offset().0;
    assert_eq!(crop(Audio::mono(8000).crop(2)), [0.0, 1.0]);
    assert_eq!(crop(Audio::mono(8000).random_crop(5)), [0.0, 1.0, 2.0, 0.0, 0.0]);
    assert_eq!(decoded(&ramp(1), Audio::mono(8000).log_mel(400, 160, 8)).unwrap().shape(), [1, 8]);

    let pairs = Tensors::new()
        .with_bytes("audio", vec![ramp(12); 200])
        .with_bytes("clean", vec![ramp(12); 200]);
    let audio = Audio::mono(8000).random_crop(10);
    let pairs = Dataset::from_tensors(pairs)
        .unwrap()
        .decode("audio", audio.clone())
        .unwrap()
        .decode("clean", audio)
        .unwrap();
    let starts = |name: &str, epoch, threads| {
        let mut batch =
            pairs.batches(200).shuffle(1, epoch).threads(threads).next().unwrap().unwrap();
        let mut starts =
            Vec::from_iter(batch.indices().to_vec().into_iter().zip(
                batch.take::<f32, _>(name).map(|it: Array2<_>| it.column(0).to_vec()).unwrap(),
            ));
        starts.sort_by_key(|it| it.0);
        Vec::from_iter(starts.into_iter().map(|it| it.1))
    };
    assert_eq!(starts("audio", 0, 0), starts("audio", 0, 2));
    assert_eq!(starts("audio", 0, 0), starts("clean", 0, 0));
    assert_ne!(starts("audio", 0, 0), starts("audio", 1, 0));
    assert!([0.0, 1.0, 2.0].iter().all(|start| starts("audio", 0, 0).contains(start)));
}

#[test]
fn lengths_come_from_headers() {
    // Decoding would find the NaN.
    let files = of_files([tone(8000, 440.0, 800), wav(16_000, [f32::NAN; 480])]);
    let frames = files.decode("audio", Audio::mono(16_000).log_mel(400, 160, 8)).unwrap();
    assert_eq!(frames.lengths("audio").unwrap(), [11, 4]);
    assert_eq!(
        frames.rename("audio", "a").unwrap().truncate("a", 5).unwrap().lengths("a").unwrap(),
        [5, 4]
    );
    fails(frames.get(&[1]), &["NaN"]);
}

#[test]
fn a_bad_recording_is_named_and_can_be_skipped() {
    let sound = tone(8000, 440.0, 4000);
    let flac = fixture("pcm_16_8000.flac");
    let mut holed = flac.clone();
    holed[flac.len() / 2] ^= 1;
    let mut endless = flac.clone();
    endless[21] |= 0xf;
    let mut padded = fixture("pcm_24_11025.wav");
    padded[32] = padded[32] / 3 * 4;
    let mut cases = vec![
        (Vec::new(), "empty"),
        (wav(8000, []), "no samples"),
        (b"not a sound".to_vec(), "expected WAV, FLAC"),
        (sound[..9000].to_vec(), "truncated"),
        (holed, "damaged"),
        (endless, "past the limit"),
        (padded, "padded"),
        (fixture("vorbis_8000.ogg").repeat(2), "chain"),
        (fixture("mpeg_layer_iii_8000.mp3").repeat(2), "chain"),
    ];
    for file in [flac, fixture("mpeg_layer_iii_8000.mp3"), fixture("vorbis_8000.ogg")] {
        cases.push((file[..file.len() - 300].to_vec(), "truncated"));
    }
    for (number, (bytes, word)) in cases.into_iter().enumerate() {
        let folder = tempfile::tempdir().unwrap();
        write(folder.path(), &format!("bad{number}.wav"), bytes);
        write(folder.path(), "good.wav", &sound);
        let dataset =
            Dataset::open(folder.path()).unwrap().decode("audio", Audio::mono(16_000)).unwrap();
        assert!(dataset.verify(|_| {}).is_err(), "case {number}");
        fails(dataset.verify(|_| {}), &[&format!("bad{number}.wav"), word]);
        assert_eq!(order(dataset.batches(2).by_length("audio").skip_bad_samples(1)), [1]);
    }
}

#[test]
fn a_wav_from_a_pipe_and_an_mp3_with_no_length_are_counted() {
    let mut piped = tone(8000, 440.0, 3000);
    let expected = decoded(&piped, Audio::mono(8000)).unwrap();
    [4, 40].into_iter().for_each(|at| piped[at..at + 4].fill(0xff));
    assert_eq!(decoded(&piped, Audio::mono(8000)).unwrap(), expected);

    piped[4..8].copy_from_slice(&0x7fff_f024_u32.to_le_bytes());
    piped[40..44].copy_from_slice(&0x7fff_f000_u32.to_le_bytes());
    assert_eq!(decoded(&piped, Audio::mono(8000)).unwrap(), expected);

    let mp3 = fixture("mpeg_layer_iii_8000.mp3");
    let second_frame = (4..).find(|&at| mp3[at..at + 2] == mp3[..2]).unwrap();
    let bare = of_files([&mp3[second_frame..]]).decode("audio", Audio::mono(8000)).unwrap();
    let len = bare.get(&[0]).unwrap().lengths("audio").unwrap()[0];
    assert!(len > 12_001 && len % 576 == 0, "{len}");
    assert_eq!(bare.lengths("audio").unwrap(), [len]);
}

#[test]
fn mistakes_are_refused_at_once() {
    let files = of_files([tone(8000, 440.0, 10)]);
    for audio in
        [Audio::mono(0), Audio::mono(8000).crop(0), Audio::mono(8000).log_mel(80, 160, 400)]
    {
        assert_eq!(fails(files.decode("audio", audio), &["expected"]).kind(), ErrorKind::Invalid);
    }
    fails(
        crate::common::numbered(2, 2).decode("data", Audio::mono(8000)),
        &["bytes of sound files"],
    );
}

#[test]
fn a_tag_after_the_last_frame_is_no_part_of_it() {
    let flac = fixture("pcm_16_8000.flac");
    let tagged = [&flac, &b"TAG"[..], &[b' '; 125]].concat();
    let [plain, tagged] = [flac, tagged].map(|it| decoded(&it, Audio::mono(8000)).unwrap());
    assert_eq!(plain, tagged);
}

#[test]
fn a_random_crop_of_adpcm_is_that_part_of_the_whole() {
    // Blocks of 256 bytes hold 505 samples: the first as it is, and then steps of four bits.
    let block = |number: u8| {
        let steps = (0..252_u8).map(move |at| at.wrapping_mul(number | 1) & 0x9b);
        [0, number, 0, 0].into_iter().chain(steps)
    };
    let data = Vec::from_iter((0..40).flat_map(block));
    let format =
        [20, 1 << 16 | 0x11, 8000, 4055, 4 << 16 | 256, 505 << 16 | 2].map(u32::to_le_bytes);
    let [riff, len] = [40 + data.len(), data.len()].map(|it| (it as u32).to_le_bytes());
    let file = [&b"RIFF"[..], &riff, b"WAVEfmt ", &format.concat(), b"data", &len, &data].concat();

    let whole = Vec::from_iter(decoded(&file, Audio::mono(8000)).unwrap());
    assert!((0..40).all(|block| whole[505 * block] == block as f32 / 128.0));
    let crops =
        of_files(vec![file; 12]).decode("audio", Audio::mono(8000).random_crop(700)).unwrap();
    let crops: Array2<f32> =
        crops.batches(12).shuffle(7, 0).next().unwrap().unwrap().take("audio").unwrap();
    let start = |crop: &[f32]| whole.windows(700).position(|part| part == crop).expect("a part");
    assert!(crops.as_slice().unwrap().chunks(700).map(start).max() > Some(10_000));
}
