//! The Rust peers, each used in the cheapest way that its API allows for this work.

use ai_dataloader::indexable::{DataLoader, NdarrayDataset};
use burn::data::dataloader::DataLoaderBuilder;
use burn::data::dataloader::batcher::Batcher;
use burn::data::dataset::InMemDataset;
use burn::prelude::{Device, Tensor, TensorData};
use ndbatch::ndarray::{ArrayView2, Axis};

use crate::common::Random;
use crate::{Epoch, SCALE, SIZE};

fn shuffled(len: usize, epoch: u64) -> Vec<usize> {
    let mut order = Vec::from_iter(0..len);
    Random(epoch).shuffle(&mut order);
    order
}

fn labels_of(batch: &[usize], labels: &[u8]) -> Vec<usize> {
    batch.iter().map(|&index| labels[index].into()).collect()
}

pub fn ndarray(pixels: &'static [u8], labels: &'static [u8]) -> Epoch {
    let images = ArrayView2::from_shape((labels.len(), 784), pixels).unwrap();
    Box::new(move |consumer, epoch| {
        for batch in shuffled(labels.len(), epoch).chunks(SIZE) {
            let values = images.select(Axis(0), batch).mapv(|pixel| f32::from(pixel) * SCALE);
            consumer.eat(values.as_slice().unwrap(), &labels_of(batch, labels));
        }
    })
}

/// Items only borrow their pixels, which the batcher converts straight into one flat vector.
pub fn burn(pixels: &'static [u8], labels: &'static [u8]) -> Epoch {
    struct Flat;

    impl Batcher<(&[u8], u8), (Tensor<2>, Vec<usize>)> for Flat {
        fn batch(&self, items: Vec<(&[u8], u8)>, device: &Device) -> (Tensor<2>, Vec<usize>) {
            let mut values = Vec::with_capacity(items.len() * 784);
            for (image, _) in &items {
                values.extend(image.iter().map(|&pixel| f32::from(pixel) * SCALE));
            }
            let images = Tensor::from_data(TensorData::new(values, [items.len(), 784]), device);
            (images, items.iter().map(|item| item.1.into()).collect())
        }
    }

    let items = InMemDataset::new(pixels.chunks(784).zip(labels.iter().copied()).collect());
    let loader = DataLoaderBuilder::new(Flat)
        .batch_size(SIZE)
        .shuffle(1)
        .set_device(Device::flex())
        .build(items);
    Box::new(move |consumer, _| {
        for (images, labels) in loader.iter().map(Result::unwrap) {
            consumer.eat(images.into_data().as_slice().unwrap(), &labels);
        }
    })
}

pub fn candle(pixels: &'static [u8], labels: &'static [u8]) -> Epoch {
    use candle_core::{DType, Device, Storage, Tensor};

    let images = Tensor::from_slice(pixels, (labels.len(), 784), &Device::Cpu).unwrap();
    Box::new(move |consumer, epoch| {
        for batch in shuffled(labels.len(), epoch).chunks(SIZE) {
            let rows =
                Tensor::from_iter(batch.iter().map(|&index| index as u32), &Device::Cpu).unwrap();
            let wide = images.index_select(&rows, 0).unwrap().to_dtype(DType::F32).unwrap();
            let values = wide.affine(SCALE.into(), 0.0).unwrap();
            let (storage, _) = values.storage_and_layout();
            let Storage::Cpu(storage) = &*storage else { unreachable!("on the CPU") };
            consumer.eat(storage.as_slice().unwrap(), &labels_of(batch, labels));
        }
    })
}

pub fn ai_dataloader(pixels: &'static [u8], labels: &'static [u8]) -> Epoch {
    let images = ndarray15::Array2::from_shape_vec((labels.len(), 784), pixels.to_vec()).unwrap();
    let ndarrays =
        (images, ndarray15::Array1::from_iter(labels.iter().map(|&label| usize::from(label))));
    let loader =
        DataLoader::builder(NdarrayDataset { ndarrays }).batch_size(SIZE).shuffle().build();
    Box::new(move |consumer, _| {
        for (images, labels) in &loader {
            let values = images.mapv(|pixel| f32::from(pixel) * SCALE);
            consumer.eat(values.as_slice().unwrap(), labels.as_slice().unwrap());
        }
    })
}
