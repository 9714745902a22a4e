//! An input is the unpacked part of an `.index.ndbatch`, since mutation seldom gets past a checksum.
#![no_main]

use std::io::Read;

use ndbatch::ndarray::Array1;
use ndbatch::{Dataset, Tensors};
use ndbatch_fuzz::{craft, read_folder, sow, write};

const HEADER: &[u8] = b"ndbatch index 1\n";
const NAMES: [&str; 4] = ["a.csv", "a.jsonl", "a.tar", "a.safetensors"];

fn prepare() {
    let columns =
        Tensors::new().with("x", Array1::from_iter(0..3_i64)).with_texts("t", ["a", "", "c"]);
    let dataset = Dataset::from_tensors(columns).unwrap();
    sow(NAMES.map(|name| {
        let path = write(&format!("{name}.d/{name}"), b"");
        std::fs::remove_file(&path).unwrap();
        dataset.save(&path).unwrap();
        Dataset::options().index(path.with_file_name(""), None).unwrap();
        let index = std::fs::read(path.with_file_name(".index.ndbatch")).unwrap();
        let mut unpacked = Vec::new();
        flate2::read::GzDecoder::new(&index[HEADER.len()..]).read_to_end(&mut unpacked).unwrap();
        unpacked
    }));
}

libfuzzer_sys::fuzz_target!(init: prepare(), |bytes: &[u8]| {
    let is_named = |name: &&str| bytes.windows(name.len()).any(|it| it == name.as_bytes());
    let name = NAMES.into_iter().find(is_named).unwrap_or(NAMES[0]);
    write(&format!("{name}.d/.index.ndbatch"), &[HEADER, &craft::gzip(bytes)].concat());
    read_folder(&format!("{name}.d"));
});
