//! An input is `data.yaml`, a NUL, and the labels of one image.
#![no_main]

use ndbatch_fuzz::{read_folder, sow, write};

const SEEDS: [&str; 2] = [
    "train: images/train\nnames: [cat, dog]\n\x001 0.5 0.5 0.2 0.4\n",
    "nc: 1\nnames:\n  0: cat\n\x000 0.1 0.1 0.9 0.1 0.5 0.8\n",
];

fn prepare() {
    write("data/images/train/a.bmp", ndbatch_fuzz::BMP);
    sow(SEEDS);
}

libfuzzer_sys::fuzz_target!(init: prepare(), |bytes: &[u8]| {
    let mut parts = bytes.splitn(2, |&byte| byte == 0);
    write("data/data.yaml", parts.next().unwrap_or_default());
    write("data/labels/train/a.txt", parts.next().unwrap_or_default());
    read_folder("data");
});
