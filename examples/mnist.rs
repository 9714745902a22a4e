//! Trains a small network on MNIST, or on a folder like it: `cargo run --example mnist [FOLDER]`.

use ndbatch::ndarray::linalg::general_mat_mul;
use ndbatch::ndarray::{Array1, Array2, ArrayView1, Axis};
use ndbatch::rand::rngs::Xoshiro256PlusPlus;
use ndbatch::rand::{RngExt, SeedableRng};
use ndbatch::{Dataset, Result};

const EPOCHS: u64 = 5;
const HIDDEN: usize = 96;
const CLASSES: usize = 10;

fn main() -> Result<()> {
    let folder = std::env::args_os().nth(1).unwrap_or("data/mnist".into());
    let open =
        |split| Dataset::options().split(split).open(&folder)?.normalize("images", 0.0, 255.0);
    let (train, test) = (open("train")?, open("test")?);

    let network = Network::train(&train)?;

    let mut correct = 0;
    for batch in test.batches(1000).sequential() {
        let (images, labels): (Array2<f32>, Array1<usize>) = batch?.take_pair()?;
        correct += network
            .predict(&images)
            .iter()
            .zip(&labels)
            .filter(|(guess, label)| guess == label)
            .count();
    }
    for index in 0..test.len().min(3) {
        let (image, label): (Array2<f32>, Array1<usize>) = test.get(&[index])?.take_pair()?;
        draw(image.row(0));
        println!("predicted {}, labelled {}\n", network.predict(&image)[0], label[0]);
    }
    println!("test accuracy: {:.2}%", 100.0 * correct as f64 / test.len() as f64);
    Ok(())
}

/// One hidden layer of rectified units, and a score for each class.
pub struct Network {
    hidden: Layer,
    output: Layer,
}

impl Network {
    /// Learns from `data`, at a rate that falls to zero over the run.
    pub fn train(data: &Dataset) -> Result<Self> {
        let pixels = data.fields()[0].shape().iter().product();
        let mut network =
            Self { hidden: Layer::new(pixels, HIDDEN), output: Layer::new(HIDDEN, CLASSES) };
        let batches = data.one_hot("labels", CLASSES)?.batches(64).shuffle(1, 0).epochs(EPOCHS);
        let (steps, mut losses) = (batches.len(), Vec::new());
        for (step, batch) in batches.enumerate() {
            let mut batch = batch?;
            let (images, targets) = batch.take_pair()?;
            losses.push(network.learn(&images, &targets, 0.4 * (1.0 - step as f32 / steps as f32)));
            if batch.ends_epoch() {
                let loss = losses.iter().sum::<f32>() / losses.len() as f32;
                println!("epoch {} of {EPOCHS}: loss {loss:.4}", batch.epoch() + 1);
                losses.clear();
            }
        }
        Ok(network)
    }

    /// One step of gradient descent on the cross-entropy, which it returns.
    fn learn(&mut self, images: &Array2<f32>, targets: &Array2<f32>, rate: f32) -> f32 {
        let hidden = self.hidden.forward(images).mapv_into(|x| x.max(0.0));
        let mut chances = self.output.forward(&hidden);
        for mut row in chances.rows_mut() {
            let greatest = row[argmax(row.view())];
            row.mapv_inplace(|x| (x - greatest).exp());
            row /= row.sum();
        }
        let count = images.nrows() as f32;
        let error = (&chances - targets) / count;
        let hidden_error =
            error.dot(&self.output.weights.t()) * hidden.mapv(|x| f32::from(x > 0.0));
        self.output.descend(&hidden, &error, rate);
        self.hidden.descend(images, &hidden_error, rate);
        -(chances * targets).sum_axis(Axis(1)).ln().sum() / count
    }

    /// The likeliest class of each image.
    pub fn predict(&self, images: &Array2<f32>) -> Array1<usize> {
        let hidden = self.hidden.forward(images).mapv_into(|x| x.max(0.0));
        self.output.forward(&hidden).map_axis(Axis(1), argmax)
    }
}

struct Layer {
    weights: Array2<f32>,
    biases: Array1<f32>,
}

impl Layer {
    fn new(inputs: usize, outputs: usize) -> Self {
        let (mut rng, reach) = (Xoshiro256PlusPlus::seed_from_u64(0), (6.0 / inputs as f32).sqrt());
        let weights =
            Array2::from_shape_simple_fn((inputs, outputs), || rng.random_range(-reach..reach));
        Self { weights, biases: Array1::zeros(outputs) }
    }

    fn forward(&self, input: &Array2<f32>) -> Array2<f32> {
        input.dot(&self.weights) + &self.biases
    }

    fn descend(&mut self, input: &Array2<f32>, error: &Array2<f32>, rate: f32) {
        general_mat_mul(-rate, &input.t(), error, 1.0, &mut self.weights);
        self.biases.scaled_add(-rate, &error.sum_axis(Axis(0)));
    }
}

fn argmax(scores: ArrayView1<f32>) -> usize {
    (0..scores.len()).max_by(|&a, &b| scores[a].total_cmp(&scores[b])).unwrap_or(0)
}

/// Prints every other row of a square image, since characters are twice as tall as wide.
fn draw(pixels: ArrayView1<f32>) {
    let shades = pixels.map(|pixel| [' ', '.', '+', '#'][((pixel * 4.0) as usize).min(3)]).to_vec();
    for row in shades.chunks(shades.len().isqrt()).step_by(2) {
        println!("{}", String::from_iter(row).trim_end());
    }
}
