//! Boxes that follow their image, checked against the pixels that they were drawn around.

use ndbatch::ndarray::{Array1, Array2, Array3, Array4, Ix1, Ix2, array, s};
use ndbatch::{Dataset, Image, Tensors};

use crate::common::fails;
use crate::images::craft::png;

/// The box of class `n` is the bright part of channel `n`.
const BOXES: [[usize; 4]; 3] = [[4, 6, 30, 28], [50, 10, 76, 50], [30, 40, 44, 58]];

fn scenes(count: usize, boxes: Array2<f32>) -> Dataset {
    let mut pixels = Array3::zeros((3, 60, 80));
    for (class, [x1, y1, x2, y2]) in BOXES.into_iter().enumerate() {
        pixels.slice_mut(s![class, y1..y2, x1..x2]).fill(255);
    }
    let labels = Array1::from_iter(0..boxes.nrows() as u8);
    let fields = Tensors::new()
        .with_bytes("image", vec![png(&pixels); count])
        .with_sequences("boxes", vec![boxes; count])
        .with_sequences("labels", vec![labels; count]);
    Dataset::from_tensors(fields).unwrap()
}

fn all_boxes() -> Array2<f32> {
    Array2::from(BOXES.to_vec()).mapv(|it| it as f32)
}

/// Each box must hold its pixels and, if `is_tight`, no more. Gives the number of boxes that were dropped.
fn check(dataset: &Dataset, image: &str, is_tight: bool) -> usize {
    let mut dropped = 0;
    for batch in dataset.batches(16).shuffle(5, 2) {
        let mut batch = batch.unwrap();
        let images: Array4<u8> = batch.take(image).unwrap();
        let boxes = batch.take_sequences::<f32>("boxes").unwrap();
        let labels = batch.take_sequences::<usize>("labels").unwrap();
        for (sample, class) in
            (0..images.dim().0).flat_map(|sample| (0..3).map(move |class| (sample, class)))
        {
            let channel = images.slice(s![sample, class, .., ..]);
            let bright = channel
                .indexed_iter()
                .filter(|(_, value)| **value > 127)
                .map(|((y, x), _)| [x, y, x + 1, y + 1].map(|it| it as f32));
            let around = bright.reduce(|[a, b, c, d], [x1, y1, x2, y2]| {
                [a.min(x1), b.min(y1), c.max(x2), d.max(y2)]
            });
            let own = labels[sample]
                .iter()
                .position(|&it| it == class)
                .map(|at| boxes[sample].slice(s![at, ..]).to_vec());
            let is_sliver = |it: &[f32]| (it[2] - it[0]).min(it[3] - it[1]) <= 2.0;
            match (own, around) {
                (Some(own), Some(around)) => {
                    let margins = [
                        around[0] - own[0],
                        around[1] - own[1],
                        own[2] - around[2],
                        own[3] - around[3],
                    ];
                    assert!(
                        margins.iter().all(|&it| it > -1.5 && (!is_tight || it < 1.5)),
                        "{own:?} around {around:?}"
                    );
                }
                (Some(own), None) => assert!(!is_tight || is_sliver(&own), "{own:?}"),
                (None, around) => {
                    assert!(around.is_none_or(|it| is_sliver(&it)), "{around:?}");
                    dropped += 1;
                }
            }
        }
    }
    dropped
}

#[test]
fn boxes_follow_every_step_and_take_their_labels_along() {
    let rgb = Image::rgb;
    let followed = |steps| {
        scenes(100, all_boxes())
            .decode("image", steps)
            .unwrap()
            .follow_boxes("image", "boxes", ["labels"])
            .unwrap()
    };
    let whole = [
        rgb(),
        rgb().resize(90),
        rgb().resize_exact(100, 50),
        rgb().letterbox(64, 64).random_flip().random_vertical_flip(),
        rgb().random_crop(90, 100, 0),
    ];
    for steps in whole {
        assert_eq!(check(&followed(steps), "image", true), 0);
    }
    let partial = [
        rgb().center_crop(16, 30),
        rgb().random_crop(30, 30, 4),
        rgb().random_flip().random_resized_crop(48, 40),
        rgb().random_affine(0.0, 0.5, 0.5..=1.5).random_flip(),
    ];
    for steps in partial {
        assert!(check(&followed(steps), "image", true) > 0);
    }
    assert_eq!(
        check(
            &followed(
                rgb()
                    .center_crop(110, 110)
                    .random_affine(180.0, 0.0, 1.0..=1.0)
                    .center_crop(112, 112)
            ),
            "image",
            false
        ),
        0
    );
}

#[test]
fn a_turned_box_is_the_upright_one_around_its_corners() {
    let steps = Image::rgb().center_crop(120, 120).random_affine(180.0, 0.0, 1.0..=1.0);
    let turned = scenes(50, array![[20.0, 10.0, 60.0, 50.0]])
        .decode("image", steps)
        .unwrap()
        .follow_boxes("image", "boxes", ["labels"])
        .unwrap();
    let boxes = turned.array::<f32, Ix2>("boxes").unwrap();
    for corners in boxes.rows() {
        let reach = corners[2] - 60.0;
        assert!(
            (19.99..28.3).contains(&reach)
                && corners.iter().all(|it| ((it - 60.0).abs() - reach).abs() < 0.01)
        );
    }
    assert!(boxes.column(2).iter().any(|&it| it > 88.0));
}

#[test]
fn boxes_follow_several_stages_a_view_and_a_zipped_copy() {
    let crop = Image::rgb().random_resized_crop(50, 50).crop_scale(0.5..=1.0);
    let follow =
        |dataset: Dataset, image| dataset.follow_boxes(image, "boxes", ["labels"]).unwrap();
    let files = scenes(60, all_boxes());
    let decoded = files.decode("image", crop.clone()).unwrap();
    let twice =
        decoded.augment("image", Image::rgb().random_flip().random_crop(40, 40, 0)).unwrap();
    check(&follow(twice.normalize("image", 0.0, 1.0).unwrap(), "image"), "image", true);
    check(
        &follow(files.decode_views("image", [("a", crop.clone()), ("b", crop)]).unwrap(), "b"),
        "b",
        true,
    );

    let other = decoded.select(["image"]).unwrap().rename("image", "other").unwrap();
    let zipped = other.zip(&follow(decoded, "image")).unwrap();
    check(&zipped, "image", true);
    assert_ne!(
        zipped.array::<u8, Ix2>("image").unwrap(),
        zipped.array::<u8, Ix2>("other").unwrap()
    );

    let kept = follow(files.decode("image", Image::rgb().letterbox(70, 70)).unwrap(), "image")
        .materialize()
        .unwrap();
    check(
        &follow(kept.augment("image", Image::rgb().random_flip()).unwrap(), "image"),
        "image",
        true,
    );
}

#[test]
fn an_image_may_have_no_boxes() {
    let none =
        scenes(2, Array2::zeros((0, 4))).decode("image", Image::rgb().random_flip()).unwrap();
    let mut batch = none.follow_boxes("image", "boxes", ["labels"]).unwrap().get(&[0, 1]).unwrap();
    assert_eq!(batch.take_sequences::<f32>("boxes").unwrap()[1].shape(), [0, 4]);
}

#[test]
fn boxes_that_could_come_out_wrong_are_errors() {
    let follow = |dataset: &Dataset| dataset.follow_boxes("image", "boxes", ["labels"]);
    let decoded = |boxes| scenes(1, boxes).decode("image", Image::rgb().resize(30)).unwrap();
    fails(follow(&scenes(1, all_boxes())), &["decode"]);
    let followed = follow(&decoded(all_boxes())).unwrap();
    fails(follow(&followed), &["already"]);
    fails(
        followed.augment("image", Image::rgb().random_flip()),
        &["follow_boxes", "last operation"],
    );
    fails(
        follow(&decoded(array![[10.0, 10.0, 95.0, 20.0]])).unwrap().get(&[0]),
        &["sample 0", "outside", "80 wide"],
    );
    fails(follow(&decoded(array![[50.0, 40.0, 10.0, 10.0]])).unwrap().get(&[0]), &["x1 y1 x2 y2"]);
    let short = decoded(all_boxes()).truncate("labels", 2).unwrap();
    fails(follow(&short).unwrap().array::<u8, Ix1>("labels"), &["3 boxes", "2 of \"labels\""]);
}
