//! burn's `DataLoader` over an ndbatch dataset. Tensors take over each batch's memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use burn::data::dataloader::{DataLoader, DataLoaderIterator, Progress};
use burn::data::dataset::DatasetError;
use burn::prelude::*;
use ndbatch::ndarray::{Array, Array1, Array2, Dimension};
use ndbatch::{Batch, Batches, Dataset};

#[derive(Clone, Debug)]
pub struct Digits {
    pub images: Tensor<2>,
    pub labels: Tensor<1, Int>,
}

pub struct Loader {
    dataset: Dataset,
    size: usize,
    /// `None` keeps the dataset's own order.
    seed: Option<u64>,
    /// burn calls `iter` once for each epoch, and does not say which.
    epoch: AtomicU64,
    device: Device,
}

impl Loader {
    pub fn new(dataset: Dataset, size: usize, seed: Option<u64>, device: &Device) -> Self {
        Self { dataset, size, seed, epoch: AtomicU64::new(0), device: device.clone() }
    }

    fn with(&self, dataset: Dataset, device: &Device) -> Arc<dyn DataLoader<Digits>> {
        let epoch = self.epoch.load(Relaxed).into();
        Arc::new(Self { dataset, epoch, device: device.clone(), ..*self })
    }
}

impl DataLoader<Digits> for Loader {
    fn iter(&self) -> Box<dyn DataLoaderIterator<Digits> + '_> {
        let batches = self.dataset.batches(self.size);
        let batches = match self.seed {
            Some(seed) => batches.shuffle(seed, self.epoch.fetch_add(1, Relaxed)),
            None => batches.sequential(),
        };
        Box::new(Epoch { loader: self, batches, done: 0 })
    }

    fn num_items(&self) -> usize {
        self.dataset.len()
    }

    fn to_device(&self, device: &Device) -> Arc<dyn DataLoader<Digits>> {
        self.with(self.dataset.clone(), device)
    }

    fn slice(&self, start: usize, end: usize) -> Arc<dyn DataLoader<Digits>> {
        let part = self.dataset.subset(&Vec::from_iter(start..end));
        self.with(part.expect("burn slices within `num_items`"), &self.device)
    }
}

struct Epoch<'a> {
    loader: &'a Loader,
    batches: Batches,
    done: usize,
}

impl Epoch<'_> {
    fn digits(&mut self, mut batch: Batch) -> ndbatch::Result<Digits> {
        self.done += batch.len();
        // The types that the device computes in; burn would convert any others.
        let (images, labels): (Array2<f32>, Array1<i32>) = batch.take_pair()?;
        let (device, address) = (&self.loader.device, images.as_ptr());

        // Only to show that nothing is copied: burn has no way to look inside a tensor but this.
        let images = Tensor::<2>::from_data(data(images), device).into_data();
        assert_eq!(images.as_bytes().as_ptr(), address.cast(), "the batch was copied");

        Ok(Digits {
            images: Tensor::from_data(images, device),
            labels: Tensor::from_data(data(labels), device),
        })
    }
}

impl Iterator for Epoch<'_> {
    type Item = Result<Digits, DatasetError>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(self.batches.next()?.and_then(|batch| self.digits(batch)).map_err(DatasetError::new))
    }
}

impl DataLoaderIterator<Digits> for Epoch<'_> {
    fn progress(&self) -> Progress {
        Progress::new(self.done, self.loader.num_items(), None)
    }
}

/// A batch's arrays are contiguous and start at the start of their `Vec`, so that can move.
fn data<T: burn::tensor::Element, D: Dimension>(array: Array<T, D>) -> TensorData {
    let shape = array.shape().to_vec();
    TensorData::new(array.into_raw_vec_and_offset().0, shape)
}
