#![no_main]

use ndbatch_fuzz::{read_folder, sow, write};

const ANNOTATIONS: &str = r#"{"images": [{"id": 1, "file_name": "a.bmp", "width": 2, "height": 1}],
"annotations": [{"image_id": 1, "category_id": 7, "bbox": [0, 0.5, 1, 0.5], "iscrowd": 0}],
"categories": [{"id": 7, "name": "cat"}]}"#;

fn prepare() {
    write("data/train/a.bmp", ndbatch_fuzz::BMP);
    sow([ANNOTATIONS]);
}

libfuzzer_sys::fuzz_target!(init: prepare(), |bytes: &[u8]| {
    write("data/annotations/instances_train.json", bytes);
    read_folder("data");
});
