//! COCO's JSON, YOLO's text files and Hugging Face's `objects` give the same fields.

use std::path::Path;

use ndbatch::{Dataset, ErrorKind};
use serde_json::{Value, json};
use tempfile::tempdir;

use crate::common::fails;
use crate::images::craft::{names, notes, write};

/// The header of a PNG file 200 wide and 100 high.
const IMAGE: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\xc8\0\0\0\x64\x08\x02\0\0\0\0\0\0\0";

type Objects = Vec<(Vec<f32>, Vec<i64>)>;

fn expected() -> Objects {
    vec![
        (vec![120.0, 20.0, 180.0, 60.0, 0.0, 0.0, 50.0, 100.0], vec![1, 0]),
        (vec![], vec![]),
        (vec![50.0, 50.0, 150.0, 75.0], vec![2]),
    ]
}

fn objects(dataset: &Dataset) -> Objects {
    let mut batch = dataset.get(&Vec::from_iter(0..dataset.len())).unwrap();
    let boxes = batch.take_sequences::<f32>("boxes").unwrap().into_iter().map(Vec::from_iter);
    boxes.zip(batch.take_sequences("labels").unwrap().into_iter().map(Vec::from_iter)).collect()
}

fn assert_is_the_scene(dataset: &Dataset) {
    assert_eq!((names(dataset), objects(dataset)), (vec!["image", "boxes", "labels"], expected()));
    assert_eq!(dataset.field("labels").unwrap().classes().unwrap(), ["cat", "hot dog", "it's, so"]);
    assert_eq!(dataset.get(&[1]).unwrap().bytes("image").unwrap(), [IMAGE]);
}

fn write_images(folder: &Path) {
    ["a", "b", "c"].into_iter().for_each(|name| write(&folder.join(format!("{name}.png")), IMAGE));
}

fn coco() -> Value {
    let image =
        |id: i64, name: &str| json!({"id": id, "file_name": name, "width": 200, "height": 100});
    json!({
        "info": {"year": 2017},
        "images": [image(9, "a.png"), image(4, "b.png"), image(7, "c.png")],
        "annotations": [
            {"id": 1, "image_id": 7, "category_id": 90, "bbox": [50, 50, 100, 25], "iscrowd": 0, "segmentation": [[1.5, 2, 3, 4]]},
            {"id": 2, "image_id": 9, "category_id": 3, "bbox": [120.0, 20.0, 60.0, 40.0], "iscrowd": 0, "segmentation": []},
            {"id": 3, "image_id": 4, "category_id": 3, "bbox": [1, 1, 9, 9], "iscrowd": 1, "segmentation": {"counts": "a[\\\"", "size": [100, 200]}},
            {"id": 4, "image_id": 9, "category_id": 1, "bbox": [-0.5, 0, 50.5, 100.4]},
        ],
        "categories": [{"id": 90, "name": "it's, so"}, {"id": 1, "name": "cat"}, {"id": 3, "name": "hot dog"}],
    })
}

#[test]
fn coco_opens_in_its_usual_layouts() {
    let layouts = [
        ("annotations/instances_train2017.json", "train2017"),
        ("coco/annotations/instances_train2017.json", "coco/images/train2017"),
        ("train/_annotations.coco.json", "train"),
        ("result.json", "images"),
        ("labels.json", ""),
    ];
    for (file, images) in layouts {
        for text in [coco().to_string(), format!("\u{feff}{:#}", coco()).replace('\n', "\r\n")] {
            let root = tempdir().unwrap();
            write(&root.path().join(file), text);
            write_images(&root.path().join(images));
            for path in [root.path(), &root.path().join(file)] {
                let dataset = Dataset::open(path).unwrap();
                assert_is_the_scene(&dataset);
                assert!(notes(&dataset).contains("1 regions that are marked as crowds"));
                assert_eq!(dataset.info().metadata()["category_ids"], "[1, 3, 90]");
            }
        }
    }
}

#[test]
fn the_splits_of_coco_have_their_own_images_and_the_same_classes() {
    let root = tempdir().unwrap();
    let mut val = coco();
    val["annotations"] = json!([{"image_id": 4, "category_id": 1, "bbox": [0, 0, 5, 5]}]);
    val["categories"] = json!([{"id": 1, "name": "it's, so"}]);
    let captions =
        json!({"images": coco()["images"], "annotations": [{"image_id": 4, "caption": "A cat"}]});
    for (name, json) in [
        ("instances_train2017", coco()),
        ("instances_val2017", val),
        ("captions_val2017", captions),
    ] {
        write(&root.path().join(format!("annotations/{name}.json")), json.to_string());
    }
    ["train2017", "val2017", "test2017"]
        .into_iter()
        .for_each(|split| write_images(&root.path().join(split)));

    assert_is_the_scene(&Dataset::open(root.path()).unwrap());
    let file = root.path().join("annotations/instances_val2017.json");
    for val in
        [Dataset::options().split("val").open(root.path()).unwrap(), Dataset::open(&file).unwrap()]
    {
        assert_eq!(objects(&val)[1].1, [2]);
        assert!(val.info().files()[1].ends_with("val2017"));
    }
    assert_eq!(names(&Dataset::options().split("test").open(root.path()).unwrap()), ["image"]);
    assert_eq!(Dataset::options().config("images").open(file).unwrap().len(), 3);
}

#[test]
fn a_bad_annotation_is_an_error_that_names_it() {
    let faults: [(&str, Value, &[&str]); 6] = [
        (
            "/annotations/1/bbox",
            json!([120, 20, 180, 60]),
            &["id 2", "a.png", "outside", "200 wide"],
        ),
        ("/annotations/1/bbox", json!([120, 20, -5, 60]), &["id 2", "no size"]),
        ("/annotations/1/bbox", json!([120, 20]), &["id 2", "bbox"]),
        ("/annotations/0/image_id", json!(55), &["id 1", "no image has the id 55"]),
        ("/annotations/0/category_id", json!(2), &["id 1", "no category has the id 2"]),
        ("/images/1/file_name", json!("../b.png"), &["image 2", "../b.png"]),
    ];
    for (place, value, words) in faults {
        let (root, mut json) = (tempdir().unwrap(), coco());
        *json.pointer_mut(place).unwrap() = value;
        write(&root.path().join("boxes.json"), json.to_string());
        write_images(&root.path().join("images"));
        let error = fails(Dataset::open(root.path()), words);
        assert!(
            error.kind() == ErrorKind::Corrupt && error.path().unwrap().ends_with("boxes.json")
        );
    }
}

#[test]
fn coco_is_taken_at_its_word_or_refused() {
    let open = |place: &str, value: Value| {
        let (root, mut json) = (tempdir().unwrap(), coco());
        *json.pointer_mut(place).unwrap() = value;
        write(&root.path().join("boxes.json"), json.to_string());
        write_images(&root.path().join("images"));
        Dataset::open(root.path()).map(|it| (objects(&it), it.field("labels").unwrap().clone()))
    };
    fails(open("/images/0/width", json!(400)), &["a.png", "400 wide", "200 wide"]);
    for crowd in [json!("1"), json!(true)] {
        assert_eq!(open("/annotations/2/iscrowd", crowd).unwrap().0, expected());
    }
    let (boxes, labels) = open("/categories/0/name", json!("cat")).unwrap();
    assert_eq!(boxes, expected());
    assert_eq!(labels.classes().unwrap(), ["cat", "hot dog", "cat (90)"]);
}

const YAML: &str =
    "path: ../scenes\nnames:\n  0: cat\n  1: hot dog  # in a bun\n  2: \"it's, so\"\ndownload: x\n";

fn write_yolo(images: &Path, labels: &Path) {
    write_images(images);
    write(&labels.join("a.txt"), "1 0.75 0.4 0.3 0.4\r\n\r\n0.0\t0.125 0.5 0.25 1.004");
    write(&labels.join("c.txt"), "\u{feff}2 0.25 0.5 0.75 0.5 0.5 0.75\n");
}

#[test]
fn yolo_opens_in_its_usual_layouts() {
    for (images, labels) in [
        ("images/train", "labels/train"),
        ("train/images", "train/labels"),
        ("images", "labels"),
        ("obj", "obj"),
    ] {
        let root = tempdir().unwrap();
        write_yolo(&root.path().join(images), &root.path().join(labels));
        write(&root.path().join("data.yaml"), YAML);
        assert_is_the_scene(&Dataset::open(root.path()).unwrap());
        assert_is_the_scene(&Dataset::open(root.path().join("data.yaml")).unwrap());
    }
}

#[test]
fn the_names_of_yolos_classes_are_read_in_every_spelling() {
    let spellings = [
        ("data.yaml", "nc: 3\nnames: ['cat', 'hot dog', 'it''s, so']"),
        ("scenes.yml", "names: [cat, hot dog, # two\r\n        \"it's, so\",\r\n]\r\n"),
        ("data.yaml", "names:\n- cat\n\n- hot dog\n- it's, so\nnc: 3"),
        ("data.yaml", "names: {2: \"it's, so\", '0': cat, 1: hot dog}"),
        ("labels/classes.txt", "cat\r\nhot dog\r\nit's, so\r\n\r\n"),
        ("obj.names", "cat\nhot dog\nit's, so"),
    ];
    for (name, text) in spellings {
        let root = tempdir().unwrap();
        write_yolo(&root.path().join("images"), &root.path().join("labels"));
        write(&root.path().join(name), text);
        assert_is_the_scene(&Dataset::open(root.path()).unwrap());
    }
}

#[test]
fn the_splits_of_yolo_stay_apart() {
    let [folders, lists] = [(); 2].map(|()| tempdir().unwrap());
    write_yolo(&folders.path().join("train/images"), &folders.path().join("train/labels"));
    write(&folders.path().join("valid/images/d.png"), IMAGE);
    write(&folders.path().join("valid/labels/d.txt"), "2 0.5 0.5 1 1");
    write(&folders.path().join("data.yaml"), YAML);
    assert_is_the_scene(&Dataset::open(folders.path()).unwrap());
    assert_is_the_scene(&Dataset::open(folders.path().join("train")).unwrap());
    assert_eq!(
        objects(&Dataset::options().split("val").open(folders.path()).unwrap()),
        [(vec![0.0, 0.0, 200.0, 100.0], vec![2])]
    );

    write_yolo(&lists.path().join("images"), &lists.path().join("labels"));
    write(&lists.path().join("autosplit_train.txt"), "./images/a.png\n./images/b.png\n");
    write(&lists.path().join("autosplit_val.txt"), "./images/c.png\n");
    assert_eq!(objects(&Dataset::open(lists.path()).unwrap()), expected()[..2]);
    assert_eq!(
        objects(&Dataset::options().split("val").open(lists.path()).unwrap()),
        expected()[2..]
    );
}

/// Writes an image with the `labels` for each of the `stems`, and the other `files`.
fn yolo_folder(stems: &str, labels: &str, files: &[(&str, &str)]) -> tempfile::TempDir {
    let root = tempdir().unwrap();
    for stem in stems.split(' ') {
        write(&root.path().join(format!("{stem}.png")), IMAGE);
        write(&root.path().join(format!("{}.txt", stem.replace("images", "labels"))), labels);
    }
    files.iter().for_each(|(name, text)| write(&root.path().join(name), text));
    root
}

const BOX: &str = "0 0.5 0.5 1 1";

#[test]
fn yolos_splits_are_those_of_its_yaml_and_its_lists() {
    let sizes = |stems, files: &[(&str, &str)]| {
        let root = yolo_folder(stems, BOX, files);
        let yaml = files.iter().find(|it| it.0.ends_with("yaml")).map_or("", |it| it.0);
        let open = |split| Dataset::options().split(split).open(root.path().join(yaml));
        Ok::<_, ndbatch::Error>([open("train")?.len(), open("val")?.len()])
    };
    let frames = "images/a/1 images/a/2 images/b/1";
    let lists = [("train.txt", "./images/a/1.png\n/else/images/a/2.png"), ("val.txt", "b\\1.png")];
    assert_eq!(sizes(frames, &lists).unwrap(), [2, 1]);
    fails(sizes(frames, &[("train.txt", "1.png")]), &["train.txt", "any of 2 images"]);

    let lists =
        [("train.txt", "data/obj_train_data/1.png"), ("valid.txt", "data/obj_train_data/2.png")];
    assert_eq!(sizes("obj_train_data/1 obj_train_data/2", &lists).unwrap(), [1, 1]);

    let folders = "images/train/1 images/val/2 images/test/3 images/train_aug/4";
    let yaml = "nc: 1\ntrain: [images/train, ../images/val]\nval: /content/set/images/test";
    assert_eq!(sizes(folders, &[("mine.yaml", yaml)]).unwrap(), [2, 1]);
    let yaml = "nc: 1\ntrain: images/train\nval: images/train";
    assert_eq!(sizes(folders, &[("coco128.yaml", yaml)]).unwrap(), [1, 1]);
    let yaml = "nc: 1\ntrain: ../train/images\nval: ../valid/images";
    fails(sizes("train/images/1", &[("data.yaml", yaml)]), &["val"]);
}

#[test]
fn key_points_are_never_taken_for_an_outline() {
    let pose = "0 .5 .5 .6 .6 .4 .4 .5 .5 .55 .55";
    let first_box = |yaml| {
        let root = yolo_folder("1 2 3 4", pose, &[("data.yaml", yaml)]);
        Dataset::open(root.path()).map(|it| objects(&it).remove(0).0)
    };
    assert_eq!(first_box("kpt_shape: [3, 2]").unwrap(), [40.0, 20.0, 160.0, 80.0]);
    assert_eq!(first_box("task: segment").unwrap(), [80.0, 40.0, 120.0, 60.0]);
    fails(first_box("nc: 1"), &["kpt_shape", "task: segment"]);

    // A pose of two points has as many numbers as a turned box, and one of one as a triangle.
    let open = |line| Dataset::open(yolo_folder("1 2 3 4", line, &[]).path());
    fails(open("0 .5 .5 .6 .6 .4 .4 .55 .55"), &["kpt_shape"]);
    fails(open("0 .5 .5 .6 .6 .4 .4"), &["kpt_shape"]);
    assert_eq!(open("0 .5 .2 .8 .5 .5 .8 .2 .5").unwrap().len(), 4);
    let slanted =
        yolo_folder("1 2 3 4", "0 .4 .2 .6 .2 .9 .8 .1 .8", &[("data.yaml", "task: obb")]);
    assert_eq!(objects(&Dataset::open(slanted.path()).unwrap())[0].0, [20.0, 20.0, 180.0, 80.0]);
}

#[test]
fn yolo_allows_unused_numbers_and_a_few_stray_labels() {
    let stems = Vec::from_iter((0..50).map(|it| it.to_string())).join(" ");
    let files = [("stray.txt", BOX), ("data.yaml", "names: {0: \"caf\\xE9\", 2: tea}")];
    let root = yolo_folder(&stems, BOX, &files);
    let dataset = Dataset::open(root.path()).unwrap();
    assert_eq!(dataset.field("labels").unwrap().classes().unwrap(), ["café", "1", "tea"]);
    assert!(dataset.len() == 50 && notes(&dataset).contains("stray.txt"));
}

#[test]
fn a_bad_file_of_labels_is_an_error_that_names_it() {
    let faults: [(&str, &str, &[&str]); 5] = [
        ("b.txt", "0 0.5 0.5 0.1 0.1\n0 0.9 0.5 0.5 0.1", &["line 2", "outside"]),
        ("b.txt", "0 100 50 20 20", &["line 1", "outside"]),
        ("b.txt", "3 0.5 0.5 0.1 0.1", &["class 3", "names for 3"]),
        ("b.txt", "0 0.5 0.5 0.1 0.1 0.98", &["expected a class"]),
        ("z.txt", "0 0.5 0.5 0.1 0.1", &["no image"]),
    ];
    for (name, text, words) in faults {
        let root = tempdir().unwrap();
        write_yolo(&root.path().join("images"), &root.path().join("labels"));
        write(&root.path().join("data.yaml"), YAML);
        write(&root.path().join("labels").join(name), text);
        fails(Dataset::open(root.path()), &[words, &[name]].concat());
    }
}

#[test]
fn captions_beside_images_are_no_boxes() {
    let root = tempdir().unwrap();
    write_images(root.path());
    write(&root.path().join("a.txt"), "2 cats on a mat");
    assert_eq!(names(&Dataset::open(root.path()).unwrap()), ["image"]);
}

#[test]
fn objects_that_fit_both_ways_are_not_guessed_at() {
    let root = tempdir().unwrap();
    write_images(root.path());
    let picture = std::fs::read(root.path().join("a.png")).unwrap();
    (0..100).for_each(|at| write(&root.path().join(format!("many/{at}.png")), &picture));
    let open = |from: usize, last: [u32; 4]| {
        let row = |at: usize| {
            let bbox = if at >= from { last } else { [10, 10, 30, 40] };
            let objects = json!({"bbox": [bbox], "category": [0]});
            format!("{}\n", json!({"file_name": format!("{at}.png"), "objects": objects}))
        };
        write(&root.path().join("many/metadata.jsonl"), String::from_iter((0..100).map(row)));
        Dataset::open(root.path().join("many")).unwrap()
    };
    assert_eq!(objects(&open(80, [120, 20, 180, 60]))[0].0, [10.0, 10.0, 30.0, 40.0]);
    assert_eq!(objects(&open(80, [120, 20, 60, 40]))[0].0, [10.0, 10.0, 40.0, 50.0]);
    // Both readings agree here.
    assert_eq!(objects(&open(0, [0, 0, 30, 40]))[0].0, [0.0, 0.0, 30.0, 40.0]);
    // One bad box decides nothing.
    for unclear in [open(100, [0; 4]), open(99, [120, 20, 180, 60])] {
        assert!(unclear.field("boxes").is_err() && notes(&unclear).contains("fit both"));
    }
}

#[test]
fn the_objects_of_hugging_face_are_corners_or_sizes_as_they_fit() {
    let sized =
        [json!([[120, 20, 60, 40], [0, 0, 50, 100]]), json!([]), json!([[50, 50, 100, 25]])];
    let corners =
        [json!([[120, 20, 180, 60], [0, 0, 50, 100]]), json!([]), json!([[50, 50, 150, 75]])];
    let shares =
        [json!([[0.6, 0.2, 0.3, 0.4], [0, 0, 0.2, 1]]), json!([]), json!([[0.2, 0.5, 0.5, 0.2]])];
    for (boxes, convention) in
        [(sized, "x y width height"), (corners, "x1 y1 x2 y2"), (shares, "no boxes in pixels")]
    {
        let root = tempdir().unwrap();
        write_images(root.path());
        let row = |at: usize| json!({"file_name": (["a.png", "b.png", "c.png"][at]), "objects": {"bbox": boxes[at], "category": expected()[at].1}});
        write(
            &root.path().join("metadata.jsonl"),
            String::from_iter((0..3).map(|at| format!("{}\n", row(at)))),
        );
        let mut datasets = vec![Dataset::open(root.path()).unwrap()];
        if cfg!(feature = "parquet") {
            let file = root.path().join("table.parquet");
            datasets[0].select(["image", "objects"]).unwrap().save(&file).unwrap();
            datasets.push(Dataset::open(file).unwrap());
        }
        for dataset in datasets {
            assert!(notes(&dataset).contains(convention), "{}", notes(&dataset));
            assert_eq!(
                dataset.field("boxes").ok().map(|_| objects(&dataset)),
                convention.starts_with('x').then(expected)
            );
        }
    }
}
