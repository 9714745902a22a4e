//! MNIST with a stratified validation split, measured normalisation and random shifts.

use ndbatch::ndarray::{Array1, Array2, Axis, Ix3, s};
use ndbatch::rand::RngExt;
use ndbatch::{Batch, Dataset, Result};

fn main() -> Result<()> {
    let (train, validation) = Dataset::open("data/mnist")?.holdout_stratified("labels", 0.1, 7)?;
    println!("validation classes: {:?}", validation.class_counts("labels")?);

    // Measured on the training half alone, and applied to both.
    let pixels = train.statistics("images")?;
    println!("mean {:.2}, deviation {:.2}", pixels.mean(), pixels.std());
    let normalize =
        |half: &Dataset| half.normalize("images", pixels.mean() as f32, pixels.std() as f32);
    let (train, validation) = (normalize(&train)?.one_hot("labels", 10)?, normalize(&validation)?);
    let background = (-pixels.mean() / pixels.std()) as f32;

    let mut weights = Array2::<f32>::zeros((784, 10));
    let batches = train.batches(64).shuffle(7, 0).epochs(2);
    for batch in batches.transform(move |batch| Ok(shift(batch, background)?)) {
        let mut batch = batch?;
        let (images, targets): (Array2<f32>, Array2<f32>) = batch.take_pair()?;
        let scores = images.dot(&weights).exp();
        let error = &scores / &scores.sum_axis(Axis(1)).insert_axis(Axis(1)) - targets;
        weights.scaled_add(-0.02 / batch.len() as f32, &images.t().dot(&error));
        if batch.ends_epoch() {
            println!(
                "epoch {}: {:.2}% on validation",
                batch.epoch(),
                accuracy(&weights, &validation)?
            );
        }
    }
    Ok(())
}

/// Moves each image by up to a pixel each way, differently in each epoch and alike in each run.
fn shift(batch: &mut Batch, background: f32) -> Result<()> {
    let (rngs, mut framed) = (batch.rngs(), Array2::from_elem((30, 30), background));
    for (mut image, mut rng) in batch.view_mut::<f32, Ix3>("images")?.outer_iter_mut().zip(rngs) {
        let (top, left): (usize, usize) = (rng.random_range(0..=2), rng.random_range(0..=2));
        framed.slice_mut(s![1..29, 1..29]).assign(&image);
        image.assign(&framed.slice(s![top..top + 28, left..left + 28]));
    }
    Ok(())
}

fn accuracy(weights: &Array2<f32>, data: &Dataset) -> Result<f64> {
    let mut correct = 0;
    for batch in data.batches(1000).sequential() {
        let (images, labels): (Array2<f32>, Array1<usize>) = batch?.take_pair()?;
        for (scores, label) in images.dot(weights).outer_iter().zip(labels) {
            correct += usize::from(scores.iter().all(|&score| score <= scores[label]));
        }
    }
    Ok(100.0 * correct as f64 / data.len() as f64)
}
