//! Several images in one sample: which draw alike, which apart, and masks that do not line up.

use ndbatch::ndarray::{Array3, Array4, Axis, s, stack};
use ndbatch::{Dataset, Image, Tensors};
use tempfile::TempDir;

use crate::common::fails;
use crate::images::craft::{JPEG, decode, noise, of_files, png, write};

const LEN: usize = 24;

fn steps(image: Image) -> Image {
    image.random_crop(8, 8, 0).random_flip()
}

fn grey(height: usize, width: usize) -> Vec<u8> {
    png(&noise([1, height, width], 0))
}

/// The fields `images` and `masks`. Sample 1 has these files, and the others are 40 by 60.
fn folder(image: &[u8], mask: &[u8]) -> (TempDir, Dataset) {
    let root = TempDir::new().unwrap();
    let usual = grey(40, 60);
    for (name, odd) in [("images", image), ("masks", mask)] {
        for sample in 0..LEN {
            let file = if sample == 1 { odd } else { &usual };
            write(&root.path().join(format!("{name}/{sample:02}.png")), file);
        }
    }
    let dataset = Dataset::open(root.path()).unwrap();
    (root, dataset)
}

fn decode_both(files: &Dataset, image: Image, mask: Image) -> Dataset {
    files.decode("images", image).unwrap().decode("masks", mask).unwrap()
}

/// In how many samples of an epoch two fields are equal.
fn equal(dataset: &Dataset, names: [&str; 2]) -> usize {
    let mut batch = dataset.batches(LEN).shuffle(7, 0).next().unwrap().unwrap();
    let [one, other]: [Array4<u8>; 2] = names.map(|name| batch.take(name).unwrap());
    one.outer_iter().zip(other.outer_iter()).filter(|(one, other)| one == other).count()
}

fn renamed(dataset: &Dataset, from: &str, to: &str) -> Dataset {
    dataset.select([from]).unwrap().rename(from, to).unwrap()
}

fn exif(orientation: u8) -> Vec<u8> {
    [&b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0"[..], &[orientation], &[0; 7]].concat()
}

fn turned_png(height: usize, width: usize, orientation: u8) -> Vec<u8> {
    let mut file = Vec::new();
    let mut writer =
        png::Encoder::new(&mut file, width as u32, height as u32).write_header().unwrap();
    writer.write_image_data(noise([1, height, width], 0).as_slice().unwrap()).unwrap();
    writer.write_chunk(png::chunk::eXIf, &exif(orientation)).unwrap();
    writer.finish().unwrap();
    file
}

fn turned_jpeg(orientation: u8) -> Vec<u8> {
    let exif = exif(orientation);
    [&JPEG[..2], &[0xff, 0xe1, 0, exif.len() as u8 + 8], b"Exif\0\0", &exif, &JPEG[2..]].concat()
}

#[test]
fn views_of_one_image_draw_apart_however_they_are_joined() {
    let (root, _) = folder(&grey(40, 60), &grey(40, 60));
    let on_disk = || Dataset::open(root.path().join("images")).unwrap();
    let in_memory = || of_files(vec![grey(40, 60); LEN]);
    let shared = in_memory();
    let sources: [&dyn Fn() -> Dataset; 3] = [&on_disk, &in_memory, &|| shared.clone()];
    for source in sources {
        let files = |name| renamed(&source(), "image", name);
        let view = |files: Dataset, name| files.decode(name, steps(Image::gray())).unwrap();
        let names = ["a", "b", "c"];
        let zip = |left: Dataset, right: Dataset| left.zip(&right).unwrap();
        let decoded_first = names.map(|it| view(files(it), it)).into_iter().reduce(zip).unwrap();
        let zipped_first =
            names.into_iter().fold(names.map(files).into_iter().reduce(zip).unwrap(), view);
        for views in [decoded_first, zipped_first] {
            for pair in [["a", "b"], ["a", "c"], ["b", "c"]] {
                assert_eq!(equal(&views, pair), 0, "{pair:?}");
            }
            let alone: Array4<u8> = view(files("a"), "a").array("a").unwrap();
            assert_eq!(views.array::<u8, _>("a").unwrap(), alone);
        }
    }
}

#[test]
fn each_view_keeps_its_own_mask() {
    let (_root, files) = folder(&grey(40, 60), &grey(40, 60));
    let second =
        |it: &Dataset| it.rename("images", "b").unwrap().rename("masks", "b_mask").unwrap();
    let view = decode_both(&files, steps(Image::gray()), steps(Image::mask()));
    let late = files.zip(&second(&files)).unwrap();
    let late = decode_both(&late, steps(Image::gray()), steps(Image::mask()));
    let late = late.decode("b_mask", steps(Image::mask())).unwrap();
    for views in [view.zip(&second(&view)), late.decode("b", steps(Image::gray()))] {
        let views = views.unwrap();
        assert_eq!(equal(&views, ["images", "b"]), 0);
        assert_eq!(equal(&views, ["images", "masks"]), LEN);
        assert_eq!(equal(&views, ["b", "b_mask"]), LEN);
    }
    let two_masks = view.zip(&renamed(&view, "masks", "copy")).unwrap();
    assert_eq!(equal(&two_masks, ["images", "copy"]), LEN);
}

#[test]
fn different_images_are_cropped_alike() {
    let (root, files) = folder(&grey(40, 60), &grey(40, 60));
    let open = |name| renamed(&Dataset::open(root.path().join(name)).unwrap(), "image", name);
    let frame = |range, name| renamed(&files.slice(range).unwrap(), "images", name);
    let neighbours = frame(0..LEN - 1, "images").zip(&frame(1..LEN, "masks"));
    for pair in [files.clone(), open("images").zip(&open("masks")).unwrap(), neighbours.unwrap()] {
        let both = decode_both(&pair, steps(Image::gray()), steps(Image::gray()));
        assert_eq!(equal(&both, ["images", "masks"]), pair.len());
    }
}

#[test]
fn copies_of_an_array_draw_apart_and_its_channels_alike() {
    let plane = noise([1, 40, 60], 0).index_axis_move(Axis(0), 0);
    let pixels = plane.broadcast((LEN, 3, 40, 60)).unwrap().to_owned();
    let arrays = Dataset::from_tensors(Tensors::new().with("a", pixels)).unwrap();
    let copies = arrays.narrow("a", "b", 0, ..).unwrap();
    let channels = arrays.narrow("a", "b", 0, 1..2).unwrap().narrow("a", "a", 0, ..1).unwrap();
    for (pair, expected) in [(copies, 0), (channels, LEN)] {
        let pair = pair.augment("a", steps(Image::gray())).unwrap();
        assert_eq!(equal(&pair.augment("b", steps(Image::gray())).unwrap(), ["a", "b"]), expected);
    }
}

/// Sample 1 fails, and no other, in batches and in `verify`.
#[track_caller]
fn assert_misaligned(dataset: &Dataset, remedy: &str) {
    let [image, mask] = ["images", "masks"].map(|it| std::path::Path::new(it).join("01.png"));
    let words = ["sample 1", image.to_str().unwrap(), mask.to_str().unwrap(), remedy];
    fails(dataset.verify(drop), &words);
    fails(dataset.batches(5).shuffle(1, 0).collect::<Result<Vec<_>, _>>(), &words);
    let batch = dataset.batches(LEN).skip_bad_samples(1).next().unwrap().unwrap();
    assert_eq!(batch.skipped()[0].0, 1);
}

#[test]
fn exif_that_turns_only_one_of_a_pair_is_an_error_until_it_is_settled() {
    let whole = |image: Image| image.resize_exact(40, 60);
    for (image, mask) in [
        (turned_png(40, 60, 6), grey(40, 60)),
        (turned_png(40, 60, 3), grey(40, 60)),
        (turned_png(40, 40, 8), grey(40, 40)),
        (grey(40, 60), turned_png(40, 60, 2)),
        (turned_jpeg(6), png(&decode(JPEG, Image::gray()).unwrap())),
    ] {
        let (_root, files) = folder(&image, &mask);
        for mask in [Image::mask(), Image::gray()] {
            assert_misaligned(
                &decode_both(&files, whole(Image::gray()), whole(mask)),
                "ignore_exif",
            );
        }
        let [image, mask] = [Image::gray(), Image::mask()].map(|it| steps(it).ignore_exif());
        assert_eq!(equal(&decode_both(&files, image, mask), ["images", "masks"]), LEN);
    }
}

#[test]
fn a_mask_of_the_upright_image_lies_on_it() {
    let upright = |file: &[u8]| png(&decode(file, Image::gray()).unwrap());
    let quarter = turned_png(40, 60, 6);
    let half = turned_png(40, 60, 3);
    for (image, mask, recipe) in [
        (&quarter, upright(&quarter), Image::mask()),
        (&half, half.clone(), Image::mask()),
        (&half, upright(&half), Image::mask().ignore_exif()),
    ] {
        let (_root, files) = folder(image, &mask);
        let both = decode_both(&files, steps(Image::gray()), steps(recipe));
        assert_eq!(equal(&both, ["images", "masks"]), LEN);
    }
}

#[test]
fn a_mask_of_another_size_is_an_error_under_a_crop_unless_it_is_resized_first() {
    let (_root, files) = folder(&grey(40, 60), &grey(20, 30));
    let crops: [fn(Image) -> Image; 3] =
        [steps, |it| it.center_crop(8, 8), |it| it.random_resized_crop(8, 8)];
    for crop in crops {
        let both = decode_both(&files, crop(Image::gray()), crop(Image::mask()));
        assert_misaligned(&both, "resize_exact");
        let resized =
            decode_both(&files, crop(Image::gray().resize(16)), crop(Image::mask().resize(16)));
        resized.verify(drop).unwrap();

        // Two photographs need not match.
        let photos = decode_both(&files, crop(Image::gray()), crop(Image::gray()));
        photos.rename("masks", "other").unwrap().verify(drop).unwrap();
    }
}

#[test]
fn a_mask_must_take_the_random_steps_of_its_image() {
    let (_root, files) = folder(&grey(40, 60), &grey(40, 60));
    let crop = Image::mask().random_crop(8, 8, 0);
    let flipped_first = Image::mask().random_flip().random_crop(8, 8, 0);
    let flipped_later = decode_both(&files, steps(Image::gray()), crop.clone())
        .augment("masks", Image::mask().random_flip());
    let masks = [crop, flipped_first, Image::mask().center_crop(8, 8)];
    let pairs = masks.map(|mask| decode_both(&files, steps(Image::gray()), mask));
    for pair in pairs.into_iter().chain([flipped_later.unwrap()]) {
        fails(pair.batches(4).next().unwrap(), &["different random operations", "same crops"]);
    }
    let smaller = decode_both(&files, steps(Image::gray()), steps(Image::mask()).resize(4));
    smaller.verify(drop).unwrap();
}

#[test]
fn padding_takes_the_value_of_fill_or_of_an_earlier_pad() {
    let pixels = noise([1, 2, 4], 0);
    let mut expected = Array3::from_elem([1, 4, 8], 255);
    expected.slice_mut(s![.., 1..3, 2..6]).assign(&pixels);
    let expected = stack![Axis(0), expected];
    let files = of_files([png(&pixels)]);
    let crop = Image::mask().center_crop(4, 8);
    let padded = files.pad("image", 255.0).unwrap().decode("image", crop.clone()).unwrap();
    assert_eq!(padded.array::<u8, _>("image").unwrap(), expected);
    let filled = files.decode("image", crop.fill(255)).unwrap();
    assert_eq!(filled.array::<u8, _>("image").unwrap(), expected);
    fails(filled.pad("image", 7.0), &["`.fill(7)`"]);

    // Padding is turned and scaled as pixels of its value would be.
    let file = turned_png(6, 10, 6);
    let framed = decode(&file, Image::mask().center_crop(14, 12).fill(114)).unwrap();
    assert_eq!(framed.slice(s![.., 2..12, 3..9]), decode(&file, Image::mask()).unwrap());
    let expected = decode(&png(&framed), Image::rgb().resize_exact(9, 5)).unwrap();
    let found = decode(&file, Image::rgb().center_crop(14, 12).resize_exact(9, 5).fill(114));
    assert!(found.unwrap().iter().zip(&expected).all(|(a, b)| a.abs_diff(*b) <= 2));
}
