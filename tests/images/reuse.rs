//! Images that are augmented more than once.
#![cfg(feature = "image")]

use ndbatch::ndarray::{Array1, Array2};
use ndbatch::{Dataset, Image, Tensors};

#[test]
fn each_epoch_of_one_sequential_loop_is_augmented_anew() -> Result<(), Box<dyn std::error::Error>> {
    const PASSES: u64 = 4;
    let test = Dataset::options().split("test").open("data/mnist")?.slice(..100)?;
    let test = test.augment("images", Image::gray().random_crop(28, 28, 2))?;

    let mut scores = Array1::<f32>::zeros(test.len());
    let mut first_images = Vec::new();
    for batch in test.batches(100).sequential().epochs(PASSES) {
        let mut batch = batch?;
        let images: Array2<f32> = batch.take("images")?;
        for (&index, image) in batch.indices().iter().zip(images.rows()) {
            scores[index] += image.sum() / PASSES as f32; // your model's score
        }
        first_images.push(images);
    }
    assert_ne!(first_images[0], first_images[1]);
    Ok(())
}

#[test]
fn materialized_images_are_augmented() -> Result<(), Box<dyn std::error::Error>> {
    let photo = std::fs::read("docs/boxes.png")?;
    let photos = Dataset::from_tensors(Tensors::new().with_bytes("image", vec![photo; 8]))?;
    let small =
        photos.decode("image", Image::rgb().resize(72).center_crop(72, 72))?.materialize()?;
    let train = small.augment("image", Image::rgb().random_crop(64, 64, 0).random_flip())?;
    assert_eq!(train.field("image")?.shape(), [3, 64, 64]);
    Ok(())
}

#[test]
fn an_operation_with_a_probability_leaves_the_other_samples_alone() {
    let grey = ndbatch::ndarray::Array4::<u8>::from_elem((1000, 3, 2, 2), 100);
    let images = Dataset::from_arrays(grey, Array1::<u8>::zeros(1000)).unwrap();
    let jitter = Image::rgb().color_jitter(0.9, 0.0, 0.0, 0.0).with_probability(0.8);
    let pixels: Array2<u8> = images.augment("data", jitter).unwrap().array("data").unwrap();
    let untouched = pixels.column(0).iter().filter(|&&it| it == 100).count();
    assert!((160..250).contains(&untouched), "{untouched}");
    let flip = Image::rgb().random_flip().with_probability(0.5);
    crate::common::fails(images.augment("data", flip), &["with_probability"]);
}
