use std::io::Cursor;

use ndbatch::ndarray::{Array, Array1, Array2, Array3, Array4, Axis, Dimension, array, s};
use ndbatch::{Element, Tensors};

use crate::run::{Scratch, has};

/// The sheet that `tensors` make, as rows, columns and channels.
#[track_caller]
fn sheet(tensors: Tensors, flags: &str) -> Array3<u8> {
    let scratch = Scratch::new();
    scratch.save("in.npz", tensors);
    scratch.ok(&format!("preview in.npz out.png {flags}"));
    let mut png = png::Decoder::new(Cursor::new(scratch.read("out.png"))).read_info().unwrap();
    let mut pixels = vec![0; png.output_buffer_size().unwrap()];
    let frame = png.next_frame(&mut pixels).unwrap();
    Array3::from_shape_vec((frame.height as usize, frame.width as usize, 3), pixels).unwrap()
}

/// Smooth, with channels last, and large enough to be drawn pixel for pixel.
fn colour() -> Array4<u8> {
    Array4::from_shape_fn((4, 56, 56, 3), |(sample, row, column, channel)| {
        [row * 4, column * 2 + sample, 255 - row][channel] as u8
    })
}

fn grey() -> Array3<u8> {
    colour().index_axis_move(Axis(3), 2)
}

fn only<T: Element, D: Dimension>(array: Array<T, D>) -> Tensors {
    Tensors::new().with("x", array)
}

#[test]
fn pixels_are_drawn_as_they_are_stored_in_reading_order() {
    let drawn = sheet(only(colour()), "");
    for (sample, (top, left)) in [(6, 6), (6, 68), (68, 6), (68, 68)].into_iter().enumerate() {
        let cell = drawn.slice(s![top..top + 56, left..left + 56, ..]);
        assert_eq!(cell, colour().index_axis(Axis(0), sample));
    }
    let third = sheet(only(colour()), "--start 2 --count 1");
    assert_eq!(third.slice(s![6..62, 6..62, ..]), colour().index_axis(Axis(0), 2));
    assert_eq!(sheet(only(grey()), "").slice(s![6..62, 6..62, 1]), grey().index_axis(Axis(0), 0));
}

#[test]
fn every_arrangement_of_the_same_pictures_gives_the_same_sheet() {
    let (expected, first) = (sheet(only(colour()), ""), colour().permuted_axes([0, 3, 1, 2]));
    let flat = |images: Array4<u8>| images.to_shape((4, 56 * 56 * 3)).unwrap().into_owned();
    assert!(sheet(only(first.clone()), "") == expected);
    assert!(sheet(only(flat(first)), "") == expected);
    assert!(sheet(only(flat(colour())), "") == expected);
    assert!(sheet(only(flat(colour())), "--shape 56x56x3") == expected);
    assert!(sheet(only(colour().mapv(|it| f32::from(it) / 255.0)), "") == expected);
    assert!(sheet(only(colour().mapv(|it| f64::from(it) * 2.0 - 300.0)), "") == expected);

    let expected = sheet(only(grey()), "");
    assert!(sheet(only(grey().insert_axis(Axis(1))), "") == expected);
    assert!(sheet(only(grey().to_shape((4, 56 * 56)).unwrap().into_owned()), "") == expected);
}

#[test]
fn labels_are_drawn_alike_in_every_form() {
    let classes = array![7_u8, 1, 7, 0];
    let drawn = sheet(only(grey()).with("y", classes.clone()), "");
    let one_hot =
        Array2::from_shape_fn((4, 8), |(at, class)| f32::from(classes[at] == class as u8));
    assert!(sheet(only(grey()).with("y", one_hot), "") == drawn);
    assert!(sheet(only(grey()).with("y", classes.mapv(f32::from)), "") == drawn);

    let dot = |row: usize, column: usize| {
        if drawn[[66 + 2 * row, 29 + 2 * column, 0]] < 128 { '#' } else { ' ' }
    };
    let first = Vec::from_iter((0..7).map(|row| String::from_iter((0..5).map(|it| dot(row, it)))));
    assert_eq!(first, ["#####", "    #", "   # ", "  #  ", " #   ", " #   ", " #   "]);
}

#[test]
fn a_value_that_is_no_number_stands_out() {
    let drawn = sheet(only(array![[[f32::NAN, 0.0], [1.0, 0.5]]]), "");
    assert_eq!(drawn.slice(s![6, 6, ..]), array![255, 0, 255]);
    assert_eq!(drawn.slice(s![61, 61, ..]), array![128, 128, 128]);
}

#[test]
fn a_sequence_is_drawn_with_a_row_for_each_step() {
    let scratch = Scratch::new();
    let sequences = [3, 7].map(|steps| Array2::<f32>::ones((steps, 5)));
    scratch.save("a.cbf", Tensors::new().with_sequences("x", sequences));
    has(&scratch.ok("preview a.cbf out.png"), &["2 samples", "7 by 5, grey"]);
    scratch.fails("convert a.cbf a.npy", 2, &["3 items", ".cbf"]);
}

#[test]
fn mnist_is_drawn() {
    let said = Scratch::new().ok("preview MNIST out.png --split test --shuffle 7 -n 6");
    has(&said, &["6 samples", "28 by 28, grey", "labels"]);
}

#[test]
fn what_cannot_be_drawn_is_refused_with_the_flag_that_helps() {
    let scratch = Scratch::new();
    scratch.save("rows.npy", only(Array2::<u8>::zeros((3, 10))));
    scratch.save("none.npy", only(Array1::<u8>::zeros(0)));
    scratch.fails("preview rows.npy out.png", 2, &["[10]", "--shape"]);
    scratch.fails("preview rows.npy out.png --shape 3,3", 2, &["[3, 3]", "u8[10]"]);
    scratch.fails("preview rows.npy out.png --start 3", 2, &["--start", "2"]);
    scratch.fails("preview rows.npy none.npy", 2, &[".png"]);
    scratch.fails("preview none.npy out.png", 1, &["no samples"]);
    assert_eq!(scratch.names(), ["none.npy", "rows.npy"]);
    scratch.ok("preview rows.npy out.png --shape 2,5");
}
