//! `OpenOptions::files` and `with_path`.

use ndbatch::{Dataset, ErrorKind, OpenOptions};

use super::texts;
use crate::common::fails;
use crate::images::craft::{contents, folder, names, numbers, tar, write};

fn files(template: &str) -> OpenOptions {
    Dataset::options().files("file", template)
}

#[test]
fn names_become_fields_and_labels_are_shared_by_the_splits() {
    let root = folder(
        "train/cat/2.wav train/cat/10.WAV train/dog/1.wav train/dog/1.txt valid/dog/3.wav valid/eel/4.wav",
    );
    let options = files("{split}/{label}/{id}.wav");
    let train = options.open(&root).unwrap();
    assert_eq!(names(&train), ["file", "id", "label"]);
    assert_eq!(contents(&train, "file"), "train/cat/10.WAV train/cat/2.wav train/dog/1.wav");
    assert_eq!((texts(&train, "id"), numbers(&train, "label")), ("10 2 1".into(), vec![0, 0, 1]));
    assert_eq!(train.info().splits(), ["train", "valid"]);

    let by_split = options.clone().split("val").open(&root);
    let spelled_out = files("valid/{label}/*.wav").open(&root);
    let by_folder = files("{label}/*.wav").open(root.path().join("valid"));
    for validation in [by_split, spelled_out, by_folder].map(Result::unwrap) {
        assert_eq!(validation.field("label").unwrap().classes().unwrap(), ["cat", "dog", "eel"]);
        assert_eq!(numbers(&validation, "label"), [1, 2]);
    }
    fails(options.split("test").open(&root), &["train, valid"]);
}

#[test]
fn a_name_takes_as_much_as_it_can_and_has_one_value() {
    let root =
        folder("great_dane_12.jpg pug_3.jpg x/a_b/a_b_left_eye.png x/c/d_left.png x/y/z/{odd}.bin");
    let pets = files("{label}_{id}.jpg").open(&root).unwrap();
    assert_eq!(pets.field("label").unwrap().classes().unwrap(), ["great_dane", "pug"]);
    assert_eq!(texts(&files("x/{id}/{id}_{view}.png").open(&root).unwrap(), "view"), "left_eye");
    assert_eq!(files("**/*.png").open(&root).unwrap().len(), 2);
    assert_eq!(texts(&files("**/{{{word}}}.bin").open(&root).unwrap(), "word"), "odd");
}

#[test]
fn a_label_that_may_have_taken_too_much_is_an_error() {
    let root = folder("0_ann_1.wav 0_bo_1.wav 1_ann_1.wav 1_bo_2.wav");
    fails(files("{label}_*.wav").open(&root), &["4 labels", "\"0_ann\"", "2 such as \"0\""]);
    let classes = |dataset: Dataset, name| dataset.field(name).unwrap().classes().unwrap().len();
    assert_eq!(classes(files("{label}_*_*.wav").open(&root).unwrap(), "label"), 2);
    let long = files("{class}_*.wav").open(&root).unwrap().categorize("class").unwrap();
    assert_eq!(classes(long, "class"), 4);
}

#[test]
fn templates_are_joined_by_their_names_and_a_file_needs_its_partner() {
    let root = folder(
        "img/train/ulm/1_img.png img/train/bonn/1_img.png img/test/kiel/1_img.png \
         gt/train/ulm/1_ids.png gt/train/bonn/1_ids.png gt/train/bonn/1_color.png",
    );
    let options =
        files("img/{split}/{town}/{id}_img.png").files("mask", "gt/{split}/{town}/{id}_ids.png");
    let train = options.open(&root).unwrap();
    assert_eq!(contents(&train, "file"), "img/train/bonn/1_img.png img/train/ulm/1_img.png");
    assert_eq!(contents(&train, "mask"), "gt/train/bonn/1_ids.png gt/train/ulm/1_ids.png");
    fails(options.clone().split("test").open(&root), &["kiel/1_img.png", "no file of"]);
    write(&root.path().join("gt/train/ulm/2_ids.png"), "");
    fails(options.open(&root), &["2_ids.png", "no file of"]);
    let loose = files("img/train/{town}/{id}_img.png").files("mask", "gt/train/{town}/{id}_*.png");
    fails(loose.open(&root), &["1_color.png", "the same names"]);
    fails(files("img/**/*.png").files("mask", "gt/**/*.png").open(&root), &["share no name"]);
}

#[test]
fn a_bad_template_is_refused_and_one_that_fits_nothing_is_offered_others() {
    let root = folder("train/cat.1.jpg train/cat.2.jpg train/dog.1.jpg train/dog.2.jpg");
    for template in
        ["../*.jpg", "/etc/*", "a/../../*", "{id", "id}", "{}", "{a}{b}", "**", "**/a/**/b", ""]
    {
        assert_eq!(
            fails(files(template).open(&root), &["template"]).kind(),
            ErrorKind::Invalid,
            "{template}"
        );
    }
    fails(files("*.png").open(&root), &["no file fits", "{split}/{label}.{id}.jpg"]);
    fails(files("*").open(root.path().join("train/cat.1.jpg")), &["need a folder"]);
}

#[test]
fn a_path_follows_its_sample_through_views() {
    let root = folder("cat/a.jpg cat/b.jpg dog/c.jpg");
    let images = Dataset::open(&root).unwrap().subset(&[2, 0]).unwrap().with_path("path").unwrap();
    let expected = ["dog/c.jpg", "cat/a.jpg"].map(|it| root.path().join(it).display().to_string());
    assert_eq!(texts(&images, "path"), expected.join(" "));

    let members = (0..900).flat_map(|key| {
        [(format!("a/{key}.bin"), vec![0; 999]), (format!("a/{key}.cls"), key.to_string().into())]
    });
    write(&root.path().join("shard-0.tar"), tar(members));
    let shard = Dataset::options().memory(400_000).open(root.path().join("shard-0.tar")).unwrap();
    let mut count = 0;
    for batch in shard.with_path("key").unwrap().batches(100) {
        let mut batch = batch.unwrap();
        let classes: ndbatch::ndarray::Array1<i64> = batch.take("cls").unwrap();
        assert_eq!(
            batch.texts("key").unwrap(),
            Vec::from_iter(classes.iter().map(|it| format!("a/{it}")))
        );
        count += classes.len();
    }
    assert_eq!(count, 900);
    fails(crate::common::numbered(3, 1).with_path("path"), &["no files"]);
}
