//! Runs over a dataset, each summed up in one line that changes if anything promised does.

use ndbatch::ndarray::{Axis, IxDyn};
use ndbatch::rand::Rng;
use ndbatch::{Batch, Batches, Checkpoint, Dataset, Result, SaveOptions};

use crate::released::hash::Hash;

impl Hash {
    /// The shape of each field, and the first and last value of each of its samples.
    fn values(&mut self, dataset: &Dataset, batch: &mut Batch) -> Result<()> {
        for field in dataset.fields() {
            let array = batch.take::<f32, IxDyn>(field.name())?;
            self.add(array.shape().iter().map(|&axis| axis as u64));
            let width = (array.len() / array.len_of(Axis(0))).max(1);
            let ends = array.as_slice().unwrap().chunks(width).map(|row| [row[0], row[width - 1]]);
            self.add(ends.flatten().map(|value| value.to_bits().into()));
        }
        Ok(())
    }
}

pub fn run(dataset: &Dataset, size: usize) -> Batches {
    dataset.batches(size).shuffle(2024, 3).epochs(2).threads(0)
}

/// The first indices of two shuffled epochs, and hashes of all that their batches hold.
pub fn order(dataset: &Dataset) -> Result<String> {
    let [mut order, mut values, mut rngs, mut checkpoints] = [(); 4].map(|()| Hash::new());
    let mut first = None;
    for batch in run(dataset, 97) {
        let mut batch = batch?;
        first.get_or_insert_with(|| batch.indices()[..4].to_vec());
        order.indices(batch.indices());
        values.values(dataset, &mut batch)?;
        rngs.add([batch.rngs()[0].next_u64()]);
        checkpoints.add(as_version_1(dataset, &batch.checkpoint()).bytes().map(u64::from));
    }
    let [order, values, rngs, checkpoints] = [order, values, rngs, checkpoints].map(|it| it.text());
    let first = first.unwrap();
    Ok(format!("{first:?} order={order} values={values} rngs={rngs} checkpoints={checkpoints}"))
}

/// The samples of each step of three ranks. Which rank gets which of them is not promised.
pub fn ranks(dataset: &Dataset) -> Result<String> {
    let steps = |set: fn(Batches) -> Batches| -> Result<String> {
        let mut ranks = [0, 1, 2].map(|rank| set(dataset.batches(29).shard(rank, 3)));
        let mut hash = Hash::new();
        for _ in 0..ranks[0].len() {
            let mut step = Vec::new();
            for rank in &mut ranks {
                step.extend(rank.next().unwrap()?.indices());
            }
            step.sort_unstable();
            hash.indices(&step);
        }
        Ok(hash.text())
    };
    let whole = steps(|batches| batches.shuffle(1, 0))?;
    Ok(format!("{whole} drop_last={}", steps(|batches| batches.shuffle(9, 1).drop_last())?))
}

pub fn shuffled_save(dataset: &Dataset) -> Result<String> {
    let folder = tempfile::tempdir().unwrap();
    let is_ragged = dataset.fields().iter().any(|field| field.is_sequence());
    let path = folder.path().join(if is_ragged { "a.cbf" } else { "a.safetensors" });
    dataset.save_with(&path, SaveOptions::new().shuffle(11))?;
    let mut hash = Hash::new();
    for batch in Dataset::open(path)?.batches(97).sequential().threads(0) {
        hash.values(dataset, &mut batch?)?;
    }
    Ok(hash.text())
}

/// What follows a checkpoint, at another batch size than it was made with.
pub fn resumed(dataset: &Dataset, checkpoint: &str) -> Result<String> {
    let mut hash = Hash::new();
    for batch in dataset.batches(97).epochs(2).resume(&checkpoint.parse()?) {
        hash.indices(batch?.indices());
    }
    Ok(format!("{} {checkpoint}", hash.text()))
}

/// The text that version 1 gives a checkpoint. Later versions keep its position, and its hashes of
/// the selection and the window.
fn as_version_1(dataset: &Dataset, checkpoint: &Checkpoint) -> String {
    let json: serde_json::Value = checkpoint.to_string().parse().unwrap();
    let print = &json["fingerprint"];
    let [seed, first, epoch, consumed] =
        ["seed", "first_epoch", "epoch", "consumed"].map(|key| json[key].as_u64().unwrap());
    let [selection, window] = ["selection", "window"]
        .map(|key| u64::from_str_radix(print[key].as_str().unwrap(), 16).unwrap());
    let samples = print["samples"].as_u64().unwrap();

    let mut words = Vec::new();
    for field in dataset.fields() {
        for text in [field.name(), &field.dtype().to_string()] {
            words.push(text.len() as u64);
            words.extend(text.bytes().map(u64::from));
        }
        words.extend([u64::from(field.is_sequence()), field.shape().len() as u64]);
        words.extend(field.shape().iter().map(|&axis| axis as u64));
    }
    let fields = fingerprint(&words);
    let check = fingerprint(&[1, seed, first, epoch, consumed, samples, fields, selection, window]);
    format!(
        r#"{{"version":1,"seed":{seed},"first_epoch":{first},"epoch":{epoch},"consumed":{consumed},"fingerprint":{{"samples":{samples},"fields":"{fields:016x}","selection":"{selection:016x}","window":"{window:016x}"}},"check":"{check:016x}"}}"#
    )
}

/// The key of purpose 5 and these words, by the rule in `docs/contributing/order.md`.
fn fingerprint(words: &[u64]) -> u64 {
    [5].iter().chain(words).fold(0, |key: u64, word| {
        let state = (key ^ word).wrapping_add(0x9e37_79b9_7f4a_7c15);
        let state = (state ^ state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let state = (state ^ state >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        state ^ state >> 31
    })
}
