//! Trains a small network on MNIST with candle, which takes over each batch's memory:
//!
//!     cargo run --release

use candle_core::{Device, Module, Storage, Tensor, WithDType};
use candle_nn::{Activation, AdamW, Optimizer, VarBuilder, VarMap, linear, loss, seq};
use ndbatch::ndarray::{Array, Array1, Array2, Dimension};
use ndbatch::{Batch, Dataset};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const MNIST: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../data/mnist");

fn main() -> Result<()> {
    let open = |split| Dataset::options().split(split).open(MNIST)?.normalize("images", 0.0, 255.0);
    let (train, test) = (open("train")?, open("test")?);

    let variables = VarMap::new();
    let builder = VarBuilder::from_varmap(&variables, candle_core::DType::F32, &Device::Cpu);
    let network = seq()
        .add(linear(784, 128, builder.pp("hidden"))?)
        .add(Activation::Relu)
        .add(linear(128, 10, builder.pp("output"))?);

    let mut optimizer = AdamW::new_lr(variables.all_vars(), 3e-3)?;
    for batch in train.batches(128).shuffle(7, 0).epochs(2) {
        let (images, labels) = tensors(batch?)?;
        optimizer.backward_step(&loss::cross_entropy(&network.forward(&images)?, &labels)?)?;
    }

    let mut correct = 0;
    for batch in test.batches(1000).sequential() {
        let (images, labels) = tensors(batch?)?;
        let hits = network.forward(&images)?.argmax(1)?.eq(&labels)?.to_vec1::<u8>()?;
        correct += hits.into_iter().map(usize::from).sum::<usize>();
    }
    let accuracy = 100.0 * correct as f64 / test.len() as f64;
    println!("test accuracy: {accuracy:.2}%");
    assert!(accuracy > 95.0);
    Ok(())
}

fn tensors(mut batch: Batch) -> Result<(Tensor, Tensor)> {
    let (images, labels): (Array2<f32>, Array1<u32>) = batch.take_pair()?;
    Ok((tensor(images)?, tensor(labels)?))
}

/// A batch's arrays are contiguous and start at the start of their `Vec`, so that can move.
fn tensor<T: WithDType, D: Dimension>(array: Array<T, D>) -> Result<Tensor> {
    let (shape, address) = (array.shape().to_vec(), array.as_ptr());
    let tensor = Tensor::from_vec(array.into_raw_vec_and_offset().0, shape, &Device::Cpu)?;
    assert_eq!(address_of::<T>(&tensor)?, address, "the batch was copied");
    Ok(tensor)
}

fn address_of<T: WithDType>(tensor: &Tensor) -> Result<*const T> {
    match &*tensor.storage_and_layout().0 {
        Storage::Cpu(storage) => Ok(storage.as_slice()?.as_ptr()),
        _ => Err("the tensor is not on the CPU".into()),
    }
}
