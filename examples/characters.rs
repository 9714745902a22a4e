//! Trains a small model to predict the next character of a text, and prints what it then writes:
//! `cargo run --release --example characters [FILE]`.

use ndbatch::ndarray::{Array2, ArrayView2, Axis, s};
use ndbatch::rand::rngs::Xoshiro256PlusPlus;
use ndbatch::rand::{RngExt, SeedableRng};
use ndbatch::{Dataset, Result, Text, Tokenizer};

/// How many characters the model looks back.
const CONTEXT: usize = 6;
const HIDDEN: usize = 96;
const EPOCHS: u64 = 4;

fn main() -> Result<()> {
    let path = std::env::args_os().nth(1).unwrap_or("data/shakespeare/input.txt".into());
    let text = Dataset::options().text(Text::Files).open(path)?;
    let tokenizer = Tokenizer::characters(&text, "text")?;
    let ids = text.tokenize("text", "ids", &tokenizer)?.select(["ids"])?.unbatch()?;
    let windows = ids.windows(CONTEXT + 1, 1)?;

    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let mut model = Model::new(tokenizer.len(), &mut rng);
    let batches = windows.batches(64).shuffle(1, 0).epochs(EPOCHS);
    let (steps, mut losses) = (batches.len(), Vec::new());
    for (step, batch) in batches.enumerate() {
        let mut batch = batch?;
        losses.push(model.learn(&batch.take("ids")?, 1.0 - step as f32 / steps as f32));
        if batch.ends_epoch() {
            let loss = losses.iter().sum::<f32>() / losses.len() as f32;
            println!("epoch {} of {EPOCHS}: loss {loss:.3}", batch.epoch() + 1);
            losses.clear();
        }
    }

    let start: Array2<u32> = windows.get(&[0])?.take("ids")?;
    let mut written = start.row(0).to_vec();
    for _ in 0..400 {
        let last = &written[written.len() - CONTEXT..];
        let (_, chances) =
            model.predict(Array2::from_shape_fn((1, CONTEXT), |(_, at)| last[at] as usize).view());
        let mut left: f32 = rng.random();
        let drawn = chances.iter().position(|chance| {
            left -= chance;
            left < 0.0
        });
        written.push(drawn.unwrap_or(0) as u32);
    }
    println!("\n{}", tokenizer.decode(&written)?);
    Ok(())
}

/// One hidden layer of rectified units, which adds up a vector for each character at each place.
struct Model {
    embeddings: Array2<f32>,
    output: Array2<f32>,
}

impl Model {
    fn new(characters: usize, rng: &mut Xoshiro256PlusPlus) -> Self {
        let mut random =
            |shape| Array2::from_shape_simple_fn(shape, || rng.random_range(-0.1..0.1));
        Self {
            embeddings: random((characters * CONTEXT, HIDDEN)),
            output: random((HIDDEN, characters)),
        }
    }

    /// The hidden units for each context, and the chance of each character after it.
    fn predict(&self, contexts: ArrayView2<usize>) -> (Array2<f32>, Array2<f32>) {
        let mut hidden = Array2::zeros((contexts.nrows(), HIDDEN));
        for ((row, place), id) in contexts.indexed_iter() {
            hidden.row_mut(row).scaled_add(1.0, &self.embeddings.row(id * CONTEXT + place));
        }
        hidden.mapv_inplace(|x: f32| x.max(0.0));
        let odds = hidden.dot(&self.output).exp();
        let chances = &odds / &odds.sum_axis(Axis(1)).insert_axis(Axis(1));
        (hidden, chances)
    }

    /// One step of gradient descent on the cross-entropy of each window's last character.
    fn learn(&mut self, windows: &Array2<usize>, rate: f32) -> f32 {
        let contexts = windows.slice(s![.., ..CONTEXT]);
        let count = windows.nrows() as f32;
        let (hidden, mut error) = self.predict(contexts);
        let mut loss = 0.0;
        for (row, &next) in windows.column(CONTEXT).iter().enumerate() {
            loss -= error[[row, next]].ln();
            error[[row, next]] -= 1.0;
        }
        let hidden_error = error.dot(&self.output.t()) * hidden.mapv(|x| f32::from(x > 0.0));
        self.output.scaled_add(-rate / count, &hidden.t().dot(&error));
        for ((row, place), id) in contexts.indexed_iter() {
            self.embeddings
                .row_mut(id * CONTEXT + place)
                .scaled_add(-rate / count, &hidden_error.row(row));
        }
        loss / count
    }
}
