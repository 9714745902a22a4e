#![no_main]

use ndbatch_fuzz::{read, seeds, sow, write};

fn prepare() {
    let (index, names) = seeds::INDEX;
    for (name, shard) in names.into_iter().zip(seeds::safetensors_files()) {
        write(name, &shard);
    }
    sow([index]);
}

libfuzzer_sys::fuzz_target!(init: prepare(), |bytes: &[u8]| read(bytes));
