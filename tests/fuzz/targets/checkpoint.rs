#![no_main]

use ndbatch::ndarray::Array1;
use ndbatch::{Batches, Checkpoint, Dataset};
use ndbatch_fuzz::sow;

/// A shuffled run and a sequential one.
fn runs() -> [Batches; 2] {
    let values = || Array1::from_iter(0..10_u8);
    let dataset = Dataset::from_arrays(values(), values()).unwrap();
    let batches = || dataset.batches(3).epochs(2).threads(0);
    [batches().shuffle(7, 1), batches().sequential()]
}

fn checkpoints() -> impl Iterator<Item = String> {
    runs().into_iter().flatten().map(|batch| batch.unwrap().checkpoint().to_string())
}

libfuzzer_sys::fuzz_target!(init: sow(checkpoints()), |text: &str| {
    let Ok(checkpoint) = text.parse::<Checkpoint>() else { return };
    assert_eq!(checkpoint.to_string().parse::<Checkpoint>().unwrap(), checkpoint);
    for run in runs() {
        for mut batch in run.resume(&checkpoint).take(8).flatten() {
            let (data, _): (Array1<usize>, Array1<u8>) = batch.take_pair().unwrap();
            assert_eq!(data.to_vec(), batch.indices());
        }
    }
});
