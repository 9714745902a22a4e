#![no_main]

use ndbatch_fuzz::{read, seeds, sow, with_gzip};

libfuzzer_sys::fuzz_target!(init: sow(with_gzip(seeds::tensor_files())), |bytes: &[u8]| read(bytes));
