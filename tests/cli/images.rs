//! Folders of images.
#![cfg(feature = "image")]

use ndbatch::Dataset;
use ndbatch::ndarray::{Array1, Array4, array};

use crate::run::{Scratch, has};

fn grey(level: u8) -> Vec<u8> {
    let mut file = Vec::new();
    let mut writer = png::Encoder::new(&mut file, 12, 8).write_header().unwrap();
    writer.write_image_data(&[level; 96]).unwrap();
    writer.finish().unwrap();
    file
}

pub fn with_photos() -> Scratch {
    let scratch = Scratch::new();
    for (name, level) in [("cat/a", 10), ("cat/b", 20), ("dog/c", 30)] {
        scratch.write(&format!("photos/{name}.png"), grey(level));
    }
    scratch
}

#[test]
fn verify_lists_every_image_that_does_not_decode() {
    let scratch = with_photos();
    has(&scratch.ok("verify photos"), &["3 samples", "ok"]);
    scratch.write("photos/cat/a.png", &grey(10)[..45]);
    scratch.write("photos/dog/d.jpg", "no image");
    scratch.fails("verify photos", 1, &["a.png", "d.jpg", "2 images"]);
}

#[test]
fn preview_draws_the_names_of_the_classes() {
    let scratch = with_photos();
    scratch.run("preview photos one.png", 0);
    std::fs::rename(scratch.path("photos/dog"), scratch.path("photos/fox")).unwrap();
    scratch.run("preview photos other.png", 0);
    assert_ne!(scratch.read("one.png"), scratch.read("other.png"));
}

#[test]
fn convert_writes_shards_of_the_files_or_arrays_of_their_pixels() {
    let scratch = with_photos();
    let names = ["p.tar"].into_iter().chain(cfg!(feature = "parquet").then_some("p.parquet"));
    for name in names {
        scratch.run(&format!("convert photos {name} --shard-size 100"), 0);
        let shards = Dataset::open(scratch.path(name)).unwrap();
        assert!(shards.info().files().len() > 1, "{name}");
        let batch = shards.get(&[0, 1, 2]).unwrap();
        assert_eq!(batch.bytes("image").unwrap(), [10, 20, 30].map(grey), "{name}");
        assert_eq!(shards.fields()[1].classes().unwrap(), ["cat", "dog"], "{name}");
    }
    scratch.run("convert photos p.npz --resize 4", 0);
    let arrays = Dataset::open(scratch.path("p.npz")).unwrap();
    let (pixels, labels): (Array4<u8>, Array1<u8>) =
        arrays.get(&[0, 1, 2]).unwrap().take_pair().unwrap();
    assert_eq!(pixels, Array4::from_shape_fn((3, 3, 4, 4), |at| 10 + 10 * at.0 as u8));
    assert_eq!(labels, array![0, 0, 1]);
}
