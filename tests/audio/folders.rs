use ndbatch::ndarray::Ix1;
use ndbatch::{Dataset, Field};
use tempfile::{TempDir, tempdir};

use super::{tone, write};
use crate::common::fails;

/// Each recording holds its own name.
fn folder(recordings: &[&str], others: &[(&str, &str)]) -> TempDir {
    let root = tempdir().unwrap();
    recordings.iter().for_each(|name| write(root.path(), name, name));
    others.iter().for_each(|(name, text)| write(root.path(), name, text));
    root
}

fn column(dataset: &Dataset, name: &str) -> Vec<String> {
    let batch = dataset.get(&Vec::from_iter(0..dataset.len())).unwrap();
    batch.bytes(name).unwrap().into_iter().map(|it| String::from_utf8_lossy(it).into()).collect()
}

fn labels(dataset: &Dataset) -> Vec<usize> {
    dataset.array::<usize, Ix1>("label").unwrap().to_vec()
}

#[test]
fn folders_are_splits_and_classes() {
    let root =
        folder(&["train/cat/1.wav", "train/dog/1.FLAC", "test/dog/2.mp3"], &[("waves.png", "")]);
    let test = Dataset::options().split("test").open(root.path()).unwrap();
    assert_eq!(
        (column(&test, "audio"), labels(&test)),
        (vec!["test/dog/2.mp3".to_owned()], vec![1])
    );
    assert_eq!(Dataset::open(root.path()).unwrap().len(), 2);
}

#[test]
fn a_table_names_the_recordings() {
    let root =
        folder(&["a.wav", "b.wav"], &[("metadata.csv", "file_name,text\nb.wav,two\na.wav,one\n")]);
    let dataset = Dataset::open(root.path()).unwrap();
    assert_eq!(
        [column(&dataset, "audio"), column(&dataset, "text")],
        [["b.wav", "a.wav"], ["two", "one"]]
    );

    let root = folder(
        &["clips/a.mp3", "clips/b.mp3"],
        &[("train.tsv", "path\tsentence\nb.mp3\ttwo\na.mp3\tone\n")],
    );
    assert_eq!(
        column(&Dataset::open(root.path()).unwrap(), "audio"),
        ["clips/b.mp3", "clips/a.mp3"]
    );
}

#[test]
fn librispeech_has_its_transcripts_and_no_classes() {
    let clips = [
        "L/train-clean-100/19/198/19-198-0000.flac",
        "L/train-clean-100/19/198/19-198-0001.flac",
        "L/dev-clean/84/1/84-1-0000.flac",
    ];
    let transcript = "L/train-clean-100/19/198/19-198.trans.txt";
    let texts = [
        (transcript, "19-198-0001 AND SO\r\n19-198-0000 CHAPTER ONE\r\n\r\n"),
        ("L/dev-clean/84/1/84-1.trans.txt", "84-1-0000 GO"),
    ];
    let root = folder(&clips, &texts);
    for path in ["", "L", "L/train-clean-100", "L/train-clean-100/19"] {
        let train = Dataset::open(root.path().join(path)).unwrap();
        assert_eq!(
            Vec::from_iter(train.fields().iter().map(Field::name)),
            ["audio", "text", "speaker", "id"]
        );
        assert_eq!(column(&train, "audio"), clips[..2]);
        assert_eq!(
            [column(&train, "text"), column(&train, "speaker")],
            [["CHAPTER ONE", "AND SO"], ["19", "19"]]
        );
    }
    for split in ["val", "dev-clean"] {
        assert_eq!(
            column(&Dataset::options().split(split).open(root.path()).unwrap(), "text"),
            ["GO"]
        );
    }
    write(root.path(), transcript, "19-198-0000 A");
    fails(Dataset::open(root.path()), &["19-198.trans.txt", "no line", "19-198-0001.flac"]);
    write(root.path(), transcript, "19-198-0000 A\n19-198-0001 B\n19-198-0002 C");
    fails(Dataset::open(root.path()), &["no recording", "19-198-0002"]);
}

#[test]
fn speech_commands_keeps_its_listed_clips_out_of_training() {
    let clips = ["_background_noise_/hum.wav", "no/a.wav", "no/b.wav", "yes/a.wav", "yes/b.wav"];
    let root = folder(
        &clips,
        &[("validation_list.txt", "no/b.wav\n"), ("testing_list.txt", "yes/a.wav\r\n")],
    );
    let open = |split| Dataset::options().split(split).open(root.path()).unwrap();
    assert_eq!(column(&open("train"), "audio"), ["no/a.wav", "yes/b.wav"]);
    assert_eq!(
        [labels(&open("train")), labels(&open("val")), labels(&open("test"))],
        [vec![0, 1], vec![0], vec![1]]
    );
}

#[test]
fn shards_and_columns_keep_recordings_as_bytes() {
    let root = tempdir().unwrap();
    let sound = tone(8000, 440.0, 100);
    ["in/cat/1.wav", "in/dog/1.wav"].iter().for_each(|name| write(root.path(), name, &sound));
    let dataset = Dataset::open(root.path().join("in")).unwrap();
    for name in ["a.tar"].into_iter().chain(cfg!(feature = "parquet").then_some("a.parquet")) {
        dataset.save(root.path().join(name)).unwrap();
        let batch = Dataset::open(root.path().join(name)).unwrap().get(&[1]).unwrap();
        assert_eq!(batch.bytes("audio").unwrap(), [&sound]);
    }
    if cfg!(feature = "parquet") {
        let file = std::fs::read(root.path().join("a.parquet")).unwrap();
        assert!(String::from_utf8_lossy(&file).contains(r#"{"_type":"Audio"}"#));
    }
}
