//! Trains softmax regression on MNIST, data-parallel, and can stop and go on with other ranks:
//!
//!     cargo build --release
//!     mpirun -n 2 target/release/ndbatch-mpi state.safetensors 100    # stops after 100 steps
//!     mpirun -n 3 target/release/ndbatch-mpi state.safetensors        # finishes the run

use std::path::PathBuf;

use mpi::collective::SystemOperation;
use mpi::traits::{Communicator, CommunicatorCollectives};
use ndbatch::ndarray::{Array1, Array2, Axis};
use ndbatch::{Dataset, Tensors};

const MNIST: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../data/mnist");

/// Samples in a step, on all ranks together. Keeping it fixed keeps the run the same.
const STEP: usize = 192;
const EPOCHS: u64 = 2;
const RATE: f32 = 0.25;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut args = std::env::args().skip(1);
    let state = PathBuf::from(args.next().ok_or("usage: ndbatch-mpi STATE.safetensors [STEPS]")?);
    let steps = args.next().map_or(Ok(usize::MAX), |steps| steps.parse())?;

    let universe = mpi::initialize().ok_or("MPI is already running")?;
    let ranks = universe.world();
    let (rank, world) = ndbatch::rank_from_env()?;
    assert_eq!((rank, world), (ranks.rank() as usize, ranks.size() as usize));
    if !STEP.is_multiple_of(world) {
        return Err(format!("{world} ranks cannot share a step of {STEP} evenly").into());
    }

    let train = open("train")?.one_hot("labels", 10)?;
    let mut batches = train.batches(STEP / world).shuffle(7, 0).epochs(EPOCHS).shard(rank, world);
    let mut weights = Array2::zeros((784, 10));
    if state.exists() {
        let saved = Tensors::open(&state)?;
        weights = saved.array("weights")?;
        batches = batches.resume(&saved.text("checkpoint")?.parse()?);
    }

    let mut checkpoint = None;
    for batch in batches.take(steps) {
        let mut batch = batch?;
        let (images, targets): (Array2<f32>, Array2<f32>) = batch.take_pair()?;
        // Batches differ in length at the end of an epoch, so add up sums and counts, not means.
        let mut own = Vec::from_iter(images.t().dot(&(chances(&images, &weights) - targets)));
        own.push(batch.len() as f32);
        let mut all = vec![0.0_f32; own.len()];
        ranks.all_reduce_into(&own[..], &mut all[..], SystemOperation::sum());
        let count = all.pop().expect("pushed above");
        let gradient = Array2::from_shape_vec(weights.dim(), all)?;
        weights.scaled_add(-RATE / count, &gradient);
        checkpoint = Some(batch.checkpoint());
    }

    // Every rank has the same weights and the same checkpoint. One file keeps the two in step.
    if let (0, Some(checkpoint)) = (rank, checkpoint) {
        println!("test accuracy: {:.2}%", 100.0 * accuracy(&weights)?);
        let saved = Tensors::new().with("weights", weights);
        saved.with_text("checkpoint", checkpoint.to_string()).save(state)?;
    }
    Ok(())
}

fn open(split: &str) -> ndbatch::Result<Dataset> {
    Dataset::options().split(split).open(MNIST)?.normalize("images", 0.0, 255.0)
}

/// Each image's probability of each class.
fn chances(images: &Array2<f32>, weights: &Array2<f32>) -> Array2<f32> {
    let odds = images.dot(weights).exp();
    &odds / &odds.sum_axis(Axis(1)).insert_axis(Axis(1))
}

fn accuracy(weights: &Array2<f32>) -> ndbatch::Result<f64> {
    let test = open("test")?;
    let labels: Array1<usize> = test.array("labels")?;
    let chances = chances(&test.array("images")?, weights);
    let correct = (chances.outer_iter().zip(labels))
        .filter(|(row, label)| row.iter().all(|&chance| chance <= row[*label]));
    Ok(correct.count() as f64 / test.len() as f64)
}
