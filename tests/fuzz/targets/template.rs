#![no_main]

use ndbatch::{Dataset, Tensors};
use ndbatch_fuzz::{sow, write};

const TEMPLATES: [&str; 3] =
    ["{split}/{label}/{id}.jpg", "**/{a}_*.JPG", "train/cat/{id:03}_{{.jpg"];

fn prepare() {
    for name in ["train/cat/001_{.jpg", "train/dog/a_b_1.jpg", "test/dog/é_2.jpg"] {
        write(&format!("data/{name}"), b"x");
    }
    sow(TEMPLATES);
}

libfuzzer_sys::fuzz_target!(init: prepare(), |text: &str| {
    let root = write("data/.marker", b"").with_file_name("");
    let options = text.split('\n').zip(["a", "b"]);
    let options = options.fold(Dataset::options(), |all, (text, name)| all.files(name, text));
    let table = Dataset::from_tensors(Tensors::new().with_texts("id", ["1", "..", "é"])).unwrap();
    for dataset in [options.open(&root), table.read_files("file", &root, text)].into_iter().flatten() {
        dataset.batches(2).threads(0).for_each(drop);
    }
});
