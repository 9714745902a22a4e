//! Tokenizers, and packing and batching their tokens.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ndbatch::ndarray::{Array1, Array2, Ix1};
use ndbatch::{Dataset, Tensors, Tokenizer};

use crate::common::{fails, order};

fn of_texts(texts: impl IntoIterator<Item = impl AsRef<str>>) -> Dataset {
    Dataset::from_tensors(Tensors::new().with_texts("text", texts)).unwrap()
}

fn sequences(dataset: &Dataset, name: &str) -> Vec<Vec<u32>> {
    let all = dataset.get(&Vec::from_iter(0..dataset.len())).unwrap().take_sequences(name).unwrap();
    all.into_iter().map(Vec::from_iter).collect()
}

#[test]
fn characters_are_numbered_by_their_code_points() {
    let dataset = of_texts(["bé", "", "東a"]);
    let tokenizer = Tokenizer::characters(&dataset, "text").unwrap().with_end(4);
    assert_eq!(tokenizer.len(), 5);
    let ids = dataset.tokenize("text", "ids", &tokenizer).unwrap();
    assert_eq!(sequences(&ids, "ids"), [vec![1, 2, 4], vec![4], vec![3, 0, 4]]);
    assert_eq!(tokenizer.decode(&[3, 2, 4]).unwrap(), "東é");
    fails(tokenizer.encode("z"), &["'z'"]);
    fails(tokenizer.decode(&[5]), &["5 is no token"]);
    fails(ids.tokenize("ids", "again", &tokenizer), &["ids", "expected a text"]);
}

#[test]
fn packing_encodes_each_text_once() {
    for budget in [1 << 30, 1 << 18] {
        let folder = tempfile::tempdir().unwrap();
        let path = super::write(
            folder.path(),
            "a.txt",
            "to be, or not to be\nthat is it\n".repeat(10_000),
        );
        let lines = Dataset::options().memory(budget).open(path).unwrap();
        let tokenizer = Tokenizer::characters(&lines, "text").unwrap();
        let calls = Arc::new(AtomicUsize::new(0));
        let counter = Arc::clone(&calls);
        let counted = lines.map(["text"], move |sample, out| {
            counter.fetch_add(1, Relaxed);
            out.text("text", sample.text("text")?);
            Ok(())
        });
        let ids = counted.unwrap().tokenize("text", "ids", &tokenizer).unwrap();
        calls.store(0, Relaxed);
        let rows = ids.pack("ids", 64).unwrap();
        assert_eq!(order(rows.batches(32).shuffle(7, 0).epochs(2)).len(), 2 * rows.len());
        assert_eq!(calls.load(Relaxed), 20_000);
    }
}

#[test]
fn packed_fields_stay_side_by_side_with_their_own_padding() {
    let ids = Vec::from_iter(
        (0..300).map(|at| Array1::from_iter((0..at % 45).map(|step| 1 + 100 * at + step))),
    );
    let fields = Tensors::new()
        .with_sequences::<u32, _, _>("ids", ids.clone())
        .with_sequences("labels", ids.iter().map(|ids| ids.mapv(|id| 2 * i64::from(id))));
    let rows = Dataset::from_tensors(fields)
        .unwrap()
        .pad("labels", -100.0)
        .unwrap()
        .pack_fields(["ids", "labels"], 32)
        .unwrap();
    let [packed, labels, segments]: [Array2<i64>; 3] =
        ["ids", "labels", "segments"].map(|name| rows.array(name).unwrap());
    assert_eq!(labels, packed.mapv(|id| if id == 0 { -100 } else { 2 * id }));
    assert_eq!(segments.mapv(|it| it == 0), packed.mapv(|it| it == 0));
    let mut found = Vec::from_iter(packed.into_iter().filter(|&id| id > 0));
    found.sort_unstable();
    assert!(found.into_iter().eq(ids.into_iter().flatten().map(i64::from)));
}

#[test]
fn fields_of_unequal_lengths_are_not_packed() {
    let ones = |lengths: [usize; 2]| lengths.map(Array1::<u8>::ones);
    let fields =
        Tensors::new().with_sequences("ids", ones([3, 4])).with_sequences("labels", ones([3, 5]));
    fails(
        Dataset::from_tensors(fields).unwrap().pack_fields(["ids", "labels"], 8),
        &["sample 1", "labels"],
    );
}

#[test]
fn a_number_stands_for_the_length() {
    let seconds = Array1::from_iter((0..500).map(|at| 0.1 + (at * 37 % 80) as f32 / 10.0));
    let clips = Dataset::from_tensors(Tensors::new().with("seconds", seconds)).unwrap();
    let mut count = 0;
    for batch in clips.token_batches("seconds", 30).shuffle(7, 0) {
        let seconds = batch.unwrap().take::<f32, Ix1>("seconds").unwrap();
        let [least, most] =
            [f32::min, f32::max].map(|pick| seconds.iter().copied().reduce(pick).unwrap());
        assert!(most * seconds.len() as f32 <= 30.001 && most <= 1.13 * least, "{seconds}");
        count += seconds.len();
    }
    assert_eq!(count, 500);
    fails(clips.token_batches("seconds", 5).next().unwrap(), &["sample", "5"]);
    let negative =
        Dataset::from_tensors(Tensors::new().with("seconds", Array1::from(vec![1, -1]))).unwrap();
    fails(negative.batches(2).by_length("seconds").next().unwrap(), &["sample 1", "-1"]);
}

#[test]
#[cfg(feature = "tokenizers")]
fn a_file_that_is_no_tokenizer_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    for text in ["", "{}", "{\"model\": {\"type\": \"BPE\"}}", "<html>"] {
        fails(
            Tokenizer::open(super::write(folder.path(), "vocab.json", text)),
            &["vocab.json", "tokenizer.json"],
        );
    }
}

#[test]
#[cfg(feature = "tokenizers")]
#[ignore = "needs Python; see `run`"]
fn the_ids_are_those_of_pythons_tokenizers() {
    let file =
        std::fs::read(std::env::var_os("NDBATCH_ENCODED").expect("NDBATCH_ENCODED")).unwrap();
    let reference: serde_json::Value = serde_json::from_slice(&file).unwrap();
    let texts =
        of_texts(reference["texts"].as_array().unwrap().iter().map(|it| it.as_str().unwrap()));
    for expected in reference["tokenizers"].as_array().unwrap() {
        let tokenizer = Tokenizer::open(expected["path"].as_str().unwrap()).unwrap();
        assert_eq!(expected["len"], tokenizer.len());
        for (key, tokenizer) in [("bare", &tokenizer.without_special_tokens()), ("ids", &tokenizer)]
        {
            for (at, ids) in sequences(&texts.tokenize("text", "ids", tokenizer).unwrap(), "ids")
                .into_iter()
                .enumerate()
            {
                assert_eq!(expected["decoded"][at], tokenizer.decode(&ids).unwrap());
                assert_eq!(expected[key][at], serde_json::json!(ids), "{}", reference["texts"][at]);
            }
        }
    }
}

#[cfg(feature = "tokenizers")]
#[test]
fn the_length_of_a_tokenizer_with_unused_ids_is_past_its_greatest() {
    let json = r#"{"version": "1.0", "added_tokens": [], "pre_tokenizer": {"type": "Whitespace"},
        "model": {"type": "WordLevel", "unk_token": "?", "vocab": {"?": 0, "to": 1, "be": 9}}}"#;
    let folder = tempfile::tempdir().unwrap();
    let tokenizer = Tokenizer::open(super::write(folder.path(), "tokenizer.json", json)).unwrap();
    assert_eq!(tokenizer.len(), 10);
    assert_eq!(tokenizer.encode("to be").unwrap(), [1, 9]);
    assert_eq!(tokenizer.decode(&[9]).unwrap(), "be");
}
