//! A linear probe on `bf16` activations, in safetensors shards eight times the budget.

use std::path::Path;

use ndbatch::half::bf16;
use ndbatch::ndarray::{Array1, Array2, Array3};
use ndbatch::rand::rngs::Xoshiro256PlusPlus;
use ndbatch::rand::{RngExt, SeedableRng};
use ndbatch::{Dataset, Result, Tensors};

const WIDTH: usize = 128;

fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    write_shards(folder.path())?;

    // Documents of [tokens, WIDTH] become tokens of [WIDTH], which shuffle across all the shards.
    let documents = Dataset::options().memory(4 << 20).open(folder.path())?;
    let (train, test) = documents.holdout(0.2, 7)?;
    let (train, test) = (train.unbatch()?, test.unbatch()?);
    println!("{} tokens to train on; held in memory: {}", train.len(), train.info().is_resident());

    let mut probe = Array1::<f32>::zeros(WIDTH);
    for batch in train.batches(256).shuffle(7, 0) {
        let (activations, labels): (Array2<f32>, Array1<f32>) = batch?.take_pair()?;
        let chances = activations.dot(&probe).mapv_into(|score| 1.0 / (1.0 + (-score).exp()));
        probe.scaled_add(-0.5 / labels.len() as f32, &(chances - labels).dot(&activations));
    }

    let mut correct = 0;
    for batch in test.batches(1024).sequential() {
        let (activations, labels): (Array2<f32>, Array1<bool>) = batch?.take_pair()?;
        let scores = activations.dot(&probe);
        correct +=
            scores.iter().zip(labels).filter(|&(&score, label)| (score > 0.0) == label).count();
    }
    println!("probe accuracy: {:.2}%", 100.0 * correct as f64 / test.len() as f64);
    Ok(())
}

/// Stands in for a model: noise, which every eighth feature leans on the token's label.
fn write_shards(folder: &Path) -> Result<()> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    for shard in 0..16 {
        let labels = Array2::from_shape_simple_fn((32, 256), || rng.random_bool(0.5));
        let activations = Array3::from_shape_fn((32, 256, WIDTH), |(document, token, feature)| {
            let lean = if labels[[document, token]] { 0.3 } else { -0.3 };
            bf16::from_f32(rng.random_range(-1.0..1.0) + if feature % 8 == 0 { lean } else { 0.0 })
        });
        let tensors = Tensors::new().with("activations", activations).with("labels", labels);
        tensors.save(folder.join(format!("layer-{shard}.safetensors")))?;
    }
    Ok(())
}
